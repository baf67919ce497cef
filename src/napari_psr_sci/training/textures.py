"""Random numbers, fields and views, from which scenes and masks are drawn."""

from __future__ import annotations

import math
import random

import torch
import torch.nn.functional as F
from torch import Tensor


class Textures:
    """Square ``(channels, side, side)`` images on one device, from torch's global generator."""

    def __init__(self, side: int, device: torch.device, seed: int) -> None:
        self.side, self.device = side, device
        self.rng = random.Random(seed)
        self.uniform = self.rng.uniform

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def rand(self, *shape: int) -> Tensor:
        return torch.rand(shape or (1, self.side, self.side), device=self.device)

    def field(self, low: float, high: float) -> Tensor:
        """Smooth noise of unit variance, with a grain of `low` to `high` pixels."""
        knots = max(2, round(self.side / self.log_uniform(low, high)))
        noise = torch.randn(1, 1, knots, knots, device=self.device)
        return F.interpolate(noise, self.side, mode="bicubic")[0]

    def view(self, image: Tensor, zoom: float) -> Tensor:
        """A zoomed, turned and perhaps mirrored part of an image, reflected at its edges."""
        size = [max(16, round(n * zoom * self.uniform(0.92, 1.08))) for n in image.shape[1:]]
        smooth = zoom < 1 and self.chance(0.75)
        image = F.interpolate(image[None].to(self.device), size, mode="bicubic", antialias=smooth)
        angle = self.rng.randrange(4) * math.pi / 2 + self.chance(0.3) * self.uniform(-0.8, 0.8)
        axis = torch.arange(self.side, device=self.device) - self.side // 2
        across, down = axis * self.rng.choice((-1, 1)), axis[:, None]
        x = math.cos(angle) * across - math.sin(angle) * down
        y = math.sin(angle) * across + math.cos(angle) * down
        grid = []
        for offsets, n in ((x, size[1]), (y, size[0])):
            slack = max(n - self.side, 80) // 2
            grid.append((2 * (offsets + n // 2 + self.rng.randint(-slack, slack)) + 1) / n - 1)
        picked = F.grid_sample(image, torch.stack(grid, -1)[None], "bicubic", "reflection", False)
        return picked[0].clamp(min=0)


def blur(image: Tensor, sigma: float) -> Tensor:
    reach = math.ceil(2.5 * sigma)
    taps = torch.softmax(-0.5 * (torch.arange(-reach, reach + 1) / sigma) ** 2, 0).tolist()
    image = F.pad(image, (reach,) * 4, mode="reflect")
    for axis in (-1, -2):
        size = image.shape[axis] - 2 * reach
        total = torch.zeros_like(image.narrow(axis, 0, size))
        for start, tap in enumerate(taps):
            total.add_(image.narrow(axis, start, size), alpha=tap)
        image = total
    return image
