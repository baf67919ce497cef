"""Whether a mask belongs to a snapshot, which way up, and where across the dispersion."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from napari_psr_sci.calibration.laying_out import measure
from napari_psr_sci.calibration.levels import estimate_black_level
from napari_psr_sci.calibration.light import Light, fit_light
from napari_psr_sci.calibration.placement import Placement
from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.calibration.search import MAX_SHIFT, Match, match_lines, match_rows
from napari_psr_sci.calibration.spectrum import lines
from napari_psr_sci.calibration.spots import Spots, match_spots
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.geometry import OPPOSITE
from napari_psr_sci.core.layouts import Layout, find_layouts
from napari_psr_sci.errors import InputError
from napari_psr_sci.physics.measurement import Measurement

_SURE = 6.0
"""Standard deviations. The best of all the wrong placements that are tried stays below 5.5."""
_SURE_IN_PLACE, _LIKELY = 4.5, 3.0
"""Standard deviations, for the one placement in which the mask was given."""
_VAGUE = 0.1
"""The error of the light's total past which a scene is tried as one of spots."""
_FEW_LINES = 3
NOT_FOUND = (
    "The mask's pattern was not found in the snapshot, so the cube may be false. Either it is not "
    "this snapshot's mask, or the scene is too small, faint or sparse to show it. "
    "Check the mask, or make a profile from a bright, even scene."
)


def find_mask(given: Given, state: Prepared) -> Prepared:
    """Find the flip, transposition and polarity in which the mask's pattern is in the snapshot."""
    if not given.settings.calibrate:
        return state
    lit = _lit(state)
    views = list(_views(state.geometry.from_canonical(lit.mask)))
    canonical = [replace(lit, mask=state.geometry.to_canonical(view).copy()) for _, view in views]
    found = _best(canonical)
    if found is None:
        total, error = (light := fit_light(lit)).total()
        # Optics that blur a sharp mask by 0.8 px leave only a quarter of its light's total.
        if total > max(0.1, _SURE_IN_PLACE * error):
            return replace(state, placement=Placement(), light=light)
        if total + _LIKELY * error > 0.5 or total > _LIKELY * error:
            return state.warning(NOT_FOUND)
        raise InputError(
            "This mask does not belong to this snapshot: its pattern is not there, however it is "
            f"flipped, transposed or inverted, within {MAX_SHIFT} px and 1°. "
            "Use the mask that was recorded with the snapshot, cropped the same way, and check "
            "that it is in focus."
        )
    (faults, mask), match = views[found[0]], found[1]
    placement = Placement(
        _nearest(canonical[found[0]].mask, round(match.shift)), 0, match.rotation, match.scale
    )
    if match.significance < 0:
        faults, mask = (*faults, "inverted"), mask.max() + mask.min() - mask
    faults = ("transposed",) * state.layouts[0].transposed + faults
    if faults:
        layouts = _laid_out_again(given, state, mask)
        if layouts[0].geometry.direction == OPPOSITE[state.geometry.direction]:
            placement = replace(placement, rotation=-placement.rotation)
        state = measure(given, layouts)
        lit = _lit(state)
    # Interpolation dulls a mask, and the search's grid is too coarse to tell a slight turn.
    slight = replace(placement, y=0).travel(lit.mask) < 0.5
    placed = (Placement(placement.y) if slight else placement).apply(lit.mask, order=1)
    light, spots = _light_of(replace(lit, mask=placed))
    if spots:
        placement = Placement(placement.y + spots.shift)
    return replace(state, faults=faults, placement=placement, light=light, sparse=bool(spots))


def read_light(given: Given, state: Prepared) -> Prepared:
    """Fit the light to the mask as it stands, unless that is known already."""
    if state.light:
        return state
    light, spots = _light_of(state.measurement)
    if spots and spots.shift:
        # The spots' light is that of the mask where it belongs. Here none of it is coded.
        light = replace(light, pull=0 * light.pull)
    return replace(state, light=light, sparse=bool(spots))


def _light_of(measurement: Measurement) -> tuple[Light, Spots | None]:
    light = fit_light(measurement)
    error = light.total()[1]
    spots = (
        match_spots(measurement)
        if error > _VAGUE and not 0 < lines(light).size <= _FEW_LINES
        else None
    )
    if spots and spots.significance > _SURE and (spots.round or error > 3 * _VAGUE):
        return spots.light, spots
    return light, None


def _nearest(mask: Floats, shift: int) -> int:
    """The smallest shift that lays the mask as this one does. It differs if the mask repeats."""
    inner = slice(MAX_SHIFT + 1, -MAX_SHIFT - 1)
    laid = np.roll(mask, shift, 1)[:, inner]
    for other in sorted(range(1 - abs(shift), abs(shift)), key=abs):
        if np.sum((np.roll(mask, other, 1)[:, inner] - laid) ** 2) < 0.02 * mask.var() * laid.size:
            return other
    return shift


def _lit(state: Prepared) -> Measurement:
    return state.measurement.less(estimate_black_level(state.measurement))


def _laid_out_again(given: Given, state: Prepared, mask: Floats) -> list[Layout]:
    """A recognised mask that was the wrong way round gave the wrong direction."""
    if (
        state.layouts[0].known
        and len(state.layouts[0].mask) == np.squeeze(given.instrument.mask).ndim - 1
    ):
        return find_layouts(given.snapshot.shape, replace(given.instrument, mask=mask))
    return [replace(layout, mask=mask) for layout in state.layouts]


def _best(views: list[Measurement]) -> tuple[int, Match] | None:
    """The view that matches. Broad light, lines and spots each need a search of their own."""
    searches: list[Callable[[Measurement], Iterator[Match]]] = [_as_broad, _as_lines, _as_spots]
    best, least = None, _SURE
    for number, view in enumerate(views):
        for match in (match for search in searches for match in search(view)):
            if abs(match.significance) > least:
                best, least = (number, match), abs(match.significance)
                if least > (1.5 if number == 0 else 2) * _SURE:
                    return best
        if best and number == 0:
            break
    return best


def _as_broad(view: Measurement) -> Iterator[Match]:
    # A sharp mask's streaks show only if it is in place to a whole number of steps.
    for slide in range(view.gap):
        yield match_rows(replace(view, mask=np.roll(view.mask, slide, 2)))


def _as_lines(view: Measurement) -> Iterator[Match]:
    if len(view.mask) == 1:
        yield match_lines(view)


def _as_spots(view: Measurement) -> Iterator[Match]:
    if spots := match_spots(view):
        yield Match(max(spots.significance, 0), spots.shift, 0.0, 1.0)


def _views(mask: Floats) -> Iterator[tuple[tuple[str, ...], Floats]]:
    bases: list[tuple[tuple[str, ...], Floats]] = [((), mask)]
    if mask.shape[1] == mask.shape[2]:
        bases.append((("transposed",), mask.swapaxes(1, 2)))
    for faults, base in bases:
        yield faults, base
        yield (*faults, "flipped up-down"), base[:, ::-1]
        yield (*faults, "flipped left-right"), base[:, :, ::-1]
        yield (*faults, "turned 180°"), base[:, ::-1, ::-1]
