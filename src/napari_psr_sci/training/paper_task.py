"""The paper's four phases, in the proportions of its appendix A.1.

The predictor and Stable Diffusion's UNet stay fixed.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from napari_psr_sci import io
from napari_psr_sci.errors import InputError
from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.models.installed import NETWORKS, read_card
from napari_psr_sci.models.paper.checkpoints import under
from napari_psr_sci.models.paper.folder import Paper
from napari_psr_sci.models.paper.hourglass import SIDE
from napari_psr_sci.models.paper.refiner import Levels, noise_schedule
from napari_psr_sci.models.writing import write_folder
from napari_psr_sci.training.batches import Batch
from napari_psr_sci.training.config import Rig, TrainConfig
from napari_psr_sci.training.loop import Clock
from napari_psr_sci.training.objectives import colours
from napari_psr_sci.training.optimiser import ADAM_GAIN, Optimiser
from napari_psr_sci.training.predictor_objective import psnr
from napari_psr_sci.training.task import ModelState, Phase, TrainingTask

_TRAINED = {
    "urse": "urse",
    "vae": "refiner.vae",
    "joint": "urse.decode",
    "controlnet": "refiner.controlnet",
}
_RATES = {"urse": 2e-3, "vae": 1e-5, "joint": 1e-6, "controlnet": 2e-5}
"""Adam's, as in the paper. URSe's is the one that it ends with."""
_LIKENESS_SHARE = 0.3


class PaperTask(TrainingTask):
    minutes: ClassVar = {"urse": 0.75, "vae": 2.9, "joint": 0.9, "controlnet": 5.45}
    ideal = True

    def __init__(self, config: TrainConfig, name: str, resumed: ModelState | None) -> None:
        self._average = config.average
        self._start = card = read_card(config.folder)
        if not config.masks:
            raise InputError("Give the mask that the model's predictor was trained for, as --mask.")
        if warning := card.warning(io.read_instrument(config.masks[0]).mask):
            raise InputError(f"The predictor of {card.folder.name} was {warning}. Give that one.")
        state = resumed or ModelState(card.config | {"name": name}, {})
        self._stated, self._changed = state.config, state.tensors
        if "urse" in self._stated["untrained"] and "urse" not in config.minutes:
            raise InputError(f"The URSe of {card.folder.name} is untrained. Train that first.")

    @staticmethod
    def sized(config: TrainConfig, device: torch.device) -> TrainConfig:
        batch = config.batch or (1, SIDE, SIDE)
        if any(side % 32 or side > SIDE for side in batch[1:]):
            raise InputError(f"The paper's models take crops in multiples of 32, up to {SIDE}.")
        return replace(config, batch=batch, scenes=config.scenes or 200, rigs=(Rig(),))

    def begin(self, name: str, clock: Clock, device: torch.device, dtype: torch.dtype) -> Phase:
        paper = Paper(self._start.folder, self._stated, device, torch.float32)
        for part in ("urse",) if name == "urse" else ("urse", "refiner"):
            getattr(paper, part).load_state_dict(under(self._changed, f"{part}."), strict=False)
        part, _, inner = _TRAINED[name].partition(".")
        network = getattr(paper, part).get_submodule(inner).requires_grad_(True)
        optimiser = Optimiser(network, dtype, only_adam=True, average=self._average)
        if name != "urse":
            paper.refiner.to(dtype)
        objective = getattr(_Objectives(paper, clock), name)

        def score(batch: Batch) -> Tensor:
            with torch.random.fork_rng(devices=[device] * (device.type == "cuda")):
                torch.manual_seed(round(float(batch.truth.sum())))
                return objective(batch)[1]

        rate = _RATES[name] / ADAM_GAIN
        return Phase(optimiser, lambda b: objective(b)[0], score, lambda _: rate, capturable=False)

    def keep(self, name: str, weights: Mapping[str, Tensor]) -> None:
        self._changed |= {
            f"{_TRAINED[name]}.{k}": w.to("cpu", copy=True) for k, w in weights.items()
        }

    def end(self, name: str, validation: list[Batch]) -> None:
        self._stated["untrained"] = [each for each in self._stated["untrained"] if each != name]

    def state(self) -> ModelState:
        return ModelState(self._stated, self._changed)

    def write(self, folder: Path, notes: Mapping[str, Any]) -> None:
        weights = {
            name: load_file(self._start.folder / f"{name}.safetensors")
            | under(self._changed, f"{name}.")
            for name in NETWORKS
        }
        write_folder(folder, self._stated | dict(notes), weights)


class _Objectives:
    """Each phase's loss, and its score in dB."""

    def __init__(self, paper: Paper, clock: Clock) -> None:
        self._paper, self._clock, self._schedule = paper, clock, noise_schedule()

    def urse(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The round trip. Early on, the subspace image is also drawn toward the scene's colours."""
        high, low = split_frequencies(batch.truth)
        image = self._paper.urse.encode(high)
        restored = self._paper.urse.decode(image)
        likeness = (self._clock.fraction < _LIKENESS_SHARE) * F.mse_loss(image, colours(high))
        return F.mse_loss(restored, high) + likeness, psnr(low + restored, batch.truth)

    def vae(self, batch: Batch) -> tuple[Tensor, Tensor]:
        image = self._embedded(batch.truth)
        picture = Levels.of(image).to_picture(image)
        loss = F.mse_loss(self._paper.refiner.decode(self._drawn(picture)), picture)
        return loss, -10 * (loss / 4).log10()

    def joint(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """URSe's decoder learns to make up for what the VAE loses."""
        high, low = split_frequencies(batch.truth)
        image = self._paper.urse.encode(high)
        levels = Levels.of(image)
        picture = self._paper.refiner.decode(self._drawn(levels.to_picture(image)))
        restored = self._paper.urse.decode(levels.to_image(picture))
        return F.mse_loss(restored, high), psnr(low + restored, batch.truth)

    def controlnet(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Find the noise in the truth's latent, given the prediction's."""
        refiner, problem = self._paper.refiner, batch.problem
        predicted = self._embedded(self._paper.predictor(problem.snapshot, problem.operator.mask))
        levels = Levels.of(predicted)
        condition = refiner.encode(levels.to_picture(predicted))
        latent = self._drawn(levels.to_picture(self._embedded(batch.truth)))
        noise = torch.randn_like(latent)
        timestep = torch.randint(len(self._schedule), (len(latent),), device=latent.device)
        noisy = self._schedule.add_noise(latent, noise, timestep)
        loss = F.mse_loss(refiner(noisy, timestep, condition), noise)
        return loss, -10 * loss.log10()

    def _embedded(self, cube: Tensor) -> Tensor:
        return self._paper.urse.encode(split_frequencies(cube)[0])

    def _drawn(self, picture: Tensor) -> Tensor:
        return self._paper.refiner.encode(picture, torch.default_generator)
