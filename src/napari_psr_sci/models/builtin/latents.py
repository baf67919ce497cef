"""What the refiner's latents stand for: the error of a prediction, in units of its 90% band."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.method.frequencies import local_mean
from napari_psr_sci.method.problem import NETWORK_BANDS, Problem, mix
from napari_psr_sci.models.builtin.predictor import asinh
from napari_psr_sci.models.builtin.refiner import IMAGE_CHANNELS
from napari_psr_sci.models.store import Model
from napari_psr_sci.physics.device import planar

NOISE_RANGE = 0.2, 30.0
"""Of the noise over the signal. Errors that span a large region are settled at the upper end."""
_BLOCK = 4
"""The side of the squares whose means are the low frequencies."""
_SEEN_COSINES = 8
_OUTLIER = 10
_SMALL = 0.01
"""URSe is linear in changes of this share of an error."""


class Latents(ABC):
    """The latents round a batch of predictions, whose high frequencies are `high`."""

    shape: tuple[int, ...]

    def __init__(self, model: Model, problem: Problem, prediction: Tensor, high: Tensor) -> None:
        self._urse, self._refiner = model.urse, model.refiner
        self._problem, self._prediction = problem, prediction
        self.image, self._coefficients = model.urse.encode(high)

    @abstractmethod
    def noise_schedule(self, steps: int) -> dict[str, Any]:
        """For a scheduler of diffusers."""

    @abstractmethod
    def encode(self, cube: Tensor) -> Tensor:
        """The latent that takes the prediction to this cube."""

    @abstractmethod
    def denoise(self, noisy: Tensor, alpha_bar: Tensor | None) -> Tensor:
        """The clean latent. `alpha_bar` is ``(N,)``, or None for pure noise."""

    @abstractmethod
    def image_of(self, latent: Tensor) -> Tensor: ...

    @abstractmethod
    def change_of(self, image: Tensor) -> Tensor:
        """What a subspace image adds to the prediction."""

    def decode(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """A latent's subspace image, and all that it adds to the prediction."""
        image = self.image_of(latent)
        return image, self.change_of(image)


