"""What a predictor is trained to do."""

from __future__ import annotations

import torch
from torch import Tensor

from napari_psr_sci.models.builtin.predictor import Stage
from napari_psr_sci.models.store import Model
from napari_psr_sci.training.batches import Batch

_HALFWAY_WEIGHT = 0.2


def exits(model: Model, batch: Batch, quick: bool = False) -> list[Stage]:
    """The predictor's stages that a preset may stop at."""
    predictor, _ = model.predicting(quick)
    stages = list(predictor(batch.problem))
    return [stages[number - 1] for number in predictor.exits]


def predictor_loss(model: Model, batch: Batch, quick: bool = False) -> Tensor:
    total, stages = batch.truth.new_zeros(()), exits(model, batch, quick)
    for stage in stages:
        weight = _HALFWAY_WEIGHT if stage is stages[0] else 1 / (len(stages) - 1)
        cube, expected = stage.cube(), stage.error().clamp(min=1e-4)
        missed = ((cube.detach() - batch.truth).square().mean(1, keepdim=True) + 1e-6).sqrt()
        likelihood = (expected.log() + missed / expected).mean()
        total = total + weight * log_error(cube, batch.truth) + 0.05 * likelihood
    return total


def predictor_score(model: Model, batch: Batch, quick: bool = False) -> Tensor:
    return psnr(model.predicting(quick)[0].last(batch.problem).cube(), batch.truth)


def log_error(cube: Tensor, truth: Tensor) -> Tensor:
    """PSNR as a loss, held back from spending everything on the easiest bands."""
    squares = (cube - truth).square().mean((2, 3))
    return torch.log(squares + 0.3 * squares.mean(1, keepdim=True) + 1e-4).mean()


def psnr(cube: Tensor, truth: Tensor) -> Tensor:
    peak = truth.amax((1, 2, 3))[:, None]
    return -10 * ((cube - truth).square().mean((2, 3)) / peak**2 + 1e-8).log10().mean()
