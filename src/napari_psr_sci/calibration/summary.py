"""The last steps: naming the bands, and saying what was found."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.core.arrays import Flags
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.core.wavelengths import resolve_wavelengths


def label_bands(given: Given, state: Prepared) -> Prepared:
    """Wavelengths are the user's or a recognised instrument's, and never a guess."""
    instrument, layout, geometry = given.instrument, state.layouts[0], state.geometry
    known = layout.known
    if layout.window_step is None:
        state = state.reporting(f"{geometry}.")
    else:
        state = state.reporting(
            f"A dual disperser of {geometry.bands} bands, "
            f"each {layout.window_step:.4g} px farther along the mask."
        )
    if instrument.wavelengths is not None:
        values, source = resolve_wavelengths(instrument.wavelengths, geometry.bands), "as given"
    elif known and (len(known.wavelengths), known.step) == (geometry.bands, geometry.step):
        values, source = np.array(known.wavelengths), f"those of {known.name}"
    else:
        values = None
    if values is None:
        state = state.reporting(
            "The wavelengths are unknown until you give them; the bands are numbered."
        )
    else:
        state = state.reporting(f"Wavelengths {values[0]:g} to {values[-1]:g} nm, {source}.")
    signed = (instrument.step or 0) < 0 or (
        instrument.shifts is not None and instrument.shifts[-1] < instrument.shifts[0]
    )
    shown = known is not None and known.direction(layout.mask[0]) == geometry.direction
    coded = len(layout.mask) > 1 and layout.window_step is None
    if not (instrument.direction or signed or shown or coded):
        state = state.reporting(
            f"The direction ({geometry.direction}) is assumed. If it is the opposite, "
            "the bands are in reverse order."
        )
    return replace(state, wavelengths=values)


def recall_doubts(given: Given, state: Prepared) -> Prepared:
    """What was in doubt when a profile was made is in doubt for every cube made with it."""
    calibration = given.instrument.calibration
    doubts = calibration.doubts if calibration else ()
    return state.doubting(*(doubt for doubt in doubts if doubt not in state.doubts))


def summarise(given: Given, state: Prepared) -> Prepared:
    """Report the findings, and put them into an instrument that needs no calibration."""
    measurement, geometry, calibration = (
        state.measurement,
        state.geometry,
        state.instrument.calibration,
    )
    report = calibration.describe() if calibration else []
    if calibration and state.held_out_error is not None:
        report.append(
            f"Held-out error {calibration.error_before:.1%} before, "
            f"{state.held_out_error:.1%} after."
        )
    levels = f"Noise {state.noise:.1%} ({'estimated' if given.settings.noise is None else 'given'})"
    report.append(
        f"{levels}, black level {state.black_level:.3g}." if state.black_level else f"{levels}."
    )
    if state.left_out:
        counts = ", ".join(f"{count} {name}" for name, count in state.left_out.items())
        report.append(f"Pixels left out: {counts}.")
    mask = measurement.mask
    if measurement.gaps is not None and measurement.gaps.any():
        mask = np.where(measurement.gaps, np.float32(np.nan), mask)
        report.append(_describe_gaps(measurement.gaps, geometry))
    mask = geometry.from_canonical(mask)
    if calibration:
        calibration = replace(calibration, doubts=state.doubts)
    instrument = replace(
        state.instrument.with_overrides(shifts=geometry.shifts, direction=geometry.direction),
        mask=mask[0] if len(mask) == 1 else mask,
        wavelengths=state.wavelengths,
        calibration=calibration,
    )
    return replace(state.reporting(*report), instrument=instrument)


def _describe_gaps(gaps: Flags, geometry: Geometry) -> str:
    bare = int((gaps.mean(1) >= 0.5).sum())
    lines = "columns" if geometry.direction in ("down", "up") else "rows"
    text = f"The mask does not reach {gaps.sum()} pixels, and is estimated there"
    return f"{text}; {lines} that it misses ({bare}) repeat the nearest." if bare else f"{text}."
