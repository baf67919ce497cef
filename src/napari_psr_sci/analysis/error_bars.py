"""90% bands of what is measured on a region: its mean spectrum, ratios, sums and abundances."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from napari_psr_sci.analysis import error_law
from napari_psr_sci.core.arrays import Array, Flags, Floats, describe_shape
from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.core.region import Region
from napari_psr_sci.errors import InputError

Bands: TypeAlias = int | slice | Sequence[int]

_GUIDED_POWER = 0.12
"""Of a region's area: how its variance outgrows the law's, as fitted on training scenes."""


@dataclass(frozen=True, eq=False)
class RegionError:
    """The error of a region's mean spectrum. `region_error` makes it.

    Each figure is half the width of a 90% band: nine true values in ten lie within the measured
    one ± it. A figure that draws on a missing band is NaN.

    Attributes
    ----------
    covariance : ndarray
        ``(band, band)``, scaled so that its diagonal is the square of `spectrum`.

    Examples
    --------
    >>> import numpy as np
    >>> error = RegionError(np.diag([0.09, 0.16, 0.25]))
    >>> error.spectrum
    array([0.3, 0.4, 0.5])
    >>> print(error.weighted([1, 1, 0]), error.ratio([10, 10, 10], 0, 1))
    0.5 0.05
    >>> error.abundances([[2, 0, 0], [0, 1, 0]])
    array([0.15, 0.4 ])
    """

    covariance: Floats

    @property
    def spectrum(self) -> Floats:
        """``(band,)``: of the mean in each band."""
        return np.sqrt(self.covariance.diagonal().clip(0))

    def weighted(self, weights: ArrayLike) -> Floats:
        """``(...)``: of the sums over the bands of the mean times ``(..., band)`` weights."""
        weights, missing = self._per_band(weights, "weights"), np.isnan(self.spectrum)
        variance = (weights @ np.nan_to_num(self.covariance) * weights).sum(-1).clip(0)
        return np.sqrt(np.where(weights[..., missing].any(-1), np.nan, variance))

    def ratio(self, mean: ArrayLike, numerator: Bands, denominator: Bands) -> float:
        """Of the ratio of two bands of the `mean` spectrum, or of its sums over two sets of bands.

        It is infinite if the denominator may be zero.
        """
        mean = self._per_band(mean, "mean")
        above, below = np.zeros((2, len(mean)))
        above[numerator] = below[denominator] = 1
        top, bottom = mean[above > 0].sum(), mean[below > 0].sum()
        if abs(bottom) <= self.weighted(below):
            return np.inf
        return float(self.weighted(above - top / bottom * below) / abs(bottom))

    def abundances(self, spectra: ArrayLike) -> Floats:
        """``(n,)``: of the least-squares amounts of ``(n, band)`` spectra in the mean.

        As in unmixing, bands that are missing here or NaN in any spectrum are left out.
        """
        spectra = np.atleast_2d(self._per_band(spectra, "spectra"))
        used = np.isfinite(spectra).all(0) & np.isfinite(self.spectrum)
        if not used.any():
            return np.full(len(spectra), np.nan)
        weights = np.zeros_like(spectra)
        weights[:, used] = np.linalg.pinv(spectra[:, used].T)
        return self.weighted(weights)

    def _per_band(self, values: ArrayLike, what: str) -> Floats:
        values, bands = np.asarray(values, float), len(self.covariance)
        if values.shape[-1:] != (bands,):
            raise InputError(
                f"The {what} must have {bands} bands; got {describe_shape(values.shape)}."
            )
        return values


def region_error(
    interval: Array,
    where: Array | Region,
    samples: ErrorSamples | None = None,
    *,
    guided: bool = False,
) -> RegionError:
    """The error of a region's mean spectrum, by a fitted law of how errors are correlated.

    Parameters
    ----------
    interval : ndarray
        ``(band, y, x)``: half the 90% band of each value, as in a `Reconstruction`. NaN values
        are left out. Only the region's own pixels count, so a crop that holds them will do.
    where : ndarray or Region
        ``(y, x)``, not 0 in the region, which may have any shape.
    samples : ErrorSamples, optional
        Diffusion samples of the same cube's error, to use in place of the law.
    guided : bool, default False
        Whether a guide image sharpened the cube. The error that it leaves is more correlated.
        `region_spectra` and `measure` read this from the cube.

    Returns
    -------
    RegionError
        In the units of `interval`. It is NaN for an empty region.

    Raises
    ------
    InputError
        If the shapes do not match.

    Examples
    --------
    >>> import numpy as np
    >>> interval, where = np.full((28, 64, 64), 0.1), np.zeros((64, 64), bool)
    >>> where[8:24, 8:24] = True
    >>> band = region_error(interval, where).spectrum
    >>> band.shape, bool(0.1 / 16 < band.mean() < 0.1)
    ((28,), True)
    """
    if interval.ndim != 3:
        raise InputError(f"An interval is (band, y, x); this is {describe_shape(interval.shape)}.")
    if samples and samples.errors.shape[1:] != interval.shape:
        raise InputError(
            f"The samples are of a cube of {describe_shape(samples.errors.shape[1:])}, "
            f"but the interval is {describe_shape(interval.shape)}."
        )
    (rows, columns), inside = _box(where, interval.shape[1:])
    weights, counts = _shares(interval[:, rows, columns], inside)
    # Squares of single-precision values in any unit must stay in range.
    unit = float(weights.max(initial=0)) or 1.0
    weights /= unit
    if samples:
        means = sampled_errors(weights, samples.errors[..., rows, columns])
        covariance: Floats = samples.variance(counts.max()) * means.T @ means / len(means)
    else:
        covariance = error_law.covariance(weights) * float(counts.max()) ** (guided * _GUIDED_POWER)
    return RegionError(np.where(np.outer(counts, counts), unit**2 * covariance, np.nan))


def sampled_errors(weights: Floats, errors: Array) -> Floats:
    """``(sample, band)``: the sums over the pixels of ``weights * errors``."""
    return np.array([(weights * each).sum((1, 2)) for each in errors], float)


def _shares(planes: Array, inside: Flags) -> tuple[Floats, Array]:
    """Each value's term in the region's mean of its plane, and each plane's number of terms."""
    values = np.array(planes, np.float32)
    counted = np.isfinite(values) & inside
    counts = counted.sum((1, 2))
    np.copyto(values, 0, where=~counted)
    values /= np.maximum(counts, 1).astype(np.float32)[:, None, None]
    return values, counts


def _box(where: Array | Region, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], Flags]:
    """The smallest rectangle round a region, and the region's pixels in it."""
    if isinstance(where, Region):
        top, left, bottom, right = np.maximum([where.top, where.left, where.bottom, where.right], 0)
        return np.s_[top:bottom, left:right], np.array(True)
    inside = np.asarray(where, bool)
    if inside.shape != shape:
        raise InputError(
            f"The region is {describe_shape(inside.shape)}, but the cube {describe_shape(shape)}."
        )
    lines = (np.flatnonzero(inside.any(axis)) for axis in (1, 0))
    box = tuple(slice(each[0], each[-1] + 1) if len(each) else slice(0) for each in lines)
    return box, inside[box]
