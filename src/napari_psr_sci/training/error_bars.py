"""Fitting the error bars of regions to reconstructions whose true cubes are known."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from napari_psr_sci.analysis import error_law
from napari_psr_sci.analysis.error_bars import sampled_errors
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.error_samples import ErrorSamples, shares_of_sides
from napari_psr_sci.core.region import Region

COVERAGE = 0.9
MEASURES = np.repeat(["spectrum", "sum", "ratio", "abundance"], [8, 2, 3, 3])
"""What each row of a `Square`'s weights measures."""


@dataclass(frozen=True)
class Square:
    """A region, some linear functions of its mean spectrum, and how far each misses the truth."""

    region: Region
    weights: Floats
    misses: Floats

    def cut(self, planes: Array) -> Array:
        region = self.region
        return planes[..., region.top : region.bottom, region.left : region.right]

    def law_terms(self, interval: Floats) -> Floats:
        """``(measure, octave, range)``: the variance that each unit of the law's powers gives."""
        part = self.cut(interval)
        products = error_law.octave_products(part / part[0].size)
        terms = products[:, None] * error_law.band_kernels(len(part))
        return np.moveaxis((self.weights @ terms * self.weights).sum(-1), -1, 0).clip(0)

    def sample_terms(self, interval: Floats, samples: ErrorSamples) -> Floats:
        """``(measure, side)``: the variance that each unit of the samples' factors gives."""
        part = self.cut(interval)
        measured = sampled_errors(part / part[0].size, self.cut(samples.errors)) @ self.weights.T
        return np.outer(np.square(measured).mean(0), shares_of_sides(part[0].size))


def squares(
    cube: Floats, truth: Floats, side: int, count: int, rng: np.random.Generator
) -> Iterator[Square]:
    """Squares at random places, each with `MEASURES` of its own."""
    for top, left in rng.integers(np.subtract(cube.shape[1:], side - 1), size=(count, 2)).tolist():
        box = np.s_[:, top : top + side, left : left + side]
        mean, true = (each[box].mean((1, 2), dtype=float) for each in (cube, truth))
        weights = _measures(mean, rng)
        yield Square(Region(top, left, top + side, left + side), weights, weights @ (mean - true))


def fit_powers(terms: Sequence[Floats], misses: Sequence[Floats]) -> Floats:
    """The factors of each square's variance `terms` whose bands hold `COVERAGE` of its `misses`.

    This is quantile regression on the logarithm, so dark and bright regions count alike.
    """
    stacked, missed = np.concatenate(terms), np.concatenate(misses)
    ratios = torch.tensor(stacked.reshape(len(missed), -1) / (missed[:, None] ** 2 + 1e-30))
    ratios = ratios[ratios.sum(1) > 0]
    logs = -(ratios.shape[1] * ratios.where(ratios > 0, torch.nan).nanmedian(0).values).log()
    optimiser = torch.optim.Adam([logs.requires_grad_()])
    for rate in np.linspace(0.3, 0, 400):
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        with torch.enable_grad():
            excess = -(ratios @ logs.exp()).log()
            torch.maximum(COVERAGE * excess, (COVERAGE - 1) * excess).mean().backward()
        optimiser.step()
    return logs.detach().exp().numpy().reshape(stacked.shape[1:])


def _measures(mean: Floats, rng: np.random.Generator) -> Floats:
    """Single bands, sums over all and over some, ratios to first order, and three dyes' amounts."""
    bands = len(mean)
    single, place = np.eye(bands), (np.arange(bands) + 0.5) / bands
    some = np.abs(place - rng.uniform(0.15, 0.85)) < 0.15
    above, below = rng.choice(bands, (2, 3), replace=False)
    ratios = mean[below, None] * single[above] - mean[above, None] * single[below]
    peaks = (np.arange(3) + rng.uniform(0.2, 0.8, 3)) / 3
    dyes = np.exp(-0.5 * ((place[:, None] - peaks) / rng.uniform(0.06, 0.2, 3)) ** 2)
    chosen = single[rng.choice(bands, 8, replace=False)]
    return np.vstack([chosen, np.ones(bands), some, ratios, np.linalg.pinv(dyes)])
