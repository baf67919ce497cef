"""The held-out error, which scores a model of the instrument without any ground truth."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_psr_sci.core.arrays import Flags
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.models.store import Model
from napari_psr_sci.physics.measurement import Measurement

_HIDDEN_SHARE = 0.04
_STRIP, _STRIPS = 32, 3


def held_out_error(model: Model, measurement: Measurement, noise: float) -> float:
    """Hide 4% of the pixels, predict a cube from the rest, and simulate the hidden ones.

    Returns the RMS of the miss, in the measurement's units.
    """
    hidden = (
        np.random.default_rng(0).random(measurement.valid.shape) < _HIDDEN_SHARE
    ) & measurement.valid
    shown = replace(measurement, valid=measurement.valid & ~hidden)
    problem = Problem.from_measurement(shown, noise, model.device)
    miss = measurement.snapshot - problem.simulate(model.predictor.last(problem).cube())
    return float(np.sqrt(np.sum(miss[hidden] ** 2) / max(hidden.sum(), 1)))


def telling_rows(measurement: Measurement) -> Flags:
    """A few bright strips from top to bottom, enough to compare two masks on."""
    energy = np.square(measurement.snapshot * measurement.valid).sum(1)
    rows = np.zeros(len(energy), bool)
    marks = np.searchsorted(energy.cumsum(), (np.arange(_STRIPS) + 0.5) / _STRIPS * energy.sum())
    for mark in marks:
        top = max(min(mark - _STRIP // 2, len(rows) - _STRIP), 0)
        rows[top : top + _STRIP] = True
    return rows
