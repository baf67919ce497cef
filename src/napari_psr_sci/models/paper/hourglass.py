"""The three-level transformer U-Net that MST and DAUHST have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from napari_psr_sci.method.problem import NETWORK_BANDS

WIDTHS = NETWORK_BANDS, 2 * NETWORK_BANDS, 4 * NETWORK_BANDS
"""Each attention head has 28 channels, so the levels have 1, 2 and 4 heads."""
STEP = 2
SPAN = STEP * (NETWORK_BANDS - 1)
SIDE = 256
"""The published networks were trained on square scenes of this side, at this `STEP`."""


def depthwise(width: int, side: int = 3, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(width, width, side, padding=side // 2, groups=width, bias=bias)


def halving(width: int) -> nn.Conv2d:
    return nn.Conv2d(width, 2 * width, 4, stride=2, padding=1, bias=False)


class _Block(nn.Module):
    def __init__(self, width: int, attention: nn.Module) -> None:
        super().__init__()
        self.attention = attention
        self.norm = nn.LayerNorm(width)
        self.feed = nn.Sequential(
            nn.Conv2d(width, 4 * width, 1, bias=False),
            nn.GELU(),
            depthwise(4 * width),
            nn.GELU(),
            nn.Conv2d(4 * width, width, 1, bias=False),
        )

    def forward(self, x: Tensor, *guide: Tensor) -> Tensor:
        pixels = x.movedim(1, -1)
        pixels = pixels + self.attention(pixels, *guide)
        return pixels.movedim(-1, 1) + self.feed(self.norm(pixels).movedim(-1, 1))


class Hourglass(nn.Module):
    def __init__(
        self, inputs: int, depths: Sequence[int], attention: Callable[[int], nn.Module]
    ) -> None:
        """`attention` makes a level's module, which takes and gives ``(N, H, W, C)``."""
        super().__init__()

        def blocks(level: int) -> nn.ModuleList:
            return nn.ModuleList(
                _Block(WIDTHS[level], attention(level)) for _ in range(depths[level])
            )

        coarse = WIDTHS[:0:-1]
        self.head = nn.Conv2d(inputs, NETWORK_BANDS, 3, padding=1, bias=False)
        self.encoder = nn.ModuleList(map(blocks, (0, 1, 2)))
        self.down = nn.ModuleList(map(halving, WIDTHS[:2]))
        self.up = nn.ModuleList(nn.ConvTranspose2d(c, c // 2, 2, stride=2) for c in coarse)
        self.fuse = nn.ModuleList(nn.Conv2d(c, c // 2, 1, bias=False) for c in coarse)
        self.decoder = nn.ModuleList(map(blocks, (1, 0)))
        self.tail = nn.Conv2d(NETWORK_BANDS, NETWORK_BANDS, 3, padding=1, bias=False)

    def forward(self, x: Tensor, guides: Sequence[Tensor] = ()) -> Tensor:
        """`x` has been through `head`. `guides`, if any, go to the attention of each level."""

        def through(blocks: nn.Module, x: Tensor, level: int) -> Tensor:
            for block in blocks.children():
                x = block(x, *guides[level : level + 1])
            return x

        skipped: list[Tensor] = []
        for level, blocks in enumerate(self.encoder):
            x = through(blocks, self.down[level - 1](x) if level else x, level)
            skipped.append(x)
        for level, up, fuse, blocks in zip((1, 0), self.up, self.fuse, self.decoder, strict=True):
            x = through(blocks, fuse(torch.cat([up(x), skipped[level]], 1)), level)
        return self.tail(x)


def slid(planes: Tensor, starts: Tensor, width: int) -> Tensor:
    """`width` columns of each channel, from its own start, going round at the ends."""
    columns = (starts[:, None] + torch.arange(width, device=starts.device)) % planes.shape[-1]
    return planes.gather(-1, columns[:, None].expand(*planes.shape[:3], -1))


def offsets(like: Tensor) -> Tensor:
    """How far the prism moves each band."""
    return STEP * torch.arange(NETWORK_BANDS, device=like.device)


def sheared(cube: Tensor) -> Tensor:
    """A cube, or a mask for every band, as the bands lie on the sensor."""
    padded = nn.functional.pad(cube.expand(-1, NETWORK_BANDS, -1, -1), (0, SPAN))
    return slid(padded, -offsets(cube), padded.shape[-1])


def windows(snapshot: Tensor) -> Tensor:
    """Each band's part of an ``(N, H, W + 54)`` snapshot, scaled to about a band's brightness."""
    return snapshot.unfold(-1, snapshot.shape[-1] - SPAN, STEP).movedim(2, 1) * (2 / NETWORK_BANDS)
