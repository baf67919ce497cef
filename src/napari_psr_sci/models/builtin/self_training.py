"""A short training of the predictor on one scene, with no ground truth.

A scene's textures and spectra recur at other sizes and angles. Halving its estimate hides most of
the estimate's error, which is fine-grained, so the halved cube can stand as the truth of new
captures through the same mask.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from napari_psr_sci.method.problem import SIDE_MULTIPLE, Problem
from napari_psr_sci.method.solution import Solution
from napari_psr_sci.models.builtin.predictor import Predictor
from napari_psr_sci.physics.noise import noise_variance
from napari_psr_sci.physics.operator import Cassi

LEAST_SIDE = 64
"""Of a scene that is worth training on."""
_CROPS, _CROP = 2, (32, 128)
_RATE, _WARM_UP = 1e-3, 4
"""The largest step, over the RMS of each kernel, and the steps that it takes to get there."""


def self_trained(
    predictor: Predictor, problem: Problem, estimate: Solution, steps: int, generator: Generator
) -> Iterator[Predictor]:
    """Yield a private float32 copy of the predictor after each step.

    Only the kernels of its main U-Net are trained, so any early stages need no gradient.
    """
    assert estimate.uncertainty is not None
    problem, student = problem.with_mask(estimate.mask), copy.deepcopy(predictor).float()
    kernels = [each for each in student.unet.parameters() if each.ndim == 4]
    sizes = torch.stack([each.square().mean().sqrt() for each in kernels]).tolist()
    groups = [{"params": [k], "lr": _RATE * size} for k, size in zip(kernels, sizes, strict=True)]
    optimiser = torch.optim.Adam(groups, betas=(0.8, 0.99))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / _WARM_UP, 1, 2 - 2 * step / steps)
    )
    cube, error = (
        F.avg_pool2d(problem.unpadded(each), 2)[0] for each in (estimate.cube, estimate.uncertainty)
    )
    chances = error[0].cpu().square()
    for step in range(steps):
        turned = (cube.mT, chances.mT) if step % 2 else (cube, chances)
        truth = _crops(*turned, problem.size, generator)
        for each in kernels:
            each.requires_grad_()
        with torch.enable_grad():
            stage = student.last(_captured(truth, problem, generator), len(student.codes))
            torch.autograd.backward(((stage.cube() - truth).square().mean() + 1e-6).log())
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        yield student.requires_grad_(False)


def student_share(problem: Problem, teachers: Tensor, students: Tensor) -> float:
    """How much of the student's cube, 0 to 1, the mix that best explains the valid pixels holds."""
    miss = problem.residual(teachers)
    change = miss - problem.residual(students)
    return float(((miss * change).sum() / change.square().sum()).nan_to_num().clamp(0, 1))


def _crops(cube: Tensor, chances: Tensor, most: tuple[int, int], generator: Generator) -> Tensor:
    """Randomly flipped parts of a ``(B, H, W)`` cube, each round a pixel drawn by its chance."""
    room = np.array(chances.shape)
    size = np.array([chances.shape, most, _CROP]).min(0) // SIDE_MULTIPLE * SIDE_MULTIPLE
    crops = []
    for pixel in torch.multinomial(chances.flatten(), _CROPS, True, generator=generator).tolist():
        top, left = np.clip(divmod(pixel, room[1]) - size // 2, 0, room - size).tolist()
        axes = [axis for axis in (1, 2) if _below(2, generator)]
        crops.append(cube[:, top : top + size[0], left : left + size[1]].flip(axes))
    return torch.stack(crops)


def _captured(cubes: Tensor, problem: Problem, generator: Generator) -> Problem:
    """Captures through random parts of the problem's mask, with its level of noise."""
    height, width = cubes.shape[2:]
    mask, masks = problem.unpadded(problem.operator.mask), []
    for _ in cubes:
        top, left = (_below(mask.shape[a] - cubes.shape[a] + 1, generator) for a in (2, 3))
        masks.append(mask[..., top : top + height, left : left + width])
    operator = Cassi(torch.cat(masks), problem.operator.shifts)
    snapshot, level = operator.forward(cubes), problem.noise_level
    noise = torch.randn(snapshot.shape, generator=generator).to(snapshot.device)
    snapshot = snapshot + noise_variance(snapshot, level).sqrt() * noise
    return Problem.of(operator, snapshot, torch.ones_like(snapshot), level, problem.band_map)


def _below(top: int, generator: Generator) -> int:
    return int(torch.randint(top, (), generator=generator))
