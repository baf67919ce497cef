"""The latents of the wide refiner, which model folders of release 0.2.0 hold."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.models.builtin.latents import Latents
from napari_psr_sci.models.builtin.predictor import asinh
from napari_psr_sci.models.store import Model

_SCALE = 0.5


class WideLatents(Latents):
    """A latent is the error of the subspace image, in one unit for all pixels."""

    def __init__(self, model: Model, problem: Problem, prediction: Tensor, high: Tensor) -> None:
        super().__init__(model, problem, prediction, high)
        self.shape, bands = self.image.shape, problem.band_map
        self._decoded = model.urse.decode(self.image, self._coefficients)
        misfit = problem.operator.innovation(
            problem.residual(prediction), torch.ones_like(prediction), 1e-2, problem.valid
        )
        self._seen = [
            F.pixel_unshuffle(self.image, 2),
            0.5 * bands.to_network(prediction),
            asinh(bands.to_network(misfit) * (20 / self._coefficients)),
            problem.planes,
        ]

    def noise_schedule(self, steps: int) -> dict[str, Any]:
        return {"beta_schedule": "squaredcos_cap_v2"}

    def encode(self, cube: Tensor) -> Tensor:
        high, _ = split_frequencies(self._problem.band_map.to_network(cube))
        return (self._urse.encode(high, self._coefficients)[0] - self.image) / _SCALE

    def denoise(self, noisy: Tensor, alpha_bar: Tensor | None) -> Tensor:
        alpha_bar = noisy.new_zeros(len(noisy)) if alpha_bar is None else alpha_bar
        noisy, level = F.pixel_unshuffle(noisy, 2), ((1 - alpha_bar).sqrt() + 0.01).log()
        clean = self._refiner(noisy, alpha_bar, level, [noisy, *self._seen], self._coefficients)
        return F.pixel_shuffle(clean, 2)

    def image_of(self, latent: Tensor) -> Tensor:
        return self.image + _SCALE * latent

    def change_of(self, image: Tensor) -> Tensor:
        decoded = self._urse.decode(image, self._coefficients)
        return self._problem.band_map.from_network(decoded - self._decoded)
