"""The CASSI operator, shared by simulation, calibration, prediction and guidance.

Band ``b`` of a cube ``x`` is multiplied by the mask and lands ``shifts[b]`` pixels to the right::

    y[:, s_b : s_b + W] += mask[b] * x[b]

A fractional shift shares the band between the two nearest columns. Cubes are ``(N, B, H, W)``,
snapshots ``(N, H, W + ceil(max(shifts)))``.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import repeat

import torch
import torch.nn.functional as F
from torch import Tensor


class Cassi:
    """The linear map Φ from a cube to a snapshot, for a mask of shape ``(N, 1 or B, H, W)``."""

    def __init__(self, mask: Tensor, shifts: Sequence[float]) -> None:
        self.mask = mask
        self.shifts = tuple(shifts)
        self.width = mask.shape[-1]
        self.snapshot_width = self.width + math.ceil(max(shifts))
        self._columns = [math.floor(shift) for shift in shifts]
        self._spill = [shift % 1 for shift in shifts]
        step = self._columns[-1] // max(self.bands - 1, 1)
        even = step >= 0 and self.shifts == tuple(step * band for band in range(self.bands))
        self._step = step if even else None
        """Set if the shear is a matter of strides alone."""

    @property
    def bands(self) -> int:
        return len(self.shifts)

    def forward(self, cube: Tensor) -> Tensor:
        """Φx: the snapshot that a cube gives."""
        return self._sum(self.mask, cube, [(1 - f, f) for f in self._spill])

    def band_by_band(self, images: Tensor) -> Tensor:
        """``(B, K, H, W + span)``: the snapshot of each of K images as each band, by one mask."""
        span = self.snapshot_width - self.width
        coded = F.pad(self.mask[0, :, None] * images, (span, span)).expand(self.bands, -1, -1, -1)
        starts = (span - shift for shift in self.shifts)
        return torch.stack(list(map(_window, coded, starts, repeat(self.snapshot_width))))

    def adjoint(self, snapshot: Tensor) -> Tensor:
        """Φᵀy."""
        return self.mask * self._spread(snapshot)

    def innovation(
        self, residual: Tensor, std: Tensor, noise_variance: Tensor | float, valid: Tensor
    ) -> Tensor:
        """The Wiener data step, in units of `std`.

        For an estimate with independent errors of deviation `std` that misses the snapshot by
        `residual`, ``estimate + std * innovation`` is the posterior mean. Pixels where `valid` is
        0 take no part. With whole shifts ΦΦᵀ is diagonal and the step is one division.
        """
        weight = self.mask * std
        diagonal = self._variance(weight) + noise_variance
        if any(self._spill):
            coupling = self._sum(weight, weight, [(f * (1 - f), 0) for f in self._spill])
            coupling = coupling[..., :-1] * valid[..., :-1] * valid[..., 1:]
            solution = _solve_tridiagonal(diagonal, coupling, residual * valid)
        else:
            solution = residual * valid / diagonal
        return weight * self._spread(solution)

    def variance(self, std: Tensor) -> Tensor:
        """The variance that a cube's independent errors of deviation `std` give the snapshot."""
        return self._variance(self.mask * std)

    def _variance(self, weight: Tensor) -> Tensor:
        return self._sum(weight, weight, [((1 - f) ** 2, f**2) for f in self._spill])

    def _sum(self, left: Tensor, right: Tensor, taps: Sequence[tuple[float, float]]) -> Tensor:
        """Shear and sum ``left * right``, weighing each band's two columns by its `taps`."""
        left, right = torch.broadcast_tensors(left, right)
        if left.is_cuda and self._step is not None:
            return self._sum_at_once(left * right, self._step)
        total = left.new_zeros(left.shape[0], left.shape[2], self.snapshot_width)
        for a, b, column, pair in zip(
            left.unbind(1), right.unbind(1), self._columns, taps, strict=True
        ):
            for start, tap in enumerate(pair, column):
                if tap:
                    total[..., start : start + self.width].addcmul_(a, b, value=tap)
        return total

    def _sum_at_once(self, cube: Tensor, step: int) -> Tensor:
        """The adjoint of `_spread` in one kernel. On CUDA, one for each band takes far longer."""
        if not step:
            return cube.sum(1)
        size = len(cube), cube.shape[2], self.snapshot_width
        total: Tensor = torch.ops.aten.unfold_backward(
            cube.movedim(1, 2), size, 2, self.width, step
        )
        return total

    def _spread(self, snapshot: Tensor) -> Tensor:
        if self._step == 0:
            return snapshot[:, None].expand(-1, self.bands, -1, -1)
        if self._step:
            return snapshot.unfold(-1, self.width, self._step).movedim(-2, 1)
        return torch.stack([_window(snapshot, shift, self.width) for shift in self.shifts], 1)


def _window(image: Tensor, start: float, width: int) -> Tensor:
    """So many columns, from a `start` that may lie between two."""
    column, spill = math.floor(start), start % 1
    window = image.narrow(-1, column, width)
    return torch.lerp(window, image.narrow(-1, column + 1, width), spill) if spill else window


def _solve_tridiagonal(diagonal: Tensor, coupling: Tensor, target: Tensor) -> Tensor:
    """Solve one symmetric system a row by preconditioned conjugate gradients."""
    solution, direction = torch.zeros_like(target), torch.zeros_like(target)
    previous = torch.ones_like(target[..., :1])
    for _ in range(16):
        scaled = target / diagonal
        energy = (target * scaled).sum(-1, keepdim=True)
        direction = scaled + energy / (previous + 1e-30) * direction
        image = diagonal * direction
        image = image + F.pad(coupling * direction[..., 1:], (0, 1))
        image = image + F.pad(coupling * direction[..., :-1], (1, 0))
        length = energy / ((direction * image).sum(-1, keepdim=True) + 1e-30)
        solution, target, previous = solution + length * direction, target - length * image, energy
    return solution
