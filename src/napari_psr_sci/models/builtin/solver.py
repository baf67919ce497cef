"""Reconstructing with the built-in networks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import torch
from torch import Generator, Tensor

from napari_psr_sci.method.problem import BandMap, Problem
from napari_psr_sci.method.psr_sci import psr_sci
from napari_psr_sci.method.refitting import with_scene_spectra
from napari_psr_sci.method.solution import Solution, preview_of
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.method.views import VIEWS
from napari_psr_sci.models.builtin.predictor import Predictor
from napari_psr_sci.models.builtin.residual import ResidualSubspace
from napari_psr_sci.models.builtin.self_training import LEAST_SIDE, self_trained, student_share
from napari_psr_sci.models.store import Model
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.settings import Preset

_TRAINING = "Training on the scene"
_GIVEN_STD = 0.2
"""The error that another method's cube is taken to have, where the cube's RMS is near 1."""


class BuiltinSolver(Solver):
    def __init__(self, model: Model, preset: Preset, students: Sequence[Predictor] = ()) -> None:
        """`students` take the predictor's place in the last of the views."""
        self._model, self.preset, self.digest = model, preset, model.digest
        self._predictor, self._stages = model.predicting(preset.quick, fully=preset.all_stages)
        self._predictors = [self._predictor] * (preset.views - len(students)) + [*students]
        self.prediction_steps = self._stages * preset.views

    def predict(self, problem: Problem, given: Tensor | None) -> Job[Solution]:
        """The predictor runs even for a given cube, since the error maps come from it."""
        means: list[Tensor] = []
        mask, predictors = None, self._predictors if given is None else [self._predictor]
        for done, (view, predictor) in enumerate(zip(VIEWS, predictors, strict=False)):
            for stage in islice(predictor(view.of(problem.with_mask(mask))), self._stages):
                yield Progress(0.0, "Predicting", None if done else preview_of(stage.cube))
            mask = mask if done else stage.mask
            outputs = [
                view.undo(problem, each)
                for each in (stage.cube(), stage.error(), stage.interval(), stage.std)
            ]
            pairs = zip(means, outputs, strict=False)
            means = [mean.lerp_(each, 1 / (done + 1)) for mean, each in pairs] or outputs
        cube, error, interval, std = means
        ours = Solution(cube, cube, error, interval, mask=mask, std=std)
        return ours if given is None else in_place_of(ours, given, problem)

    def estimate(self, problem: Problem, find_spikes: bool = True) -> Job[tuple[Problem, Solution]]:
        """The prediction with the scene's own spectra, and the problem with its light's spikes."""
        prediction = yield from self.predict(problem, None)
        return (yield from with_scene_spectra(self, problem, prediction, find_spikes))

    def trained_on(self, problem: Problem, generator: Generator) -> Job[tuple[Solver, BandMap]]:
        """The trained predictor gets the share of the views that it earns on held-out pixels."""
        once, steps = replace(self.preset, views=1, training_steps=0), self.preset.training_steps
        shown, hidden = problem.holding_out(generator)

        def estimate(problem: Problem, *student: Predictor) -> Job[tuple[Problem, Solution]]:
            return BuiltinSolver(self._model, once, student).estimate(problem, not student)

        shown, first = yield from relay(estimate(shown), lambda _: Progress(0.0, _TRAINING))
        if min(problem.size) < LEAST_SIDE:
            return self, shown.band_map
        training = self_trained(self._predictor, shown, first, steps, generator)
        for done, student in enumerate(training, 1):  # noqa: B007
            yield Progress(done / steps, _TRAINING)
        _, second = yield from relay(estimate(shown, student), lambda _: Progress(1.0, _TRAINING))
        share = student_share(hidden.with_mask(first.mask), first.cube, second.cube)
        students = [student] * round(share * self.preset.views)
        return BuiltinSolver(self._model, self.preset, students), shown.band_map

    def embed(
        self, problem: Problem, prediction: Solution, high: Tensor, paired: bool = True
    ) -> ResidualSubspace:
        """The prediction holds the light's spikes already, so they must not scale its change."""
        problem = replace(problem, band_map=BandMap(problem.operator.bands, high.device))
        cube, interval = prediction.cube, prediction.interval
        return ResidualSubspace(self._model, problem, cube, high, interval, paired)

    def solve(self, problem: Problem, generator: Generator, given: Tensor | None) -> Job[Solution]:
        return psr_sci(self, problem, generator, given)

    def count_steps(self, problem: Problem) -> int:
        return self.prediction_steps + self.preset.steps * self.preset.samples


def in_place_of(ours: Solution, given: Tensor, problem: Problem) -> Solution:
    """Another method's cube, drawn to the snapshot by a data step."""
    std = torch.full_like(given, _GIVEN_STD)
    drawn = torch.addcmul(given, std, problem.with_mask(ours.mask).innovation(given, std))
    return Solution(drawn, given).judged_by(ours)
