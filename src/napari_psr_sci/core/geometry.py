"""Where the prism puts each band."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.errors import InputError

Direction: TypeAlias = Literal["right", "left", "down", "up"]
DIRECTIONS: tuple[Direction, ...] = get_args(Direction)
OPPOSITE: dict[Direction, Direction] = {
    "right": "left",
    "left": "right",
    "down": "up",
    "up": "down",
}
MIN_BANDS, MAX_BANDS = 8, 64


@dataclass(frozen=True)
class Geometry:
    """Band ``b`` lands ``shifts[b]`` pixels from the first, toward `direction` as displayed."""

    shifts: tuple[float, ...]
    direction: Direction = "right"

    def __post_init__(self) -> None:
        check_bands(len(self.shifts))
        if self.direction not in DIRECTIONS:
            raise InputError(
                f"The direction is one of {', '.join(DIRECTIONS)}; got {self.direction!r}."
            )
        if not (
            np.isfinite(self.shifts).all()
            and self.shifts[0] == 0
            and min(np.diff(self.shifts)) >= 0
        ):
            raise InputError(
                "The shifts must be numbers that all rise, or all fall, from band to band."
            )

    @classmethod
    def of(cls, shifts: Sequence[float], direction: Direction) -> Geometry:
        """From shifts that start anywhere. Those that fall go to the left, or upward."""
        check_bands(len(shifts))
        sign = -1 if shifts[-1] < shifts[0] else 1
        if sign < 0 and direction in ("right", "down"):
            direction = OPPOSITE[direction]
        return cls(
            tuple(sign * (float(shift) - float(shifts[0])) + 0.0 for shift in shifts), direction
        )

    @classmethod
    def even(cls, bands: int, step: float, direction: Direction = "right") -> Geometry:
        check_bands(bands)
        return cls.of([round(band * float(step), 6) for band in range(bands)], direction)

    @property
    def bands(self) -> int:
        return len(self.shifts)

    @property
    def span(self) -> int:
        """How many pixels longer than the scene the snapshot is."""
        return math.ceil(self.shifts[-1])

    @property
    def step(self) -> float | None:
        """The shift from each band to the next, if that is the same for all."""
        steps = np.diff(self.shifts)
        return float(steps[0]) if np.ptp(steps) < 1e-4 else None

    def to_canonical(self, array: Array) -> Array:
        """A view of an ``(..., y, x)`` array in which the dispersion is to the right."""
        array = array.swapaxes(-1, -2) if self.direction in ("down", "up") else array
        return array[..., ::-1] if self.direction in ("left", "up") else array

    def from_canonical(self, array: Array) -> Array:
        array = array[..., ::-1] if self.direction in ("left", "up") else array
        return array.swapaxes(-1, -2) if self.direction in ("down", "up") else array

    def __str__(self) -> str:
        if not self.span:
            return f"{self.bands} bands, no shear"
        amount = f"over {self.shifts[-1]:g} px" if self.step is None else f"at step {self.step:.4g}"
        return f"{self.bands} bands {amount}, dispersed {self.direction}"


def check_bands(bands: int) -> None:
    if not MIN_BANDS <= bands <= MAX_BANDS:
        raise InputError(f"An instrument has {MIN_BANDS} to {MAX_BANDS} bands; this has {bands}.")
