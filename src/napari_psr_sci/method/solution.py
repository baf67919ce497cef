"""What the method gives for a problem."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from napari_psr_sci.core.cube import Cube

if TYPE_CHECKING:
    from napari_psr_sci.method.scene_spectra import SceneSpectra

BAND_FACTOR = 1.645
"""Deviations of a normal error that hold nine values in ten."""


@dataclass
class Solution:
    """A `Reconstruction`'s arrays as ``(1, C, H, W)`` tensors, in a problem's axes and units."""

    cube: Tensor
    prediction: Tensor
    uncertainty: Tensor | None = None
    interval: Tensor | None = None
    residual: Tensor | None = None
    spread: Tensor | None = None
    subspace_before: Tensor | None = None
    subspace_after: Tensor | None = None
    mask: Tensor | None = None
    """The mask with its gaps filled, if it has any."""
    std: Tensor | None = None
    """The deviation that a data step takes each value to have, until the spectra are fitted."""
    spectra: SceneSpectra | None = None

    def tensors(self) -> dict[str, Tensor]:
        return {name: each for name, each in vars(self).items() if isinstance(each, Tensor)}

    def map(self, change: Callable[[Tensor], Tensor]) -> Solution:
        changed: dict[str, Any] = {name: change(each) for name, each in self.tensors().items()}
        return replace(self, **changed)

    def judged_by(self, other: Solution) -> Solution:
        """With the error maps of another solution, widened by the distance between the cubes."""
        assert other.uncertainty is not None
        assert other.interval is not None
        apart = (self.cube - other.cube).square()
        return replace(
            self,
            uncertainty=(other.uncertainty.square() + apart.mean(1, keepdim=True)).sqrt(),
            interval=(other.interval.square() + 2 * apart).sqrt(),
            mask=other.mask,
        )


class SampleMean:
    """The running mean of diffusion samples, each a subspace image and a change to the cube."""

    def __init__(self) -> None:
        self._count = 0
        self._totals: list[Tensor] = []

    def add(self, image: Tensor, change: Tensor) -> None:
        terms = [image, change, change.square().mean(1, keepdim=True)]
        self._totals = list(map(torch.add, self._totals, terms)) or terms
        self._count += 1

    def added_to(self, initial: Solution, before: Tensor, detail: float) -> Solution:
        """`before` is its subspace image, and `detail` the share of the change that is kept."""
        image, change, power = (total / self._count for total in self._totals)
        spread = None
        if self._count > 1:
            variance = (power - change.square().mean(1, keepdim=True)).clamp(min=0)
            spread = (variance * (self._count / (self._count - 1))).sqrt()
        return replace(
            initial,
            cube=initial.cube.add(change, alpha=detail),
            spread=spread,
            subspace_before=before,
            subspace_after=torch.lerp(before, image, detail),
        )


def preview_of(cube: Callable[[], Tensor]) -> Callable[[], Cube]:
    """For `Progress`. It is still in the problem's axes and units."""
    return lambda: Cube(cube()[0].cpu().numpy())
