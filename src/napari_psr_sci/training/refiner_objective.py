"""What the refiner is trained to do."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.models.store import Model
from napari_psr_sci.training.batches import Batch
from napari_psr_sci.training.predictor_objective import exits, psnr


def refiner_loss(model: Model, batch: Batch) -> Tensor:
    """Denoise the latent that takes a prediction, from either exit, to the truth."""
    count, device = len(batch.truth), batch.truth.device
    with torch.no_grad():
        early, last = (stage.cube() for stage in exits(model, batch)[:2])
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
