"""Where a snapshot lies on the sensor, and the shear that makes its dispersion follow the rows."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from napari_psr_sci.core.arrays import Array, Flags, Floats, as_numbers, describe_shape
from napari_psr_sci.core.geometry import MIN_BANDS, Direction, Geometry
from napari_psr_sci.core.region import Region
from napari_psr_sci.errors import InputError

_LOBES = 4
"""Of the Lanczos kernel, which keeps the contrast of a mask's pattern."""
_RING = 8, 32
"""Pixels from the snapshot: beyond its blur, and within any glare round it."""


def turning(direction: Direction) -> Geometry:
    """A geometry that serves only to turn arrays to and from the canonical frame."""
    return Geometry.even(MIN_BANDS, 0, direction)


@dataclass(frozen=True)
class Crop:
    """All but `sensor` is canonical: of the frame turned so that the dispersion is to the right.

    A tilted dispersion is put right by sliding each column up or down. The snapshot and the mask
    gain `margin` rows on either side for that, and the cube is slid back and loses them again.
    """

    sensor: tuple[int, int]
    """The shape of a whole frame."""
    direction: Direction
    corner: tuple[int, int]
    """(y, x) of the scene in the first band."""
    scene: tuple[int, int]
    span: int
    tilt: float = 0.0
    """Degrees by which later bands head toward later rows."""

    @property
    def margin(self) -> int:
        return math.ceil(abs(self._slides(0, 1)[0]))

    def check(self, shape: tuple[int, ...], name: str) -> None:
        if shape[-2:] != self.sensor:
            raise InputError(
                f"{name} is {describe_shape(shape)}, but this profile is for whole frames of "
                f"{describe_shape(self.sensor)}. Give the frame uncropped and unbinned, "
                "or calibrate again at this size."
            )

    def cut(self, frames: Array, name: str) -> Floats:
        """The snapshot in a whole frame, or in each of a stack. It is NaN beyond the sensor."""
        self.check(np.shape(frames), name)
        turn, width = turning(self.direction), self.scene[1] + self.span
        frames = turn.to_canonical(as_numbers(frames, name))
        return np.ascontiguousarray(turn.from_canonical(self.shear(frames, self.corner, width)))

    def surround(self) -> Flags:
        """The sensor's unlit pixels in a ring round the snapshot."""
        corners = np.concatenate([self.outline(), self.outline(self.span)])
        y, x = (
            np.maximum(low - np.arange(side), np.arange(side) - high)
            for side, low, high in zip(self.sensor, corners.min(0), corners.max(0), strict=True)
        )
        near, far = _RING
        return np.outer(y < far, x < far) & ~np.outer(y < near, x < near)

    def shear(self, image: Floats, corner: tuple[int, int], width: int) -> Floats:
        """`width` columns of a canonical image, whose scene begins at `corner`, made level."""
        top, rows = corner[0] - self.margin, self.scene[0] + 2 * self.margin
        columns = np.arange(corner[1], corner[1] + width)
        inside = columns.clip(0, image.shape[-1] - 1)
        level = _slide(image[..., inside], top + self._slides(0, width), rows)
        source = top + np.arange(rows)[:, None] + self._slides(0, width).round()
        level[..., (inside != columns) | (source < 0) | (source >= image.shape[-2])] = np.nan
        return level

    def widened(self, region: Region) -> Region:
        """The part of the level cube that a region of the scene is made from."""
        rows, columns = self._box(region)
        inside = np.zeros((self.scene[0] + 2 * self.margin, self.scene[1]), bool)
        inside[rows.start : rows.stop + 2 * self.margin, columns] = True
        y, x = _extent(turning(self.direction).from_canonical(inside))
        return Region(y.start, x.start, y.stop, x.stop)

    def unshear(self, array: Floats, region: Region | None = None, zoom: int = 1) -> Floats:
        """A level ``(..., y, x)`` result, of the scene or a `widened` region, made upright."""
        if not self.tilt:
            return array
        turn, first = turning(self.direction), self._box(region)[1].start if region else 0
        array = turn.to_canonical(array)
        slides = np.repeat(self.margin - self._slides(first, array.shape[-1] // zoom), zoom)
        rows = array.shape[-2] - 2 * zoom * self.margin
        upright = _slide(array, zoom * slides, rows, confined=True)
        return np.ascontiguousarray(turn.from_canonical(upright))

    def level(self, array: Floats) -> Floats:
        """The reverse of `unshear`, for the whole scene. The edge rows repeat into the margin."""
        turn, rows = turning(self.direction), self.scene[0] + 2 * self.margin
        slides = self._slides(0, self.scene[1]) - self.margin
        return turn.from_canonical(_slide(turn.to_canonical(array), slides, rows))

    @property
    def levelling(self) -> Floats:
        """The 3 x 3 matrix that takes the upright cube's ``(y, x, 1)`` to the level cube's."""
        first, second = self._slides(0, 2)
        if self.direction in ("left", "up"):
            first, second = -first, -second
        matrix = np.array([[1, first - second, self.margin - first], [0, 1, 0], [0, 0, 1]])
        return matrix[[1, 0, 2]][:, [1, 0, 2]] if self._vertical else matrix

    def outline(self, shift: float = 0.0) -> Floats:
        """The sensor's (y, x) of the scene's four corners, in the band at this shift."""
        start = np.add(self.corner, (shift * math.tan(math.radians(self.tilt)), shift)) - 0.5
        corners = start + np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * self.scene
        if self.direction in ("left", "up"):
            corners[:, 1] = self.sensor[not self._vertical] - 1 - corners[:, 1]
        return np.asarray(corners[:, ::-1] if self._vertical else corners)

    @property
    def origin(self) -> tuple[int, int]:
        """The sensor's (y, x) of the cube's first pixel, in the first band."""
        y, x = np.ceil(self.outline().min(0)).astype(int).tolist()
        return y, x

    @property
    def mask_origin(self) -> tuple[int, int]:
        """That of the mask, which has the margin."""
        y, x = self.origin
        return (y, x - self.margin) if self._vertical else (y - self.margin, x)

    @property
    def shape(self) -> tuple[int, int]:
        """The cube's (y, x), the sensor's way up."""
        return self.scene[::-1] if self._vertical else self.scene

    @property
    def _vertical(self) -> bool:
        return self.direction in ("down", "up")

    def _slides(self, first: int, count: int) -> Floats:
        from_middle = np.arange(first, first + count) - (self.scene[1] - 1) / 2
        return from_middle * math.tan(math.radians(self.tilt))

    def _box(self, region: Region) -> tuple[slice, slice]:
        inside = np.zeros(self.scene, bool)
        top, left, bottom, right = (max(edge, 0) for edge in vars(region).values())
        turning(self.direction).from_canonical(inside)[top:bottom, left:right] = True
        if not inside.any():
            raise InputError("The region lies outside the scene.")
        return _extent(inside)


def _extent(flags: Array) -> tuple[slice, slice]:
    y, x = (np.flatnonzero(flags.any(axis)) for axis in (1, 0))
    return slice(int(y[0]), int(y[-1]) + 1), slice(int(x[0]), int(x[-1]) + 1)


def _slide(image: Floats, starts: Floats, rows: int, confined: bool = False) -> Floats:
    """`rows` rows of each column, from its own fractional start.

    The edge rows repeat: the image's, or if `confined` those of the part that is taken.
    """
    whole = np.round(starts).astype(int)
    taps = np.arange(-_LOBES, _LOBES + 1) if (starts != whole).any() else np.zeros(1, int)
    apart = taps[:, None] - (starts - whole)
    weights = np.sinc(apart) * np.sinc(apart / _LOBES) * (np.abs(apart) < _LOBES)
    weights = (weights / weights.sum(0)).astype(np.float32)
    slid = np.zeros((*image.shape[:-2], rows, len(starts)), np.float32)
    for start in np.unique(whole):
        run = slice(*np.flatnonzero(whole == start)[[0, -1]] + [0, 1])
        for tap, weight in zip(taps, weights, strict=True):
            taken = tap + np.arange(rows)
            taken = taken.clip(0, rows - 1) if confined else taken
            slid[..., run] += weight[run] * image[..., run].take(start + taken, -2, mode="clip")
    return slid
