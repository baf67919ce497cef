"""Putting into a solution what calibration knows and the networks do not."""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import Tensor

from napari_psr_sci.method.solution import BAND_FACTOR, Solution
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.physics.operator import Cassi

_STARVED = 0.06
"""The noise level above which the networks shrink a cube by over half a percent."""
_DISTRUSTED, _SATURATED = 0.55, 0.6
"""The error, over the local brightness, of a wholly distrusted cube and of a saturated area."""


def restore_total(solution: Solution, snapshot: Tensor, noise: float) -> Solution:
    """Scale a photon-starved cube so that it holds the light that the valid pixels do."""
    if noise < _STARVED or solution.residual is None:
        return solution
    made = snapshot - solution.residual
    if not (made.sum() > 0 and snapshot.sum() > 0):
        return solution
    gain = snapshot.sum() / made.sum()
    return replace(
        solution,
        cube=gain * solution.cube,
        prediction=gain * solution.prediction,
        residual=snapshot - gain * made,
    )


def widen(solution: Solution, measurement: Measurement, unit: float, distrust: float) -> None:
    """Add the error of a `distrust` from 0 to about 1, and of saturation, to the solution's.

    Either misplaces light among the values that share a pixel of the snapshot, so its size follows
    that pixel's brightness. `unit` takes the solution to the measurement's units.
    """
    if not distrust and measurement.saturated is None:
        return
    assert solution.interval is not None
    assert solution.uncertainty is not None
    height, width = measurement.mask.shape[1:]
    spread = Cassi(torch.ones(1, 1, height, width), measurement.shifts).adjoint
    cube = solution.cube[..., :height, :width]
    # Where there is only noise, its size is what can be misplaced.
    rectified = replace(measurement, snapshot=abs(measurement.snapshot))
    brightness = spread(torch.tensor(rectified.brightness())[None] / unit)
    variance = torch.maximum(brightness, cube.abs(), out=brightness).square_()
    share = torch.full((1, 1, height, width), (_DISTRUSTED * distrust) ** 2)
    if measurement.saturated is not None:
        clipped = spread(torch.tensor(measurement.saturated).float()[None]).mean(1, keepdim=True)
        share += _SATURATED**2 * clipped
    variance *= share
    solution.uncertainty[..., :height, :width].square_().add_(
        variance.mean(1, keepdim=True)
    ).sqrt_()
    solution.interval[..., :height, :width].square_().add_(variance, alpha=BAND_FACTOR**2).sqrt_()
