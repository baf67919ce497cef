"""Steps 3 and 5 of PSR-SCI: the reversible spectral embedding."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_psr_sci.method.problem import NETWORK_BANDS
from napari_psr_sci.physics.device import conv_layout, planar


class _Mix(nn.Module):
    """A linear convolution beside a small non-linear one."""

    def __init__(self, inputs: int, outputs: int, hidden: int) -> None:
        super().__init__()
        self.linear = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.expand = nn.Conv2d(inputs, hidden, 3, padding=1, bias=False)
        self.project = nn.Conv2d(hidden, outputs, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        both = F.conv2d(x, torch.cat([self.linear.weight, self.expand.weight]), padding=1)
        linear, hidden = both.split([self.linear.out_channels, self.expand.out_channels], 1)
        mixed: Tensor = self.project(F.silu(hidden.contiguous(memory_format=conv_layout(x.device))))
        return mixed.add_(linear)

    def slope(self) -> Tensor:
        """The kernel of the convolution that this is for small inputs. SiLU's slope is 1/2."""
        bent = self.project.weight.flatten(1) @ self.expand.weight.flatten(1)
        return self.linear.weight + bent.view(self.linear.weight.shape) / 2


class URSe(nn.Module):
    """``(N, 28, H, W)`` high frequencies to a ``(N, 3, 2H, 2W)`` subspace image, and back."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.Sequential(
            nn.Linear(NETWORK_BANDS, 64), nn.SiLU(), nn.Linear(64, NETWORK_BANDS)
        )
        self.compress = _Mix(NETWORK_BANDS, 24, 32)
        self.to_image = nn.Sequential(_Mix(24, 8, 8), nn.Conv2d(8, 3, 3, padding=1, bias=False))
        self.from_image = nn.Conv2d(3, 32, 4, stride=2, padding=1, bias=False)
        self.restore = _Mix(32, NETWORK_BANDS, 32)

    def coefficients(self, high: Tensor) -> Tensor:
        """The spectral coefficients E, ``(N, 28, 1, 1)``."""
        power = high.square().mean((2, 3)) + 1e-8
        mean_power = power.mean(1, keepdim=True)
        logits = self.attention(torch.log((power / mean_power).sqrt() + 0.05))
        return (2 * mean_power.sqrt() * torch.sigmoid(logits))[:, :, None, None]

    def encode(self, high: Tensor, coefficients: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the subspace image and E, which by default is this cube's own."""
        if coefficients is None:
            coefficients = self.coefficients(high)
        scaled = (high / coefficients).contiguous(memory_format=conv_layout(high.device))
        enlarged = F.interpolate(self.compress(scaled), scale_factor=2, mode="bilinear")
        return self.to_image(enlarged), coefficients

    def decode(self, image: Tensor, coefficients: Tensor) -> Tensor:
        high: Tensor = self.restore(self.from_image(image)) * coefficients
        return high.contiguous()

    def decode_change(self, change: Tensor, coefficients: Tensor) -> Tensor:
        """`decode` to first order. That is one convolution, and takes a quarter of the time."""
        kernel = F.conv_transpose2d(self.restore.slope(), self.from_image.weight, stride=2)
        change = change.contiguous(memory_format=conv_layout(change.device))
        return planar(F.conv2d(change, kernel, stride=2, padding=3)) * coefficients
