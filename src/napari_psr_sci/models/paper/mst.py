"""MST, the mask-guided spectral-wise transformer (Cai et al., CVPR 2022)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_psr_sci.method.problem import NETWORK_BANDS
from napari_psr_sci.models.paper import hourglass
from napari_psr_sci.models.paper.hourglass import STEP, WIDTHS, Hourglass, depthwise


class _SpectralAttention(nn.Module):
    """Channels attend to channels, and the mask weighs what each pixel contributes."""

    def __init__(self, level: int) -> None:
        super().__init__()
        width, self._step = WIDTHS[level], STEP / 4**level
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.sharpness = nn.Parameter(torch.ones(2**level, 1, 1))
        self.out = nn.Linear(width, width)
        self.position = nn.Sequential(depthwise(width), nn.GELU(), depthwise(width))
        self.mask_in = nn.Conv2d(width, width, 1)
        self.mask_gate = nn.Sequential(nn.Conv2d(width, width, 1), depthwise(width, 5, bias=True))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        def heads(pixels: Tensor) -> Tensor:
            return pixels.reshape(len(x), -1, len(self.sharpness), NETWORK_BANDS).transpose(1, 2)

        mask = self.mask_in(mask)
        starts = (self._step * torch.arange(x.shape[-1], device=x.device)).long()
        weight = hourglass.slid(mask * (1 + self.mask_gate(mask).sigmoid()), starts, x.shape[2])
        query, key = (heads(F.normalize(f(x).flatten(1, 2), dim=1)) for f in (self.query, self.key))
        value = self.value(x)
        shares = (self.sharpness * (key.mT @ query)).softmax(-1)
        mixed = (heads(value * weight.movedim(1, -1)) @ shares.mT).transpose(1, 2)
        return self.out(mixed.reshape(x.shape)) + self.position(value.movedim(-1, 1)).movedim(1, -1)


class MST(nn.Module):
    def __init__(self, depths: Sequence[int] = (4, 7, 5)) -> None:
        """`depths` counts each level's blocks. The default is MST-L."""
        super().__init__()
        self.body = Hourglass(NETWORK_BANDS, depths, _SpectralAttention)
        self.shrink = nn.ModuleList(map(hourglass.halving, WIDTHS[:2]))

    def forward(self, snapshot: Tensor, mask: Tensor) -> Tensor:
        """The cube of an ``(N, H, W + 54)`` snapshot, given its ``(N, 1, H, W)`` mask."""
        rough = hourglass.windows(snapshot)
        masks = accumulate(self.shrink, lambda m, down: down(m), initial=hourglass.sheared(mask))
        return rough + self.body(F.leaky_relu(self.body.head(rough), 0.1), list(masks))
