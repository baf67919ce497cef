"""What further captures add to a calibrated instrument: its fixed pattern and its white."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_psr_sci.calibration.laying_out import lay_out
from napari_psr_sci.calibration.levels import read_levels
from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.calibration.rig.frames import Frame
from napari_psr_sci.calibration.white import fit_white, for_instrument
from napari_psr_sci.core.arrays import Floats, as_numbers
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.errors import InputError
from napari_psr_sci.models.families import find_model
from napari_psr_sci.models.store import Model
from napari_psr_sci.physics.device import Device
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.reconstruction import patterns
from napari_psr_sci.reconstruction.ranking import merit, shortlist
from napari_psr_sci.reconstruction.whole_frame import cropped, levelled
from napari_psr_sci.settings import Settings

_MOST_TRIED = 8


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
    scenes = [measure(capture, settings, model) for capture in captures[:_MOST_TRIED]]
    if white is None:
        pattern = yield from patterns.from_scenes(scenes, model)
        return pattern.applied_to(instrument), [pattern.report]
    yield Progress(0.2, "Looking for a fixed pattern")
    lit = _measure_white(white, instrument, scenes, settings, model)
    pattern = patterns.from_white(lit, white.name, scenes, views, model)
    yield Progress(0.8, "Fitting the white")
    mask = lit.measurement.mask * (1 if pattern.gain is None else pattern.gain)
    fitted = fit_white(replace(lit.measurement, mask=mask), white.name)
    reference = for_instrument(fitted, mask, lit.geometry, lit.unit)
    dark = np.count_nonzero(np.isnan(reference.spectrum))
    note = f"The reference for reflectance is {white.name}"
    note += f"; it leaves {dark} of the bands dark." if dark else "."
    return replace(pattern.applied_to(instrument), white=reference), [pattern.report, note]


def measure(capture: Capture, settings: Settings, model: Model) -> Prepared:
    """A capture under the instrument as it stands. Of a stack, one good frame is taken."""
    frames = np.reshape(capture.snapshot, (-1, *np.shape(capture.snapshot)[-2:]))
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
    return measure(Capture(white.mean(), instrument, white.name), settings, model)
