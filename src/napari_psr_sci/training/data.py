"""From a plan to the batches of its run."""

from __future__ import annotations

import torch

from napari_psr_sci import io
from napari_psr_sci.core.layouts import mask_planes
from napari_psr_sci.datasets.folders import read_cubes
from napari_psr_sci.errors import InputError
from napari_psr_sci.training import material
from napari_psr_sci.training.batches import PlainSimulator, Simulator
from napari_psr_sci.training.plan import TrainConfig
from napari_psr_sci.training.scenes import Painter, mask_bank
from napari_psr_sci.training.textures import Textures

_VALIDATION_BATCHES = 8


class Data:
    """`draws` has one source of batches a rig, to be taken in the given `order`."""

    def __init__(
        self, plan: TrainConfig, device: torch.device, seed: int, plain: bool = False
    ) -> None:
        """`plain` captures are clean, and all through the plan's first mask."""
        assert plan.batch is not None
        assert plan.scenes is not None
        if plan.cubes is None:
            raise InputError("Give a folder of cubes to train on.")
        cubes = read_cubes(plan.cubes, plan.only)
        taught, held_out = material.hold_out([material.on_grid(c) for c in cubes.values()])
        photos, paints = material.read_photos(plan.photos), material.read_reflectances(plan.spectra)
        measured = [io.read_instrument(path).mask for path in plan.masks]
        planes = [torch.tensor(mask_planes(mask, mask.shape[:2])[0]) for mask in measured]
        side = max(plan.batch[1:]) + 32

        if plain and (planes[0].shape[0] < plan.batch[1] or planes[0].shape[1] < plan.batch[2]):
            raise InputError(f"{plan.masks[0].name} is smaller than the batch's crops.")
        simulator = PlainSimulator if plain else Simulator

        def masks(count: int) -> torch.Tensor:
            if plain:
                return (planes[0] / planes[0].max()).to(device)[None]
            return mask_bank(draw, planes, count)

        # Validation is the same in every process, and after every restart.
        torch.manual_seed(plan.seed)
        draw = Textures(side, device, plan.seed)
        scenes = Painter(draw, held_out, [], paints).bank(min(plan.scenes, 24), only_real=True)
        source = simulator(scenes, masks(8), plan.batch, plan.rigs[0])
        self.validation = [source.batch() for _ in range(_VALIDATION_BATCHES)]

        torch.manual_seed(seed + 1)
        draw = Textures(side, device, seed + 1)
        scenes = Painter(draw, taught, photos, paints).bank(plan.scenes)
        bank = masks(min(plan.scenes, 400))
        self.draws = [simulator(scenes, bank, plan.batch, rig).batch for rig in plan.rigs]
        turns = [((turn + (index + 0.5) / len(plan.rigs)) / rig.weight, index)
                 for index, rig in enumerate(plan.rigs) for turn in range(rig.weight)]  # fmt: skip
        self.order = [index for _, index in sorted(turns)]
