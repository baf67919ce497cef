"""The five steps of PSR-SCI on one posed problem, which may be a strip of a larger one."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import islice
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.sampling import Subspace, sample
from napari_psr_sci.models.builtin.residual import ResidualSubspace
from napari_psr_sci.models.gap_tv import ROUNDS, gap_tv
from napari_psr_sci.models.paper.folder import Paper
from napari_psr_sci.models.store import Model
from napari_psr_sci.reconstruction import tiles
from napari_psr_sci.settings import GAP_TV, Recipe, Settings

Step: TypeAlias = tuple[str, Callable[[], Tensor] | None]
"""What was just done, and a way to get the cube as it stands."""


@dataclass
class Solution:
    """``(1, channels, H, W)`` tensors, canonical, padded and in the networks' units."""

    cube: Tensor
    prediction: Tensor
    uncertainty: Tensor
    interval: Tensor
    spread: Tensor | None = None
    subspace_before: Tensor | None = None
    subspace_after: Tensor | None = None


def count_steps(model: Model, problem: Problem, settings: Settings) -> int:
    """The most that `solve` yields."""
    recipe = settings.recipe
    predicting = model.predicting(recipe.quick)[1] * (1 + recipe.mirror)
    refining = recipe.steps * recipe.samples
    if model.paper:
        return predicting + len(tiles.cover(*problem.planes.shape[2:])) * (1 + refining)
    return predicting + ROUNDS * (settings.model == GAP_TV) + refining


def solve(
    model: Model,
    problem: Problem,
    settings: Settings,
    generator: torch.Generator,
    other: Tensor | None = None,
) -> Generator[Step, None, Solution]:
    """`other` is another method's cube, to refine in place of the prediction."""
    recipe = settings.recipe
    solution = yield from _predict(model, problem, recipe)
    if model.paper:
        return (yield from _in_squares(model.paper, problem, solution, recipe, generator, other))
    if other is None and settings.model == GAP_TV:
        for other in gap_tv(problem):
            yield "GAP-TV", other.clone
    if other is not None:
        solution = _in_place_of(solution, other, problem)
    if not recipe.steps:
        return solution
    refinement = yield from _refine(
        ResidualSubspace(model, problem, solution.cube), recipe, generator
    )
    return refinement.noted_on(replace(solution, cube=solution.cube + refinement.change), recipe)


def _predict(model: Model, problem: Problem, recipe: Recipe) -> Generator[Step, None, Solution]:
    passes, (predictor, count) = [], model.predicting(recipe.quick)
    for mirrored in range(1 + recipe.mirror):
        stages = predictor(problem.mirrored() if mirrored else problem)
        for stage in islice(stages, count):
            yield "Predicting", None if mirrored or model.paper else stage.cube
        outputs = stage.cube(), stage.error(), stage.interval()
        passes.append([problem.flip(output) if mirrored else output for output in outputs])
    cube, error, interval = (
        reduce(lambda a, b: (a + b) / 2, outputs) for outputs in zip(*passes, strict=True)
    )
    return Solution(cube, cube, error, interval)


def _in_place_of(ours: Solution, other: Tensor, problem: Problem) -> Solution:
    """Another method's cube, drawn to the snapshot."""
    std = torch.full_like(other, 0.2)
    return _judged(ours, torch.addcmul(other, std, problem.innovation(other, std)), other)


def _judged(ours: Solution, cube: Tensor, prediction: Tensor) -> Solution:
    """A cube that has no error map of its own takes ours, widened by its distance from our cube."""
    apart = (cube - ours.cube).square()
    error = (ours.uncertainty.square() + apart.mean(1, keepdim=True)).sqrt()
    return Solution(cube, prediction, error, (ours.interval.square() + 2 * apart).sqrt())


def _in_squares(
    paper: Paper,
    problem: Problem,
    ours: Solution,
    recipe: Recipe,
    generator: torch.Generator,
    other: Tensor | None,
) -> Generator[Step, None, Solution]:
    """The paper's networks, a square at a time. As published, no data step follows either."""
    unit, size = problem.usual_units[0], ours.cube.shape[2:]
    places, predictions, refinements = tiles.cover(*size), [], []
    for square in places:
        part = square.problem(problem, ours.cube)
        if other is None:
            predictions.append(paper.predictor(part.snapshot, part.operator.mask))
        else:
            predictions.append(unit * square.cut(other))
        yield "Predicting", None
        if recipe.steps:
            # diffusers takes seconds to import, and the predictor does without it.
            from napari_psr_sci.models.paper.latent import LatentSubspace

            subspace = LatentSubspace(paper, part, predictions[-1])
            refinements.append((yield from _refine(subspace, recipe, generator)))
    joined = partial(tiles.blend, places)
    prediction = joined(predictions) / unit
    if not refinements:
        return _judged(ours, prediction, prediction)
    changes, variances, before, after = zip(*refinements, strict=True)
    whole = _Refinement(
        joined(changes) / unit, joined(variances) / unit**2, joined(before, 2), joined(after, 2)
    )
    solution = _judged(ours, prediction + whole.change, prediction)
    return whole.noted_on(solution, recipe)


class _Refinement(NamedTuple):
    change: Tensor
    variance: Tensor
    """Of the samples, at full detail."""
    before: Tensor
    after: Tensor

    def noted_on(self, solution: Solution, recipe: Recipe) -> Solution:
        spread = self.variance.sqrt() if recipe.samples > 1 else None
        return replace(
            solution, spread=spread, subspace_before=self.before, subspace_after=self.after
        )


def _refine(
    subspace: Subspace, recipe: Recipe, generator: torch.Generator
) -> Generator[Step, None, _Refinement]:
    totals: list[Tensor] = []
    for _ in range(recipe.samples):
        for latent in sample(subspace, recipe.steps, recipe.guidance, generator):  # noqa: B007
            yield "Refining", None
        image, change = subspace.outcome(latent)
        terms = [image, change, change.square().mean(1, keepdim=True)]
        totals = list(map(torch.add, totals, terms)) or terms
    image, change, power = (total / recipe.samples for total in totals)
    variance = (power - change.square().mean(1, keepdim=True)).clamp(min=0)
    variance *= recipe.samples / max(recipe.samples - 1, 1)
    after = torch.lerp(subspace.image, image, recipe.detail)
    return _Refinement(recipe.detail * change, variance, subspace.image, after)
