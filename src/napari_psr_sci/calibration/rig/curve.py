"""The dispersion curve: where each wavelength lands, from a few lines.

Both kinds of disperser follow ``position = a + b * wavelength ** power``. A grating's power is 1.
A prism's is -2 by Cauchy's law, and from -0.7 to -4 for real glasses and ranges. Each power is
weighed by how usual it is and by how well it fits, which gives the curve and its uncertainty.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.errors import InputError

Disperser: TypeAlias = Literal["prism", "grating"]

_POWERS = np.arange(-6, 1.5, 0.02) + 0.01
_USUAL = {"prism": (-2.1, 0.8), "grating": (1.0, 0.06)}
"""The mean and the deviation of the power."""
_LINE_NM, _LINE_PIXELS = 0.5, 0.05
"""How well a line's wavelength is known, and its position."""
_MISFIT = 14.0
"""The chi-squared past which the lines lie on no curve."""


@dataclass(frozen=True, eq=False)
class Curve:
    lines: Floats
    """The wavelengths that it was fitted to, in nm."""
    positions: Floats
    """Theirs, in pixels."""
    fits: Floats
    """``(powers, 2)``: for each power, the slope and intercept of wavelength ** power."""
    misfits: Floats
    """Each power's chi-squared, with that of being unusual."""

    @property
    def disperser(self) -> Disperser:
        return "grating" if _POWERS[self.misfits.argmin()] > 0.5 else "prism"

    @property
    def settled(self) -> bool:
        """Whether the other kind of disperser is ruled out."""
        other = (_POWERS > 0.5) != (self.disperser == "grating")
        return bool(self._weights[other].sum() < 0.05)

    @property
    def residuals(self) -> Floats:
        """Each line's wavelength less the curve's, in nm."""
        return self.lines - self.wavelengths(self.positions)

    def wavelengths(self, positions: Floats) -> Floats:
        return np.asarray(self._every(positions)[self.misfits.argmin()])

    def place(self, nm: Floats) -> Floats:
        """The inverse of `wavelengths`."""
        best = self.misfits.argmin()
        slope, intercept = self.fits[best]
        return np.asarray(((nm / self.lines.mean()) ** _POWERS[best] - intercept) / slope)

    def uncertainty(self, positions: Floats) -> Floats:
        """The standard error of `wavelengths`: that of the power, and that of the two constants."""
        nm = self.wavelengths(positions)
        shape = self._weights @ (self._every(positions) - nm) ** 2
        apart = (positions - self.positions.mean()) / self.positions.std()
        scatter = np.sum(self.residuals**2) / max(len(self.lines) - 2, 1)
        stretch = np.abs(self.wavelengths(positions + 0.5) - self.wavelengths(positions - 0.5))
        mean = np.ptp(self.lines) / np.ptp(self.positions)
        each = max(_LINE_NM**2 + (_LINE_PIXELS * mean) ** 2, scatter) * (stretch / mean) ** 2
        return np.asarray(np.sqrt(shape + each * (1 + apart**2) / len(self.lines)))

    @property
    def _weights(self) -> Floats:
        """Each power's probability. A grating's narrow range is as likely as a prism's wide one."""
        widths = np.where(_POWERS > 0.5, _USUAL["grating"][1], _USUAL["prism"][1])
        weights = np.exp(-(self.misfits - self.misfits.min()) / 2) / widths
        return np.asarray(weights / weights.sum())

    def _every(self, positions: Floats) -> Floats:
        return _invert(self.fits, positions) * self.lines.mean()


def fit_curve(
    lines: Floats, positions: Floats, names: Sequence[str], disperser: Disperser | None = None
) -> Curve:
    """Fit lines at their positions. If they lie on no curve, the error names the likely frame."""
    curve = _fit(lines, positions, disperser)
    if curve.misfits.min() < _MISFIT:
        return curve
    if disperser and _fit(lines, positions, None).misfits.min() < _MISFIT:
        raise InputError(
            f"The lines {', '.join(names)} do not lie as a {disperser} would put them."
        )
    every = np.arange(len(lines))
    swaps = {}
    for a, b in combinations(range(len(lines)), 2):
        order = np.where(every == a, b, np.where(every == b, a, every))
        swaps[a, b] = _fit(lines[order], positions, disperser).misfits.min()
    a, b = min(swaps, key=swaps.__getitem__)
    if swaps[a, b] < _MISFIT:
        raise InputError(
            f"{names[a]} and {names[b]} look swapped: {names[a]} lies where {lines[b]:g} nm "
            f"should, and {names[b]} where {lines[a]:g} nm should."
        )
    rest = [_fit(lines[every != odd], positions[every != odd], disperser) for odd in every]
    misfits = np.array([each.misfits.min() for each in rest])
    suspects = [
        f"{names[odd]} is given as {lines[odd]:g} nm, but by the others it lies at about "
        f"{rest[odd].wavelengths(positions[odd, None])[0]:.0f} nm"
        for odd in np.argsort(misfits, kind="stable")
        if misfits[odd] < min(misfits.min() + 3, _MISFIT)
    ]
    found = "; or else ".join(suspects) or f"several of {', '.join(names)} are out of place"
    raise InputError(f"The lines lie on no prism's or grating's curve: {found}.")


def _fit(lines: Floats, positions: Floats, disperser: Disperser | None) -> Curve:
    fits = np.polyfit(positions, (lines[:, None] / lines.mean()) ** _POWERS, 1).T
    variance = _LINE_NM**2 + (_LINE_PIXELS * np.ptp(lines) / np.ptp(positions)) ** 2
    misses = lines - _invert(fits, positions) * lines.mean()
    # Two lines fit both kinds, and a prism is the commoner.
    unusual = [
        ((_POWERS - mean) / deviation) ** 2 + (kind == "grating") * 0.5
        for kind, (mean, deviation) in _USUAL.items()
        if disperser in (None, kind)
    ]
    return Curve(lines, positions, fits, np.sum(misses**2, 1) / variance + np.min(unusual, 0))


def _invert(fits: Floats, positions: Floats) -> Floats:
    """``(powers, positions)``: the wavelengths over the lines' mean, kept within a factor of 5."""
    powered = np.maximum(fits[:, :1] * positions + fits[:, 1:], 1e-12)
    return np.asarray(np.exp(np.clip(np.log(powered) / _POWERS[:, None], -1.6, 1.6)))
