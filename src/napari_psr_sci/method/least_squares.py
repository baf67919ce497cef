"""The spectra that best explain a snapshot, given where each of them is in the scene."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from napari_psr_sci.method.problem import Problem
from napari_psr_sci.physics.operator import Cassi

_PULL = 2500
"""Holds each value of a unit spectrum to about 0.02 of its start, failing other evidence."""
_RIDGE = 1e-5
_BLOCK = {"cpu": 2**19}
"""Values of the design held at once, which a CPU's cache has room for. A GPU takes far more."""


def fit_spectra(
    problem: Problem,
    maps: Tensor,
    weights: Tensor,
    start: Tensor | None = None,
    pixels_per_unknown: int = 300,
) -> Tensor:
    """The ``(B, K)`` spectra S for which the cube ``mix(S, maps)`` best explains the snapshot.

    `maps` is ``(1, K, H, W)``, padded as the problem is, and `weights` is from `Problem.weights`.
    Where the snapshot says little, the spectra stay near `start`, or without one near zero.
    Only as many evenly spaced rows are used as hold about `pixels_per_unknown`.
    """
    operator, height = problem.operator, problem.size[0]
    unknowns, width = operator.bands * maps.shape[1], operator.snapshot_width
    # An odd stride takes rows of both kinds from a mask or a network that works in pairs of them.
    stride = max(height * width // (pixels_per_unknown * unknowns), 1)
    stride -= 1 - stride % 2
    block = stride * math.ceil(_BLOCK.get(maps.device.type, 2**25) / (unknowns * width))
    sums = maps.new_zeros(unknowns + 1, unknowns)
    for top in range(stride // 2, height, block):
        rows = slice(top, min(top + block, height), stride)
        part = Cassi(operator.mask[..., rows, :], operator.shifts)
        design = part.band_by_band(maps[0, :, rows]).mul_(weights[0, rows]).view(unknowns, -1)
        sums[:-1].addmm_(design, design.T)
        sums[-1].addmv_(design, (problem.snapshot[0, rows] * weights[0, rows]).flatten())

    # Solving needs float64, and so the CPU.
    gram, target = sums.cpu().double().split(unknowns)
    ridge = _RIDGE * float(gram.diagonal().mean()) + 1e-12
    if start is not None:
        ridge = _PULL / stride + ridge / 10
        target += ridge * start.cpu().flatten()
    gram.diagonal().add_(ridge)
    spectra: Tensor = torch.linalg.solve(gram, target[0])
    return spectra.view(operator.bands, -1).float().to(maps.device)
