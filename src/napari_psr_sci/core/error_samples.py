"""Errors that a reconstructed cube may have, as diffusion draws them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_psr_sci.core.arrays import Array, Floats

SIDES = 1, 4, 16, 64, 256
"""Of the squares for which the samples' scale is fitted."""


@dataclass(frozen=True, eq=False)
class ErrorSamples:
    """Draws of a cube's error, from which `region_error` can work in place of its law.

    Attributes
    ----------
    errors : ndarray
        ``(sample, band, y, x)`` float16, in units of the cube's `interval`.
    variances : sequence of float
        The factors that take the samples' variance to the square of a 90% band, for regions as
        large as squares of 1, 4, 16, 64 and 256 pixels a side.

    Examples
    --------
    >>> import numpy as np
    >>> samples = ErrorSamples(np.ones((16, 28, 8, 8), np.float16), [2, 4, 6, 8, 10])
    >>> samples.variance(8 * 8)
    5.0
    """

    errors: Array
    variances: Sequence[float]

    def variance(self, pixels: int) -> float:
        """The factor for a region of this many pixels."""
        return float(shares_of_sides(pixels) @ self.variances)


def shares_of_sides(pixels: int) -> Floats:
    """The weight of each of `SIDES` in a region's factor."""
    place, places = np.log2(max(pixels, 1)) / 2, np.log2(SIDES)
    return np.array([np.interp(place, places, one) for one in np.eye(len(SIDES))])
