"""DAUHST, degradation-aware unfolding with a half-shuffle transformer (Cai et al., 2022)."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_psr_sci.method.problem import NETWORK_BANDS
from napari_psr_sci.models.paper import hourglass
from napari_psr_sci.models.paper.hourglass import SIDE, SPAN, WIDTHS, Hourglass

_WINDOW = 8
_PADDED_WIDTH = 320


class _HalfShuffleAttention(nn.Module):
    """Half the heads look within a window; the rest look at one place in every window.

    The first level has a single head, which looks within its window.
    """

    def __init__(self, level: int) -> None:
        super().__init__()
        width, heads, places = WIDTHS[level], max(2**level // 2, 1), _WINDOW**2
        windows = SIDE * _PADDED_WIDTH // 4**level // places
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.out = nn.Linear(width, width)
        self.near = nn.Parameter(torch.zeros(heads, places, places))
        self.far = nn.Parameter(torch.zeros(heads, windows, windows)) if level else None

    def forward(self, x: Tensor) -> Tensor:
        count, height, width, _ = x.shape
        grid = count, height // _WINDOW, _WINDOW, width // _WINDOW, _WINDOW, -1
        cells = self.norm(x).reshape(grid).transpose(2, 3)
        tokens = cells.flatten(3, 4).flatten(1, 2)
        parts = [self.query(tokens), *self.key_value(tokens).chunk(2, -1)]
        if self.far is None:
            mixed = _attend(parts, self.near)
        else:
            near, far = zip(*(part.chunk(2, -1) for part in parts), strict=True)
            across = _attend([part.transpose(1, 2) for part in far], self.far).transpose(1, 2)
            mixed = torch.cat([_attend(list(near), self.near), across], -1)
        return self.out(mixed).reshape(cells.shape).transpose(2, 3).reshape(x.shape)


def _attend(parts: list[Tensor], bias: Tensor) -> Tensor:
    """Attention within each group, for a query, key and value of ``(N, groups, tokens, C)``."""
    query, key, value = (
        part.flatten(0, 1).unflatten(-1, (len(bias), -1)).transpose(1, 2) for part in parts
    )
    mixed = F.scaled_dot_product_attention(query, key, value, bias[None])
    return mixed.transpose(1, 2).reshape(parts[0].shape)


class DAUHST(nn.Module):
    def __init__(self, stages: int = 3) -> None:
        super().__init__()
        self.begin = nn.Conv2d(2 * NETWORK_BANDS, NETWORK_BANDS, 1)
        self.survey = nn.Sequential(
            nn.Conv2d(NETWORK_BANDS, 64, 1), nn.ReLU(), nn.Conv2d(64, 64, 3, stride=2, padding=1)
        )
        self.schedule = nn.Sequential(
            nn.Conv2d(64, 64, 1),
            nn.ReLU(),
            nn.Conv2d(64, 64, 1),
            nn.ReLU(),
            nn.Conv2d(64, 2 * stages, 1),
        )
        self.stages = nn.ModuleList(
            Hourglass(NETWORK_BANDS + 1, (1, 1, 1), _HalfShuffleAttention) for _ in range(stages)
        )

    def forward(self, snapshot: Tensor, mask: Tensor) -> Tensor:
        """As `MST`. Its position tables fit 256 x 256 alone, so less is padded with darkness."""
        height, width = mask.shape[2:]
        padding, shifts = (0, SIDE - width, 0, SIDE - height), hourglass.offsets(mask)
        snapshot, code = F.pad(snapshot, padding), hourglass.sheared(F.pad(mask, padding))
        energy = code.square().sum(1, keepdim=True)
        energy = energy.masked_fill(energy == 0, 1)
        # Unlike the other predictors' estimates, this one fills the sensor's whole width.
        lying = self.begin(torch.cat([hourglass.sheared(hourglass.windows(snapshot)), code], 1))
        overview = self.survey(lying).mean((2, 3), keepdim=True)
        dampings, strengths = (F.softplus(self.schedule(overview)) + 1e-6).chunk(2, 1)
        for stage, damping, strength in zip(
            self.stages, dampings.split(1, 1), strengths.split(1, 1), strict=True
        ):
            missed = snapshot[:, None] - (code * lying).sum(1, keepdim=True)
            cube = hourglass.slid(lying + code * missed / (damping + energy), shifts, SIDE + SPAN)
            shown = torch.cat([cube, strength.expand_as(missed)], 1)
            shown = F.pad(shown, (0, _PADDED_WIDTH - SIDE - SPAN, 0, 0), mode="reflect")
            cube = cube + stage(stage.get_submodule("head")(shown))[..., : SIDE + SPAN]
            lying = hourglass.slid(cube, -shifts, SIDE + SPAN)
        return cube[..., :height, :width]
