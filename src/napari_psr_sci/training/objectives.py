"""What each network is trained to do, and the score by which its progress is shown."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.models.store import Model
from napari_psr_sci.training.batches import Batch
from napari_psr_sci.training.predictor_objective import (
    log_error,
    predictor_loss,
    predictor_score,
    psnr,
)
from napari_psr_sci.training.refiner_objective import refiner_loss, refiner_score


def urse_loss(model: Model, batch: Batch) -> Tensor:
    """The round trip, through a little noise, by way of an image that looks like the scene."""
    high, _ = split_frequencies(batch.problem.band_map.to_network(batch.truth))
    image, coefficients = model.urse.encode(high)
    restored = model.urse.decode(image + 0.02 * torch.randn_like(image), coefficients)
    size = high.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-4
    likeness = F.mse_loss(image, colours(high) / size)
    return log_error(restored, high) + 3 * likeness


def urse_score(model: Model, batch: Batch) -> Tensor:
    truth = batch.problem.band_map.to_network(batch.truth)
    high, low = split_frequencies(truth)
    return psnr(low + model.urse.decode(*model.urse.encode(high)), truth)


class Objective(NamedTuple):
    loss: Callable[[Model, Batch], Tensor]
    score: Callable[[Model, Batch], Tensor]


OBJECTIVES = {
    "predictor": Objective(predictor_loss, predictor_score),
    "urse": Objective(urse_loss, urse_score),
    "refiner": Objective(refiner_loss, refiner_score),
    "quick": Objective(partial(predictor_loss, quick=True), partial(predictor_score, quick=True)),
}


def colours(cube: Tensor) -> Tensor:
    """Red, green and blue thirds of the bands, at the size of a subspace image."""
    thirds = torch.stack([part.mean(1) for part in cube.chunk(3, 1)[::-1]], 1)
    return F.interpolate(thirds, scale_factor=2, mode="bilinear")
