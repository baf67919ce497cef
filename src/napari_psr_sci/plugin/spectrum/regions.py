"""The spectra of pins, points, shapes and labels."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels, Points, Shapes

from napari_psr_sci.analysis.measuring import mean_interval, region_spectra
from napari_psr_sci.analysis.regions import Roi, check_count, label_regions
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.companions import pin_style, shape_style
from napari_psr_sci.plugin.cube_layer import CubeLayer, visible_cubes
from napari_psr_sci.plugin.display import remove
from napari_psr_sci.plugin.layer_data import DRAWN, OUTLINE, PINS
from napari_psr_sci.plugin.spectrum import dressing
from napari_psr_sci.plugin.spectrum.rasters import label_plane, outlines
from napari_psr_sci.plugin.spectrum.trace import Trace

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Layer

_Measured = tuple[Roi, Spectrum, Callable[[], Floats | None]]


class Regions:
    """Measures the region layers, again only where they or the cube have changed."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._measured: dict[int, tuple[Any, list[_Measured]]] = {}

    def forget(self) -> None:
        """Call when a cube's values have changed."""
        self._measured.clear()

    def traces(self, cube: CubeLayer, hidden: bool = False) -> Iterator[Trace]:
        """Of the visible layers, or of the `hidden` ones too."""
        for layer in self._viewer.layers:
            drawn = isinstance(layer, Labels | Points | Shapes) and OUTLINE not in layer.metadata
            if drawn and (layer.visible or hidden):
                yield from self._layer_traces(layer, cube)

    def rename(self, key: tuple[int, int], name: str) -> None:
        for layer in self._viewer.layers:
            if id(layer) == key[0]:
                dressing.rename(layer, key[1], name)

    def pin(self, world: Sequence[float], cube: CubeLayer) -> None:
        """Pins are the points of a layer, so that they can be moved and deleted like any others."""
        layer = self._marked(PINS)
        if layer is None:
            selection = self._viewer.layers.selection
            active, style = selection.active, pin_style(cube.layer.data.shape[-2:])
            layer = self._viewer.add_points(
                name="pins", ndim=2, **style, **plane_options(cube.layer)
            )
            selection.active = active
        layer.add(np.rint(layer.world_to_data(world)))
        layer.selected_data, layer.visible = set(), True
        dressing.dress(self._viewer, layer, added=True)

    def clear_pins(self) -> None:
        if (layer := self._marked(PINS)) is not None:
            remove(self._viewer, layer)

    def draw(self, cube: CubeLayer) -> Shapes:
        """Select a 2-D Shapes layer, whose shapes show on every band."""
        layer = self._marked(DRAWN)
        if layer is None:
            style = shape_style(cube.layer.data.shape[-2:]) | plane_options(cube.layer)
            layer = self._viewer.add_shapes(name="regions", ndim=2, edge_color="white", **style)
        self._viewer.layers.move(self._viewer.layers.index(layer), len(self._viewer.layers))
        self._viewer.layers.selection.active, layer.visible, layer.mode = layer, True, "add_ellipse"
        return layer

    def _marked(self, mark: str) -> Any:
        return next((layer for layer in self._viewer.layers if mark in layer.metadata), None)

    def _layer_traces(self, layer: Layer, cube: CubeLayer) -> Iterator[Trace]:
        try:
            measured = self._measure(layer, cube)
        except InputError as error:
            raise InputError(f"{error} Hide {layer.name}.") from None
        numbers = [roi.number for roi, *_ in measured]
        names, colours = dressing.names(layer, numbers), dressing.colours(layer, numbers)
        for (roi, spectrum, interval), name, colour in zip(measured, names, colours, strict=True):
            roi = replace(roi, name=name, colour=colour, group=layer.name)
            spectrum = replace(spectrum, name=name)
            others: tuple[Spectrum, ...] = ()
            if PINS in layer.metadata:
                spectrum = replace(spectrum, spread=interval())
                others = _elsewhere(layer.data_to_world(layer.data[roi.number - 1]), name, cube)
            key = id(layer), roi.number
            sampled = cube.samples is not None and len(roi.pixels) > 1
            yield Trace(key, spectrum, colour, others, roi, interval, sampled)

    def _measure(self, layer: Layer, cube: CubeLayer) -> list[_Measured]:
        plane = cube.layer.data.shape[-2:]
        if isinstance(layer, Labels):
            labels = np.ascontiguousarray(label_plane(layer, cube))
            state: Any = zlib.crc32(labels.data)
        else:
            check_count(layer.name, len(layer.data))
            drawn = outlines(layer, cube)
            state = [(each.kind, each.size, each.vertices.tobytes()) for each in drawn]
        nm = None if cube.wavelengths is None else cube.wavelengths.tobytes()
        state = id(cube.layer), cube.position, nm, cube.samples, state
        if self._measured.get(id(layer), [None])[0] != state:
            if isinstance(layer, Labels):
                rois = label_regions(labels, layer.name)
            else:
                rois = [
                    Roi("", plane, pixels, number=number, outline=each)
                    for number, each in enumerate(drawn, 1)
                    if len(pixels := each.pixels(plane))
                ]
            values = cube.current()
            spectra = region_spectra(values, rois, intervals=False) if rois else []
            intervals = (cache(partial(mean_interval, values, roi, cube.samples)) for roi in rois)
            self._measured[id(layer)] = state, list(zip(rois, spectra, intervals, strict=True))
        return self._measured[id(layer)][1]


def _elsewhere(world: Sequence[float], name: str, cube: CubeLayer) -> tuple[Spectrum, ...]:
    """A pin's pixel in the other visible cubes."""
    others = (each for each in visible_cubes(cube.viewer) if each.layer is not cube.layer)
    found = filter(None, (each.spectrum_at(world) for each in others))
    return tuple(replace(each, name=f"{name}, {each.name}") for each in found)
