"""GAP-TV (Yuan, ICIP 2016), the baseline that needs no training."""

from __future__ import annotations

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.solution import Solution, preview_of
from napari_psr_sci.models.builtin.solver import BuiltinSolver, in_place_of
from napari_psr_sci.progress import Job, Progress

ROUNDS = 10
_ITERATIONS = 10
_WEIGHTS = 0.15, 0.5, 0.5
"""Of the total variation over band, y and x, for a cube with an RMS near 1."""


class GapTVSolver(BuiltinSolver):
    """GAP-TV's cube takes the place of the built-in prediction."""

    def predict(self, problem: Problem, given: Tensor | None) -> Job[Solution]:
        ours = yield from super().predict(problem, None)
        if given is None:
            for given in gap_tv(problem.with_mask(ours.mask)):
                yield Progress(0.0, "GAP-TV", preview_of(given.clone))
        assert given is not None
        return in_place_of(ours, given, problem)

    def count_steps(self, problem: Problem) -> int:
        return super().count_steps(problem) + ROUNDS


def gap_tv(problem: Problem) -> Iterator[Tensor]:
    """Project onto the snapshot and denoise, in turn. Yields the cube after each of `ROUNDS`.

    This is the accelerated form, in which each projection also makes up for all earlier misses.
    """
    operator = problem.operator
    cube = operator.mask.new_zeros(1, operator.bands, *operator.mask.shape[2:])
    std, duals = torch.full_like(cube, 0.2), [torch.zeros_like(cube) for _ in _WEIGHTS]
    missed = torch.zeros_like(problem.snapshot)
    for _ in range(ROUNDS):
        for _ in range(_ITERATIONS):
            residual = problem.residual(cube)
            missed += residual
            step = operator.innovation(
                residual + missed, std, problem.noise_variance, problem.valid
            )
            cube = _denoise(cube.addcmul_(std, step), duals)
        yield torch.addcmul(cube, std, problem.innovation(cube, std))


def _denoise(cube: Tensor, duals: list[Tensor]) -> Tensor:
    """Lower the total variation by clipping its duals, which carry over between calls."""
    smooth = cube
    for _ in range(3):
        smooth = cube.clone()
        for axis, dual in enumerate(duals, 1):
            smooth += dual - dual.roll(1, axis)
        for axis, (dual, weight) in enumerate(zip(duals, _WEIGHTS, strict=True), 1):
            slope = F.pad(smooth.diff(dim=axis), (0, 0) * (3 - axis) + (0, 1))
            dual.add_(slope, alpha=1 / 7).clamp_(-weight, weight)
    return smooth
