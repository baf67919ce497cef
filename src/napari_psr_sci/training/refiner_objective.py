"""What the refiner is trained to do."""

from __future__ import annotations

import torch
from torch import Tensor

from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.models.builtin.latents import NOISE_RANGE, Latents
from napari_psr_sci.models.builtin.residual import latents_round
from napari_psr_sci.models.store import Model
from napari_psr_sci.training.batches import Batch
from napari_psr_sci.training.predictor_objective import psnr

_EXAMPLES = 4
"""Noise levels for each prediction, which costs the most. Pure noise is one more."""


def refiner_loss(model: Model, batch: Batch) -> Tensor:
    """Denoise the latent that takes a prediction to the truth, weighted as for predicting v."""
    with torch.no_grad():
        latents = _predicted(model, batch)[1]
        clean = latents.encode(batch.truth)
    total = (latents.denoise(torch.randn_like(clean), None) - clean).square().mean()
    least, most = NOISE_RANGE
    for example in range(_EXAMPLES):
        place = (example + torch.rand(len(clean), device=clean.device)) / _EXAMPLES
        alpha_bar = 1 / (1 + (least * (most / least) ** place).square())
        share = alpha_bar.view(-1, *[1] * (clean.ndim - 1))
        noisy = share.sqrt() * clean + (1 - share).sqrt() * torch.randn_like(clean)
        total = total + ((latents.denoise(noisy, alpha_bar) - clean).square() / (1 - share)).mean()
    return total / (1 + _EXAMPLES)


def refiner_score(model: Model, batch: Batch) -> Tensor:
    """The PSNR after one step from pure noise, which gives the posterior mean."""
    cube, latents = _predicted(model, batch)
    mean = latents.denoise(torch.randn(latents.shape, device=cube.device), None)
    return psnr(cube + latents.decode(mean)[1], batch.truth)


def _predicted(model: Model, batch: Batch) -> tuple[Tensor, Latents]:
    stage = model.predictor.last(batch.problem)
    cube = stage.cube()
    high, _ = split_frequencies(batch.problem.band_map.to_network(cube))
    return cube, latents_round(model, batch.problem, cube, high, stage.interval())
