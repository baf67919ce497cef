"""From a capture as the user gave it to a measurement that the networks can trust."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from napari_psr_sci.calibration.defects import Cleaned, clean
from napari_psr_sci.calibration.held_out import held_out_error, telling_rows
from napari_psr_sci.calibration.levels import estimate_black_level, estimate_noise
from napari_psr_sci.calibration.mask_fit import Fitted, fit_mask, has_drifted
from napari_psr_sci.calibration.orientation import Oriented, orient
from napari_psr_sci.calibration.placement import Placement
from napari_psr_sci.calibration.search import match_rows
from napari_psr_sci.calibration.step import choose_step
from napari_psr_sci.core.arrays import Flags, Floats
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.core.instrument import Calibration, Instrument
from napari_psr_sci.core.layouts import Layout, find_layouts
from napari_psr_sci.core.wavelengths import resolve_wavelengths
from napari_psr_sci.errors import InputError
from napari_psr_sci.models.store import Model
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.settings import Settings

_WORTH_KEEPING = 0.98


@dataclass(frozen=True, eq=False)
class Prepared:
    measurement: Measurement
    geometry: Geometry
    unit: float
    """The factor that takes the measurement's snapshot back to the user's units."""
    black_level: float
    """In the user's units; already taken off the measurement."""
    noise: float
    wavelengths: Floats | None
    instrument: Instrument
    report: list[str]
    warnings: list[str]


@dataclass(frozen=True, kw_only=True)
class Aligning(Progress):
    """Says that the slow part begins, and holds the measurement as far as it is known."""

    measurement: Measurement
    geometry: Geometry
    unit: float
    wavelengths: Floats | None


def prepare(
    snapshot: Floats, instrument: Instrument, settings: Settings, model: Model
) -> Job[Prepared]:
    """Settle the geometry, align the mask, and read the black level and the noise."""
    layouts = find_layouts(snapshot.shape, instrument)
    first = layouts[0]
    cleaned = _clean(snapshot, instrument, first)
    yield Progress(0.0, "Checking the mask")
    if len({(each.geometry.direction, each.mask.shape) for each in layouts}) > 1:
        layouts = [min(layouts, key=lambda each: _trial(model, _frame(cleaned, each), 0.02))]
    layout = layouts[0]
    measurement = _frame(cleaned, layout)
    _check_flat(instrument, layout)
    oriented = (
        orient(measurement, layout.geometry) if settings.calibrate else Oriented(measurement.mask)
    )
    measurement = replace(measurement, mask=oriented.mask)
    if not (oriented.faults or layout.transposed):
        measurement = replace(measurement, gaps=_gaps(instrument, layout))
    start = oriented.placement
    geometry, doubts = choose_step(measurement, [each.geometry for each in layouts], start)
    given = measurement = replace(measurement, shifts=geometry.shifts)

    calibration = instrument.calibration
    if calibration and start is not None:
        if oriented.faults or has_drifted(measurement, start):
            doubts.append("The mask has moved since it was calibrated, and is fitted again.")
        else:
            start = None
    fitted = None
    if start is not None:
        yield Aligning(
            0.3,
            "Aligning the mask",
            measurement=replace(
                measurement, mask=np.roll(measurement.mask, round(start.y), 1), gaps=None
            ),
            geometry=geometry,
            unit=cleaned.unit,
            wavelengths=_wavelengths(instrument, layout, geometry)[0],
        )
        fitted = fit_mask(measurement, start)
        measurement = replace(measurement, mask=fitted.mask, gaps=fitted.gaps)
    # Which zeros are the mask's shadow, and which are dead pixels, is only now known for sure.
    if fitted or measurement.gaps is not None or geometry != first.geometry:
        open_part = (
            measurement.mask if measurement.gaps is None else measurement.mask * ~measurement.gaps
        )
        placed = Layout(geometry, geometry.from_canonical(open_part))
        cleaned = _clean(snapshot, instrument, placed)
        measurement = replace(_frame(cleaned, placed), mask=measurement.mask, gaps=measurement.gaps)
    given = replace(given, snapshot=measurement.snapshot, valid=measurement.valid)
    measurement, black = _less_black(measurement, settings, cleaned.unit)
    noise = estimate_noise(measurement) if fitted or settings.noise is None else settings.noise
    if fitted is not None:
        faults = ("transposed",) * layout.transposed + oriented.faults
        calibration = Calibration(" and ".join(faults))
        if fitted.placement != Placement() or fitted.blur:
            yield Progress(0.6, "Testing the calibration")
            # A wrong mask gives a wrong black level, so each is tried with its own.
            given, given_black = _less_black(given, settings, cleaned.unit)
            before = _trial(model, given, noise)
            yield Progress(0.8, "Testing the calibration")
            after = _trial(model, measurement, noise)
            if after < _WORTH_KEEPING * before:
                calibration = _record(calibration, fitted, geometry)
            else:
                measurement, black, after, noise = given, given_black, before, estimate_noise(given)
            calibration = replace(calibration, error_before=before, error_after=after)
    elif settings.calibrate and calibration is None:
        doubts.append("The snapshot is too small to check the mask against; it is used as given.")

    wavelengths, source = _wavelengths(instrument, layout, geometry)
    noise = noise if settings.noise is None else settings.noise
    levels = f"Noise {noise:.1%} ({'estimated' if settings.noise is None else 'given'})"
    report = [f"{geometry}.", source]
    if instrument.direction is None and layout.known is None and len(layout.mask) == 1:
        report.append(
            f"The direction ({geometry.direction}) is assumed. If it is the opposite, "
            "the bands are in reverse order."
        )
    report += calibration.describe() if calibration else []
    report.append(f"{levels}, black level {black * cleaned.unit:.3g}." if black else f"{levels}.")
    if cleaned.left_out:
        counts = ", ".join(f"{count} {name}" for name, count in cleaned.left_out.items())
        report.append(f"Pixels left out: {counts}.")
    mask = measurement.mask
    if measurement.gaps is not None and measurement.gaps.any():
        mask = np.where(measurement.gaps, np.float32(np.nan), mask)
        report.append(_describe_gaps(measurement.gaps, geometry))
    mask = geometry.from_canonical(mask)
    settled = replace(
        instrument.with_overrides(shifts=geometry.shifts, direction=geometry.direction),
        mask=mask[0] if len(mask) == 1 else mask,
        wavelengths=wavelengths,
        calibration=calibration,
    )
    return Prepared(
        measurement,
        geometry,
        cleaned.unit,
        black * cleaned.unit,
        noise,
        wavelengths,
        settled,
        report,
        doubts,
    )


