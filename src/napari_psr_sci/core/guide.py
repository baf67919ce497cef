"""A second camera's picture of the scene, and how it relates to the cube."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.errors import InputError


@dataclass(frozen=True, eq=False)
class Guide:
    """A second camera's picture of the scene, or for a stack its picture of each frame."""

    image: Array | str | os.PathLike[str]
    name: str = "guide"
    """For an array. A file goes by its own."""
    guess: Array | None = None
    """A 3 x 3 matrix that takes its ``(y, x, 1)`` roughly to the whole cube's pixels."""


@dataclass(frozen=True)
class ToneCurve:
    """Takes a picture's values to light: ``v**gamma * exp(a v + b v²) - black``.

    v is the value over `white`, and `bend` is (a, b).
    """

    white: float
    gamma: float = 1.0
    bend: tuple[float, float] = (0.0, 0.0)
    black: float = 0.0

    def light(self, values: Array) -> Floats:
        level = np.asarray(values, np.float32) / self.white
        bounded = level.clip(0, 1)
        bend = np.exp(bounded * (self.bend[0] + self.bend[1] * bounded))
        return np.copysign(np.abs(level) ** self.gamma, level) * bend - self.black

    @property
    def mid_gamma(self) -> float:
        """The curve's slope on logarithmic axes at half of white, its black level aside."""
        return self.gamma + (self.bend[0] + self.bend[1]) / 2


@dataclass(frozen=True)
class GuidePlacement:
    """Where a guide image lies on the cube, and how its values stand for light.

    It holds for every picture from the same camera, for as long as nothing on the rig moves.

    Attributes
    ----------
    transform : tuple
        Two rows of three, which take a guide pixel's ``(y, x, 1)`` to the cube's ``(y, x)``.
        Whole numbers are pixel centres, in the whole scene even if a region is reconstructed.
    tone : ToneCurve
        Takes the guide's values to light.
    affine : ndarray
        `transform` as the 3 x 3 matrix that a napari layer's ``affine`` takes.

    Examples
    --------
    >>> placement = GuidePlacement(((0.5, 0, -3), (0, 0.5, 4)), ToneCurve(255, 2.2))
    >>> placement.affine @ [10, 10, 1]
    array([2., 9., 1.])
    >>> GuidePlacement.from_json(placement.to_json()) == placement
    True
    """

    transform: tuple[tuple[float, ...], ...]
    tone: ToneCurve

    @classmethod
    def of(cls, affine: Array, tone: ToneCurve) -> GuidePlacement:
        return cls(tuple(map(tuple, as_affine(affine)[:2].tolist())), tone)

    @property
    def affine(self) -> Floats:
        return as_affine(self.transform)

    def moved(self, affine: Array) -> GuidePlacement:
        """On other pixels, to which a 3 x 3 matrix takes the cube's."""
        return self.of(affine @ self.affine, self.tone)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> GuidePlacement:
        try:
            tone = ToneCurve(**stored["tone"])
            first, second = tone.bend
            numbers = [tone.white, tone.gamma, first, second, tone.black]
            if not (np.isfinite(numbers).all() and min(tone.white, tone.gamma) > 0):
                raise ValueError("its tone curve is impossible")
            return cls.of(stored["transform"], replace(tone, bend=(first, second)))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The guide's stored placement is damaged ({error}).") from error

    def __str__(self) -> str:
        linear = self.affine[:2, :2]
        area = np.linalg.det(linear)
        (a, b), (c, d) = linear * [1, np.sign(area)]
        turn = round(float(np.degrees(np.arctan2(b - c, a + d))), 1) + 0.0
        return (
            f"{abs(area) ** -0.5:.2f} of its pixels to the cube's one, "
            f"{'mirrored, ' if area < 0 else ''}turned by {turn:g}°"
        )


def as_affine(transform: Any) -> Floats:
    """The 3 x 3 matrix of a plane's transform, of which the last row may be missing."""
    rows = np.asarray(transform, float)
    if not (
        rows.shape in ((2, 3), (3, 3))
        and np.isfinite(rows).all()
        and abs(np.linalg.det(rows[:2, :2])) > 1e-6
    ):
        raise InputError("A guide's transform is a 2 x 3 or 3 x 3 matrix that can be inverted.")
    return np.vstack([rows[:2], [0, 0, 1]])
