"""One slider in nanometres for cubes whose bands differ.

A layer's transform is affine, but wavelengths are unevenly spaced. So at each step of the slider,
every cube is shifted along it until its nearest band lies there. The data stay as they are.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import ref

import numpy as np

from napari_psr_sci.plugin.cube_layer import CubeLayer
from napari_psr_sci.plugin.layer_data import SHARED, record_of

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Layer


class NmSlider:
    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = ref(viewer)
        self._cubes: list[tuple[ref[Layer], Any]] = []
        self._nm: float | None = None
        self._busy = False
        self._range = 0.0, 1.0
        self._from_right = 0
        viewer.dims.events.range.connect(self._on_range, position="last")
        viewer.dims.events.point.connect(self._on_point, position="first")

    def update(self) -> None:
        """Call when layers have come or gone, or their wavelengths have changed."""
        if (viewer := self._viewer()) is None or self._busy:
            return
        found = (CubeLayer.of(layer, viewer) for layer in viewer.layers)
        cubes = [
            each
            for each in found
            if each and (each.wavelengths is not None or "band_axis" in each.layer.metadata)
        ]
        cubes = [each for each in cubes if each.slider == cubes[0].slider]
        tables = [each.wavelengths for each in cubes if each.wavelengths is not None]
        self._busy = True
        try:
            if any(not np.array_equal(each, tables[0]) for each in tables):
                self._share(viewer, cubes, np.concatenate(tables))
            elif self._nm is not None:
                self._part(viewer, cubes)
        finally:
            self._busy = False
        self._on_range()

    def _share(self, viewer: ViewerModel, cubes: list[CubeLayer], every: Any) -> None:
        self._range = float(np.floor(every.min())), float(np.ceil(every.max()))
        self._from_right = cubes[0].slider - viewer.dims.ndim
        if self._nm is None:
            first = next(each for each in cubes if each.wavelengths is not None)
            assert first.wavelengths is not None
            self._nm = float(round(first.wavelengths[first.band]))
        self._nm = float(np.clip(self._nm, *self._range))
        # A cube of unknown wavelengths is spread over the whole slider.
        self._cubes = [
            (ref(each.layer), np.linspace(*self._range, each.bands))
            if each.wavelengths is None
            else (ref(each.layer), each.wavelengths)
            for each in cubes
        ]

    def _part(self, viewer: ViewerModel, cubes: list[CubeLayer]) -> None:
        band = cubes[0].band if cubes else 0
        self._nm, self._cubes = None, []
        for layer in viewer.layers:
            if layer.metadata.pop(SHARED, None) and layer.ndim >= -self._from_right:
                layer.translate = _with(layer.translate, layer.ndim + self._from_right, 0.0)
        if cubes:
            cubes[0].go_to(band)

    def _on_range(self, _: Any = None) -> None:
        """napari sets the range from the layers' extents, whenever one of them changes."""
        viewer = self._viewer()
        if self._nm is None or self._busy or not viewer or viewer.dims.ndim < -self._from_right:
            return
        axis, self._busy = viewer.dims.ndim + self._from_right, True
        try:
            viewer.dims.set_range(axis, (*self._range, 1))
            viewer.dims.set_point(axis, self._nm)
            self._shift(viewer, self._nm)
        finally:
            self._busy = False

    def _on_point(self, _: Any) -> None:
        viewer = self._viewer()
        if self._nm is None or self._busy or not viewer or viewer.dims.ndim < -self._from_right:
            return
        if viewer.dims.range[self._from_right][:2] == self._range:
            self._nm = viewer.dims.point[self._from_right]
            self._shift(viewer, self._nm)

    def _shift(self, viewer: ViewerModel, nm: float) -> None:
        bands = {alive: _nearest(table, nm) for layer, table in self._cubes if (alive := layer())}
        for layer in viewer.layers:
            axis = layer.ndim + self._from_right
            if axis >= 0 and (
                layer in bands or axis in record_of(layer.metadata).get("repeated", ())
            ):
                place = nm - bands.get(layer, 0) * layer.scale[axis]
                layer.metadata[SHARED] = True
                if layer.translate[axis] != place:
                    with layer.events.translate.blocker():
                        layer.translate = _with(layer.translate, axis, place)


def _nearest(table: Any, nm: float) -> int:
    """The band, or one past either end where the cube does not reach, so that it shows nothing."""
    band, slack = int(np.abs(table - nm).argmin()), np.ptp(table) / max(len(table) - 1, 1) / 2 + 1
    if table.min() - slack <= nm <= table.max() + slack:
        return band
    return -1 if band < len(table) / 2 else len(table)


def _with(values: Any, index: int, value: Any) -> list[Any]:
    return [*values[:index], value, *values[index + 1 :]]
