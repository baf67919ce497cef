"""What further captures add to a calibrated instrument: its fixed pattern and its white."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_psr_sci.calibration.fixed_pattern import WORTH_KEEPING, Lesson, errors_with, learn_gain
from napari_psr_sci.calibration.laying_out import lay_out
from napari_psr_sci.calibration.levels import read_levels
from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.calibration.rig.frames import Frame
from napari_psr_sci.calibration.rig.mask import merge
from napari_psr_sci.calibration.white import fit_white, for_instrument
from napari_psr_sci.core.arrays import Floats, as_numbers
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.errors import InputError
from napari_psr_sci.models.families import find_model
from napari_psr_sci.models.store import Model
from napari_psr_sci.physics.device import Device
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.reconstruction.ranking import merit, shortlist
from napari_psr_sci.reconstruction.whole_frame import cropped, levelled
from napari_psr_sci.settings import Settings

_MOST_SCENES = 4


def refine(
    instrument: Instrument,
    settings: Settings,
    captures: Sequence[Capture],
    white: Frame | None = None,
    views: Floats | None = None,
) -> Job[tuple[Instrument, list[str]]]:
    """The better instrument, and a report. `views` are the mask as each line alone shows it."""
    if white is None and len(captures) < 2:
        return instrument, []
    yield Progress(0.0, "Loading the model")
    model = find_model(settings.model).networks(Device.named(settings.device))
    scenes = [_measure(capture, settings, model) for capture in captures[:_MOST_SCENES]]
    lit = white and _measure_white(white, instrument, scenes, settings, model)
    yield Progress(0.1, "Learning the fixed pattern")
    if white and lit:
        gain, report = _from_white(lit, white.name, scenes, views, model)
    else:
        gain, report = yield from _from_scenes(scenes, model)
    first = lit or scenes[0]
    geometry, mask = first.geometry, first.measurement.mask
    if gain is not None:
        mask = mask * gain
        instrument = replace(instrument, mask=instrument.mask * geometry.from_canonical(gain))
    if white and lit:
        yield Progress(0.8, "Fitting the white")
        fitted = fit_white(replace(lit.measurement, mask=mask), white.name)
        reference = for_instrument(fitted, mask, geometry, lit.unit)
        dark = np.count_nonzero(np.isnan(reference.spectrum))
        report.append(
            f"{white.name} is the white for reflectance"
            + (f"; it leaves {dark} of the bands dark." if dark else ".")
        )
        instrument = replace(instrument, white=reference)
    return instrument, report


def _measure(capture: Capture, settings: Settings, model: Model) -> Prepared:
    """A capture under the instrument as it stands. Of a stack, one good frame is taken."""
    frames = capture.snapshot.reshape(-1, *capture.snapshot.shape[-2:])
    frame = frames[next(iter(shortlist([merit(each) for each in frames])), 0)]
    whole = replace(capture, snapshot=frame)
    capture, settings = cropped(whole), levelled(whole, settings)
    given = Given(as_numbers(capture.snapshot, "snapshot"), capture.instrument, settings, model)
    try:
        return read_levels(given, lay_out(given))
    except InputError as error:
        raise InputError(f"{capture.snapshot_name}: {error}") from error


def _measure_white(
    white: Frame,
    instrument: Instrument,
    scenes: Sequence[Prepared],
    settings: Settings,
    model: Model,
) -> Prepared:
    """A white has no dark part in which to read the black level, so it is taken from elsewhere."""
    if instrument.crop is None and (scenes or instrument.dark is not None):
        level = 0.0 if instrument.dark is not None else min(each.black_level for each in scenes)
        settings = replace(settings, black_level=level)
    return _measure(Capture(white.mean(), instrument, white.name), settings, model)


def _from_white(
    lit: Prepared, name: str, scenes: Sequence[Prepared], views: Floats | None, model: Model
) -> tuple[Floats | None, list[str]]:
    """The pattern is tested on a scene, or failing that on a line that the mask is made without."""
    mask = lit.measurement.mask
    white = fit_white(lit.measurement, name)
    lessons = [Lesson(lit.measurement, white.spectrum[:, None, None] * white.shading, lit.noise)]
    gain = learn_gain(mask, lessons)
    if scenes:
        errors = errors_with(model, scenes[0].measurement, scenes[0].noise, gain)
    elif views is not None:
        middle = len(views) // 2
        others, held = merge(np.delete(views, middle, 0)), views[middle]
        trials = others, others * learn_gain(others[None], lessons)
        before, after = (np.nanstd(each - held) / np.nanstd(held) for each in trials)
        errors = float(before), float(after)
    else:
        return None, ["No fixed pattern is learnt: that needs a snapshot to test it on."]
    return _judged(gain, errors, name, "a snapshot" if scenes else "a line")


def _from_scenes(scenes: Sequence[Prepared], model: Model) -> Job[tuple[Floats | None, list[str]]]:
    lessons: list[Lesson] = []
    for done, scene in enumerate(scenes):
        yield Progress(0.1 + 0.6 * done / len(scenes), "Learning the fixed pattern")
        lesson = Lesson.predicted(model, scene.measurement, scene.noise)
        if not any(map(lesson.resembles, lessons)):
            lessons.append(lesson)
    if len(lessons) < 2:
        return None, ["No fixed pattern is learnt: the snapshots show much the same scene."]
    yield Progress(0.7, "Testing the fixed pattern")
    mask, (*others, held) = lessons[0].measurement.mask, lessons
    errors = errors_with(model, held.measurement, held.noise, learn_gain(mask, others))
    return _judged(learn_gain(mask, lessons), errors, f"{len(lessons)} scenes", "a snapshot")


def _judged(
    gain: Floats, errors: tuple[float, float], source: str, test: str
) -> tuple[Floats | None, list[str]]:
    before, after = errors
    kept = after < WORTH_KEEPING * before
    return gain if kept else None, [
        f"The fixed pattern from {source} is {'kept' if kept else 'left out'}: the held-out error "
        f"of {test} that it was not learnt from goes from {before:.1%} to {after:.1%}."
    ]
