"""The step, and where the mask lies along the dispersion.

Sliding the mask by one step explains a snapshot as well as before, with its bands renumbered. So
the mask moves only as far as the evidence demands: light that no band could have put where it is.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_psr_sci.calibration import alignment, spectrum
from napari_psr_sci.calibration.light import Light
from napari_psr_sci.calibration.mask_fit import Fitted, fit_mask
from napari_psr_sci.calibration.placement import Placement
from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.calibration.repeats import count_twins
from napari_psr_sci.calibration.search import MAX_SHIFT
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.core.layouts import Layout
from napari_psr_sci.method.problem import NETWORK_BANDS
from napari_psr_sci.physics.measurement import Measurement

_AS_GOOD = 0.9
"""The share of what any light could explain at which a step counts as explaining it."""
_CLEARLY_BETTER = 0.4
_COMBLESS = 0.55
"""The blur, in pixels, that wipes out the comb of step 2."""
_SLACK = 0.35
"""Pixels by which an end of the light may be misjudged."""
_BOTH_ENDS = 2.0
"""Pixels by which both ends must be off, to one side, to move light that is too wide to fit."""
MOVED = "The mask has moved, and this scene does not show how far along the dispersion"


def choose_step(given: Given, state: Prepared) -> Prepared:
    """Choose among the geometries of one span. Separate bands lay the mask down as a comb."""
    light = state.light
    if light is None or len(state.layouts) == 1:
        return state
    combs = [each for each in state.layouts if spectrum.comb_phase(light, _step(each)) is not None]
    if combs:
        chosen, settled = max(combs, key=_step), True
    elif (lines := spectrum.lines(light)).size:
        chosen, settled = _for_lines(state, light, lines), False
    else:
        chosen, settled = _for_even_light(state, light)
    others = " or ".join(
        f"{each.geometry.bands} at step {_step(each):g}"
        for each in state.layouts
        if each is not chosen
    )
    measurement = replace(state.measurement, shifts=chosen.geometry.shifts)
    state = replace(state, layouts=[chosen], measurement=measurement)
    if settled:
        return state
    return state.doubting(
        f"The snapshot does not settle the step: {chosen.geometry.bands} bands at step "
        f"{_step(chosen):g} are assumed, but the shapes also fit {others}. "
        "Give the bands, the step or a wavelength for each band."
    )


def _for_lines(state: Prepared, light: Light, lines: Floats) -> Layout:
    """Of the steps that put a band on every line, that with the most usual number of bands."""
    low, high = _room_by_margins(state.measurement, lines)
    slides = np.arange(np.ceil(low), high + 0.1)
    if not (_displaced(state) and slides.size):
        slides = np.array([np.clip(0, low, high)])

    def explains(layout: Layout) -> bool:
        fits = (light.confined(np.add(layout.geometry.shifts, x)).explained() for x in slides)
        return max(fits) > _AS_GOOD * light.explained()

    fitting = list(filter(explains, state.layouts)) or state.layouts
    return min(fitting, key=lambda each: abs(each.geometry.bands - NETWORK_BANDS))


def _for_even_light(state: Prepared, light: Light) -> tuple[Layout, bool]:
    """Light with no comb is that of step 1, or of a real prism, which has no bands of its own.

    Step 1 always suits a prism a little better, so it must be exact or clearly the better.
    Blur hides a comb, and step 1 is then the better only because it imitates the blur.
    """
    usual, finest = state.layouts[0], min(state.layouts, key=_step)
    if state.placement is None or _step(finest) != 1:
        return usual, False
    if state.sparse:
        return finest, False

    def fitted(layout: Layout) -> Fitted:
        measurement = replace(state.measurement, shifts=layout.geometry.shifts)
        tried = _slid(replace(state, layouts=[layout], measurement=measurement), light, False)
        assert tried.placement is not None
        return fit_mask(measurement, tried.placement, tried.anchored)

    fit = fitted(finest)
    if fit.blur is None and fit.placement.whole:
        return finest, True
    if fit.blur and fit.blur.width() > _COMBLESS:
        return usual, False
    rival = fitted(next(each for each in state.layouts if each is not finest))
    # A mask that lies between two columns hides the comb too, and so that shift itself.
    between = (replace(fit.placement, x=round(fit.placement.x) + half) for half in (-0.5, 0.5))
    assert rival.tiles is not None
    others = (rival.tiles.fit(p.apply(state.measurement.mask, order=1)).misfit() for p in between)
    clear = min(rival.misfit, *others) - fit.misfit > _CLEARLY_BETTER
    return (finest, True) if clear else (usual, False)


def slide_mask(given: Given, state: Prepared) -> Prepared:
    """Find where the mask lies along the dispersion, to about a pixel."""
    if state.placement is None or state.light is None:
        return state
    if len(state.measurement.mask) > 1:
        placement = alignment.slide(state.measurement, state.placement)
        return replace(state, placement=placement, anchored=True)
    return _slid(state, state.light, profiled=given.instrument.calibration is not None)


def _slid(state: Prepared, light: Light, profiled: bool) -> Prepared:
    """A profile's mask moves by over half a step only if the light's two ends agree on it."""
    assert state.placement is not None
    step = state.geometry.step
    phase = spectrum.comb_phase(light, step) if step else None
    lines = spectrum.lines(light)[: 0 if state.sparse else None]
    band = max(state.geometry.shifts[1], 0.5)
    if count_twins(state.measurement).any():
        # Each band's light seems to fall in several places, so its ends say nothing.
        low, high = _room_by_ends(state.geometry, None)
    elif lines.size:
        low, high = _room_by_margins(state.measurement, lines)
    else:
        low, high = _room_by_ends(state.geometry, spectrum.ends(light, band, phase))
    if phase is not None:
        places = phase + band * np.arange(-MAX_SHIFT, MAX_SHIFT + 1)
        places = places[(places > low - band / 2) & (places < high + band / 2)]
        low, high = places[[0, -1]] if places.size else (phase, phase)
    pinned = high - low < (min(band, 1.6) if lines.size else band) - 0.1
    x = np.clip(phase or 0.0, low, high) if pinned or not profiled else phase or 0.0
    if x and phase is None and not lines.size and high - low < 1:
        x = (low + high) / 2
    if lines.size and pinned and x:
        x = np.clip(x + _off_bands(lines - x, state.geometry), low, high)
    x = round(x) if abs(x - round(x)) < _SLACK else x
    anchored = low - 1 < x < high + 1 and (phase is not None or (x != 0 and not lines.size))
    state = replace(state, placement=replace(state.placement, x=float(x)), anchored=anchored)
    if pinned:
        return state
    if _displaced(state):
        return state.doubting(
            f"{MOVED}: the spectra may be off by up to {max(x - low, high - x, band) / band:.0f} "
            "bands. Make a profile from a white card, or another scene that lights the first and "
            "last band."
        )
    taken = "The scene cannot show a shift of whole bands, so the mask is taken to have none."
    return state if profiled else state.reporting(taken)


def _off_bands(lines: Floats, geometry: Geometry) -> float:
    """How far the lines lie past their nearest bands, on average."""
    apart = lines[:, None] - geometry.shifts
    return float(apart[np.arange(len(lines)), np.abs(apart).argmin(1)].mean())


def _room_by_ends(geometry: Geometry, ends: tuple[float, float] | None) -> tuple[float, float]:
    """The least and greatest slide that bring all of the light within the bands."""
    if ends is None:
        return -MAX_SHIFT, MAX_SHIFT
    first, second, *_, before, last = geometry.shifts
    low, high = ends[1] - last - (last - before) / 2, ends[0] + (second - first) / 2
    if low <= high:
        return max(low, -MAX_SHIFT), min(high, MAX_SHIFT)
    # Light wider than the span is blurred, or runs past the instrument's range at one end.
    agreed = low - high < 2 * _SLACK or high > _BOTH_ENDS or low < -_BOTH_ENDS
    return ((low + high) / 2 * agreed,) * 2


def _room_by_margins(measurement: Measurement, lines: Floats) -> tuple[float, float]:
    """The slides that spectral lines allow: none can light the snapshot from outside the scene."""
    columns = (measurement.snapshot * measurement.valid).mean(0)
    columns -= columns.min()
    typical = np.median(columns[columns >= 0.1 * columns.max()])
    low, high = lines[-1] - measurement.shifts[-1], lines[0]
    first, last = np.floor(lines[0] + 0.1), np.ceil(lines[-1] - 0.1)
    fractional = max(lines[0] - first, last - lines[-1]) > 0.1
    # Faint columns may be lit by a line too weak to show, so they count only if both margins agree.
    for threshold, widest in ((0.02, int(fractional)), (0.2, np.inf)):
        lit = np.flatnonzero(columns >= threshold * typical)
        least = max(low, first - lit[0])
        most = min(high, last - lit[-1] + measurement.mask.shape[2] - 1)
        if 0 <= most - least <= widest:
            low, high = least, most
            break
    return max(low, -MAX_SHIFT), min(high, MAX_SHIFT)


def _displaced(state: Prepared) -> bool:
    """Whether the mask is off by a pixel or more. Half a row off, it matches either row by half."""
    placement, light = state.placement or Placement(), state.light
    whole_row = placement.y != 0 and light is not None and light.total()[0] > 0.8
    return whole_row or abs(placement.y) > 1 or abs(placement.x) > 0.75


def _step(layout: Layout) -> float:
    return layout.geometry.step or 0
