"""URSe as its authors released it. Channel attention takes the place of the coefficients E."""

from __future__ import annotations

import torch.nn.functional as F
from torch import Tensor, nn

from napari_psr_sci.method.problem import NETWORK_BANDS


class _Pair(nn.Module):
    """Two convolutions beside a linear one."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second, self.linear = (
            nn.Conv2d(width, outputs, 3, padding=1) for width in (inputs, outputs, inputs)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.silu(self.second(F.silu(self.first(x)))) + self.linear(x)


class _Gate(nn.Module):
    """Scales each channel, judging by the means and the peaks of the image's four quarters."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(width, width // 2, 1, bias=False)
        self.excite = nn.Conv2d(width // 2, width, 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        means, peaks = F.adaptive_avg_pool2d(x, 2), F.adaptive_max_pool2d(x, 2)
        return x * self.excite(F.silu(self.squeeze(means)) + F.silu(self.squeeze(peaks))).sigmoid()


class _Fork(nn.Module):
    def __init__(self, long: list[nn.Module], short: list[nn.Module], width: int) -> None:
        super().__init__()
        self.long, self.short = nn.Sequential(*long), nn.Sequential(*short)
        self.join = _Pair(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(self.long(x) + self.short(x))


class PaperURSe(nn.Module):
    """`encode` takes ``(N, 28, H, W)`` to ``(N, 3, 2H, 2W)``, and `decode` takes it back."""

    def __init__(self) -> None:
        super().__init__()
        bands, double = NETWORK_BANDS, nn.Upsample(scale_factor=2, mode="bilinear")
        self.encode = _Fork(
            [
                _Gate(bands),
                _Pair(bands, 21),
                _Gate(21),
                double,
                _Pair(21, 9),
                _Gate(9),
                _Pair(9, 3),
            ],
            [_Gate(bands), _Pair(bands, 3), double],
            3,
        )
        halve = [nn.Conv2d(9, 21, 2, stride=2), nn.SiLU(), _Pair(21, 21)]
        self.decode = _Fork(
            [_Pair(3, 9), _Gate(9), *halve, _Gate(21), _Pair(21, bands), _Gate(bands)],
            [nn.Conv2d(3, 3, 2, stride=2), _Pair(3, bands), _Gate(bands)],
            bands,
        )
