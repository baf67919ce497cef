"""Reconstructing with the built-in networks."""

from __future__ import annotations

from functools import reduce
from itertools import islice

import torch
from torch import Generator, Tensor

from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.psr_sci import psr_sci
from napari_psr_sci.method.solution import Solution, preview_of
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.method.subspace import Subspace
from napari_psr_sci.models.builtin.residual import ResidualSubspace
from napari_psr_sci.models.store import Model
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.settings import Preset

_GIVEN_STD = 0.2
"""The error that another method's cube is taken to have, where the cube's RMS is near 1."""


class BuiltinSolver(Solver):
    def __init__(self, model: Model, preset: Preset) -> None:
        self._model, self.preset, self.digest = model, preset, model.digest
        self._predictor, self._stages = model.predicting(preset.quick)
        self.prediction_steps = self._stages * (1 + preset.mirror)

    def predict(self, problem: Problem, given: Tensor | None) -> Job[Solution]:
        """The predictor runs even for a given cube, since the error maps come from it."""
        passes, mask = [], None
        for mirrored in range(1 + self.preset.mirror):
            stages = self._predictor(problem.with_mask(mask).mirrored() if mirrored else problem)
            for stage in islice(stages, self._stages):
                yield Progress(0.0, "Predicting", None if mirrored else preview_of(stage.cube))
            mask = mask if mirrored else stage.mask
            outputs = stage.cube(), stage.error(), stage.interval(), stage.std
            passes.append([problem.flip(output) if mirrored else output for output in outputs])
        cube, error, interval, std = (
            reduce(lambda a, b: (a + b) / 2, outputs) for outputs in zip(*passes, strict=True)
        )
        ours = Solution(cube, cube, error, interval, mask=mask, std=std)
        return ours if given is None else in_place_of(ours, given, problem)

    def embed(self, problem: Problem, prediction: Tensor, high: Tensor) -> Subspace:
        return ResidualSubspace(self._model, problem, prediction, high)

    def solve(self, problem: Problem, generator: Generator, given: Tensor | None) -> Job[Solution]:
        return psr_sci(self, problem, generator, given)

    def count_steps(self, problem: Problem) -> int:
        return self.prediction_steps + self.preset.steps * self.preset.samples


def in_place_of(ours: Solution, given: Tensor, problem: Problem) -> Solution:
    """Another method's cube, drawn to the snapshot by a data step."""
    std = torch.full_like(given, _GIVEN_STD)
    drawn = torch.addcmul(given, std, problem.with_mask(ours.mask).innovation(given, std))
    return Solution(drawn, given).judged_by(ours)
