"""The fixed pattern that a folder's snapshots show."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from napari_psr_sci.calibration.prepared import Prepared
from napari_psr_sci.errors import InputError
from napari_psr_sci.models.families import find_model
from napari_psr_sci.physics.device import Device
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction import patterns, stack
from napari_psr_sci.reconstruction.batch.task import Shared, Task
from napari_psr_sci.reconstruction.refining_profile import measure


def with_pattern(
    shared: Shared, tasks: Sequence[Task], calibrated: Prepared | None = None
) -> Job[Shared]:
    """`tasks` are the best-lit first, and one of them may be `calibrated` already."""
    try:
        work = _learn(shared, tasks, calibrated)
        return (yield from relay(work, lambda event: Progress(0.0, event.message)))
    except Exception:
        # What fails here fails again in its file's turn, and is reported then.
        return shared


def _learn(shared: Shared, tasks: Sequence[Task], calibrated: Prepared | None) -> Job[Shared]:
    first, settings = tasks[0].read()
    first, known = shared.applied_to(first), first.instrument.calibration
    if not settings.calibrate or (known and known.fixed_pattern):
        return shared
    if known and first.instrument.geometry:
        instrument = first.instrument
    else:
        instrument = (calibrated or (yield from stack.calibrate(first, settings))).instrument
    model, scenes = find_model(settings.model).networks(Device.named(settings.device)), []
    for task in tasks:
        yield Progress(0.0, f"Reading {task.name}")
        with suppress(InputError):
            scenes.append(measure(replace(task.read()[0], instrument=instrument), settings, model))
    pattern = yield from patterns.from_scenes(scenes, model)
    if pattern.gain is None:
        return shared
    return replace(shared, instrument=pattern.applied_to(instrument), note=pattern.report)
