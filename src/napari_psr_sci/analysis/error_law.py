"""How the errors of a reconstructed cube are correlated, in space and across bands.

Over its own 90% band, the error is taken to be stationary. The law is its power spectrum: one
power for each octave of spatial frequency, and each range of frequency across the bands.
"""

from __future__ import annotations

import json
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from napari_psr_sci.core.arrays import Floats

FILE = Path(__file__).with_suffix(".json")
"""The powers, as recipes/fit_error_bars.py writes them."""
_OCTAVES = 6
_HALF_WAVES = 0, 1, 2, 4, 8, 14, 28
"""The edges of the ranges, in half waves from the first band to the last."""


def covariance(weights: Floats) -> Floats:
    """``(band, band)``, of the sums over the pixels of ``weights * error / interval``."""
    kernels = np.tensordot(_powers(), band_kernels(len(weights)), 1)
    return (octave_products(weights) * kernels).sum(0)


def octave_products(weights: Floats) -> Floats:
    """``(octave, band, band)``: the products of ``(band, y, x)`` planes, from fine to coarse.

    The last is of their sums. It stands for error that no area averages away.
    """
    totals, below = weights.sum((1, 2), dtype=float), []
    for octave in range(_OCTAVES + 1):
        weights = _halved(weights) if octave else weights
        flat = weights.reshape(len(weights), -1)
        below.append(flat @ flat.T)
    return np.concatenate([-np.diff(below, axis=0), [np.outer(totals, totals)]])


@cache
def band_kernels(bands: int) -> Floats:
    """``(range, band, band)``: the covariance of random cosines in each range of frequency."""
    waves = np.cos(np.pi * np.outer(range(_HALF_WAVES[-1]), (np.arange(bands) + 0.5) / bands))
    return np.array([waves[a:b].T @ waves[a:b] / (b - a) for a, b in pairwise(_HALF_WAVES)])


def _halved(planes: Floats) -> Floats:
    """The next level of a binomial pyramid, which keeps the energy of the lowest frequencies."""
    for _ in range(2):
        bands, rows, columns = planes.shape
        padded = np.zeros((bands, rows + 4 + rows % 2, columns), planes.dtype)
        padded[:, 2 : rows + 2] = planes
        planes = padded[:, 1:-2:2] + padded[:, 2:-1:2]
        planes *= 3
        planes += padded[:, :-3:2]
        planes += padded[:, 3::2]
        planes = planes.swapaxes(1, 2)
    return planes / 32


@cache
def _powers() -> Floats:
    return np.array(json.loads(FILE.read_text(encoding="utf-8"))["powers"])
