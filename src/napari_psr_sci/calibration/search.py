"""The coarse search: which way up the mask is, where it lies to a pixel, and the step."""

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


def dispersion_profile(measurement: Measurement) -> Floats:
    """How much of the mask lands at each offset: the scene's mean spectrum, as the prism lays it.

    The mask is 2-D and in place to a pixel in y. The offsets run `MAX_SHIFT` past both ends.
    """
    margin = MAX_SHIFT
    shape = [fft.next_fast_len(size + margin, real=True) for size in measurement.snapshot.shape]
    mask = measurement.mask[0]
    seen = fft.rfft2(_streaks(measurement.snapshot).numpy(), shape)
    pattern = fft.rfft2(_streaks(mask).numpy(), shape)
    power = ndimage.uniform_filter(np.abs(pattern) ** 2, 15, mode=("wrap", "mirror"))
    profile = fft.irfft2(seen * pattern.conj() / (power + 3e-3 * power.mean()), shape)
    span = measurement.snapshot.shape[1] - mask.shape[1]
    return np.roll(profile, (1, margin), (0, 1))[:3, : span + 1 + 2 * margin].sum(0)


def comb_strength(profile: Floats, period: float) -> float:
    """How far a profile is a comb of this period: 1 for a perfect one, 0 for a smooth one."""
    wave = np.exp(2j * np.pi * np.arange(len(profile)) / period)
    return float(abs(profile @ wave) / max(abs(profile.sum()), 1e-20))


def _streaks(image: Floats) -> Tensor:
    """Detail along y, evened out so that no bright object outvotes the rest."""
    detail = image - ndimage.gaussian_filter1d(image, 2, axis=0)
    energy = ndimage.uniform_filter(detail * detail, 15)
    return torch.tensor(detail / np.sqrt(energy + 0.5 * energy.mean() + 1e-30))
