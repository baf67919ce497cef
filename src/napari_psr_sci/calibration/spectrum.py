"""What the light says of the dispersion: whether it comes in bands or lines, and where it ends."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from napari_psr_sci.calibration.light import Light
from napari_psr_sci.core.arrays import Floats

_SURE, _LIKELY = 5.0, 3.0
"""Standard errors."""
_LINE_PIXELS = 6.0
"""Light that is gathered in fewer pixels than this is taken as lines."""


def comb_phase(light: Light, step: float) -> float | None:
    """How far from 0 the nearest tooth is, if the light falls in separate bands `step` apart.

    A line looks like a comb of any period. A true comb shows at its own and at no other.
    """
    if step < 1.5:
        return None
    others = np.linspace(0.1, 0.5, 41)
    others = others[np.abs(others * step - np.round(others * step)) >= 0.0999 * min(step, 4)]
    waves, errors = light.sums(
        np.exp(2j * np.pi * np.r_[1 / step, others][:, None] * light.offsets)
    )
    strength = abs(waves[0])
    rival = np.max(np.abs(waves[1:]) - errors[1:], initial=0)
    if strength < max(0.15 * abs(light.total()[0]), 1.6 * rival + _SURE * errors[0], 0.03):
        return None
    return float(np.angle(waves[0]) / (2 * np.pi) * step)


def lines(light: Light) -> Floats:
    """The shift of each spectral line; none unless the brightest light is all in lines."""
    shares, errors = light.sums(np.eye(len(light.offsets)))
    lit = shares * (shares > 0.1 * shares.max())
    if (
        not shares.max() > _SURE * errors[shares.argmax()]
        or lit.sum() ** 2 > _LINE_PIXELS * lit @ lit
    ):
        return np.zeros(0)
    lit *= shares > _LIKELY * errors
    # A line that is sharper than the mask's file rings, with a trough beside each false peak.
    lit *= shares > -1.5 * ndimage.minimum_filter1d(shares, 3)
    moment, mass = (np.convolve(each, np.ones(3), "same") for each in (lit * light.offsets, lit))
    peaks = 1 + np.flatnonzero((lit[1:-1] > lit[:-2]) & (lit[1:-1] >= lit[2:]))
    return moment[peaks] / mass[peaks]


def _bar(values: Floats, errors: Floats) -> Floats:
    """A bright share's error is mostly the scene's changes of colour, so it is asked for less."""
    return np.where(values > 0.4 * values.max(), _LIKELY, _SURE) * errors


def ends(light: Light, step: float, phase: float | None) -> tuple[float, float] | None:
    """The shifts between which there surely is light, to half a `step` past a comb's teeth."""
    if phase is not None:
        teeth = phase + step * np.arange(light.offsets[0] // step, light.offsets[-1] // step + 2)
        teeth = teeth[(teeth > light.offsets[0] + 1) & (teeth < light.offsets[-1] - 1)]
        apart = (light.offsets - teeth[:, None]) / step
        # A tooth is measured against the gaps beside it, which takes out slow errors.
        tents = (1 - np.abs(apart)).clip(0)
        weights = tents * np.cos(2 * np.pi * apart)
        values, errors = light.sums(weights - weights.mean(1, keepdims=True))
        beside = ndimage.maximum_filter1d(values, 3)
        likely = values > np.maximum(_LIKELY * errors, 0.15 * beside + 0.02 * values.max())
        # A resampled file makes the shares ring past their ends, with no light in the sum.
        likely &= light.sums(tents)[0] > 0.15 * values
        sure = likely & (values > _SURE * errors.min()) & (values > 0.2 * values.max())
        lit = teeth[ndimage.binary_propagation(sure, mask=likely)]
        return (lit[0] - step / 2, lit[-1] + step / 2) if lit.size else None
    weights = (1 - np.abs(light.offsets - light.offsets[:, None]) / 2).clip(0) / 2
    values, errors = light.sums(weights)
    # Blur spreads an edge, but leaves its half height in place.
    above = values - ndimage.maximum_filter1d(values, 7) / 2
    sure = np.flatnonzero(
        (above > 0) & (values > np.maximum(_bar(values, errors), 0.15 * values.max()))
    )
    sure = sure[(sure > 0) & (sure < len(values) - 1)]
    if not sure.size:
        return None

    def crossing(last: int, outward: int) -> float:
        past = (
            above[last] / (above[last] - above[last + outward]) if above[last + outward] < 0 else 0
        )
        return float(light.offsets[last] + outward * past)

    return crossing(sure[0], -1), crossing(sure[-1], 1)
