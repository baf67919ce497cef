"""Work on large images a few rows at a time, which on a CPU keeps what lies between in the cache.

It also spares the system from mapping fresh pages for each step, which takes longer than most do.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_PIXELS_A_THREAD = 24_000


def by_rows(work: Callable[..., Sequence[Tensor]], *images: Tensor) -> Sequence[Tensor]:
    """``work(*images)``, for work that keeps each pair of the smallest image's rows to itself.

    The images and the results are ``(N, C, H, W)``, each of a height of its own.
    """
    height = min(image.shape[2] for image in images)
    pixels = max(image[:, 0].numel() for image in images)
    if images[0].device.type != "cpu" or any(image.requires_grad for image in images):
        return work(*images)
    step = 2 * max(height * _PIXELS_A_THREAD * torch.get_num_threads() // (2 * pixels), 1)
    if 2 * step > height:
        return work(*images)

    def rows(image: Tensor, top: int) -> Tensor:
        return image[:, :, top * image.shape[2] // height : (top + step) * image.shape[2] // height]

    results: list[Tensor] = []
    for top in range(0, height, step):
        parts = work(*(rows(image, top) for image in images))
        results = results or [_like(part, part.shape[2] * height // step) for part in parts]
        for result, part in zip(results, parts, strict=True):
            rows(result, top).copy_(part)
    return results


def _like(image: Tensor, height: int) -> Tensor:
    count, channels, _, width = image.shape
    if image.stride(1) == 1:
        return image.new_empty(count, height, width, channels).movedim(-1, 1)
    return image.new_empty(count, channels, height, width)
