"""What real optics and sensors do to a batch of captures, and their mask files do not say.

Nothing here waits for the host, so all of it fits in a CUDA graph.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.physics.operator import Cassi

SUB_BANDS = 3
"""How many wavelengths in each band a continuous spectrum is simulated at."""
_FEW_PHOTONS = 10


def smear(image: Tensor, before: Tensor, after: Tensor, axis: int) -> Tensor:
    """Take these shares of each pixel from its two neighbours along an axis."""
    return image + before * (image.roll(1, axis) - image) + after * (image.roll(-1, axis) - image)


def disperse(cube: Tensor, mask: Tensor, shifts: Sequence[float]) -> Tensor:
    """The snapshot of a cube with `SUB_BANDS` wavelengths a band, each with a shift of its own.

    A band is the mean of its wavelengths, and `shifts` are those of the bands' centres. The mask
    has one plane. Light that falls beyond the first or the last band's columns is lost.
    """
    offsets = (np.arange(SUB_BANDS) - (SUB_BANDS - 1) / 2) / SUB_BANDS
    fine = (np.array(shifts)[:, None] + np.gradient(shifts)[:, None] * offsets).ravel()
    margin = math.ceil(-fine[0])
    snapshot = Cassi(mask, (fine + margin).round(6).tolist()).forward(cube) / SUB_BANDS
    return snapshot[..., margin : margin + mask.shape[-1] + math.ceil(shifts[-1])]


def fibre_bundle(like: Tensor) -> Tensor:
    """``(N, 1, H, W)`` from -1 to 1: the bright cores of an imaging bundle, 2.5 to 8 px apart.

    They lie on a hexagonal lattice that wanders, as drawn fibres do.
    """
    count, _, height, width = like.shape
    pitch, turn = torch.rand(2, count, 1, 1, 1, device=like.device)
    knots = torch.randn(count, 2, height // 12 + 2, width // 12 + 2, device=like.device)
    wander = F.interpolate(knots, (height, width), mode="bicubic")
    y = torch.arange(height, device=like.device)[:, None] + wander[:, :1]
    x = torch.arange(width, device=like.device) + wander[:, 1:]
    angles = math.pi / 3 * (turn + torch.arange(3, device=like.device)[:, None, None])
    frequency = 4 * math.pi / math.sqrt(3) / (2.5 * 3.2**pitch)
    waves = torch.cos(frequency * (x * angles.cos() + y * angles.sin())).sum(1, keepdim=True)
    return (waves - 0.75) / 2.25


def count_photons(expected: Tensor) -> Tensor:
    """Poisson counts, or their normal approximation where many photons are expected.

    It inverts the distribution itself, because MPS has long lacked `torch.poisson`.
    """
    few = expected.clamp(1e-9, _FEW_PHOTONS)[..., None]
    counts = torch.arange(3 * _FEW_PHOTONS, device=expected.device)
    chances = (counts * few.log() - few - counts.clamp(min=1).log().cumsum(0)).exp()
    exact = (chances.cumsum(-1) < torch.rand_like(few)).sum(-1)
    normal = expected + expected.clamp(min=0).sqrt() * torch.randn_like(expected)
    return torch.where(expected < _FEW_PHOTONS, exact, normal)
