"""3 x 3 convolutions by Winograd's F(4, 3) (Lavin and Gray 2016), for a CPU in float32.

They take a quarter of the multiplications, and on one core little over half of torch's time.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.core.arrays import Floats

_TILE, _PATCH = 4, 6
_POINTS = (0, 1, -1, 0.5, -2)
"""With infinity, those at which the polynomials are evaluated."""
_FEWEST_CHANNELS, _FEWEST_PIXELS = 48, 1024
_TILES_A_THREAD = 128
"""Worked on at a time, so that they stay in the cache."""


def _powers(count: int) -> Floats:
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


_PATCHES, _KERNELS, _RESULTS = (
    torch.tensor(np.kron(matrix, matrix), dtype=torch.float32)
    for matrix in (np.linalg.inv(_powers(_PATCH)).T, _powers(3), _powers(_TILE).T)
)


def pays(x: Tensor) -> bool:
    channels = x.shape[1]
    large = channels >= _FEWEST_CHANNELS and x.numel() >= channels * _FEWEST_PIXELS
    return large and x.device.type == "cpu" and x.dtype == torch.float32


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor, then: Callable[[Tensor], Tensor] = lambda y: y
) -> Tensor:
    """As `conv2d` with a padding of 1. The result is channels-last.

    `then` maps each pixel's channels, which are its last axis, while they are in the cache.
    """
    count, channels, height, width = x.shape
    kernels = (_KERNELS @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(_PATCH**2, channels, -1)
    padded = F.pad(x.movedim(1, -1), (0, 0, 1, 1 + -width % _TILE, 1, 1 + -height % _TILE))
    patches = padded.unfold(1, _PATCH, _TILE).unfold(2, _PATCH, _TILE).permute(4, 5, 0, 1, 2, 3)
    across = patches.shape[-2]
    rows = max(_TILES_A_THREAD * torch.get_num_threads() // (count * across), 1)
    tiles = []
    for part in patches.split(rows, 3):
        products = (_PATCHES @ part.reshape(_PATCH**2, -1)).view(_PATCH**2, -1, channels) @ kernels
        # A product for each row of tiles shares out over threads better than one for all.
        by_row = products.view(_PATCH**2, -1, across * len(bias)).transpose(0, 1)
        pixels = torch.bmm(_RESULTS.expand(len(by_row), -1, -1), by_row)
        pixels = pixels.view(count, -1, _TILE, _TILE, across, len(bias))
        tiles.append(then(pixels.add_(bias)).transpose(3, 4))
    return torch.cat(tiles, 1).flatten(3, 4).flatten(1, 2)[:, :height, :width].movedim(-1, 1)
