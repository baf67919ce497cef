"""A capture as the paper's networks know it: squares of at most 256 pixels, with values to 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.errors import InputError
from napari_psr_sci.method.problem import NETWORK_BANDS, Problem
from napari_psr_sci.models.paper.hourglass import SIDE, SPAN, STEP
from napari_psr_sci.physics.operator import Cassi

_LEAST_OVERLAP = 32
_SIDE_MULTIPLE = 32
_USUAL_MASK_PEAK, _USUAL_BRIGHTNESS = (0.5, 1.5), (0.05, 1.2)


def with_usual_units(problem: Problem, unit: float) -> Problem:
    """Note the factors that take a problem to the benchmark's range, or refuse its geometry.

    `unit` takes its frame's snapshot to the user's. Values that were in range go in as they were
    given, as they would in the authors' code.
    """
    operator = problem.operator
    if operator.shifts != tuple(range(0, SPAN + 1, STEP)) or operator.mask.shape[1] > 1:
        raise InputError(
            f"The paper's models take {NETWORK_BANDS} bands at step {STEP}, with one mask for all "
            "bands. The built-in model takes this capture."
        )
    mask, snapshot = problem.snapshot_unit / problem.unit, problem.snapshot_unit * unit
    if not _USUAL_MASK_PEAK[0] < mask * (peak := float(operator.mask.max())) < _USUAL_MASK_PEAK[1]:
        mask = 1 / peak
    # The problem's mask is half open, so this is the mean over the bands where it is brightest.
    brightness = 2 * float(F.avg_pool2d(problem.snapshot, 4).max()) / NETWORK_BANDS
    cube = snapshot / mask
    if not _USUAL_BRIGHTNESS[0] < cube * brightness < _USUAL_BRIGHTNESS[1]:
        cube = 0.5 / max(brightness, 1e-6)
    return replace(problem, usual_units=(cube, mask))


@dataclass(frozen=True)
class Tile:
    rows: slice
    columns: slice

    def cut(self, cube: Tensor) -> Tensor:
        return _padded(cube[..., self.rows, self.columns], cube[..., self.rows, self.columns])

    def problem(self, whole: Problem, cube: Tensor) -> Problem:
        """The capture of this square alone, in the usual units.

        `cube` is an estimate of the whole scene. It stands in for the pixels that are not valid,
        and says what light the square's neighbours add.
        """
        cube_unit, mask_unit = whole.usual_units
        operator = Cassi(mask_unit * self.cut(whole.operator.mask), whole.operator.shifts)
        inside = cube[..., self.rows, self.columns]
        lit = ..., self.rows, slice(self.columns.start, self.columns.stop + SPAN)
        residual, valid = (_padded(x[lit], inside) for x in (whole.residual(cube), whole.valid))
        snapshot = cube_unit * (operator.forward(self.cut(cube)) + mask_unit * residual)
        return Problem.of(operator, snapshot, valid, cube.new_zeros(1, 1, 1), whole.band_map)


def cover(height: int, width: int) -> list[Tile]:
    def spans(size: int) -> list[slice]:
        count = max(math.ceil((size - _LEAST_OVERLAP) / (SIDE - _LEAST_OVERLAP)), 1)
        starts = np.linspace(0, max(size - SIDE, 0), count).astype(int).tolist()
        return [slice(start, min(start + SIDE, size)) for start in starts]

    return [Tile(*pair) for pair in product(spans(height), spans(width))]


def blend(places: Sequence[Tile], parts: Sequence[Tensor], zoom: int = 1) -> Tensor:
    """Join squares of `zoom` times the scene's size. Each counts for less toward its edges."""
    size = zoom * places[-1].rows.stop, zoom * places[-1].columns.stop
    total, weights = parts[0].new_zeros(1, parts[0].shape[1], *size), parts[0].new_zeros(size)
    for square, part in zip(places, parts, strict=True):
        rows, columns = (
            slice(zoom * s.start, zoom * s.stop) for s in (square.rows, square.columns)
        )
        ramps = [1 + torch.arange(s.stop - s.start, device=part.device) for s in (rows, columns)]
        weight = torch.outer(*(torch.minimum(ramp, ramp.flip(0)) for ramp in ramps))
        total[..., rows, columns] += weight * part[..., : len(ramps[0]), : len(ramps[1])]
        weights[rows, columns] += weight
    return total / weights


def _padded(image: Tensor, scene: Tensor) -> Tensor:
    height, width = scene.shape[-2:]
    return F.pad(image, (0, -width % _SIDE_MULTIPLE, 0, -height % _SIDE_MULTIPLE))
