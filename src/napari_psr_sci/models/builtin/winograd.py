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
_TILES_A_THREAD = 256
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
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    before: Callable[[Tensor], Tensor] = lambda x: x,
    then: Callable[[Tensor], Tensor] = lambda y: y,
) -> Tensor:
    """As `conv2d` with a padding of 1. The result is channels-last.

    `before` and `then` map each pixel's channels while they are in the cache. Those are the
    second axis of what `before` takes, and the last of what `then` does.
    """
    count, channels, height, width = x.shape
    kernels = (_KERNELS @ weight.permute(2, 3, 1, 0).reshape(9, -1)).view(_PATCH**2, channels, -1)
    down, across = -(-height // _TILE), -(-width // _TILE)
    rows = max(_TILES_A_THREAD * torch.get_num_threads() // (count * across), 1)
    result = None
    for first in range(0, down, rows):
        top, bottom = _TILE * first - 1, _TILE * min(first + rows, down) + 1
        margins = 0, 0, 1, 1 + -width % _TILE, max(-top, 0), max(bottom - height, 0)
        padded = F.pad(before(x[:, :, max(top, 0) : bottom]).movedim(1, -1), margins)
        part = padded.unfold(1, _PATCH, _TILE).unfold(2, _PATCH, _TILE).permute(4, 5, 0, 1, 2, 3)
        products = (_PATCHES @ part.reshape(_PATCH**2, -1)).view(_PATCH**2, -1, channels) @ kernels
        # A product for each row of tiles shares out over threads better than one for all.
        by_row = products.view(_PATCH**2, -1, across * len(bias)).transpose(0, 1)
        pixels = torch.bmm(_RESULTS.expand(len(by_row), -1, -1), by_row)
        tiles = then(pixels.view(count, -1, _TILE, _TILE, across, len(bias)).add_(bias))
        if result is None:
            result = x.new_empty(count, down, _TILE, across, _TILE, tiles.shape[-1])
        result[:, first : first + rows] = tiles.transpose(3, 4)
    assert result is not None
    return result.flatten(3, 4).flatten(1, 2)[:, :height, :width].movedim(-1, 1)
