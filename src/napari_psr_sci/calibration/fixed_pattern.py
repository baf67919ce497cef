"""A gain for each pixel of the mask: dust, fibres and speckle that the mask's file lacks or adds.

What is the same in every capture belongs to the rig. Left out of the mask, it is painted into
each scene as texture.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import ndimage

from napari_psr_sci.calibration.held_out import relative_error
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.models.store import Model
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.physics.operator import Cassi

RIDGE = 0.02
"""The variance of a snapshot's relative noise, over that expected of the gain."""
_SMOOTHING, _STRIP, _STEPS = 3, 128, 25
_SAME_SCENE, _SAME_PLACE = 0.6, (0.7, 0.85)
"""The correlation of two captures' detail past which they may show the same things."""
_PLACE = 16


@dataclass(frozen=True, eq=False)
class Lesson:
    """A capture, and a ``(band, y, x)`` scene for it that is too smooth to hold the pattern."""

    measurement: Measurement
    scene: Floats
    noise: float

    @classmethod
    def predicted(cls, model: Model, measurement: Measurement, noise: float) -> Lesson:
        predictor, stages = model.predicting(quickly=True)
        strips = []
        for rows in np.array_split(np.arange(len(measurement.valid)), _strips(measurement)):
            problem = Problem.from_measurement(measurement.rows(rows), noise, model.device)
            strips.append(problem.restore(predictor.last(problem, stages).cube()))
        scene = ndimage.gaussian_filter(np.concatenate(strips, 1), (0, _SMOOTHING, _SMOOTHING))
        return cls(measurement, scene, noise)

    def resembles(self, other: Lesson) -> bool:
        """Detail that two captures of one scene share would pass for the rig's."""
        return bool(np.corrcoef(self.detail.ravel(), other.detail.ravel())[0, 1] > _SAME_SCENE)

    @cached_property
    def detail(self) -> Floats:
        grey = self.scene.sum(0)
        return grey - ndimage.gaussian_filter(grey, 4 * _SMOOTHING)

    def misfit(self, gain: Floats | float = 1.0) -> float:
        """How far the smooth scene misses the snapshot. It has no detail to hide a wrong mask."""
        seen = self.measurement
        made = Measurement.of(self.scene, seen.mask * gain, seen.shifts).snapshot
        return float(np.sqrt(np.mean((seen.snapshot - made)[seen.valid] ** 2)) / seen.rms)


def where_scenes_differ(lessons: Sequence[Lesson]) -> Floats:
    """``(y, x)``: 1, falling to 0 where all show one thing, whose texture is not the rig's."""

    def local(a: Lesson, b: Lesson) -> Floats:
        return ndimage.gaussian_filter(a.detail.astype(float) * b.detail, _PLACE, truncate=2.5)

    first, *others = lessons
    alike = [local(first, b) / np.sqrt(local(first, first) * local(b, b) + 1e-30) for b in others]
    return np.interp(np.min(alike, 0), _SAME_PLACE, (1, 0)).astype(np.float32)


def learn_gain(mask: Floats, lessons: Sequence[Lesson], ridge: float = RIDGE) -> Floats:
    """The ``(y, x)`` gain with which the smooth scenes best explain their snapshots."""
    count = _strips(lessons[0].measurement)
    parts = np.array_split(np.arange(mask.shape[1]), count)
    rows = (slice(part[0], part[-1] + 1) for part in parts)
    return np.concatenate([_solve(mask, lessons, each, ridge) for each in rows]).clip(0)


def errors_with(
    model: Model, measurement: Measurement, noise: float, gain: Floats
) -> tuple[float, float]:
    """A capture's held-out error without the gain, and with it."""
    gained = replace(measurement, mask=measurement.mask * gain)
    return relative_error(model, measurement, noise), relative_error(model, gained, noise)


def _strips(measurement: Measurement) -> int:
    return -(-len(measurement.valid) // _STRIP)


def _solve(mask: Floats, lessons: Sequence[Lesson], rows: slice, ridge: float) -> Floats:
    """Ridge regression for the change of gain, by conjugate gradients. Rows are independent."""
    systems = []
    for lesson in lessons:
        seen = lesson.measurement
        light = torch.tensor(mask[:, rows] * lesson.scene[:, rows] / seen.rms, dtype=torch.float32)
        operator, valid = Cassi(light[None], seen.shifts), torch.tensor(seen.valid[rows])
        miss = torch.tensor(seen.snapshot[rows] / seen.rms) - operator.forward(torch.ones(1))
        systems.append((operator, valid, miss))
    residual = torch.cat([op.adjoint(miss * valid).sum(1) for op, valid, miss in systems]).sum(0)
    change, direction, energy = 0 * residual, residual, residual.square().sum()
    for _ in range(_STEPS):
        image = ridge * direction
        for operator, valid, _ in systems:
            image += operator.adjoint(operator.forward(direction) * valid)[0].sum(0)
        length = energy / ((direction * image).sum() + 1e-30)
        change, residual = change + length * direction, residual - length * image
        previous, energy = energy, residual.square().sum()
        direction = residual + energy / (previous + 1e-30) * direction
    return np.asarray(1 + change.numpy())
