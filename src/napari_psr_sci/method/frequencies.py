"""Step 2 of PSR-SCI: the frequency separator τ."""

from __future__ import annotations

import torch.nn.functional as F
from torch import Tensor


def split_frequencies(cube: Tensor, passes: int = 3) -> tuple[Tensor, Tensor]:
    """Return ``(high, low)``. Low comes of passes of [1 2 1] / 4, with taps 1, 2 and 4 apart."""
    low = cube
    for gap in (1, 2, 4)[:passes]:
        low = F.pad(low, (gap,) * 4, mode="replicate")
        for axis in (-1, -2):
            size = low.shape[axis] - 2 * gap
            before, centre, after = (low.narrow(axis, tap * gap, size) for tap in range(3))
            low = (before + after).add_(centre, alpha=2).div_(4)
    return cube - low, low
