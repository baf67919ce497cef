"""What is known of the scene before the guide is used."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from napari_psr_sci.method.problem import Problem, mix
from napari_psr_sci.physics.operator import Cassi

_MAPS = 6


@dataclass(frozen=True, eq=False)
class Unguided:
    """A problem, its ``(1, B, H, W)`` cube, and the deviation of each value of that."""

    problem: Problem
    cube: Tensor
    std: Tensor

    @cached_property
    def maps(self) -> Tensor:
        return principal_maps(self.cube, _MAPS)

    @cached_property
    def variance(self) -> Tensor:
        """What the cube's errors would give each pixel of a second snapshot."""
        return self.problem.operator.variance(self.std)

    @cached_property
    def weights(self) -> Tensor:
        return self.problem.weights(self.std)

    @cached_property
    def error(self) -> Tensor:
        """``(1, 1, H, W)``: the RMS of `std` over the bands."""
        return mean_square(self.std).sqrt()


def spread(operator: Cassi, snapshot: Tensor) -> Tensor:
    """For each value of the cube, the pixel of the snapshot that it lands on."""
    return Cassi(snapshot.new_ones(1, 1, 1, operator.width), operator.shifts).adjoint(snapshot)


def mean_square(cube: Tensor) -> Tensor:
    return cube.square().mean(1, keepdim=True)


def unit_scale(guide: Tensor, usable: Tensor) -> Tensor:
    """The factor that gives a guide an RMS of 1 where it is usable."""
    return ((mean_square(guide) * usable).sum() / (usable.sum() + 1e-6) + 1e-30).rsqrt()


def principal_spectra(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The strongest powers and ``(B, count)`` unit spectra of ``(B, n)`` values."""
    powers, spectra = torch.linalg.eigh((values @ values.T).cpu().double() / values.shape[1])
    powers, spectra = powers.flip(0)[:count].clamp(min=0), spectra.flip(1)[:, :count]
    spectra = torch.where(spectra.sum(0) < 0, -spectra, spectra)
    return powers.float().to(values.device), spectra.float().to(values.device)


def principal_maps(cube: Tensor, count: int) -> Tensor:
    return mix(principal_spectra(cube[0, :, ::3, ::3].flatten(1), count)[1].T, cube)


def regression(targets: Tensor, sources: Tensor) -> Tensor:
    """The matrix M for which ``M @ sources`` is nearest to `targets`. Both are ``(C, n)``."""
    sums = (torch.cat([sources, targets]) @ sources.T).cpu().double()
    gram, products = sums[: len(sources)], sums[len(sources) :]
    gram.diagonal().mul_(1 + 1e-5).add_(1e-12)
    matrix: Tensor = torch.linalg.solve(gram, products.T).T
    return matrix.float().to(targets.device)