def _less_black(
    measurement: Measurement, settings: Settings, unit: float
) -> tuple[Measurement, float]:
    if settings.black_level is not None:
        black = settings.black_level / unit
    else:
        black = estimate_black_level(measurement) if settings.calibrate else 0.0
    return replace(measurement, snapshot=measurement.snapshot - np.float32(black)), black


def _frame(cleaned: Cleaned, layout: Layout) -> Measurement:
    snapshot, valid, mask = map(
        layout.geometry.to_canonical, (cleaned.snapshot, cleaned.valid, layout.mask)
    )
    # A fractional last shift spills into one more column, which some files leave off.
    extra = ((0, 0), (0, mask.shape[2] + layout.geometry.span - snapshot.shape[1]))
    return Measurement(
        np.pad(snapshot, extra),
        np.pad(valid, extra),
        np.ascontiguousarray(mask),
        layout.geometry.shifts,
    )


def _gaps(instrument: Instrument, layout: Layout) -> Flags | None:
    """Where a 2-D mask is NaN."""
    gaps = ~np.isfinite(instrument.mask).squeeze()
    if gaps.shape != layout.mask.shape[1:] or not gaps.any():
        return None
    if gaps.mean() > 0.25:
        raise InputError(f"The mask is unusable: {gaps.mean():.0%} of it is NaN.")
    return layout.geometry.to_canonical(gaps)


def _describe_gaps(gaps: Flags, geometry: Geometry) -> str:
    bare = int((gaps.mean(1) >= 0.5).sum())
    lines = "columns" if geometry.direction in ("down", "up") else "rows"
    text = f"The mask does not reach {gaps.sum()} pixels, and is estimated there"
    return f"{text}; {lines} that it misses ({bare}) repeat the nearest." if bare else f"{text}."


def _clean(snapshot: Floats, instrument: Instrument, layout: Layout) -> Cleaned:
    shade, sheared = _shade(layout, snapshot.shape), layout.geometry.span > 0
    return clean(snapshot, instrument.dark, instrument.flat, shade, sheared)


def _shade(layout: Layout, shape: tuple[int, ...]) -> Flags:
    """The snapshot's pixels that few bands reach: its two ends, and where the mask is closed."""
    blank = Cleaned(np.zeros(shape, np.float32), np.ones(shape, bool), 1.0, {})
    response = layout.geometry.from_canonical(
        _frame(blank, layout).flat_response()[
            :, : layout.geometry.to_canonical(blank.valid).shape[1]
        ]
    )
    return response < 0.02 * response.mean()


def _check_flat(instrument: Instrument, layout: Layout) -> None:
    if instrument.flat is not None and np.ptp(instrument.flat) > 0:
        flat = np.reshape(instrument.flat, (-1, *np.shape(instrument.flat)[-2:]))[0]
        if (
            match_rows(
                _frame(clean(flat, None, None, np.zeros(flat.shape, bool)), layout)
            ).significance
            > 8
        ):
            raise InputError(
                "The flat frame shows the mask's pattern, so dividing by it would erase the code. "
                "Give a flat frame of the bare sensor, or none."
            )


def _trial(model: Model, measurement: Measurement, noise: float) -> float:
    """The held-out error on a few strips, over their RMS."""
    strips = measurement.rows(telling_rows(measurement))
    return held_out_error(model, strips, noise) / float(np.sqrt(np.mean(strips.snapshot**2)))


def _record(calibration: Calibration, fitted: Fitted, geometry: Geometry) -> Calibration:
    """Note a canonical placement in the user's own axes."""
    placement = fitted.placement
    flipped, transposed = geometry.direction in ("left", "up"), geometry.direction in ("down", "up")
    across, along = placement.y, 0 - placement.x if flipped else placement.x
    return replace(
        calibration,
        shift=(along, across) if transposed else (across, along),
        rotation=0 - placement.rotation if flipped != transposed else placement.rotation,
        scale=placement.scale,
        blur=fitted.blur.width() if fitted.blur else None,
    )


def _wavelengths(
    instrument: Instrument, layout: Layout, geometry: Geometry
) -> tuple[Floats | None, str]:
    known = layout.known
    if instrument.wavelengths is not None:
        values, source = resolve_wavelengths(instrument.wavelengths, geometry.bands), "as given"
    elif known and (len(known.wavelengths), known.step) == (geometry.bands, geometry.step):
        values, source = np.array(known.wavelengths), f"those of {known.name}"
    else:
        return None, "The wavelengths are unknown until you give them; the bands are numbered."
    return values, f"Wavelengths {values[0]:g} to {values[-1]:g} nm, {source}."
