"""Putting the mask where the snapshot saw it, if that explains the snapshot better."""

from __future__ import annotations

from dataclasses import replace

from napari_psr_sci.calibration.dispersion import MOVED
from napari_psr_sci.calibration.held_out import relative_error
from napari_psr_sci.calibration.levels import read_levels
from napari_psr_sci.calibration.mask_fit import Fitted, fit_mask, gaps_after, has_drifted
from napari_psr_sci.calibration.placement import Placement
from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.calibration.response import linearised
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.core.instrument import Calibration

_WORTH_KEEPING = 0.98
_PLAIN_PIXELS = 1.5
"""A shift this large needs no test: the search that found it would have found none by chance."""


def align_mask(given: Given, state: Prepared) -> Prepared:
    """A mask that is calibrated already is fitted again only if it has moved."""
    start, measurement = state.placement, state.measurement
    if start is None:
        return state
    if given.instrument.calibration:
        still = (
            start.travel(measurement.mask) < 1
            if state.sparse
            else not has_drifted(measurement, start, state.anchored)
        )
        if still and not state.faults:
            return state
        state = state.warning(
            "The mask has moved since it was calibrated, and was fitted again. "
            "Make the profile anew from a bright scene."
        )
    if state.sparse:
        start = Placement(start.y, round(start.x))
        fitted = Fitted(
            start.apply(measurement.mask), start, None, gaps_after(start, measurement), 0
        )
    else:
        fitted = fit_mask(measurement, start, state.anchored)
    calibration = _record(fitted, state.faults, state.geometry)
    aligned = replace(measurement, mask=fitted.mask, gaps=fitted.gaps)
    if (linear := linearised(aligned, fitted)) is not None:
        aligned, calibration = replace(aligned, mask=linear), replace(calibration, linearised=True)
    state = replace(state, instrument=replace(state.instrument, calibration=calibration))
    if fitted.placement == Placement() and not (
        fitted.blur or fitted.pedestal or calibration.linearised
    ):
        return state
    return replace(state, measurement=aligned, unaligned=measurement, light=None)


def judge_alignment(given: Given, state: Prepared) -> Prepared:
    """Keep the aligned mask only if it lowers the held-out error."""
    calibration, unaligned = state.instrument.calibration, state.unaligned
    if unaligned is None or calibration is None:
        return state
    # A wrong mask gives a wrong black level, so each is tried with its own.
    raw = state.measurement.less(-state.black_level / state.unit)
    other = replace(state, measurement=replace(raw, mask=unaligned.mask, gaps=unaligned.gaps))
    tried = read_levels(replace(given, settings=replace(given.settings, noise=state.noise)), other)
    before, after = (
        relative_error(given.model, each.measurement, state.noise) for each in (tried, state)
    )
    plain = state.sparse or max(map(abs, calibration.shift)) >= _PLAIN_PIXELS
    if after >= _WORTH_KEEPING * before and not plain:
        state = read_levels(given, other).withdrawing(MOVED)
        calibration, after = Calibration(calibration.orientation), before
    calibration = replace(calibration, error_before=before, error_after=after)
    instrument = replace(state.instrument, calibration=calibration)
    return replace(state, instrument=instrument, held_out_error=after, unaligned=None)


def _record(fitted: Fitted, faults: tuple[str, ...], geometry: Geometry) -> Calibration:
    """Note a canonical placement in the user's own axes."""
    placement = fitted.placement
    flipped, transposed = geometry.direction in ("left", "up"), geometry.direction in ("down", "up")
    across, along = placement.y, 0 - placement.x if flipped else placement.x
    return Calibration(
        " and ".join(faults),
        shift=(along, across) if transposed else (across, along),
        rotation=0 - placement.rotation if flipped != transposed else placement.rotation,
        scale=placement.scale,
        blur=fitted.blur.width() if fitted.blur else None,
        pedestal=fitted.pedestal,
    )
