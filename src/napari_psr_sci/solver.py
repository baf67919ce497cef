"""The five steps of PSR-SCI on one posed problem, which may be a strip of a larger one."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

import torch
from torch import Tensor

from napari_psr_sci.models.gap_tv import ROUNDS, gap_tv
from napari_psr_sci.models.problem import Problem
from napari_psr_sci.models.store import Model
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


def count_steps(settings: Settings) -> int:
    """The most that `solve` yields."""
    recipe = settings.recipe
    baseline = ROUNDS * (settings.model == GAP_TV)
    return recipe.stages * (1 + recipe.mirror) + baseline + recipe.steps * recipe.samples


def solve(
    model: Model,
    problem: Problem,
    settings: Settings,
    generator: torch.Generator,
    other: Tensor | None = None,
) -> Generator[Step, None, Solution]:
    """`other` is another method's cube, to refine in place of the prediction."""
    solution = yield from _predict(model, problem, settings.recipe)
    if other is None and settings.model == GAP_TV:
        for other in gap_tv(problem):
            yield "GAP-TV", other.clone
    if other is not None:
        solution = _in_place_of(solution, other, problem)
    if settings.recipe.steps:
        yield from _refine(model, problem, solution, settings.recipe, generator)
    return solution


def _predict(model: Model, problem: Problem, recipe: Recipe) -> Generator[Step, None, Solution]:
    passes = []
    for mirrored in range(1 + recipe.mirror):
        stages = model.predictor(problem.mirrored() if mirrored else problem)
        for stage in islice(stages, recipe.stages):
            yield "Predicting", None if mirrored else stage.cube
        outputs = stage.cube(), stage.error(), stage.interval()
        passes.append([problem.flip(output) if mirrored else output for output in outputs])
    cube, error, interval = (
        sum(outputs[1:], outputs[0]) / len(passes) for outputs in zip(*passes, strict=True)
    )
    return Solution(cube, cube, error, interval)


def _in_place_of(ours: Solution, other: Tensor, problem: Problem) -> Solution:
    """Another method's cube, drawn to the snapshot. Its distance from ours widens the error."""
    std = torch.full_like(other, 0.2)
    cube = torch.addcmul(other, std, problem.innovation(other, std))
    apart = (cube - ours.cube).square()
    error = (ours.uncertainty.square() + apart.mean(1, keepdim=True)).sqrt()
    return Solution(cube, other, error, (ours.interval.square() + 2 * apart).sqrt())


def _refine(
    model: Model, problem: Problem, solution: Solution, recipe: Recipe, generator: torch.Generator
) -> Generator[Step, None, None]:
    # diffusers takes seconds to import, and the fast preset does without it.
    from napari_psr_sci.sampling import Subspace, sample

    subspace = Subspace(model, problem, solution.cube)
    mean_latent, mean = torch.zeros_like(subspace.image), torch.zeros_like(solution.cube)
    power = torch.zeros_like(solution.uncertainty)
    for _ in range(recipe.samples):
        for latent in sample(subspace, recipe.steps, recipe.guidance, generator):  # noqa: B007
            yield "Refining", None
        change = subspace.unseen_change(latent)
        mean_latent += latent / recipe.samples
        mean += change / recipe.samples
        power += change.square().mean(1, keepdim=True) / recipe.samples
    solution.cube = solution.cube + recipe.detail * mean
    solution.subspace_before = subspace.image
    solution.subspace_after = subspace.refined_image(recipe.detail * mean_latent)
    if recipe.samples > 1:
        variance = (power - mean.square().mean(1, keepdim=True)).clamp(min=0)
        solution.spread = (variance * recipe.samples / (recipe.samples - 1)).sqrt()
