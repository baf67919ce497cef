"""Finding what plainly differs between a guide and the unguided cube."""

from __future__ import annotations

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.method.problem import mix
from napari_psr_sci.reconstruction.guide.filters import blur, enlarged, grown, ramp
from napari_psr_sci.reconstruction.guide.scene import Unguided, mean_square, regression, unit_scale

_ROUNDS = 3
_OUTLYING = (5.0, 7.0)
"""In typical misses: where a difference starts to count, and where it is in full doubt."""
_ODD = (2.5, 4.0)
"""The same for a difference that only the snapshot may let into the cube."""
_SHADED = 0.6
"""Shading is corrected if that leaves less than this share of the miss."""


@dataclass(frozen=True)
class Screened:
    guide: Tensor
    """With an RMS near 1, and its shading corrected."""
    gain: Tensor
    """What it was multiplied by for that."""
    expected: Tensor
    """What the unguided cube would have its camera see."""
    doubt: Tensor
    """``(1, 1, H, W)``, 0 to 1. Either the guide is wrong there, or the cube has missed a thing."""
    oddness: Tensor
    """As `doubt`, but of smaller differences too."""

    def trusted(self, trust: Tensor) -> Tensor:
        return torch.lerp(self.expected, self.guide, trust)


def screened(scene: Unguided, guide: Tensor, usable: Tensor) -> Screened:
    scale = unit_scale(guide, usable)
    guide = guide * scale
    maps = torch.cat([scene.maps, torch.ones_like(usable)], 1)
    covered = _softened(usable)
    soft, soft_maps, error = (
        _softened(each * usable) / (covered + 1e-6) for each in (guide, maps, scene.error)
    )
    # The cube's error, in the guide's units, and what two cameras differ by anyway.
    brightness = mean_square(soft).sqrt()
    ratio = brightness.sum() / (soft_maps[:, :1].abs().sum() + 1e-30) * scene.cube.shape[1] ** 0.5
    leeway = ratio * error + 0.05 * brightness + 0.02
    weights = covered / leeway
    for _ in range(_ROUNDS):
        response = regression(*((each * weights)[0].flatten(1) for each in (soft, soft_maps)))
        expected = mix(response, soft_maps)
        gain = _shading(soft, expected, weights)
        miss = mean_square(soft * gain - expected).sqrt() / leeway
        typical = _typical(miss, covered * brightness.clamp(max=1))
        miss = miss / typical
        weights = covered / leeway / (1 + (miss / 3) ** 2)
    doubt, oddness = (
        enlarged(grown(ramp(miss, *levels) * (covered > 0.1), 1), 2) for levels in (_OUTLYING, _ODD)
    )
    gain = enlarged(gain, 2)
    return Screened(guide * gain, scale * gain, mix(response, maps), doubt, oddness)


def _softened(images: Tensor) -> Tensor:
    return blur(F.avg_pool2d(images, 2), 0.8)


def _typical(miss: Tensor, weights: Tensor) -> Tensor:
    """A weighted mean that a few large misses do not sway."""
    return ((miss.sqrt() * weights).sum() / (weights.sum() + 1e-30)).square().clamp(min=0.05)


def _shading(guide: Tensor, expected: Tensor, weights: Tensor) -> Tensor:
    """The quadratic gain that takes the guide to what is expected, if the cameras differ so."""
    y, x = torch.meshgrid(
        *(torch.linspace(-1, 1, side, device=guide.device) for side in guide.shape[2:]),
        indexing="ij",
    )
    terms = torch.stack([torch.ones_like(y), y, x, y * y, y * x, x * x])[None]
    seen, wanted = (each.mean(1, keepdim=True) * weights for each in (guide, expected))
    gain = mix(regression(wanted[0].flatten(1), (terms * seen)[0].flatten(1)), terms).clamp(0.2, 5)
    better = (gain * seen - wanted).norm() < _SHADED * (seen - wanted).norm()
    return torch.where(better, gain, 1.0)
