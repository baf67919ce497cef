"""What holds for a whole frame, learnt once from some of its rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from torch import Generator

from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.refitting import (
    FITTING,
    STRIP,
    rows_for_spikes,
    spikes_of,
    with_scene_spectra,
)
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.progress import Job, Progress, relay

_MOST_STRIPS, _SHARE, _LEAST_PIXELS = 3, 0.1, 16_000
_TRAINING_ROWS = 256


def train(
    solver: Solver, problem: Problem, sample: Callable[[int], Problem], most_rows: int, seed: int
) -> Job[tuple[Solver, Problem]]:
    """A solver that is trained on the frame, and the problem with the spikes of its light."""
    most_rows = min(most_rows, _TRAINING_ROWS)
    rows = problem if problem.size[0] <= most_rows else sample(most_rows)
    solver, band_map = yield from solver.trained_on(rows, Generator().manual_seed(seed))
    return solver, replace(problem, band_map=band_map)


def survey(
    solver: Solver, problem: Problem, sample: Callable[[int], Problem], in_strips: bool
) -> Job[Problem]:
    """The problem with the spikes and spectra that its strips are to share.

    A large frame in one piece gets only its spikes, so that it need not be predicted again.
    `sample` gives about so many of its bright rows.
    """
    job = (_with_spectra if in_strips else _with_spikes)(solver, problem, sample)
    return relay(job, lambda _: Progress(0.0, FITTING))


def _with_spectra(
    solver: Solver, problem: Problem, sample: Callable[[int], Problem]
) -> Job[Problem]:
    height, width = problem.size
    strips = min(int(_SHARE * height / STRIP), _MOST_STRIPS)
    rows = sample(STRIP * max(strips, math.ceil(_LEAST_PIXELS / (STRIP * width))))
    prediction = yield from solver.predict(rows, None)
    rows, solution = yield from with_scene_spectra(solver, rows, prediction)
    return replace(problem, band_map=rows.band_map, spectra=solution.spectra)


def _with_spikes(
    solver: Solver, problem: Problem, sample: Callable[[int], Problem]
) -> Job[Problem]:
    if solver.preset.training_steps or not (count := rows_for_spikes(problem)):
        return problem
    return replace(problem, band_map=(yield from spikes_of(solver, sample(count))))
