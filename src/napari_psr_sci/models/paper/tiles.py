"""A capture as the paper's networks know it: tiles of at most 256 pixels, with values to 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.errors import InputError
from napari_psr_sci.method.mosaic import Piece
from napari_psr_sci.method.problem import NETWORK_BANDS, Problem
from napari_psr_sci.models.paper.hourglass import SIDE, SPAN, STEP
from napari_psr_sci.physics.operator import Cassi

_LEAST_OVERLAP = 32
_SIDE_MULTIPLE = 32
_USUAL_MASK_PEAK, _USUAL_BRIGHTNESS = (0.5, 1.5), (0.05, 1.2)


@dataclass(frozen=True)
class Units:
    """The factors that take a problem's cube and mask to the benchmark's range."""

    cube: float
    mask: float

    @classmethod
    def of(cls, problem: Problem, unit: float) -> Units:
        """`unit` takes the measurement to the user's units. Other geometries are refused.

        Values that were in range go in as they were given, as they would in the authors' code.
        """
        operator = problem.operator
        if operator.shifts != tuple(range(0, SPAN + 1, STEP)) or operator.mask.shape[1] > 1:
            raise InputError(
                f"The paper's models take {NETWORK_BANDS} bands at step {STEP}, with one mask for "
                "all bands. The built-in model takes this capture."
            )
        mask, snapshot = problem.snapshot_unit / problem.unit, problem.snapshot_unit * unit
        peak = float(operator.mask.max())
        if not _USUAL_MASK_PEAK[0] < mask * peak < _USUAL_MASK_PEAK[1]:
            mask = 1 / peak
        # The problem's mask is half open, so this is the mean over the bands where it is brightest.
        brightness = 2 * float(F.avg_pool2d(problem.snapshot, 4).max()) / NETWORK_BANDS
        cube = snapshot / mask
        if not _USUAL_BRIGHTNESS[0] < cube * brightness < _USUAL_BRIGHTNESS[1]:
            cube = 0.5 / max(brightness, 1e-6)
        return cls(cube, mask)


class Tile(Piece):
    def cut(self, cube: Tensor) -> Tensor:
        return _padded(cube[..., self.rows, self.columns], cube[..., self.rows, self.columns])

    def problem(self, whole: Problem, cube: Tensor, units: Units) -> Problem:
        """The capture of this tile alone, in `units`.

        `cube` is an estimate of the whole scene. It stands in for the pixels that are not valid,
        and says what light the tile's neighbours add.
        """
        operator = Cassi(units.mask * self.cut(whole.operator.mask), whole.operator.shifts)
        inside = cube[..., self.rows, self.columns]
        lit = ..., self.rows, slice(self.columns.start, self.columns.stop + SPAN)
        residual, valid = (_padded(x[lit], inside) for x in (whole.residual(cube), whole.valid))
        snapshot = units.cube * (operator.forward(self.cut(cube)) + units.mask * residual)
        return Problem.of(operator, snapshot, valid, cube.new_zeros(1, 1, 1), whole.band_map)


def cover(height: int, width: int) -> list[Tile]:
    """Overlapping tiles. Each counts for less toward its edges."""
    down, across = _spans(height), _spans(width)

    def shares(rows: slice, columns: slice, zoom: int) -> Tensor:
        return torch.outer(_share(rows, down, zoom), _share(columns, across, zoom))

    return [Tile(*pair, partial(shares, *pair)) for pair in product(down, across)]


def _spans(size: int) -> list[slice]:
    count = max(math.ceil((size - _LEAST_OVERLAP) / (SIDE - _LEAST_OVERLAP)), 1)
    starts = np.linspace(0, max(size - SIDE, 0), count).astype(int).tolist()
    return [slice(start, min(start + SIDE, size)) for start in starts]


def _share(own: slice, spans: Sequence[slice], zoom: int) -> Tensor:
    places = torch.arange(zoom * own.start, zoom * own.stop)

    def depth(span: slice) -> Tensor:
        return torch.minimum(places + 1 - zoom * span.start, zoom * span.stop - places).clamp(min=0)

    return depth(own) / sum(map(depth, spans))


def _padded(image: Tensor, scene: Tensor) -> Tensor:
    height, width = scene.shape[-2:]
    return F.pad(image, (0, -width % _SIDE_MULTIPLE, 0, -height % _SIDE_MULTIPLE))
