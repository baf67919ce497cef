"""Looking at a picture on another grid. A transform is a 3 x 3 matrix on ``(y, x, 1)``."""

from __future__ import annotations

import math

import numpy as np
from scipy import ndimage

from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.guide import ToneCurve
from napari_psr_sci.reconstruction.guide.picture import Picture

_MARGIN = 12


def scale_of(transform: Floats) -> float:
    return math.sqrt(abs(np.linalg.det(transform[:2, :2])))


def moved(transform: Floats, points: Array) -> Floats:
    """`points` are ``(2, ...)``."""
    return np.moveaxis(np.moveaxis(points, 0, -1) @ transform[:2, :2].T + transform[:2, 2], -1, 0)


def within(points: Floats, shape: tuple[int, ...]) -> Array:
    y, x = points
    return (y > -0.5) & (y < shape[-2] - 0.5) & (x > -0.5) & (x < shape[-1] - 0.5)


def binned(images: Array, factor: int) -> Floats:
    """The means of squares in the last two axes. What is left over at the far edges is dropped."""
    height, width = (side // factor * factor for side in images.shape[-2:])
    rows = np.add.reduce([images[..., start:height:factor, :width] for start in range(factor)])
    return np.add.reduce([rows[..., start::factor] for start in range(factor)]) / factor**2


def from_cells(cell: float) -> Floats:
    """Takes the pixels of an image that was made `cell` times smaller to the original's."""
    return np.array([[cell, 0, (cell - 1) / 2], [0, cell, (cell - 1) / 2], [0, 0, 1]])


class Resampler:
    """A picture as pixels of another size would see it, at or near some points of it."""

    def __init__(
        self,
        picture: Picture,
        points: Floats,
        scale: float,
        tone: ToneCurve | None = None,
        least_blur: float = 0.0,
    ) -> None:
        """`scale` of its pixels make one. With a `tone`, it gives light, and otherwise values."""
        flat, self._shape = points.reshape(2, -1), picture.known.shape
        reach, factor = _MARGIN * max(scale, 1), max(int(scale / 1.5), 1)
        low = np.clip(flat.min(1) - reach, 0, np.subtract(self._shape, factor).clip(0)).astype(int)
        high = np.maximum(flat.max(1) + reach, low + factor).astype(int)
        rows, columns = map(slice, low, high)
        self._to_part = np.linalg.inv(from_cells(factor))
        self._to_part[:2, 2] -= low / factor
        # A pixel sums the light on a square, of which the picture's own is a part.
        sigma = math.sqrt(max(((scale / factor) ** 2 - 1) / 12, least_blur**2))
        self._splines = [
            ndimage.spline_filter(
                ndimage.gaussian_filter(binned(tone.light(part) if tone else part, factor), sigma),
                output=np.float32,
            )
            for part in picture.values[:, rows, columns]
        ]
        self._unusable = binned((~picture.usable[rows, columns]).astype(np.float32), factor)

    def values(self, points: Floats) -> Floats:
        """``(channel, ...)``."""
        points = moved(self._to_part, points)
        return np.stack(
            [
                ndimage.map_coordinates(each, points, mode="mirror", prefilter=False)
                for each in self._splines
            ]
        )

    def usable(self, points: Floats) -> Array:
        spoilt = ndimage.map_coordinates(
            self._unusable, moved(self._to_part, points), order=1, mode="nearest"
        )
        return within(points, self._shape) & (spoilt < 0.25)
