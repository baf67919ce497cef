"""From a capture as the user gave it to a frame that the networks can trust."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from napari_psr_sci.arrays import Flags, Floats
from napari_psr_sci.calibration import alignment
from napari_psr_sci.calibration.blur import Blur, fit_blur
from napari_psr_sci.calibration.defects import Cleaned, clean
from napari_psr_sci.calibration.held_out import held_out_error, telling_rows
from napari_psr_sci.calibration.levels import estimate_black_level, estimate_noise
from napari_psr_sci.calibration.orientation import Oriented, orient
from napari_psr_sci.calibration.placement import Placement
from napari_psr_sci.calibration.search import comb_strength, dispersion_profile, match_rows
from napari_psr_sci.calibration.tiles import MASK_FILTER, Tiles
from napari_psr_sci.errors import InputError
from napari_psr_sci.frame import Frame
from napari_psr_sci.geometry import Geometry
from napari_psr_sci.instrument import Calibration, Instrument
from napari_psr_sci.layouts import Layout, find_layouts
from napari_psr_sci.models.store import Model
from napari_psr_sci.result import Job, Progress
from napari_psr_sci.settings import Settings
from napari_psr_sci.wavelengths import resolve_wavelengths

_TRIAL_STAGES = 5
_COMB = 0.25
_WORTH_KEEPING = 0.98
_DRIFT_PIXELS = 0.3


@dataclass(frozen=True, eq=False)
class Prepared:
    frame: Frame
    geometry: Geometry
    unit: float
    """The factor that takes the frame's snapshot back to the user's units."""
    black_level: float
    """In the user's units; already taken off the frame."""
    noise: float
    wavelengths: Floats | None
    instrument: Instrument
    report: list[str]


@dataclass(frozen=True, eq=False)
class _Fitted:
    mask: Floats
    placement: Placement
    blur: Blur | None

    @property
    def exact(self) -> bool:
        return self.placement.whole and self.blur is None


def prepare(
    snapshot: Floats, instrument: Instrument, settings: Settings, model: Model
) -> Job[Prepared]:
    """Settle the geometry, align the mask, and read the black level and the noise."""
    layouts = find_layouts(snapshot.shape, instrument)
    cleaned = clean(snapshot, instrument.dark, instrument.flat, _shade(layouts[0], snapshot.shape))
    yield Progress(0.0, "Checking the mask")
    if len({(each.geometry.direction, each.mask.shape) for each in layouts}) > 1:
        layouts = [min(layouts, key=lambda each: _trial(model, _frame(cleaned, each), 0.02))]
    layout = layouts[0]
    frame = _frame(cleaned, layout)
    _check_flat(instrument, layout)
    oriented = orient(frame, layout.geometry) if settings.calibrate else Oriented(frame.mask)
    frame = replace(frame, mask=oriented.mask)
    start = oriented.placement
    geometry, doubts = _choose_step(frame, [each.geometry for each in layouts], start)
    given = frame = replace(frame, shifts=geometry.shifts)

    calibration = instrument.calibration
    if calibration and start is not None:
        if oriented.faults or _has_drifted(frame, start):
            doubts.append("The mask has moved since it was calibrated, and is fitted again.")
        else:
            start = None
    fitted = None
    if start is not None:
        yield Progress(0.3, "Aligning the mask")
        fitted = _fit(frame, start)
        frame = replace(frame, mask=fitted.mask)
    if settings.black_level is not None:
        black = settings.black_level / cleaned.unit
    else:
        black = estimate_black_level(frame) if settings.calibrate else 0.0
    frame = replace(frame, snapshot=frame.snapshot - np.float32(black))
    noise = estimate_noise(frame)
    if fitted is not None:
        faults = ("transposed",) * layout.transposed + oriented.faults
        calibration = Calibration(" and ".join(faults))
        if fitted.placement != Placement() or fitted.blur:
            yield Progress(0.6, "Testing the calibration")
            before = _trial(model, replace(frame, mask=given.mask), noise)
            yield Progress(0.8, "Testing the calibration")
            after = _trial(model, frame, noise)
            if after < _WORTH_KEEPING * before:
                calibration = _record(calibration, fitted, geometry)
            else:
                frame, after = replace(frame, mask=given.mask), before
            calibration = replace(calibration, error_before=before, error_after=after)
    elif settings.calibrate and calibration is None:
        doubts.append("The snapshot is too small to check the mask against; it is used as given.")

    wavelengths, source = _wavelengths(instrument, layout, geometry)
    noise = noise if settings.noise is None else settings.noise
    levels = f"Noise {noise:.1%} ({'estimated' if settings.noise is None else 'given'})"
    report = [f"{geometry}.", *doubts, source]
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
    mask = geometry.from_canonical(frame.mask)
    settled = replace(
        instrument.told(shifts=geometry.shifts, direction=geometry.direction),
        mask=mask[0] if len(mask) == 1 else mask,
        wavelengths=wavelengths,
        calibration=calibration,
    )
    return Prepared(
        frame, geometry, cleaned.unit, black * cleaned.unit, noise, wavelengths, settled, report
    )


