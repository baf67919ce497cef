"""Taking in a cube that another method made of the same snapshot."""

from __future__ import annotations

import numpy as np
from torch import Tensor

from napari_psr_sci.calibration.prepared import Prepared
from napari_psr_sci.core.arrays import as_numbers, describe_shape
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.reconstruction.window import Window

_MOST_MISFIT = 0.3
_SAME_UNIT = 0.05


def admit_estimate(
    estimate: Cube, prepared: Prepared, window: Window, problem: Problem
) -> tuple[Tensor, str]:
    """The cube in the problem's form, scaled to the snapshot if its unit differs, and a report."""
    cube, geometry = as_numbers(estimate.data, "cube to refine"), prepared.geometry
    shape = geometry.bands, *geometry.from_canonical(prepared.measurement.mask).shape[1:]
    if cube.shape != shape:
        raise InputError(
            f"The cube to refine is {describe_shape(cube.shape)}, "
            f"but this capture's is {describe_shape(shape)}."
        )
    if not (np.isfinite(cube).all() and cube.any()):
        raise InputError("The cube to refine is empty, or holds NaN or infinite values.")
    peak = float(np.abs(cube).max())
    tensor = problem.admit(window.admit(cube) / peak)
    seen, made = problem.snapshot * problem.valid, problem.operator.forward(tensor) * problem.valid
    gain = float((seen * made).sum() / (made.square().sum() + 1e-30))
    misfit = float((seen - gain * made).norm() / (seen.norm() + 1e-30))
    if misfit > _MOST_MISFIT + prepared.noise:
        raise InputError(f"The cube to refine is not of this snapshot: it misses by {misfit:.0%}.")
    factor = gain * prepared.unit / peak
    if abs(factor - 1) < _SAME_UNIT:
        return tensor * (gain / factor), "Refined the given cube."
    return tensor * gain, f"Refined the given cube, times {factor:.4g} for the snapshot's units."
