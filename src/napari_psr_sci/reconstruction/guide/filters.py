"""Smoothing ``(N, C, H, W)`` tensors."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def blur(images: Tensor, sigma: float) -> Tensor:
    radius, count = math.ceil(2.5 * sigma), images.shape[0] * images.shape[1]
    taps = torch.exp(-0.5 * (torch.arange(-radius, radius + 1, device=images.device) / sigma) ** 2)
    taps = (taps / taps.sum()).repeat(count, 1, 1, 1)
    planes = F.pad(images.reshape(1, count, *images.shape[2:]), (radius,) * 4, mode="replicate")
    planes = F.conv2d(
        F.conv2d(planes, taps, groups=count), taps.view(count, 1, -1, 1), groups=count
    )
    return planes.reshape(images.shape)


def enlarged(images: Tensor, factor: int) -> Tensor:
    return F.interpolate(images, scale_factor=factor, mode="bilinear")


def grown(share: Tensor, radius: int) -> Tensor:
    """Each pixel's highest neighbour."""
    side = 2 * radius + 1
    across = F.max_pool2d(share, (1, side), 1, (0, radius))
    return F.max_pool2d(across, (side, 1), 1, (radius, 0))


def ramp(values: Tensor, low: float, high: float) -> Tensor:
    """0 below `low`, and 1 above `high`."""
    return ((values - low) / (high - low)).clamp(0, 1)
