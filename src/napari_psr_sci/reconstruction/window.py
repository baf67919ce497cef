"""Reconstructing part of a scene."""

from __future__ import annotations

import numpy as np

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.core.region import Region
from napari_psr_sci.errors import InputError
from napari_psr_sci.physics.measurement import Measurement

_CONTEXT = 16


class Window:
    """The part of a measurement that a region depends on, and the way back to the user's pixels."""

    def __init__(self, measurement: Measurement, geometry: Geometry, region: Region | None) -> None:
        self._geometry = geometry
        inside = np.full(measurement.mask.shape[1:], region is None)
        if region:
            top, left, bottom, right = np.maximum(
                [region.top, region.left, region.bottom, region.right], 0
            )
            geometry.from_canonical(inside)[top:bottom, left:right] = True
        if not inside.any():
            raise InputError("The region lies outside the scene.")
        top, bottom = np.flatnonzero(inside.any(1))[[0, -1]] + [0, 1]
        left, right = np.flatnonzero(inside.any(0))[[0, -1]] + [0, 1]
        # The region shares snapshot pixels with everything within one span of it.
        reach = geometry.span + _CONTEXT
        row, column = max(top - _CONTEXT, 0), max(left - reach, 0)
        rows = measurement.rows(slice(row, bottom + _CONTEXT))
        self.measurement = rows.columns(column, min(right + reach, measurement.mask.shape[2]))
        self._corner = row, column
        self._box = np.array([top - row, bottom - row, left - column, right - column])

    def admit(self, cube: Floats) -> Floats:
        """The part of a cube of the user's whole scene that belongs to `measurement`."""
        (top, left), (height, width) = self._corner, self.measurement.mask.shape[1:]
        return self._geometry.to_canonical(cube)[:, top : top + height, left : left + width]

    def export(self, array: Floats, unit: float = 1.0, zoom: int = 1) -> Floats:
        """A copy of the region's part of a canonical ``(..., H, W)`` result, the user's way up."""
        top, bottom, left, right = self._box * zoom
        return self._turned(array[..., top:bottom, left:right], unit)

    def export_snapshot(self, snapshot: Floats, unit: float) -> Floats:
        top, bottom, left, right = self._box
        return self._turned(snapshot[top:bottom, left : right + self._geometry.span], unit)

    def _turned(self, array: Floats, unit: float) -> Floats:
        return np.multiply(self._geometry.from_canonical(array), np.float32(unit), order="C")
