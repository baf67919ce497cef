"""A linear model of a snapshot that needs no network: one spectrum in each small tile.

Within a tile the snapshot is close to ``brightness * Σ_b spectrum[b] * (mask shifted by s_b)``.
Both sides pass a filter that removes most of the scene and keeps the mask's pattern; what the
best spectrum leaves over then measures noise, and how wrong the mask is.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.physics.measurement import Measurement

MASK_FILTER = np.outer([1, -1], [1, -0.8])
"""Roughly whitens the scene's texture, which is what disturbs a fit of the mask."""

_SHAPE = (16, 40)
_MEAN_WEIGHT = 2.0
"""Gain of the one extra value, the tile's mean, that ties the spectrum to the light there is."""


@dataclass
class Fit:
    """The likeliest spectrum of each tile, for one mask."""

    columns: Tensor
    """``(tiles, bands, pixels)``: the filtered snapshot of each band."""
    factor: Tensor
    spectra: Tensor
    residual: Tensor
    variance: Tensor
    """The residual's variance in each tile, held a little above zero."""

    def misfit(self) -> float:
        """The mean log variance of the tiles: a difference of 0.1 is a tenth less left over."""
        return float(self.variance.log().mean())

    def normal_equations(self, changes: Tensor) -> tuple[Tensor, Tensor]:
        """Each tile's Gauss-Newton system for ``(tiles, n, pixels)`` changes to the model.

        What a change of spectrum can imitate is projected out, and quiet tiles weigh more.
        """
        overlap = (self.columns @ changes.mT).double()
        gram = (changes @ changes.mT) - overlap.mT @ torch.cholesky_solve(overlap, self.factor)
        pull = (changes @ self.residual[..., None])[..., 0].double()
        return gram / self.variance[:, None, None], pull / self.variance[:, None]


class Tiles:
    """Up to `most` tiles with `least_light` times the mean light or more, through a 2-D filter."""

    def __init__(
        self, measurement: Measurement, taps: Floats, least_light: float = 0.5, most: int = 320
    ) -> None:
        self.shifts, self._taps = measurement.shifts, taps
        spectrum = measurement.spectrum
        self._gains = torch.tensor(np.ones(len(self.shifts)) if spectrum is None else spectrum)
        self.shape = tuple(map(min, _SHAPE, measurement.snapshot.shape))
        corners = [
            torch.linspace(0, size - side, math.ceil(size / side)).round().long()
            for size, side in zip(measurement.snapshot.shape, self.shape, strict=True)
        ]
        self.top, self.left = torch.cartesian_prod(*corners).T
        snapshot, valid = torch.tensor(measurement.snapshot), torch.tensor(measurement.valid)
        light = self._cut(snapshot * valid).mean((1, 2))
        light *= self._cut(valid).float().mean((1, 2)) > 0.8
        lit = torch.nonzero(light >= min(least_light * light.mean(), light.max()))[:, 0]
        chosen = lit[torch.randperm(len(lit), generator=torch.Generator().manual_seed(0))]
        self.top, self.left = self.top[chosen[:most]], self.left[chosen[:most]]

        self.light = self._cut(snapshot).mean((1, 2))
        self._brightness = self._cut(torch.tensor(measurement.brightness()))
        self._usable = self._filter(self._cut(~valid).float(), np.abs(taps)) == 0
        self._usable[:, -1] = True
        self._target = self._filter(self._cut(snapshot), taps) * self._usable
        self._floor = 1e-3 * self._target[:, :-1].square().mean(1) + 1e-12
        self.pixels = int(self._usable.sum())

    def bands(self, mask: Floats, halo: int = 0) -> Tensor:
        """The mask as each band lays it on each tile: ``(tiles, bands, h, w)`` plus the halo."""
        span = math.ceil(max(self.shifts)) + 1
        padded = F.pad(torch.tensor(mask), (halo,) * 4, mode="replicate")
        padded = F.pad(padded, (span, span))
        height, width = (side + 2 * halo for side in self.shape)
        windows = padded.unfold(1, height, 1).unfold(2, width + 1, 1)
        shifts = torch.tensor(self.shifts, dtype=torch.float32)
        plane = torch.arange(len(shifts)) % len(mask)
        cut = windows[plane, self.top[:, None], self.left[:, None] + span - 1 - shifts.long()]
        if not shifts.frac().any():
            return cut[..., 1:]
        return torch.lerp(cut[..., 1:], cut[..., :-1], shifts.frac()[:, None, None])

    def observe(self, patterns: Tensor, which: Tensor | slice = slice(None)) -> Tensor:
        """Light ``(tiles, n, h, w)`` patterns by the scene and filter them, as the snapshot was."""
        lit = patterns * self._brightness[which, None]
        return self._filter(lit, self._taps).mul_(self._usable[which, None].float())

    def fit(self, mask: Floats) -> Fit:
        """Fit each tile's spectrum, drawn toward the scene's mean as far as the tile is noisy."""
        columns = self.observe(self.bands(mask))
        gram = (columns @ columns.mT).double()
        index = torch.linspace(0, 1, len(self.shifts), dtype=torch.float64)
        identity = torch.eye(len(index))
        smooth = torch.exp(-0.5 * ((index[:, None] - index) / 0.08) ** 2)
        precision = torch.linalg.inv((smooth + 0.05 * identity) * self._gains.outer(self._gains))
        spectra = self._gains.float().expand_as(columns[..., 0])
        variance = 100 * self._floor
        for _ in range(3):
            centre = spectra.mean(0)
            excess = self._target - (centre.expand(len(columns), 1, -1) @ columns)[:, 0]
            system = gram * (1 + 1e-5 * identity) + variance[:, None, None] * precision
            factor = torch.linalg.cholesky(system)
            change = (
                torch.cholesky_solve((excess[:, None] @ columns.mT).mT.double(), factor).float().mT
            )
            spectra, residual = centre + change[:, 0], excess - (change @ columns)[:, 0]
            fitted = (torch.cholesky_inverse(factor) * gram).sum((1, 2)).float()
            freedom = (self._usable.sum(1) - fitted).clamp(min=1)
            variance = residual.square().sum(1) / freedom + self._floor
        return Fit(columns, factor, spectra, residual, variance)

    def _cut(self, image: Tensor) -> Tensor:
        return image.unfold(0, self.shape[0], 1).unfold(1, self.shape[1], 1)[self.top, self.left]

    @staticmethod
    def _filter(tiles: Tensor, taps: Floats) -> Tensor:
        height, width = np.subtract(tiles.shape[-2:], taps.shape) + 1
        values = tiles.new_zeros(*tiles.shape[:-2], height * width + 1)
        total = values[..., :-1].unflatten(-1, (height, width))
        for y, x in np.argwhere(taps):
            total.add_(tiles[..., y : y + height, x : x + width], alpha=float(taps[y, x]))
        values[..., -1] = _MEAN_WEIGHT * tiles.mean((-2, -1))
        return values
