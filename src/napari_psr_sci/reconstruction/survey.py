"""What holds for a whole frame, learnt once from some of its rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.refitting import FITTING, with_scene_spectra
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.progress import Job, Progress, relay

_STRIP, _MOST_STRIPS, _SHARE = 32, 3, 0.1


def survey(solver: Solver, problem: Problem, sample: Callable[[int], Problem]) -> Job[Problem]:
    """The problem with the spikes and spectra that its strips are to share.

    `sample` gives about so many of its bright rows.
    """

    def fit(rows: Problem) -> Job[Problem]:
        prediction = yield from solver.predict(rows, None)
        rows, solution = yield from with_scene_spectra(solver, rows, prediction)
        return replace(problem, band_map=rows.band_map, spectra=solution.spectra)

    strips = min(max(int(_SHARE * problem.size[0] / _STRIP), 1), _MOST_STRIPS)
    return (yield from relay(fit(sample(strips * _STRIP)), lambda _: Progress(0.0, FITTING)))