def _frame(cleaned: Cleaned, layout: Layout) -> Frame:
    snapshot, valid, mask = map(
        layout.geometry.to_canonical, (cleaned.snapshot, cleaned.valid, layout.mask)
    )
    # A fractional last shift spills into one more column, which some files leave off.
    extra = ((0, 0), (0, mask.shape[2] + layout.geometry.span - snapshot.shape[1]))
    return Frame(
        np.pad(snapshot, extra),
        np.pad(valid, extra),
        np.ascontiguousarray(mask),
        layout.geometry.shifts,
    )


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


def _trial(model: Model, frame: Frame, noise: float) -> float:
    """The held-out error on a few strips, over their RMS."""
    strips = frame.rows(telling_rows(frame))
    return held_out_error(model, strips, noise, _TRIAL_STAGES) / float(
        np.sqrt(np.mean(strips.snapshot**2))
    )


def _choose_step(
    frame: Frame, options: list[Geometry], start: Placement | None
) -> tuple[Geometry, list[str]]:
    """Choose among geometries of one span. Separate bands lay the mask down as a comb.

    A smooth profile means step 1, or a real prism and optics that blur the bands together. Only
    in the first case does the mask fit exactly.
    """
    if len(options) == 1:
        return options[0], []
    placed = replace(frame, mask=(start or Placement()).apply(frame.mask, order=1))
    profile = dispersion_profile(placed)
    steps = {int(option.step or 0): option for option in options}
    # A single spectral line looks like a comb of any period; a real comb fits only its own.
    for step in (4, 3, 2):
        if (
            step in steps
            and comb_strength(profile, step) - comb_strength(profile, 1.22 * step) > _COMB
        ):
            return steps[step], []
    if 1 in steps:
        finest = replace(frame, shifts=steps[1].shifts)
        smooth = comb_strength(profile, 2) < _COMB
        if 2 not in steps or (smooth and start is not None and _fit(finest, start).exact):
            return steps[1], []
    others = " or ".join(f"{option.bands} at step {option.step:g}" for option in options[1:])
    return options[0], [f"The data does not settle the step; the shapes also fit {others}."]


def _fit(frame: Frame, start: Placement) -> _Fitted:
    placement = alignment.slide(frame, start)
    black = estimate_black_level(replace(frame, mask=placement.apply(frame.mask, order=1)))
    tiles = Tiles(replace(frame, snapshot=frame.snapshot - np.float32(black)), MASK_FILTER)
    placement = alignment.refine(tiles, frame.mask, placement)
    mask = placement.apply(frame.mask)
    blur = fit_blur(tiles, mask)
    if not placement.whole and (blur is None or blur.width() < 0.6):
        mask = min(
            [mask, *placement.renditions(frame.mask)], key=lambda each: tiles.fit(each).misfit()
        )
        blur = fit_blur(tiles, mask)
    return _Fitted(blur.apply(mask) if blur else mask, placement, blur)


def _has_drifted(frame: Frame, start: Placement) -> bool:
    tiles = Tiles(frame, MASK_FILTER, most=100)
    found = alignment.refine(tiles, frame.mask, alignment.slide(frame, start))
    return found.travel(frame.mask) > _DRIFT_PIXELS


def _record(calibration: Calibration, fitted: _Fitted, geometry: Geometry) -> Calibration:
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
