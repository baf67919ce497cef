"""From a config to the batches of its run."""

from __future__ import annotations

import math

import torch

from napari_psr_sci import io
from napari_psr_sci.core.layouts import mask_planes
from napari_psr_sci.datasets.folders import read_cubes
from napari_psr_sci.errors import InputError
from napari_psr_sci.training import sources
from napari_psr_sci.training.batches import IdealSimulator, Simulator
from napari_psr_sci.training.config import TrainConfig
from napari_psr_sci.training.scenes import SceneGenerator, mask_bank
from napari_psr_sci.training.textures import Textures

_VALIDATION_BATCHES = 8


class Data:
    """Fixed `validation` batches, and one simulator a rig, to be taken in the given `order`."""

    def __init__(
        self, config: TrainConfig, device: torch.device, seed: int, ideal: bool = False
    ) -> None:
        """`ideal` captures are clean, and all through the config's first mask."""
        assert config.batch is not None
        assert config.scenes is not None
        if config.cubes is None:
            raise InputError("Give a folder of cubes to train on.")
        self.shape, self.accumulate, self._rigs = config.batch, config.accumulate, config.rigs
        cubes = read_cubes(config.cubes, config.only)
        training, held_out = sources.hold_out([sources.on_grid(c) for c in cubes.values()])
        photos = sources.read_photos(config.photos)
        spectra = sources.read_reflectances(config.spectra)
        measured = [io.read_instrument(path).mask for path in config.masks]
        planes = [torch.tensor(mask_planes(mask, mask.shape[:2])[0]) for mask in measured]
        _, height, width = self.shape
        side = max(height, width) + 32

        if ideal and (planes[0].shape[0] < height or planes[0].shape[1] < width):
            raise InputError(f"{config.masks[0].name} is smaller than the batch's crops.")
        # Drawing scenes needs bicubic resampling, which MPS has only in part.
        drawn_on = device if device.type == "cuda" else torch.device("cpu")
        self._simulator = IdealSimulator if ideal else Simulator

        def masks(count: int) -> torch.Tensor:
            if ideal:
                return (planes[0] / planes[0].max()).to(device)[None]
            return mask_bank(draw, planes, count).to(device)

        # Validation is the same in every process, and after every restart.
        torch.manual_seed(config.seed)
        draw = Textures(side, drawn_on, config.seed)
        generator = SceneGenerator(draw, held_out, [], spectra)
        scenes = generator.bank(min(config.scenes, 24), only_real=True).to(device)
        source = self._simulator(scenes, masks(8), self.shape, config.rigs[0])
        self.validation = [source.batch() for _ in range(_VALIDATION_BATCHES)]

        torch.manual_seed(seed + 1)
        draw = Textures(side, drawn_on, seed + 1)
        self._scenes = (
            SceneGenerator(draw, training, photos, spectra).bank(config.scenes).to(device)
        )
        self._masks = masks(min(config.scenes, 400))
        turns = [
            ((turn + (index + 0.5) / len(config.rigs)) / rig.weight, index)
            for index, rig in enumerate(config.rigs)
            for turn in range(rig.weight)
        ]
        self.order = [index for _, index in sorted(turns)]

    def simulators(self) -> list[Simulator]:
        return [self._simulator(self._scenes, self._masks, self.shape, rig) for rig in self._rigs]

    def shrink(self) -> bool:
        """Halve the crops' number, or else their height, if that can be; a step keeps its size."""
        count, height, width = before = self.shape
        if count > 1:
            self.shape = count // 2, height, width
        elif height % 64 == 0:
            self.shape = count, height // 2, width
        self.accumulate = round(self.accumulate * math.prod(before) / math.prod(self.shape))
        return self.shape != before
