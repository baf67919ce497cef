"""Spectra of pixels and regions, and arithmetic between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from napari_psr_sci.core.arrays import Array, Flags, Floats
from napari_psr_sci.core.cube import INTENSITY, SCENE_SPECTRA, VIEW, Cube
from napari_psr_sci.core.wavelengths import resampling_matrix
from napari_psr_sci.errors import InputError

Scaling: TypeAlias = Literal["as measured", "peak = 1", "mean = 1", "reflectance", "absorbance"]
RATIOS = "reflectance", "transmittance"
"""The quantities that are fractions of a white already."""


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A named spectrum.

    Parameters
    ----------
    name : str
    wavelengths : ndarray or None
        ``(band,)`` in nm; None if only the band numbers are known.
    values : ndarray
        ``(band,)``; NaN where missing.
    spread : ndarray, optional
        A region's standard deviation, or half the 90% band of a reconstructed pixel.
    interval : ndarray, optional
        Half the 90% band of `values`.
    quantity : str, optional
        What the values are, as an axis is labelled.
    frame : int, optional
        The frame of a stack that it was measured in, from 0.
    time : (float, str), optional
        That frame's time, and its unit.

    Examples
    --------
    >>> film = Spectrum("film", None, np.array([0.1, 0.01]), quantity="transmittance")
    >>> film.scaled("absorbance").values.tolist()
    [1.0, 2.0]
    """

    name: str
    wavelengths: Floats | None
    values: Floats
    spread: Floats | None = None
    interval: Floats | None = None
    quantity: str = INTENSITY
    frame: int | None = None
    time: tuple[float, str] | None = None

    @property
    def axis(self) -> Floats:
        """The wavelengths, or else the band numbers from 0."""
        return (
            np.arange(len(self.values), dtype=float)
            if self.wavelengths is None
            else self.wavelengths
        )

    def at(self, wavelengths: Floats | None, bands: int) -> Floats:
        """The values at another cube's bands; NaN where this spectrum does not reach."""
        if wavelengths is None or self.wavelengths is None:
            if len(self.values) != bands or (wavelengths is None) != (self.wavelengths is None):
                raise InputError(
                    f"{self.name} and the cube cannot be matched until both have wavelengths."
                )
            return self.values
        if np.array_equal(wavelengths, self.wavelengths):
            return self.values
        known = np.isfinite(self.values)
        if known.sum() < 2:
            return np.full(bands, np.nan)
        nm = self.wavelengths[known]
        values = resampling_matrix(nm, wavelengths) @ self.values[known]
        return np.where((wavelengths >= nm.min()) & (wavelengths <= nm.max()), values, np.nan)

    def scaled(self, scaling: Scaling, white: Spectrum | None = None) -> Spectrum:
        """Normalised, or divided by a white reference. Absorbance is -log10 of that ratio.

        A reflectance or transmittance needs no white.
        """
        divides = scaling in ("reflectance", "absorbance")
        if divides and white is None and self.quantity not in RATIOS:
            raise InputError(f"For {scaling}, mark a white region and choose it as the white.")
        if scaling == "as measured" or (scaling == "reflectance" and white is None):
            return self
        bands, interval, known = len(self.values), self.interval, np.isfinite(self.values)
        if divides:
            divisor = white.at(self.wavelengths, bands) if white else np.ones(bands)
        else:
            level = np.max if scaling == "peak = 1" else np.mean
            divisor = np.array(level(self.values[known]) if known.any() else 0)
        divisor = np.where(divisor > 0, divisor, np.nan)
        values, slope = self.values / divisor, 1 / divisor
        if divides and white and white.interval is not None and interval is not None:
            doubt = replace(white, values=white.interval).at(self.wavelengths, bands)
            interval = np.hypot(interval, values * doubt)
        if scaling == "absorbance":
            positive = np.where(values > 0, values, np.nan)
            values, slope = -np.log10(positive), slope / positive / np.log(10)
        spread, interval = (None if e is None else e * slope for e in (self.spread, interval))
        quantity = scaling if divides else f"{self.quantity.removesuffix(' (a.u.)')} ({scaling})"
        return replace(self, values=values, spread=spread, interval=interval, quantity=quantity)


