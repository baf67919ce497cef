"""What a run teaches a model, phase by phase, and how the model is stored meanwhile."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import torch
from torch import Tensor

from napari_psr_sci.models import store
from napari_psr_sci.models.builtin.predictor import Predictor, QuickPredictor
from napari_psr_sci.models.builtin.unet import UNet
from napari_psr_sci.training.batches import Batch
from napari_psr_sci.training.loop import Clock
from napari_psr_sci.training.muon import Muon
from napari_psr_sci.training.objectives import OBJECTIVES
from napari_psr_sci.training.plan import TrainConfig

Measure: TypeAlias = Callable[[Batch], Tensor]

_RATES = {"predictor": 8e-4, "urse": 3e-3, "refiner": 1e-3, "quick": 7e-3}
_RATED_PIXELS = 8 * 128 * 288
"""The batch that those rates suit. They scale with the square root of its size."""


@dataclass(frozen=True)
class Phase:
    optimiser: Muon
    loss: Measure
    score: Measure
    """In dB."""
    rate: Callable[[int], float]
    """The peak learning rate, for a number of processes."""
    replay: bool
    """Whether a step can be recorded as a CUDA graph."""


class TrainingTask(Protocol):
    plain: bool
    """Whether its captures are clean, and all through one mask."""

    def begin(self, name: str, clock: Clock, device: torch.device, dtype: torch.dtype) -> Phase: ...

    def keep(self, name: str, weights: Mapping[str, Tensor]) -> None:
        """Take the optimiser's float32 weights into the model."""

    def end(self, name: str, validation: list[Batch]) -> None: ...

    def state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """The config and the tensors from which the constructor goes on."""

    def write(self, folder: Path, notes: Mapping[str, Any]) -> None: ...


class BuiltinSyllabus:
    plain = False

    def __init__(
        self,
        plan: TrainConfig,
        name: str,
        config: Mapping[str, Any] | None,
        saved: Mapping[str, Tensor],
    ) -> None:
        self._pixels, self._average = plan.accumulate * math.prod(plan.batch or ()), plan.average
        if config:
            self._model = store.assemble(config, saved)
            return
        scratch = plan.start == "scratch"
        model = store.untrained(plan.widths) if scratch else store.read_model(plan.folder)
        if "quick" in plan.minutes:
            model = replace(model, quick=model.quick or QuickPredictor())
        elif "predictor" in plan.minutes:
            # The fast preset should gain from this training too.
            model = replace(model, quick=None)
        self._model = replace(model, name=name)

    @staticmethod
    def sized(plan: TrainConfig, device: torch.device) -> TrainConfig:
        """The plan with any batch size and scene count that it leaves open, to suit the device."""
        batch, scenes = (3, 48, 224), 200
        if device.type == "cuda":
            memory = torch.cuda.get_device_properties(device).total_memory / 2**30
            batch, scenes = (min(max(int(memory / 9), 1), 8), 128, 288), int(35 * memory)
        return replace(plan, batch=plan.batch or batch, scenes=plan.scenes or scenes)

    def begin(self, name: str, clock: Clock, device: torch.device, dtype: torch.dtype) -> Phase:
        self._live = model = store.copied(self._model, device)
        optimiser = Muon(getattr(model, name).requires_grad_(True), dtype, average=self._average)
        for unet in (each for each in model.networks.modules() if isinstance(each, UNet)):
            unet.to(dtype)
            if device.type == "cuda":
                unet.compile(dynamic=False)
        loss, score = (partial(measure, model) for measure in OBJECTIVES[name])

        def rate(processes: int) -> float:
            return _RATES[name] * min(processes * self._pixels / _RATED_PIXELS, 2) ** 0.5

        return Phase(optimiser, loss, score, rate, replay=True)

    def keep(self, name: str, weights: Mapping[str, Tensor]) -> None:
        getattr(self._model, name).load_state_dict(weights)

    def end(self, name: str, validation: list[Batch]) -> None:
        if isinstance(network := getattr(self._live, name), Predictor):
            getattr(self._model, name).interval = _fit_interval(network, validation)

    def state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        return store.config(self._model), store.tensors(self._model)

    def write(self, folder: Path, notes: Mapping[str, Any]) -> None:
        store.save_model(self._model, folder, notes)


@torch.no_grad()
def _fit_interval(predictor: Predictor, batches: list[Batch]) -> float:
    """The factor with which the predictor's 90% band holds 90% of the true values."""
    ratios = []
    for batch in batches:
        stage = predictor.last(batch.problem)
        ratios.append(((stage.cube() - batch.truth).abs() / stage.interval()).flatten()[::37])
    return round(predictor.interval * float(torch.cat(ratios).quantile(0.9)), 3)
