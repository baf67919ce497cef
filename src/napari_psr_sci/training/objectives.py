"""What each network is trained to do, and the score by which its progress is shown."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.models.builtin.predictor import Stage
from napari_psr_sci.models.store import Model
from napari_psr_sci.training.batches import Batch


def exits(model: Model, batch: Batch, quick: bool = False) -> tuple[Stage, Stage]:
    """The predictor's stages that a preset may stop at: halfway, and the last."""
    predictor, _ = model.predicting(quick)
    stages = list(predictor(batch.problem))
    return stages[predictor.halfway - 1], stages[-1]


def predictor_loss(model: Model, batch: Batch, quick: bool = False) -> Tensor:
    total = batch.truth.new_zeros(())
    for weight, stage in zip((0.2, 1.0), exits(model, batch, quick), strict=True):
        cube, expected = stage.cube(), stage.error().clamp(min=1e-4)
        missed = ((cube.detach() - batch.truth).square().mean(1, keepdim=True) + 1e-6).sqrt()
        likelihood = (expected.log() + missed / expected).mean()
        total = total + weight * _log_error(cube, batch.truth) + 0.05 * likelihood
    return total


def predictor_score(model: Model, batch: Batch, quick: bool = False) -> Tensor:
    return psnr(exits(model, batch, quick)[1].cube(), batch.truth)


def urse_loss(model: Model, batch: Batch) -> Tensor:
    """The round trip, through a little noise, by way of an image that looks like the scene."""
    high, _ = split_frequencies(batch.problem.band_map.to_network(batch.truth))
    image, coefficients = model.urse.encode(high)
    restored = model.urse.decode(image + 0.02 * torch.randn_like(image), coefficients)
    size = high.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-4
    likeness = F.mse_loss(image, colours(high) / size)
    return _log_error(restored, high) + 3 * likeness


def urse_score(model: Model, batch: Batch) -> Tensor:
    truth = batch.problem.band_map.to_network(batch.truth)
    high, low = split_frequencies(truth)
    return psnr(low + model.urse.decode(*model.urse.encode(high)), truth)


def refiner_loss(model: Model, batch: Batch) -> Tensor:
    """Denoise the latent that takes a prediction, from either exit, to the truth."""
    count, device = len(batch.truth), batch.truth.device
    with torch.no_grad():
        early, last = (stage.cube() for stage in exits(model, batch))
        # One run of the predictor, which costs the most, serves both exits.
        targets = [_target(model, batch, cube) for cube in (early, last)]
    losses = []
    for latent, condition, _, coefficients in targets:
        time = (1.6 * torch.rand(count, device=device)).clamp(0.01, 1)
        alpha_bar = torch.cos(time * math.pi / 2).square()
        share = alpha_bar.view(-1, 1, 1, 1)
        noisy = share.sqrt() * latent + (1 - share).sqrt() * torch.randn_like(latent)
        missed = (model.refiner(noisy, alpha_bar, condition, coefficients) - latent).square()
        weight = 1 / (latent.square().mean((1, 2, 3)) + 1e-3) + alpha_bar / (1 - alpha_bar)
        losses.append((weight * missed.mean((1, 2, 3))).mean())
    return torch.stack(losses).mean()


def refiner_score(model: Model, batch: Batch) -> Tensor:
    """The PSNR after one step from pure noise, which gives the posterior mean."""
    cube = exits(model, batch)[1].cube()
    latent, condition, image, coefficients = _target(model, batch, cube)
    mean = model.refiner(
        torch.randn_like(latent), cube.new_zeros(len(cube)), condition, coefficients
    )
    after, before = (
        model.urse.decode(image + scale * mean, coefficients)
        for scale in (model.refiner.LATENT_SCALE, 0)
    )
    return psnr(cube + batch.problem.band_map.from_network(after - before), batch.truth)


class Objective(NamedTuple):
    loss: Callable[[Model, Batch], Tensor]
    score: Callable[[Model, Batch], Tensor]


OBJECTIVES = {
    "predictor": Objective(predictor_loss, predictor_score),
    "urse": Objective(urse_loss, urse_score),
    "refiner": Objective(refiner_loss, refiner_score),
    "quick": Objective(partial(predictor_loss, quick=True), partial(predictor_score, quick=True)),
}


def _target(
    model: Model, batch: Batch, cube: Tensor
) -> tuple[Tensor, list[Tensor], Tensor, Tensor]:
    """The true latent of a predicted cube, its condition, and its embedding."""
    ours, true = (
        split_frequencies(batch.problem.band_map.to_network(c))[0] for c in (cube, batch.truth)
    )
    image, coefficients = model.urse.encode(ours)
    latent = (model.urse.encode(true, coefficients)[0] - image) / model.refiner.LATENT_SCALE
    condition = model.refiner.condition(batch.problem, cube, image, coefficients)
    return latent, condition, image, coefficients


def colours(cube: Tensor) -> Tensor:
    """Red, green and blue thirds of the bands, at the size of a subspace image."""
    thirds = torch.stack([part.mean(1) for part in cube.chunk(3, 1)[::-1]], 1)
    return F.interpolate(thirds, scale_factor=2, mode="bilinear")


def _log_error(cube: Tensor, truth: Tensor) -> Tensor:
    """PSNR as a loss, held back from spending everything on the easiest bands."""
    squares = (cube - truth).square().mean((2, 3))
    return torch.log(squares + 0.3 * squares.mean(1, keepdim=True) + 1e-4).mean()


def psnr(cube: Tensor, truth: Tensor) -> Tensor:
    peak = truth.amax((1, 2, 3))[:, None]
    return -10 * ((cube - truth).square().mean((2, 3)) / peak**2 + 1e-8).log10().mean()
