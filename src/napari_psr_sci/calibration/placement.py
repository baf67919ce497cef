"""Moving a mask to where it lay during a capture."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import lsqr

from napari_psr_sci.core.arrays import Array, Flags, Floats

_DULLING_PIXELS = 0.15
"""Interpolation over less than this is not worth inverting: the mask as it is will do."""


@dataclass(frozen=True)
class Placement:
    """A mask is turned and magnified about its centre, then moved by ``(y, x)`` pixels."""

    y: float = 0.0
    x: float = 0.0
    rotation: float = 0.0
    """Degrees, clockwise as displayed."""
    scale: float = 1.0

    @property
    def whole(self) -> bool:
        """Whether pixels land on pixels, so that nothing is resampled."""
        return self == Placement(round(self.y), round(self.x))

    def travel(self, mask: Floats) -> float:
        """The mean distance in pixels that the mask's pixels move."""
        moves = self._coordinates(mask, backward=False) - np.indices(mask.shape[1:])
        return float(np.hypot(*moves).mean())

    def apply(self, mask: Floats, order: int = 3) -> Floats:
        """A ``(n, H, W)`` mask in its place. What moves in from outside repeats the edge."""
        if self == Placement():
            return mask
        source, order = self._coordinates(mask, backward=True), 0 if self.whole else order
        return np.stack(
            [ndimage.map_coordinates(p, source, order=order, mode="nearest") for p in mask]
        )

    def gaps(self, before: Flags) -> Flags:
        """Where a mask is unknown once placed: its own gaps, and what moves in from outside."""
        source = self._coordinates(before[None], backward=True)
        return ndimage.map_coordinates(before, source, order=0, mode="grid-constant", cval=True)

    def renditions(self, mask: Floats) -> Iterator[tuple[Floats, bool]]:
        """Alternatives to `apply`, each with whether it takes the file for an interpolated one.

        Either the capture saw an interpolated version of the file, or the file was interpolated
        (when it was registered, say) from what the capture saw. Interpolating such a file again
        would dull it twice, and cost some 3 dB; so its interpolation is inverted instead.
        """
        linear = self.apply(mask, order=1)
        yield linear, False
        if self.travel(mask) < _DULLING_PIXELS:
            yield mask, False
        elif len(mask) == 1:
            yield from ((self._invert(mask, linear[0], order)[None], True) for order in (1, 3))

    def _invert(self, mask: Floats, start: Floats, order: int) -> Floats:
        """Solve for the spline of this order whose samples are `mask`."""
        from scipy.interpolate import NdBSpline  # Slow to import, and seldom needed.

        points = self._coordinates(mask, backward=False).reshape(2, -1).T
        inside = ((points >= 0) & (points <= np.subtract(start.shape, 1))).all(1)
        knots = tuple(np.arange(size + 3 + order) - 1 - (order + 1) / 2 for size in start.shape)
        design = sparse.csr_array(NdBSpline.design_matrix(points[inside], knots, order))
        guess = np.pad(start.astype(float), 1, mode="edge")
        design.resize(design.shape[0], guess.size)
        if order > 1:
            guess = ndimage.spline_filter(guess, order)
        missed = mask.ravel()[inside] - design @ guess.ravel()
        spline = guess + lsqr(design, missed, damp=0.01, iter_lim=80)[0].reshape(guess.shape)
        grid = np.indices(start.shape) + 1
        return ndimage.map_coordinates(spline, grid, np.float32, order, prefilter=False)

    def _coordinates(self, mask: Array, backward: bool) -> Floats:
        """Where each pixel goes, or comes from, as ``(2, H, W)``."""
        centre = (np.array(mask.shape[1:])[:, None, None] - 1) / 2
        y, x = (np.arange(size) - (size - 1) / 2 for size in mask.shape[1:])
        y = y[:, None]
        turn, move = self.scale * np.exp(1j * np.radians(self.rotation)), self.x + 1j * self.y
        moved = x / turn + (1j * y - move) / turn if backward else x * turn + (1j * y * turn + move)
        coordinates: Floats = np.stack([moved.imag, moved.real]) + centre
        return coordinates
