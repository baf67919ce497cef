"""The held-out error, which scores a model of the instrument without any ground truth."""

from __future__ import annotations

import numpy as np

from napari_psr_sci.method.problem import Problem
from napari_psr_sci.models.store import Model
from napari_psr_sci.physics.measurement import Measurement

ROWS = 96


def held_out_error(model: Model, measurement: Measurement, noise: float) -> float:
    """Hide 4% of the pixels, predict a cube from the rest, and simulate the hidden ones.

    Returns the RMS of the miss, in the measurement's units.
    """
    shown, hidden = measurement.holding_out()
    problem = Problem.from_measurement(shown, noise, model.device)
    stage = model.predictor.last(problem)
    miss = measurement.snapshot - problem.with_mask(stage.mask).simulate(stage.cube())
    return float(np.sqrt(np.sum(miss[hidden] ** 2) / max(hidden.sum(), 1)))


def relative_error(model: Model, measurement: Measurement, noise: float) -> float:
    """The held-out error on three bright strips, over their RMS."""
    strips = measurement.brightest_rows(ROWS)
    return held_out_error(model, strips, noise) / strips.rms
