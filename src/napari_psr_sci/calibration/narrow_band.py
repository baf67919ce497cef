"""Light that is gathered in a few bands, which everything else takes to be broad."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_psr_sci.calibration import spectrum
from napari_psr_sci.calibration.prepared import Given, Prepared

_FLOOR = 0.03
"""Of the brightest band: what the others keep, so that faint light in them is still found."""
_DISTRUST = 0.45
"""The networks know neither lines nor lone spots, and underrate their error in both."""


def fit_lines(given: Given, state: Prepared) -> Prepared:
    """Give the measurement the lines' spectrum, and move each line's band onto it.

    A line between two bands is coded as neither is. The nearer band takes it, and keeps its name.
    """
    light, measurement = state.light, state.measurement
    if state.sparse:
        return replace(state, distrust=_DISTRUST)
    if light is None or len(measurement.mask) > 1:
        return state
    lines = spectrum.lines(light)
    if not lines.size:
        return state
    slide, shifts = state.placement.x if state.placement else 0.0, np.array(measurement.shifts)
    for line in lines - slide:
        band = np.abs(shifts - line).argmin()
        # The last band's shift sets the snapshot's width, so that band stays.
        band -= band == len(shifts) - 1 and np.ceil(line) < measurement.span
        if abs(shifts[band] - line) > 0.15 and 0 < line < shifts[-1]:
            shifts[band] = line
    shares = light.confined(shifts + slide).shares
    if not shares.max() > 0:
        return state
    shares = np.maximum(shares, _FLOOR * shares.max())
    narrow = replace(measurement, shifts=tuple(shifts.tolist()), spectrum=shares / shares.mean())
    return replace(state, measurement=narrow, distrust=_DISTRUST)
