"""Numbers that sum up a spectrum: a band, a sum over a range, a ratio, an abundance."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_psr_sci.analysis.error_bars import RegionError
from napari_psr_sci.analysis.spectra import Spectrum, measured_bands
from napari_psr_sci.analysis.unmixing import unmix
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError

_NUMBER = r"(\d+(?:[.,]\d+)?)\s*(?:nm)?"
_RANGE = re.compile(rf"\W*{_NUMBER}(?:\s*(?:-|–|:|\.\.|to)\s*{_NUMBER})?\W*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class BandMeasure:
    """The sum of some bands, or its ratio to the sum of others."""

    name: str
    numerator: list[int]
    denominator: list[int] | None = None

    @classmethod
    def parse(cls, text: str, cube: Cube) -> BandMeasure:
        """From ``520``, ``500-550`` or ``500-550/600-650``: nm, or else band numbers."""
        parts = text.split("/")
        found = [match for part in parts if (match := _RANGE.fullmatch(part))]
        if not len(found) == len(parts) <= 2:
            raise InputError(
                "Give a band such as 520, a range such as 500-550, or a ratio such as "
                f"500-550/600-650; got {text!r}."
            )
        names, bands = zip(*(_bands(match, cube) for match in found), strict=True)
        return cls(" / ".join(names), *bands)

    def label(self, quantity: str) -> str:
        if self.denominator:
            return f"ratio {self.name}"
        return f"{quantity}{' at' if len(self.numerator) == 1 else ', sum over'} {self.name}"

    def of(self, values: Array) -> Floats:
        """Of ``(band, ...)`` values. A ratio is NaN unless its denominator is above 0."""
        total: Floats = np.asarray(values[self.numerator]).sum(0, float)
        if self.denominator:
            below = np.asarray(values[self.denominator]).sum(0, float)
            return total / np.where(below > 0, below, np.nan)
        return total

    def interval(self, mean: Floats, error: RegionError) -> float:
        if self.denominator:
            return error.ratio(mean, self.numerator, self.denominator)
        return float(error.weighted(np.isin(range(len(mean)), self.numerator)))


@dataclass(frozen=True, eq=False)
class Abundance:
    """How much of one of several spectra a mean spectrum holds."""

    spectra: Sequence[Spectrum]
    index: int
    wavelengths: Floats | None

    def label(self, quantity: str) -> str:
        return f"{self.spectra[self.index].name} abundance"

    def of(self, values: Array) -> Floats:
        amounts: Floats = unmix(values, self.wavelengths, self.spectra)[0][self.index]
        return amounts

    def interval(self, mean: Floats, error: RegionError) -> float:
        basis = [each.at(self.wavelengths, len(mean)) for each in self.spectra]
        return float(error.abundances(basis)[self.index])


def band_map(cube: Cube, bands: str) -> Floats:
    """A band, the sum over a range, or the ratio of two such, at each pixel.

    Parameters
    ----------
    cube : Cube
    bands : str
        ``"520"`` for the nearest band, ``"500-550"`` for the sum of those in that range, or
        ``"500-550/600-650"``. In nm, or in band numbers if the cube has no wavelengths.

    Returns
    -------
    ndarray
        ``(y, x)`` or ``(frame, y, x)``, float32. A ratio is NaN unless its denominator is above 0.

    Examples
    --------
    >>> cube = Cube(np.array([1.0, 2, 4]).reshape(3, 1, 1), np.array([450.0, 550, 650]))
    >>> band_map(cube, "450-550/650").item()
    0.75
    """
    measure, data = BandMeasure.parse(bands, cube), cube.data
    maps = [measure.of(frame).astype(np.float32) for frame in (data if data.ndim == 4 else [data])]
    return np.stack(maps) if data.ndim == 4 else maps[0]


def _bands(match: re.Match[str], cube: Cube) -> tuple[str, list[int]]:
    """The bands of a range that are not missing altogether, and a name that states them."""
    ends = sorted(float(each.replace(",", ".")) for each in match.groups() if each)
    nm, measured = cube.wavelengths, measured_bands(cube.data)
    axis = np.arange(len(measured), dtype=float) if nm is None else nm
    if len(ends) == 2:
        chosen = np.flatnonzero((axis >= ends[0]) & (axis <= ends[1]) & measured)
    else:
        nearest, slack = np.abs(axis - ends[0]).argmin(), np.ptp(axis) / len(axis) / 2
        inside = axis.min() - slack <= ends[0] <= axis.max() + slack
        chosen = np.array([nearest] if inside and measured[nearest] else [], int)

    def span(values: Floats) -> str:
        text = "–".join(f"{round(each, 1):g}" for each in sorted({values.min(), values.max()}))
        return f"band {text}" if nm is None else f"{text} nm"

    if not len(chosen):
        raise InputError(
            f"The cube has no band at {match[0].strip()}; it covers {span(axis[measured])}."
        )
    return span(axis[chosen]), chosen.tolist()
