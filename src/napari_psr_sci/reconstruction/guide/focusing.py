"""Giving a guide the sharpness of the scene that the snapshot saw.

The unguided cube is soft, but what detail it does show has about its true contrast. So the guide's
contrast in that same detail, frequency by frequency, is the transfer function between the cameras.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from napari_psr_sci.core.arrays import Flags, Floats
from napari_psr_sci.reconstruction.guide.filters import blur
from napari_psr_sci.reconstruction.guide.fitting import GlobalFit
from napari_psr_sci.reconstruction.guide.scene import Unguided
from napari_psr_sci.reconstruction.guide.screening import Screened

_BLURS = np.arange(-2.5, 5, 0.05)
"""Deviations of a Gaussian, in the cube's pixels. Below 0 the guide is the sharper."""
_ALIKE = (-0.42, 0.62)
"""The global fit takes up so small a difference."""
_SURE, _BETTER = 1.4, 0.9
"""Equally sharp cameras can read nearly so much, so less must cut the fit's miss to this share."""
_SHOWN, _MISSED, _NOISY = (0.015, 0.16), (0.03, 0.1), (0.45, 1.0)
"""In cycles a pixel: where the unguided cube has detail, where it errs, and where noise is all."""
_KNEE = 0.15
"""The frequency past which the unguided cube's error falls off."""
_FLOOR, _CAUTION = 0.002, 4.0
"""Of the noise over that error: the least that is assumed, and a factor on what is measured."""


@dataclass(frozen=True)
class Focused:
    guide: Tensor
    blur: float
    """What was undone; 0 if the guide is as it was."""
    lost: float
    """The share of the unguided cube's squared error that is too fine for the guide to show."""


def focused(scene: Unguided, seen: Screened, usable: Tensor) -> Focused:
    """A Wiener filter undoes the blur. The unguided cube gives the detail that it has wiped out."""
    rows, columns = (np.arange(side, dtype=np.float32) / (2 * side) for side in usable.shape[2:])
    frequency = np.hypot(rows[:, None], columns)
    sigma = _relative_blur(seen, usable, frequency)
    guide, unchanged = seen.trusted(usable), Focused(seen.guide, 0.0, 0.0)
    if _ALIKE[0] < sigma < _ALIKE[1]:
        return unchanged

    def better(changed: Tensor) -> bool:
        fit = GlobalFit(scene, usable * (1 - seen.doubt), guide.shape[1] == 1)
        return fit.miss(changed) < _BETTER * fit.miss(guide)

    def image(waves: Floats) -> Tensor:
        return torch.tensor(fft.idctn(waves, axes=(1, 2), norm="ortho"))[None].to(usable)

    transfer = _transfer(abs(sigma), frequency)
    if sigma < 0:
        softened = image(transfer * _waves(guide))
        return Focused(softened, sigma, 0.0) if better(softened) else unchanged
    news = _waves((seen.guide - image(transfer * _waves(seen.expected))) * usable)
    noise, missed = (np.square(news[:, _in(frequency, band)]).mean() for band in (_NOISY, _MISSED))
    fineness = np.square(frequency / _KNEE)
    wiener = transfer / (transfer**2 + (_FLOOR + _CAUTION * noise / (missed + 1e-30)) * fineness)
    # The unguided cube's detail was fitted to the snapshot, so it has no part in the test.
    if sigma < _SURE and not better(image(wiener * _waves(guide))):
        return unchanged
    lost = np.average(1 - wiener * transfer, weights=(1 + fineness) ** -2)
    return Focused(seen.expected + image(wiener * news), sigma, float(lost))


def _relative_blur(seen: Screened, usable: Tensor, frequency: Floats) -> float:
    """The one under which the guide's detail correlates best with the unguided cube's."""
    pair = torch.cat([seen.guide.mean(1, True), seen.expected.mean(1, True)], 1) * usable
    inner = blur(usable, 3)
    detail = (pair - blur(pair, 3) / (inner + 1e-6)) * usable * inner**4
    shown = _in(frequency, _SHOWN)
    (guide, expected), rings = _waves(detail)[:, shown], np.rint(500 * frequency[shown]).astype(int)
    shared, power = (np.bincount(rings, each * expected) for each in (guide, expected))
    if not shared.sum() > 0:
        return 0.0
    transfers = np.array([_transfer(each, np.arange(len(power)) / 500) for each in _BLURS])
    return float(_BLURS[np.argmax(transfers @ shared / np.sqrt(transfers**2 @ power))])


def _transfer(sigma: float, frequency: Floats) -> Floats:
    return np.exp(-2 * math.pi**2 * sigma * abs(sigma) * frequency**2)


def _waves(images: Tensor) -> Floats:
    """The cosine transform, in which a blur with mirrored edges is a product."""
    waves: Floats = fft.dctn(images[0].cpu().numpy(), axes=(1, 2), norm="ortho")
    return waves


def _in(frequency: Floats, band: tuple[float, float]) -> Flags:
    return (frequency > band[0]) & (frequency < band[1])
