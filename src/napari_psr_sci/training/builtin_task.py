"""Training the built-in family: its predictors, URSe and the refiner."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor

from napari_psr_sci.models import store
from napari_psr_sci.models.builtin.predictor import Predictor
from napari_psr_sci.models.builtin.refiner import untrained_refiner
from napari_psr_sci.models.builtin.unet import UNet
from napari_psr_sci.training.batches import Batch
from napari_psr_sci.training.config import SCRATCH, TrainConfig
from napari_psr_sci.training.cuda import can_compile, compile_networks
from napari_psr_sci.training.loop import Clock
from napari_psr_sci.training.objectives import OBJECTIVES
from napari_psr_sci.training.optimiser import Optimiser
from napari_psr_sci.training.refiner_objective import StoredPredictions
from napari_psr_sci.training.task import ModelState, Phase, TrainingTask

_RATES = {"predictor": 8e-4, "urse": 3e-3, "refiner": 3e-3, "quick": 7e-3}
_RATED_PIXELS = 8 * 128 * 288
"""The batch that those rates suit. They scale with the square root of its size."""


class BuiltinTask(TrainingTask):
    minutes: ClassVar = {"predictor": 7.5, "urse": 0.5, "refiner": 2.0, "quick": 0.0}
    ideal = False

    def __init__(self, config: TrainConfig, name: str, resumed: ModelState | None) -> None:
        self._pixels = config.accumulate * math.prod(config.batch or ())
        self._average = config.average
        if resumed:
            self._model = store.assemble(resumed.config, resumed.tensors)
            return
        scratch = config.start == SCRATCH
        model = store.untrained(config.widths) if scratch else store.read_model(config.folder)
        if "quick" in config.minutes:
            model = replace(model, quick=model.quick or store.untrained_quick())
        elif "predictor" in config.minutes:
            # The fast preset should gain from this training too.
            model = replace(model, quick=None)
        if config.minutes.get("refiner") and model.refiner.low is None:
            model = replace(model, refiner=untrained_refiner())
        self._model = replace(model, name=name)

    @staticmethod
    def sized(config: TrainConfig, device: torch.device) -> TrainConfig:
        batch, scenes = (3, 48, 224), 200
        if device.type == "cuda":
            memory = torch.cuda.get_device_properties(device).total_memory / 2**30
            batch, scenes = (min(max(int(memory / 6), 1), 12), 96, 288), int(35 * memory)
        return replace(config, batch=config.batch or batch, scenes=config.scenes or scenes)

    def begin(self, name: str, clock: Clock, device: torch.device, dtype: torch.dtype) -> Phase:
        self._live = model = store.copied(self._model, device)
        optimiser = Optimiser(
            getattr(model, name).requires_grad_(True), dtype, average=self._average
        )
        for unet in (each for each in model.networks.modules() if isinstance(each, UNet)):
            unet.to(dtype)
        if can_compile(device):
            compile_networks(model)
        loss, score = (partial(each, model) for each in OBJECTIVES[name])
        stored = StoredPredictions(model) if name == "refiner" and device.type == "cpu" else None

        def rate(processes: int) -> float:
            return _RATES[name] * min(processes * self._pixels / _RATED_PIXELS, 2) ** 0.5

        return Phase(optimiser, stored or loss, score, rate, capturable=True)

    def keep(self, name: str, weights: Mapping[str, Tensor]) -> None:
        getattr(self._model, name).load_state_dict(weights)

    def end(self, name: str, validation: list[Batch]) -> None:
        if isinstance(network := getattr(self._live, name), Predictor):
            getattr(self._model, name).interval = _fit_interval(network, validation)

    def state(self) -> ModelState:
        return ModelState(store.config(self._model), store.tensors(self._model))

    def write(self, folder: Path, notes: Mapping[str, Any]) -> None:
        store.save_model(self._model, folder, notes)


def _fit_interval(predictor: Predictor, batches: list[Batch]) -> float:
    """The factor with which the predictor's 90% band holds 90% of the true values."""
    ratios = []
    for batch in batches:
        stage = predictor.last(batch.problem)
        ratios.append(((stage.cube() - batch.truth).abs() / stage.interval()).flatten()[::37])
    return round(predictor.interval * float(torch.cat(ratios).quantile(0.9)), 3)
