"""Spectra of pixels and regions, and arithmetic between them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from napari_psr_sci.core.arrays import Array, Flags, Floats
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.wavelengths import resampling_matrix
from napari_psr_sci.errors import InputError

Scaling: TypeAlias = Literal["as measured", "peak = 1", "mean = 1", "reflectance", "absorbance"]


@dataclass(frozen=True, eq=False)
class Spectrum:
    name: str
    wavelengths: Floats | None
    """In nm; None if only the band numbers are known."""
    values: Floats
    spread: Floats | None = None
    """A region's standard deviation, or half the 90% band of a reconstructed pixel."""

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
        """Normalised, or divided by a white reference. Absorbance is -log10 of that ratio."""
        if scaling == "as measured":
            return self
        if scaling in ("reflectance", "absorbance"):
            if white is None:
                raise InputError(f"For {scaling}, choose the spectrum of a white region.")
            divisor = white.at(self.wavelengths, len(self.values))
        else:
            known = self.values[np.isfinite(self.values)]
            divisor = np.array(
                (known.max() if scaling == "peak = 1" else known.mean()) if known.size else 0
            )
        divisor = np.where(divisor > 0, divisor, np.nan)
        values = self.values / divisor
        spread = None if self.spread is None else self.spread / divisor
        if scaling == "absorbance":
            positive = np.where(values > 0, values, np.nan)
            values, spread = (
                -np.log10(positive),
                None if spread is None else spread / positive / np.log(10),
            )
        return replace(self, values=values, spread=spread)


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
    bands = [
        np.tensordot(weights[weights > 0], cube.data[..., weights > 0, :, :], (0, -3))
        for weights in resampling_matrix(own, wavelengths)
    ]
    return replace(cube, data=np.stack(bands, -3), wavelengths=wavelengths, band_names=None)


def measured_bands(cube: Array) -> Flags:
    """The bands of a cube or stack that are not missing altogether; all, if every one is."""
    corner = np.isnan(np.asarray(cube[..., 0, 0])).reshape(-1, cube.shape[-3]).all(0)
    missing = np.array(
        [doubt and np.isnan(cube[..., band, :, :]).all() for band, doubt in enumerate(corner)], bool
    )
    return ~missing | missing.all()


def label_spectra(cube: Array, labels: Array) -> tuple[Array, Floats, Floats]:
    """Each label above 0, with its pixels' mean and standard deviation ``(labels, bands)``."""
    where = np.flatnonzero(labels > 0)
    names, members = np.unique(labels.ravel()[where], return_inverse=True)
    return names, *grouped_spectra(cube, where, members, len(names))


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
