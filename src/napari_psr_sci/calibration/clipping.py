"""What no curve can undo in an overexposed mask file: the values that were clipped.

A clipped pixel's true value shows in its neighbours. So a small network takes each pixel's
surroundings in the file to what the mask still gets wrong there. It has far too few weights to hold
a scene, and the scene has nothing to do with the mask, so one capture can teach it.
"""

from __future__ import annotations

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor, nn
from torch.optim.adam import adam

from napari_psr_sci.calibration.levels import estimate_black_level
from napari_psr_sci.calibration.tiles import Tiles
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.physics.measurement import Measurement

_FILTER = np.outer([1, -0.6], [1, -0.8])
"""It keeps more of the coarse errors than `MASK_FILTER`, as those become false texture."""
_HALO, _WIDTH = 2, 16
_STEPS, _TILES_A_STEP, _RATE = 160, 12, 0.02
_HELD_OUT = 6
"""One tile in this many."""
_LEAST_GAIN = 0.003
"""In the misfit of tiles that the network has not seen."""
_CAUTION = 2
"""The price of a change's square. Smooth spectra hide most of a mask's errors from the tiles."""
_SHADING = 65
"""Pixels. One capture cannot tell a mask's shading from the scene's, so that is left as it was."""


class _Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.around = nn.Conv2d(2, _WIDTH, 2 * _HALO + 1)
        self.place = nn.Conv2d(3, _WIDTH, 1, bias=False)
        last = nn.Conv2d(_WIDTH, 1, 1)
        for each in last.parameters():
            nn.init.zeros_(each)
        self.rest = nn.Sequential(nn.SiLU(), nn.Conv2d(_WIDTH, _WIDTH, 1), nn.SiLU(), last)

    def forward(self, file: Tensor, place: Tensor) -> Tensor:
        """`file` has a halo, and is 1 where open. `place` is y and x in the field, from -1 to 1."""
        values = 2 * torch.stack([file, file.clamp(0, 1) ** 8], -1).movedim(-1, 1) - 1
        place = torch.cat([place, place.square().sum(1, keepdim=True)], 1)
        change: Tensor = self.rest(self.around(values) + self.place(place))
        return change[:, 0]


@torch.inference_mode(False)
def unclipped(measurement: Measurement, file: Floats, opening: float) -> Floats | None:
    """The measurement's 2-D mask, put right; None if that explains the snapshot no better.

    `file` is the mask before any blur or curve, over `opening`, its open level.
    """
    mask = measurement.mask
    tiles = Tiles(measurement.less(estimate_black_level(measurement)), _FILTER)
    padded = torch.tensor(np.pad(file[0], _HALO, "edge"))
    place = torch.stack(
        torch.meshgrid(*(torch.linspace(-1, 1, n) for n in file.shape[1:]), indexing="ij")
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = _Network()
        if not _fit(network, tiles, mask, padded, place, opening):
            return None
    with torch.no_grad():
        changed = mask + opening * network(padded[None], place[None]).numpy()
    before, after = (ndimage.uniform_filter(each[0], _SHADING) for each in (mask, changed))
    return np.where(after > before / 2, changed * before / np.maximum(after, 1e-9), mask)


def _fit(
    network: _Network, tiles: Tiles, mask: Floats, file: Tensor, place: Tensor, unit: float
) -> bool:
    """Whether it gains enough."""
    fit, span = tiles.fit(mask), math.ceil(max(tiles.shifts))
    height, width = tiles.shape

    def seen(image: Tensor, halo: int = 0) -> Tensor:
        """The part of a mask's image whose light falls on each tile."""
        rows = F.pad(image, (span, span)).unfold(0, height + 2 * halo, 1)
        return rows.unfold(1, width + span + 2 * halo, 1)[tiles.top, tiles.left]

    windows, inside = seen(file, _HALO), seen(torch.ones(mask.shape[1:]))
    centres = place[
        :, tiles.top + height // 2, (tiles.left + (width - span) // 2).clamp(0, mask.shape[2] - 1)
    ]
    lags = torch.arange(width) + span - torch.arange(width + span)[:, None]
    taps = (1 - (lags - torch.tensor(tiles.shifts).float()[:, None, None]).abs()).clamp(min=0)
    shears = unit * torch.tensordot(fit.spectra, taps, 1)

    def misfit(some: Tensor) -> Tensor:
        change = network(windows[some], centres.T[some, :, None, None]) * inside[some]
        left = fit.residual[some] - tiles.observe((change @ shears[some])[:, None], some)[:, 0]
        price: Tensor = _CAUTION * change.square().mean()
        return (left.square().mean(1) / fit.variance[some]).log().mean() + price

    weights: list[Tensor] = list(network.parameters())
    means, squares = ([torch.zeros_like(each) for each in weights] for _ in range(2))
    counts = [torch.zeros(()) for _ in weights]
    held, shown = torch.arange(len(windows)).tensor_split([len(windows) // _HELD_OUT])
    with torch.no_grad():
        before = misfit(held)
    for step in range(_STEPS):
        with torch.enable_grad():
            loss = misfit(shown[torch.randint(len(shown), (_TILES_A_STEP,))])
        # The class `Adam` would import torch's compiler, which takes as long as this whole fit.
        with torch.no_grad():
            adam(
                weights, list(torch.autograd.grad(loss, weights)), means, squares, [], counts,
                lr=_RATE * min(2 * (1 - step / _STEPS), 1), beta1=0.9, beta2=0.95, eps=1e-8,
                weight_decay=0, amsgrad=False, maximize=False,
            )  # fmt: skip
    with torch.no_grad():
        return float(before - misfit(held)) > _LEAST_GAIN
