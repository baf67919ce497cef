"""The sensor's noise."""

from __future__ import annotations

from torch import Tensor

SHOT_SHARE = 0.7
"""The part of a camera's noise variance taken to grow with the signal; the networks' convention."""


def noise_variance(
    snapshot: Tensor, level: Tensor | float, shot_share: Tensor | float = SHOT_SHARE
) -> Tensor:
    """Each pixel's variance, for noise whose RMS is `level` times the snapshot's.

    `shot_share` of the variance is proportional to the signal, and the rest is constant.
    """
    signal = snapshot.clamp(min=0)
    relative = signal / signal.mean((-2, -1), keepdim=True).clamp(min=1e-30)
    power = snapshot.square().mean((-2, -1), keepdim=True)
    return level**2 * power * (shot_share * relative + 1 - shot_share)
