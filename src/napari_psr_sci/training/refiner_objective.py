"""What the refiner is trained to do."""

from __future__ import annotations

from collections import deque
from itertools import count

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
_USES, _FEWEST_STORED, _STORED_BYTES = 3, 50, 2e9


class StoredPredictions:
    """`refiner_loss` for a CPU, where predicting takes longest. Most batches are earlier ones."""

    def __init__(self, model: Model) -> None:
        self._model, self._calls = model, count()
        self._stored: deque[tuple[Batch, Tensor, Tensor]] = deque()

    def __call__(self, batch: Batch) -> Tensor:
        if next(self._calls) % _USES and len(self._stored) >= _FEWEST_STORED:
            return _loss(self._model, *self._stored[int(torch.randint(len(self._stored), ()))])
        if 3 * batch.truth.nbytes * len(self._stored) > _STORED_BYTES:
            self._stored.popleft()
        self._stored.append((batch, *_predict(self._model, batch)))
        return _loss(self._model, *self._stored[-1])


def refiner_loss(model: Model, batch: Batch) -> Tensor:
    """Denoise the latent that takes a prediction to the truth, weighted as for predicting v."""
    return _loss(model, batch, *_predict(model, batch))


def _loss(model: Model, batch: Batch, cube: Tensor, interval: Tensor) -> Tensor:
    with torch.no_grad():
        latents = _latents(model, batch, cube, interval)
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
    cube, interval = _predict(model, batch)
    latents = _latents(model, batch, cube, interval)
    mean = latents.denoise(torch.randn(latents.shape, device=cube.device), None)
    return psnr(cube + latents.decode(mean)[1], batch.truth)


@torch.no_grad()
def _predict(model: Model, batch: Batch) -> tuple[Tensor, Tensor]:
    stage = model.predictor.last(batch.problem)
    return stage.cube(), stage.interval()


def _latents(model: Model, batch: Batch, cube: Tensor, interval: Tensor) -> Latents:
    high, _ = split_frequencies(batch.problem.band_map.to_network(cube))
    return latents_round(model, batch.problem, cube, high, interval)
