"""A rig's fixed pattern, which is kept only if it helps a capture that did not teach it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_psr_sci.calibration.fixed_pattern import (
    RIDGE,
    Lesson,
    errors_with,
    learn_gain,
    where_scenes_differ,
)
from napari_psr_sci.calibration.held_out import ROWS
from napari_psr_sci.calibration.prepared import Prepared
from napari_psr_sci.calibration.rig.mask import merge
from napari_psr_sci.calibration.white import fit_white
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.instrument import Calibration, Instrument
from napari_psr_sci.models.store import Model
from napari_psr_sci.progress import Job, Progress

_MOST_SCENES = 4
_WORTH_KEEPING = 0.95
"""The share of its misfit that a capture may keep, for a pattern to count as having helped it."""


@dataclass(frozen=True, eq=False)
class Pattern:
    report: str
    gain: Floats | None = None
    """``(y, x)``, canonical; None if it is not kept."""

    def applied_to(self, instrument: Instrument) -> Instrument:
        if self.gain is None:
            return instrument
        assert instrument.geometry is not None
        return replace(
            instrument,
            mask=instrument.mask * instrument.geometry.from_canonical(self.gain),
            calibration=replace(instrument.calibration or Calibration(), fixed_pattern=True),
        )


def from_scenes(scenes: Sequence[Prepared], model: Model) -> Job[Pattern]:
    """Each scene in turn tests what the others teach. That is done on a strip, which is quick."""
    rows = _lit_rows(scenes)
    tried: dict[int, Lesson] = {}
    for index, scene in enumerate(scenes):
        yield Progress(0.2 * index / len(scenes), "Looking for a fixed pattern")
        lesson = Lesson.predicted(model, scene.measurement.rows(rows), scene.noise)
        if not any(map(lesson.resembles, tried.values())):
            tried[index] = lesson
        if len(tried) == _MOST_SCENES:
            break
    if len(tried) < 2:
        return Pattern("No fixed pattern is learnt: the snapshots show much the same scene.")
    strips, source, trials = list(tried.values()), f"{len(tried)} scenes", []
    for held in strips:
        gain = learn_gain(held.measurement.mask, [each for each in strips if each is not held])
        if (share := held.misfit(gain) / held.misfit()) > 1:
            return _no_help(source)
        trials.append((share, held, gain))
    yield Progress(0.3, "Testing the fixed pattern")
    verdict = _tested(*min(trials, key=lambda trial: trial[0])[1:], model, source)
    if verdict.gain is None:
        return verdict
    lessons = []
    for done, index in enumerate(tried):
        yield Progress(0.4 + 0.5 * done / len(tried), "Learning the fixed pattern")
        lessons.append(Lesson.predicted(model, scenes[index].measurement, scenes[index].noise))
    change = learn_gain(lessons[0].measurement.mask, lessons) - 1
    return replace(verdict, gain=1 + change * where_scenes_differ(lessons))


def from_white(
    lit: Prepared, name: str, scenes: Sequence[Prepared], views: Floats | None, model: Model
) -> Pattern:
    """The test is a scene, or failing that a line's view that the mask is made without."""
    mask, white = lit.measurement.mask, fit_white(lit.measurement, name)
    lessons = [Lesson(lit.measurement, white.spectrum[:, None, None] * white.shading, lit.noise)]
    if scenes:
        rows, gain = _lit_rows(scenes[:1]), learn_gain(mask, lessons)
        held = Lesson.predicted(model, scenes[0].measurement.rows(rows), scenes[0].noise)
        verdict = _tested(held, gain[rows], model, name)
        return verdict if verdict.gain is None else replace(verdict, gain=gain)
    if views is None:
        return Pattern("No fixed pattern is learnt: that needs a snapshot to test it on.")
    # Lines show all of the rig's own pattern, so only a little of their speckle is left to learn.
    middle, ridge = len(views) // 2, 10 * RIDGE
    others, view = merge(np.delete(views, middle, 0)), views[middle]
    better = others * learn_gain(others[None], lessons, ridge)
    before, after = (np.nanstd(each - view) / np.nanstd(view) for each in (others, better))
    if after >= before:
        return _no_help(name)
    return Pattern(_kept(name, "a line", before, after), learn_gain(mask, lessons, ridge))


def _tested(held: Lesson, gain: Floats, model: Model, source: str) -> Pattern:
    """The held-out error alone is nearly blind to a wrong mask, so the misfit must fall too."""
    if held.misfit(gain) < _WORTH_KEEPING * held.misfit():
        before, after = errors_with(model, held.measurement, held.noise, gain)
        if after < before:
            return Pattern(_kept(source, "a snapshot", before, after), gain)
    return _no_help(source)


def _lit_rows(scenes: Sequence[Prepared]) -> slice:
    """The strip in which the scenes have most light."""
    light = np.sum([np.abs(each.measurement.snapshot).mean(1) ** 0.5 for each in scenes], 0)
    top = int(np.convolve(light, np.ones(min(ROWS, len(light))), "valid").argmax())
    return slice(top, top + ROWS)


def _no_help(source: str) -> Pattern:
    return Pattern(f"No fixed pattern is kept: learnt from {source}, it helps no other capture.")


def _kept(source: str, test: str, before: float, after: float) -> str:
    return (
        f"The fixed pattern is learnt from {source}. The held-out error of {test} that it was not "
        f"learnt from falls from {before:.2%} to {after:.2%}."
    )
