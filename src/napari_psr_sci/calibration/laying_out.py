"""From the user's arrays to a first measurement, in the likeliest layout."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_psr_sci.calibration.defects import clean
from napari_psr_sci.calibration.held_out import relative_error
from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.calibration.search import match_rows
from napari_psr_sci.core.arrays import Array, Flags, Floats
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.layouts import Layout, find_layouts, smooth_share, swapped
from napari_psr_sci.errors import InputError
from napari_psr_sci.physics.measurement import Measurement

_TRIAL_NOISE = 0.02


def lay_out(given: Given) -> Prepared:
    """Layouts that differ in more than their step are told apart by the held-out error."""
    snapshot, instrument = given.snapshot, given.instrument
    layouts = find_layouts(snapshot.shape, instrument)
    if layouts[0].window_step is not None:
        mask = np.squeeze(instrument.mask)
        if smooth_share(mask) > smooth_share(snapshot):
            raise InputError(swapped(snapshot.shape, mask.shape))
    if len({(each.geometry.direction, each.mask.shape) for each in layouts}) > 1:
        errors = [
            relative_error(given.model, measure(given, [each]).measurement, _TRIAL_NOISE)
            for each in layouts
        ]
        layouts = [layouts[np.argmin(errors)]]
    _check_flat(instrument, layouts[0])
    return measure(given, layouts, _gaps(instrument, layouts[0]))


def measure(given: Given, layouts: list[Layout], gaps: Flags | None = None) -> Prepared:
    """The cleaned snapshot in the first layout. The mask is unknown at its canonical `gaps`."""
    layout, instrument = layouts[0], given.instrument
    geometry, blank = layout.geometry, _canonical(layout, given.snapshot)
    width = geometry.to_canonical(given.snapshot).shape[1]
    # Zeros where few bands reach, at the ends and behind the mask, are not dead pixels.
    response = replace(
        blank, mask=blank.mask if gaps is None else blank.mask * ~gaps
    ).flat_response()
    shaded = geometry.from_canonical(response[:, :width] < 0.02 * response.mean())
    cleaned = clean(given.snapshot, instrument.dark, instrument.flat, shaded, geometry.span > 0)
    measurement = replace(
        _canonical(layout, cleaned.snapshot),
        valid=_turned(layout, cleaned.valid),
        gaps=gaps,
        saturated=_turned(layout, cleaned.saturated) if cleaned.saturated.any() else None,
    )
    return Prepared(measurement, layouts, instrument, cleaned.unit, cleaned.left_out)


def find_defects(given: Given, state: Prepared) -> Prepared:
    """Which zeros are the mask's shadow, and which are dead pixels, is only now known for sure."""
    measurement, geometry = state.measurement, state.geometry
    if state.unaligned is None and not state.faults and "dead" not in state.left_out:
        return state
    placed = Layout(geometry, geometry.from_canonical(measurement.mask))
    anew = measure(given, [placed], measurement.gaps)
    measurement = replace(
        anew.measurement, shifts=measurement.shifts, spectrum=measurement.spectrum
    )
    return replace(state, measurement=measurement, unit=anew.unit, left_out=anew.left_out)


def _canonical(layout: Layout, snapshot: Floats) -> Measurement:
    mask = np.ascontiguousarray(layout.geometry.to_canonical(layout.mask))
    valid = _turned(layout, np.ones(snapshot.shape, bool))
    return Measurement(_turned(layout, snapshot), valid, mask, layout.geometry.shifts)


def _turned(layout: Layout, image: Array) -> Array:
    """A fractional last shift spills into one more column, which some files leave off."""
    image, mask = map(layout.geometry.to_canonical, (image, layout.mask))
    return np.pad(image, ((0, 0), (0, mask.shape[2] + layout.geometry.span - image.shape[1])))


def _gaps(instrument: Instrument, layout: Layout) -> Flags | None:
    """Where a 2-D mask is NaN."""
    gaps = ~np.isfinite(instrument.mask).squeeze()
    gaps = gaps.T if layout.transposed else gaps
    if gaps.shape != layout.mask.shape[1:] or not gaps.any():
        return None
    if gaps.mean() > 0.25:
        raise InputError(f"The mask is unusable: {gaps.mean():.0%} of it is NaN.")
    return layout.geometry.to_canonical(gaps)


def _check_flat(instrument: Instrument, layout: Layout) -> None:
    if instrument.flat is not None and np.ptp(instrument.flat) > 0:
        flat = np.reshape(instrument.flat, (-1, *np.shape(instrument.flat)[-2:]))[0]
        cleaned = clean(flat, None, None, np.zeros(flat.shape, bool))
        seen = replace(_canonical(layout, cleaned.snapshot), valid=_turned(layout, cleaned.valid))
        if match_rows(seen).significance > 8:
            raise InputError(
                "The flat frame shows the mask's pattern, so dividing by it would erase the code. "
                "Give a flat frame of the bare sensor, or none."
            )
