"""The U-Net that both the predictor and the refiner are built on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_psr_sci.models.builtin import winograd
from napari_psr_sci.models.builtin.row_blocks import by_rows


class GatedBlock(nn.Module):
    """A residual block, normalised pixel by pixel and steered by a code."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.expand = nn.Conv2d(width, 2 * width, 3, padding=1, bias=False)
        self.project = nn.Conv2d(width, width, 1, bias=False)
        self.project.weight.data *= 0.3

    def forward(self, x: Tensor, code: Tensor) -> Tensor:
        """`code` is ``(N or 1, 3 * width)``: a gain before the convolution and a bias after it."""
        width = x.shape[1]
        gain, *biases = code.split(width, 1)
        normalise = partial(_normalised, gain=(1 + gain).to(x.dtype)[:, :, None, None])
        if len(code) == 1 and winograd.pays(x):
            bias = code[0, width:]
            return winograd.convolve(x, self.expand.weight, bias, normalise, self._gated).add_(x)
        normed = normalise(x)
        # Two convolutions leave each half dense, which the gate is twice as fast on.
        value, gate = (
            _convolve(normed, weight, bias.to(x.dtype))
            for weight, bias in zip(self.expand.weight.chunk(2), biases, strict=True)
        )
        update: Tensor = self.project(F.silu(gate, inplace=True).mul_(value))
        return update.add_(x)

    def _gated(self, pixels: Tensor) -> Tensor:
        value, gate = pixels.chunk(2, -1)
        return F.linear(F.silu(gate).mul_(value), self.project.weight.flatten(1))


def _normalised(x: Tensor, gain: Tensor) -> Tensor:
    length = torch.linalg.vector_norm(x, dim=1, keepdim=True).float()
    return (x * (length.square() / x.shape[1] + 1e-4).rsqrt().to(x.dtype)).mul_(gain)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`bias` is one row for all the images, or one for each."""
    if len(bias) == 1:
        return F.conv2d(x, weight, bias[0], padding=1)
    return F.conv2d(x, weight, padding=1).add_(bias[:, :, None, None])


class UNet(nn.Module):
    """Works from half the input size down, and hands its features on to the next call.

    It uses no image-wide statistic, so any part of a frame can be run on its own.
    """

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], tail: int = 3) -> None:
        """`tail` is the side of the last convolution's kernel."""
        super().__init__()
        self.head = nn.Conv2d(inputs, widths[0], 2, stride=2)
        self.encoder = nn.ModuleList(GatedBlock(width) for width in widths)
        self.decoder = nn.ModuleList(GatedBlock(width) for width in widths)
        self.down = nn.ModuleList(
            nn.Conv2d(fine, coarse, 2, stride=2, bias=False) for fine, coarse in pairwise(widths)
        )
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(coarse, fine, 2, stride=2, bias=False)
            for fine, coarse in pairwise(widths)
        )
        self.tail = nn.Conv2d(widths[0], outputs, tail, padding=tail // 2)
        self.tail.weight.data *= 0.1
        self.widths = list(widths)
        self._code_sizes = [factor * width for width in widths for factor in (3, 3, 1)]
        self.code_size = sum(self._code_sizes)

    def forward(
        self,
        planes: Sequence[Tensor],
        code: Tensor,
        memory: Sequence[Tensor] = (),
        before: Callable[..., Sequence[Tensor]] = lambda *planes: planes,
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the float32 output, at half size, and the memory for the next call.

        `planes` are mapped pixel by pixel by `before`, and stacked as channels. The channels that
        they leave over are zero.
        """
        codes = code.float().split(self._code_sizes, 1)
        [x] = by_rows(lambda *rows: [self.head(self._stack(before(*rows)))], *planes)
        features = []
        for level, block in enumerate(self.encoder):
            if level:
                x = self.down[level - 1](x)
            if memory:
                kept = torch.sigmoid(codes[3 * level + 2])[:, :, None, None].to(x.dtype)
                x.addcmul_(memory[level].to(x.dtype), kept)
            x = block(x, codes[3 * level])
            features.append(x)
        for level in reversed(range(len(features))):
            if level < len(self.up):
                x = self.up[level](x).add_(features[level])
            x = features[level] = self.decoder[level](x, codes[3 * level + 1])
        if self.tail.kernel_size == (3, 3) and winograd.pays(x):
            assert self.tail.bias is not None
            return winograd.convolve(x, self.tail.weight, self.tail.bias), features
        return self.tail(x).float(), features

    def _stack(self, planes: Sequence[Tensor]) -> Tensor:
        count, _, height, width = planes[0].shape
        stacked = self.head.weight.new_empty(count, height, width, self.head.in_channels)
        stacked, start = stacked.movedim(-1, 1), 0
        for part in (part for plane in planes for part in _parts_to_copy(plane)):
            stacked[:, start : start + part.shape[1]] = part.to(stacked.dtype)
            start += part.shape[1]
        stacked[:, start:] = 0
        return stacked


def _parts_to_copy(plane: Tensor) -> Sequence[Tensor]:
    """A CPU interleaves seven channels at a time up to thrice as fast: more thrash its cache."""
    interleaving = plane.is_cpu and plane.stride(1) > 1 and not plane.requires_grad
    return plane.split(7, 1) if interleaving else [plane]