def common_axis(spectra: Sequence[Spectrum]) -> str:
    """The label of the axis that spectra share."""
    if len({spectrum.wavelengths is None for spectrum in spectra}) > 1:
        raise InputError("Spectra with and without wavelengths cannot share a table or figure.")
    return "band" if spectra[0].wavelengths is None else "wavelength (nm)"


def resample(cube: Cube, wavelengths: Floats) -> Cube:
    """A cube at other wavelengths. A value that draws on a missing one is missing."""
    own = cube.wavelengths
    if own is None:
        raise InputError(
            "The cube's wavelengths are unknown. Give them, so that it can be resampled."
        )
    slack = np.ptp(own) / max(len(own) - 1, 1) / 2
    if wavelengths.min() < own.min() - slack or wavelengths.max() > own.max() + slack:
        raise InputError(
            f"The cube covers {own.min():g} to {own.max():g} nm, so it cannot be resampled to "
            f"{wavelengths.min():g} to {wavelengths.max():g} nm."
        )
    matrix = resampling_matrix(own, wavelengths)

    def mixed(data: Array) -> Floats:
        bands = [np.tensordot(row[row > 0], data[..., row > 0, :, :], (0, -3)) for row in matrix]
        return np.stack(bands, -3)

    # The errors of neighbouring bands go together, so mixing them does not narrow the 90% band.
    interval = None if cube.interval is None else mixed(cube.interval)
    stale = SCENE_SPECTRA, VIEW
    return replace(
        cube, data=mixed(cube.data), wavelengths=wavelengths, band_names=None, interval=interval,
        provenance={key: value for key, value in cube.provenance.items() if key not in stale},
    )  # fmt: skip


def measured_bands(cube: Array) -> Flags:
    """The bands of a cube or stack that are not missing altogether; all, if every one is."""
    corner = np.isnan(np.asarray(cube[..., 0, 0])).reshape(-1, cube.shape[-3]).all(0)
    missing = np.array(
        [doubt and np.isnan(cube[..., band, :, :]).all() for band, doubt in enumerate(corner)], bool
    )
    return ~missing | missing.all()


def grouped_spectra(cube: Array, where: Array, groups: Array, count: int) -> tuple[Floats, Floats]:
    """Mean and standard deviation ``(count, bands)`` of the flat pixels `where`, by their group.

    NaN pixels are left out.
    """
    order = np.argsort(groups, kind="stable")
    where, sizes = where[order], np.bincount(groups, minlength=count)
    filled = sizes > 0
    starts = (sizes.cumsum() - sizes)[filled]
    mean, deviation = np.full((2, count, len(cube)), np.nan)
    for band in range(len(cube) if len(where) else 0):
        values, number = np.take(np.asarray(cube[band]), where).astype(float), sizes[filled]
        sums = np.add.reduceat(values, starts)
        if not np.isfinite(sums).all():
            finite = np.isfinite(values)
            values, number = (
                np.where(finite, values, 0),
                np.add.reduceat(finite, starts, dtype=float),
            )
            sums, number = np.add.reduceat(values, starts), np.where(number > 0, number, np.nan)
        mean[filled, band] = centre = sums / number
        squares = np.add.reduceat(np.square(values, out=values), starts)
        deviation[filled, band] = np.sqrt((squares / number - centre**2).clip(0))
    return mean, deviation


def similarity(first: Spectrum, second: Spectrum) -> tuple[float, float]:
    """Pearson's correlation and the angle in degrees, over the bands of `first` that both cover."""
    a, b = first.values, second.at(first.wavelengths, len(first.values))
    both = np.isfinite(a) & np.isfinite(b)
    if both.sum() < 3:
        return np.nan, np.nan
    a, b = a[both], b[both]
    return float(_cosine(a - a.mean(), b - b.mean())), float(spectral_angle(a, b))


def spectral_angle(first: Array, second: Array) -> Floats:
    """The angle in degrees between spectra along the first axis; NaN where one is all zero."""
    return np.degrees(np.arccos(_cosine(first, second).clip(-1, 1)))


def _cosine(first: Array, second: Array) -> Floats:
    def dot(a: Array, b: Array) -> Floats:
        product: Floats = np.einsum("b...,b...->...", a, b, dtype=float)
        return product

    norms = np.sqrt(dot(first, first) * dot(second, second))
    return dot(first, second) / np.where(norms > 0, norms, np.nan)
