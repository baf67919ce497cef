"""Reconstructing with the paper's networks. As published, no data step follows them."""

from __future__ import annotations

from dataclasses import replace

from torch import Generator, Tensor

from napari_psr_sci.method.mosaic import Mosaic
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.psr_sci import psr_sci
from napari_psr_sci.method.solution import Solution
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.method.subspace import Subspace
from napari_psr_sci.models.builtin.solver import BuiltinSolver
from napari_psr_sci.models.paper import tiles
from napari_psr_sci.models.paper.folder import Paper
from napari_psr_sci.progress import Job, Progress, relay


class PaperSolver(Solver):
    """The built-in prediction sets each tile apart from its neighbours, and judges the error."""

    def __init__(self, paper: Paper, builtin: BuiltinSolver, units: tiles.Units) -> None:
        self._paper, self._builtin, self._units = paper, builtin, units
        self.preset, self.digest = builtin.preset, paper.config["sha256"]

    def predict(self, problem: Problem, given: Tensor | None) -> Job[Solution]:
        if given is None:
            given = self._paper.predictor(problem.snapshot, problem.operator.mask)
        yield Progress(0.0, "Predicting")
        return Solution(given, given)

    def embed(self, problem: Problem, prediction: Solution, high: Tensor) -> Subspace:
        # diffusers takes seconds to import, and the predictor does without it.
        from napari_psr_sci.models.paper.latent import LatentSubspace

        return LatentSubspace(self._paper, problem, prediction.cube, high)

    def solve(self, problem: Problem, generator: Generator, given: Tensor | None) -> Job[Solution]:
        predicting = self._builtin.predict(problem, None)
        ours = yield from relay(predicting, lambda event: replace(event, preview=None))
        size, unit = ours.cube.shape[2:], self._units.cube
        mosaic = Mosaic(*size)
        for tile in tiles.cover(*size):
            part = tile.problem(problem.with_mask(ours.mask), ours.cube, self._units)
            start = None if given is None else unit * tile.cut(given)
            solved = yield from psr_sci(self, part, generator, start)
            # Where tiles overlap, it is their variances that are averaged.
            variance = None if solved.spread is None else solved.spread.square()
            mosaic.add(tile, replace(solved, spread=variance))
        whole = mosaic.solution
        spread = None if whole.spread is None else whole.spread.sqrt() / unit
        scaled = replace(
            whole, cube=whole.cube / unit, prediction=whole.prediction / unit, spread=spread
        )
        return scaled.judged_by(ours)

    def count_steps(self, problem: Problem) -> int:
        each = 1 + self.preset.steps * self.preset.samples
        return self._builtin.prediction_steps + each * len(tiles.cover(*problem.planes.shape[2:]))