class ErrorLatents(Latents):
    """A latent is flat: the error of the subspace image, then that of the low frequencies.

    The latter pass URSe by, as in the paper, and keep all their bands. Most of a large region's
    error lies in spectra that URSe does not hold.
    """

    def __init__(
        self,
        model: Model,
        problem: Problem,
        prediction: Tensor,
        high: Tensor,
        interval: Tensor | None,
    ) -> None:
        """Without an `interval`, errors are taken to be as large as the detail round them."""
        super().__init__(model, problem, prediction, high)
        bands, (count, _, height, width) = problem.band_map, high.shape
        if interval is None:
            interval = bands.from_network(local_mean(high.abs())).abs() + 0.01
        self._parts = (
            (IMAGE_CHANNELS, height, width),
            (NETWORK_BANDS, height // _BLOCK, width // _BLOCK),
        )
        self.shape = count, sum(map(math.prod, self._parts))
        orders = torch.arange(NETWORK_BANDS, device=high.device)[:, None]
        self._cosines = F.normalize(torch.cos(orders * (orders.T + 0.5) * math.pi / NETWORK_BANDS))
        # The smoother a spectrum, the more of the error has it.
        self._low_sizes = 5 / (1 + orders / 3)
        self._residual = problem.residual(prediction)
        variance = problem.operator.variance(interval) / 4 + problem.noise_variance
        self._weight = problem.valid * variance.rsqrt()

        error = interval.mean(1, keepdim=True) / 2 + 1e-4
        smooth = local_mean(error) / local_mean(torch.ones_like(error))
        self._unit = smooth / self._coefficients.square().mean(1, keepdim=True).sqrt()
        self._low_unit = _blocks(bands.to_network(interval)).abs() / 4 + 1e-4
        cube, low_error = bands.to_network(prediction), _blocks(smooth)
        self._seen = [
            asinh(planar(F.pixel_unshuffle(self.image, 2)) / (3 * self._unit)),
            asinh(mix(self._cosines[:_SEEN_COSINES], cube) / (20 * smooth)),
            self._unit.log() / 2,
            (error / smooth).log(),
            problem.planes,
        ]
        self._low_seen = [
            asinh(mix(self._cosines, _blocks(cube)) / (10 * low_error)),
            low_error.log() / 2 + 1,
            _blocks(problem.planes),
        ]

    def noise_schedule(self, steps: int) -> dict[str, Any]:
        """Even in the logarithm, so that few steps shrink errors of every size alike."""
        levels = np.concatenate(
            [[1], 1 / (1 + np.geomspace(*NOISE_RANGE, 2 * steps + 1)[1::2] ** 2)]
        )
        return {"num_train_timesteps": steps, "trained_betas": 1 - levels[1:] / levels[:-1]}

    def encode(self, cube: Tensor) -> Tensor:
        error = self._problem.band_map.to_network(cube - self._prediction)
        low = _blocks(error)
        image, _ = self._urse.encode(_SMALL * (error - _enlarged(low)), self._coefficients)
        fine = F.pixel_unshuffle(image, 2) / (_SMALL * self._unit)
        low = mix(self._cosines / self._low_sizes, low / self._low_unit)
        return _joined(fine, low).clamp(-_OUTLIER, _OUTLIER)

    def denoise(self, noisy: Tensor, alpha_bar: Tensor | None) -> Tensor:
        """The denoisers are shown what the noisy cube leaves unexplained of the snapshot."""
        problem, residual, pure = self._problem, self._residual, alpha_bar is None
        alpha_bar = noisy.new_zeros(len(noisy)) if alpha_bar is None else alpha_bar
        alpha, sigma = alpha_bar.sqrt()[:, None], (1 - alpha_bar).sqrt()[:, None]
        if not pure:
            residual = residual - problem.operator.forward(self.decode(alpha * noisy)[1])
        evidence = problem.operator.adjoint(asinh(residual * self._weight))
        evidence = problem.band_map.to_network(evidence)
        clues = (
            mix(self._cosines[:_SEEN_COSINES], evidence),
            mix(self._cosines, _BLOCK * _blocks(evidence)),
        )
        level, clean = ((sigma + 0.02) / (alpha + 0.02)).log() / 2, []
        for denoiser, part, shown, clue, seen in zip(
            (self._refiner, self._refiner.low),
            self._split(noisy),
            self._split(noisy * (alpha / (alpha + 0.02))),
            clues,
            (self._seen, self._low_seen),
            strict=True,
        ):
            assert denoiser is not None
            given, planes = None if pure else part, [shown, clue, *seen]
            clean.append(denoiser(given, alpha_bar, level, planes, self._coefficients))
        return _joined(*clean)

    def image_of(self, latent: Tensor) -> Tensor:
        return self.image + F.pixel_shuffle(self._split(latent)[0] * self._unit, 2)

    def change_of(self, image: Tensor) -> Tensor:
        return self._in_bands(self._urse.decode_change(image - self.image, self._coefficients))

    def decode(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        image, high = super().decode(latent)
        low = mix((self._cosines * self._low_sizes).T, self._split(latent)[1]) * self._low_unit
        return image, _enlarged(self._in_bands(low)).add_(high)

    def _in_bands(self, change: Tensor) -> Tensor:
        """The units hold the light's spikes already, so the band map's gains are taken back."""
        bands = self._problem.band_map
        change = bands.from_network(change)
        return change.div_(bands.gains.clamp(min=1e-12)) if bands.spiky else change

    def _split(self, latent: Tensor) -> list[Tensor]:
        parts = latent.split([math.prod(shape) for shape in self._parts], 1)
        return [part.reshape(-1, *shape) for part, shape in zip(parts, self._parts, strict=True)]


def _joined(*parts: Tensor) -> Tensor:
    return torch.cat([part.flatten(1) for part in parts], 1)


def _blocks(planes: Tensor) -> Tensor:
    return F.avg_pool2d(planes, _BLOCK)


def _enlarged(blocks: Tensor) -> Tensor:
    return F.interpolate(blocks, scale_factor=_BLOCK, mode="bilinear")
