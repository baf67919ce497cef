"""The coarse search: whether a mask is in a snapshot, and on which rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import fft, ndimage
from torch import Tensor

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.physics.measurement import Measurement

MAX_SHIFT = 8
MAX_ROTATION = 1.2
MAX_SCALE = 0.015
_BLOCK = 32


@dataclass(frozen=True)
class Match:
    """The best placement of a mask across the dispersion."""

    significance: float
    """Standard deviations above chance; negative where the mask is inverted."""
    shift: float
    rotation: float
    scale: float


def match_rows(measurement: Measurement) -> Match:
    """Correlate the snapshot's streaks with those that the mask would give a flat scene.

    Dispersion smears the mask along x, so only displacement in y shows here. Rotation makes it
    grow along x, and magnification along y.
    """
    seen = _streaks(measurement.snapshot) * torch.tensor(measurement.valid)
    flat = measurement.flat_response()
    expected = _streaks(flat) / max(float(flat.std()), 1e-20)
    height, width = seen.shape
    slopes = [
        np.linspace(-limit, limit, 2 * int(np.ceil(min(limit * size, 12))) + 1)
        for limit, size in ((np.radians(MAX_ROTATION), width), (MAX_SCALE, height))
    ]
    reach = MAX_SHIFT + 2 + int(np.ceil(slopes[0][-1] * width / 2 + slopes[1][-1] * height / 2))
    padded = F.pad(expected, (0, 0, reach, reach))
    products = (seen * padded[top : top + height] for top in range(2 * reach, -1, -1))
    blocks = torch.stack(
        [F.avg_pool2d(p[None], _BLOCK, ceil_mode=True, divisor_override=1)[0] for p in products], -1
    )
    y, x = torch.meshgrid(
        *[
            (torch.arange(n) + 0.5) * _BLOCK - size / 2
            for n, size in zip(blocks.shape[:2], seen.shape, strict=True)
        ],
        indexing="ij",
    )
    trials = torch.cartesian_prod(*map(torch.tensor, slopes)).float()
    offsets = (reach + trials[:, :1] * x.flatten() + trials[:, 1:] * y.flatten()).round().long()
    windows = F.pad(blocks.flatten(0, 1), (2 * MAX_SHIFT, 2 * MAX_SHIFT))
    windows = windows.unfold(1, 4 * MAX_SHIFT + 1, 1)
    every = torch.arange(len(windows))
    scores = torch.stack([windows[every, row.clamp(0, 2 * reach)].sum(0) for row in offsets])
    # Chance is measured with the expected streaks far out of place.
    decoys = np.linspace(0.15, 0.85, 48) * height
    chance = (
        torch.stack([(seen * expected.flip(1).roll(int(d), 0)).sum() for d in decoys])
        .square()
        .mean()
        .sqrt()
    )
    scores = scores[:, MAX_SHIFT - 1 : 3 * MAX_SHIFT + 2] / (chance + 1e-20)
    trial, column = divmod(int(scores.abs().argmax()), scores.shape[1])
    rotation, scale = trials[trial].tolist()
    return Match(
        float(scores[trial, column]), column - MAX_SHIFT - 1, float(np.degrees(rotation)), 1 + scale
    )


def match_lines(measurement: Measurement) -> Match:
    """Correlate the snapshot with a 2-D mask itself, which shows in it under narrow-band light."""
    seen = _streaks(measurement.snapshot).numpy() * measurement.valid
    shape = [fft.next_fast_len(size + 2 * MAX_SHIFT, real=True) for size in seen.shape]
    pattern = fft.rfft2(_streaks(measurement.mask[0]).numpy(), shape)
    overlaps = fft.irfft2(fft.rfft2(seen, shape) * pattern.conj(), shape)
    overlaps = overlaps[:, np.arange(-MAX_SHIFT, measurement.span + MAX_SHIFT + 1)]
    rows = np.arange(-MAX_SHIFT - 1, MAX_SHIFT + 2)
    near, far = overlaps[rows], np.delete(overlaps, rows, 0)
    row, column = np.unravel_index(np.abs(near).argmax(), near.shape)
    # Chance is the highest of all the far overlaps, which is some four standard deviations.
    chance = np.abs(far).max(initial=0) / 3.5 if len(far) > len(near) else np.inf
    return Match(float(near[row, column] / (chance + 1e-20)), int(rows[row]), 0.0, 1.0)


def _streaks(image: Floats) -> Tensor:
    """Detail along y, evened out so that no bright object outvotes the rest."""
    detail = image - ndimage.gaussian_filter1d(image, 2, axis=0)
    energy = ndimage.uniform_filter(detail * detail, 15)
    return torch.tensor(detail / np.sqrt(energy + 0.5 * energy.mean() + 1e-30))
