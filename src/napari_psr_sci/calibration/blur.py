"""The blur between mask and sensor: a smooth kernel that may vary over the field.

It does not vary with the band. Fitted so, dim bands lose their pattern, the predictor fills them
with whatever it cannot explain, and the picture gains false colours.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.calibration.tiles import Tiles
from napari_psr_sci.core.arrays import Floats

_HALO = 5
_LEAST_GAIN = 0.04
_RIDGE = 100.0


@dataclass(frozen=True, eq=False)
class Blur:
    """What the optics do to the mask's pattern, which is the mask less its mean."""

    kernels: Floats
    """``(6, side, side)``: what the terms 1, y, x, y², xy and x² each add to the identity.

    Each coordinate runs from -1 to 1. The kernels are applied by correlation.
    """

    def apply(self, mask: Floats) -> Floats:
        planes, kernels = torch.tensor(mask), torch.tensor(self.kernels, dtype=torch.float32)
        padded = F.pad(
            planes[:, None] - planes.mean(), (kernels.shape[-1] // 2,) * 4, mode="replicate"
        )
        axes = [torch.linspace(-1, 1, size) for size in mask.shape[1:]]
        terms = _field_terms(*torch.meshgrid(*axes, indexing="ij"))
        return (planes + (F.conv2d(padded, kernels[:, None]) * terms).sum(1)).numpy()

    def width(self) -> float:
        """Mid-field and across the dispersion, the sigma in pixels of the Gaussian that dims a
        4-pixel period as much. It is 0 if the kernel sharpens."""
        weights = self.kernels[0].sum(1)
        wave = np.exp(0.5j * np.pi * (np.arange(len(weights)) - len(weights) // 2))
        response = np.clip(abs(1 + weights @ wave), 1e-3, 1)
        return float(np.sqrt(-2 * np.log(response)) / (np.pi / 2))


def fit_blur(tiles: Tiles, mask: Floats, anchored: bool) -> Blur | None:
    """Fit the blur of a placed mask; None unless it explains tiles that it was not fitted to.

    It leans along the dispersion, which moves the mask, only if that is `anchored`.
    """
    shapes = _shapes(anchored)
    count = len(shapes)
    pattern = tiles.bands(mask - mask.mean(), _HALO)
    y = 2 * (tiles.top + tiles.shape[0] / 2) / mask.shape[1] - 1
    x = 2 * (tiles.left + (tiles.shape[1] - tiles.shifts[-1]) / 2) / mask.shape[2] - 1
    terms = _field_terms(y, x.clamp(-1, 1)).T.double()
    weights = torch.zeros(terms.shape[1] * count, dtype=torch.float64)
    ridge = _RIDGE * torch.eye(len(weights), dtype=torch.float64)
    blur, free = None, slice(0)
    for _ in range(3):
        fit = tiles.fit(blur.apply(mask) if blur else mask)
        light = torch.einsum("tb,tbyx->tyx", fit.spectra, pattern)
        grams, pulls = fit.normal_equations(
            tiles.observe(F.conv2d(light[:, None], shapes[:, None]))
        )
        halves = [_pool(grams[k::2], pulls[k::2], terms[k::2]) for k in (0, 1)]
        gram, pull = (a + b for a, b in zip(*halves, strict=True))
        if blur is None:
            even, varying = (
                _crossed_gain(halves, ridge, slice(n)) / tiles.pixels for n in (count, len(pull))
            )
            if max(even, varying) < _LEAST_GAIN:
                return None
            free = slice(len(pull) if varying > even + _LEAST_GAIN / 10 else count)
        weights[free] += torch.linalg.solve(
            (gram + ridge)[free, free], (pull - ridge @ weights)[free]
        )
        blur = Blur(torch.tensordot(weights.reshape(-1, count), shapes.double(), 1).numpy())
    return blur


def _shapes(leaning: bool) -> Tensor:
    """The kernels that a blur is a sum of. Being few and smooth, they cannot ring."""
    offsets = np.arange(-_HALO, _HALO + 1)
    point = 1.0 * (offsets == 0)
    curve = np.convolve(point, [0.25, -0.5, 0.25], "same")
    bells = [np.exp(-0.5 * (offsets / sigma) ** 2) for sigma in (0.8, 1.3, 2.1)]
    bells = [bell / bell.sum() for bell in bells]
    slope = np.gradient(bells[0])
    identity = np.outer(point, point)
    pairs = [(point, point), (curve, point), (point, curve), (curve, curve)]
    pairs += [
        (slope, bells[0]),
        *[(bells[0], slope)] * leaning,
        (bells[1], np.convolve(bells[0], curve, "same")),
    ]
    kernels = [np.outer(*pair) for pair in pairs] + [
        np.outer(bell, bell) - identity for bell in bells
    ]
    return torch.tensor(np.stack(kernels), dtype=torch.float32)


def _pool(grams: Tensor, pulls: Tensor, terms: Tensor) -> tuple[Tensor, Tensor]:
    """Sum the tiles' systems into one for the weight of each shape in each field term."""
    gram = torch.einsum("ta,tb,tij->aibj", terms, terms, grams).flatten(2).flatten(0, 1)
    return gram, (terms.T @ pulls).flatten()


def _crossed_gain(halves: list[tuple[Tensor, Tensor]], ridge: Tensor, free: slice) -> float:
    """The fall in squared residual on each half of the tiles, from a fit to the other half."""
    gain = 0.0
    for (gram, pull), (other_gram, other_pull) in zip(halves, halves[::-1], strict=True):
        weights = torch.linalg.solve((gram + ridge)[free, free], pull[free])
        gain += float(weights @ (2 * other_pull[free] - other_gram[free, free] @ weights))
    return gain


def _field_terms(y: Tensor, x: Tensor) -> Tensor:
    return torch.stack([torch.ones_like(y), y, x, y * y, x * y, x * x])
