"""Making a profile from whatever was recorded: lines, a white frame, and snapshots of scenes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.calibration.rig.curve import Curve, Disperser
from napari_psr_sci.calibration.rig.fitting import Rig, RigFrames, fit_rig
from napari_psr_sci.calibration.rig.frames import Frame, light_in
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.guide import Guide
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.errors import InputError
from napari_psr_sci.progress import Job, relay
from napari_psr_sci.reconstruction import guides, stack
from napari_psr_sci.reconstruction.inputs import Inputs, Source, as_guide, as_image, gather
from napari_psr_sci.reconstruction.refining_profile import refine
from napari_psr_sci.settings import Settings


@dataclass(frozen=True, eq=False)
class Recordings:
    """What a profile is made from, beside the `Inputs`."""

    snapshots: Sequence[Source | Capture | Frame] = ()
    lines: Sequence[tuple[float, Source | Frame]] = ()
    """The bare mask under each wavelength, in nm."""
    white: Source | Frame | None = None
    disperser: Disperser | None = None
    pixel_size: tuple[float, float] | None = None
    dark: Frame | None = None
    """A named frame, in place of that of the `Inputs`."""

    @property
    def files(self) -> list[str]:
        given = *self.snapshots, *(line for _, line in self.lines), self.white
        return [os.fspath(each) for each in given if isinstance(each, str | os.PathLike)]


@dataclass(frozen=True, eq=False)
class Profiled:
    instrument: Instrument
    settings: Settings
    report: list[str]
    warnings: list[str] = field(default_factory=list)
    curve: Curve | None = None
    """If it was made from lines. Its positions are shifts from the first band."""


def make_profile(recordings: Recordings, inputs: Inputs) -> Job[Profiled]:
    """Lines give the whole instrument. Without them, a snapshot is fitted to a given mask."""
    if recordings.pixel_size and not all(0 < side < np.inf for side in recordings.pixel_size):
        raise InputError(f"The pixel size is in µm, above 0; got {recordings.pixel_size[0]:g}.")
    if guide := as_guide(inputs.guide):
        _check(guide, recordings)
    white = None if recordings.white is None else _frame(recordings.white, "the white frame")
    dark = recordings.dark or (
        None if inputs.dark is None else _frame(inputs.dark, "the dark frame")
    )
    rig: Rig | None = None
    if recordings.lines:
        work = _from_lines(recordings, white, dark, inputs)
        rig, size = yield from relay(work, lambda event: event.within(0, 0.4))
        instrument, settings, report = rig.instrument, inputs.read()[1], rig.report
        warnings = list(instrument.calibration.doubts if instrument.calibration else ())
    else:
        first = next(iter(recordings.snapshots), recordings.white)
        if first is None:
            raise InputError("Give the frames of two or more lines, or a snapshot and its mask.")
        capture, settings = _gather(first, replace(inputs, dark=dark.values if dark else None))
        work_on = stack.calibrate(capture, settings)
        prepared = yield from relay(work_on, lambda event: event.within(0, 0.4))
        instrument, report, warnings = prepared.instrument, prepared.report, prepared.warnings
        size = instrument.pixel_size
        if white:
            if instrument.dark is not None:
                dark = dark or Frame("the dark frame", instrument.dark)
            light_in(white, dark, Frame(capture.snapshot_name, capture.snapshot))
    instrument = replace(instrument, pixel_size=recordings.pixel_size or size)
    captures = [
        replace(_gather(each, Inputs(instrument))[0], instrument=instrument)
        for each in recordings.snapshots
    ]
    refining = refine(instrument, settings, captures, white, rig.views if rig else None)
    refined = 0.6 if guide else 1
    instrument, notes = yield from relay(refining, lambda event: event.within(0.4, refined))
    made = Profiled(instrument, settings, [*report, *notes], warnings, rig.curve if rig else None)
    if guide is None:
        return made
    placing = _with_placement(made, _gather(recordings.snapshots[0], Inputs(instrument))[0], guide)
    return (yield from relay(placing, lambda event: event.within(refined, 1)))


def _with_placement(made: Profiled, capture: Capture, guide: Guide) -> Job[Profiled]:
    """The guide is placed on the cube that the finished instrument gives."""
    if capture.snapshot.ndim != 2:
        raise InputError("A profile's guide is placed on one snapshot, not a stack.")
    capture = replace(capture, instrument=made.instrument, guided_by=guide)
    result = yield from stack.run(capture, made.settings)
    if (placement := result.guide_placement) is None:
        return replace(
            made, warnings=[*made.warnings, *filter(guides.concerns_guide, result.warnings)]
        )
    return replace(
        made,
        instrument=replace(made.instrument, guide_placement=placement),
        report=[*made.report, f"The profile keeps the guide's placement: {placement}."],
    )


def _check(guide: Guide, recordings: Recordings) -> None:
    if not recordings.snapshots:
        raise InputError("A guide is placed on a snapshot of the same scene. Give that too.")
    guides.read(guide)


def _from_lines(
    recordings: Recordings, white: Frame | None, dark: Frame | None, inputs: Inputs
) -> Job[tuple[Rig, tuple[float, float] | None]]:
    """The rig, and the pixel size that its files state."""
    stated = {name: getattr(inputs, name) for name in ("mask", "step", "shifts", "direction")}
    if needless := [name for name, value in stated.items() if value is not None]:
        raise InputError(f"The lines give the {' and '.join(needless)}: leave that out.")
    lines = [(nm, _frame(line, f"the frame of {nm:g} nm")) for nm, line in recordings.lines]
    scenes = [
        Frame(each.snapshot_name, each.snapshot)
        if isinstance(each, Capture)
        else _frame(each, f"snapshot {number}")
        for number, each in enumerate(() if white else recordings.snapshots, 1)
    ]
    frames = RigFrames(lines, white, dark, scenes)
    rig = yield from fit_rig(frames, inputs.bands, inputs.wavelengths, recordings.disperser)
    if inputs.flat is not None:
        flat = _frame(inputs.flat, "the flat frame").mean(lines[0][1])
        rig = replace(rig, instrument=replace(rig.instrument, flat=flat))
    source = recordings.lines[0][1]
    if isinstance(source, str | os.PathLike):
        return rig, io.inspect(io.locate(source)[0]).pixel_size
    return rig, None


def _gather(snapshot: Source | Capture | Frame, inputs: Inputs) -> tuple[Capture, Settings]:
    if not isinstance(snapshot, Frame):
        return gather(snapshot, inputs)
    capture, settings = gather(snapshot.values, inputs)
    return replace(capture, snapshot_name=snapshot.name), settings


def _frame(source: Source | Frame, role: str) -> Frame:
    """A file is called by its name, and an array by its role."""
    if isinstance(source, Frame):
        return source
    name = os.path.basename(source) if isinstance(source, str | os.PathLike) else role
    return Frame(name, np.asarray(as_image(source)))
