"""The spectra of pins, points, shapes and labels."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels, Points, Shapes

from napari_psr_sci.analysis.spectra import Spectrum, grouped_spectra, label_spectra
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.cube_layer import CubeLayer, plane_to_world, visible_cubes
from napari_psr_sci.plugin.display import remove
from napari_psr_sci.plugin.layer_data import DRAWN, PINS
from napari_psr_sci.plugin.spectrum.rasters import label_plane, point_pixels, shape_pixels
from napari_psr_sci.plugin.spectrum.trace import Colour, Trace, palette

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Layer

MOST_REGIONS = 20_000


class Regions:
    """Measures the visible region layers, again only where they or the cube have changed."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self._measured: dict[int, tuple[Any, Any]] = {}

    def forget(self) -> None:
        """Call when a cube's values have changed."""
        self._measured.clear()

    def traces(self, cube: CubeLayer) -> Iterator[Trace]:
        for layer in self._viewer.layers:
            if not layer.visible:
                continue
            if PINS in layer.metadata:
                yield from _pin_traces(layer, cube)
            elif isinstance(layer, Labels):
                yield from self._label_traces(layer, cube)
            elif isinstance(layer, Points | Shapes) and len(layer.data):
                yield from self._outline_traces(layer, cube)

    def pin(self, world: Sequence[float], cube: CubeLayer) -> None:
        """Pins are the points of a layer, so that they can be moved and deleted like any others."""
        layer = self._marked(PINS)
        if layer is None:
            selection = self._viewer.layers.selection
            active, size = selection.active, max(cube.layer.data.shape[-2:]) / 45
            layer = self._viewer.add_points(
                name="pins", ndim=2, size=size, border_color="white", border_width=0.15,
                metadata={PINS: True}, **plane_options(cube.layer),
            )  # fmt: skip
            selection.active = active
        colours = [*layer.face_color, (*_unused_colour(self._viewer), 1)]
        layer.add(np.rint(layer.world_to_data(world)))
        layer.selected_data, layer.face_color, layer.visible = set(), np.array(colours), True

    def clear_pins(self) -> None:
        if (layer := self._marked(PINS)) is not None:
            remove(self._viewer, layer)

    def draw(self, cube: CubeLayer) -> Shapes:
        """Select a 2-D Shapes layer, whose shapes show on every band and each get a colour."""
        layer = self._marked(DRAWN)
        if layer is None:
            layer = self._viewer.add_shapes(
                name="regions", ndim=2, face_color="transparent", edge_color="white", opacity=1,
                edge_width=max(cube.layer.data.shape[-2:]) / 200, metadata={DRAWN: True},
                **plane_options(cube.layer),
            )  # fmt: skip
            layer.events.data.connect(self._colour_new_shapes)
        self._viewer.layers.move(self._viewer.layers.index(layer), len(self._viewer.layers))
        self._viewer.layers.selection.active, layer.visible, layer.mode = layer, True, "add_ellipse"
        return layer

    def _colour_new_shapes(self, event: Any) -> None:
        layer = event.source
        if event.action == "added":
            colours = layer.edge_color.copy()
            for index, colour in enumerate(colours):
                if (colour == 1).all() or (
                    index == len(colours) - 1 and (colours[:index] == colour).all(1).any()
                ):
                    colours[index] = *_unused_colour(self._viewer), 1
                    layer.edge_color = colours

    def _marked(self, mark: str) -> Any:
        return next((layer for layer in self._viewer.layers if mark in layer.metadata), None)

    def _label_traces(self, layer: Labels, cube: CubeLayer) -> Iterator[Trace]:
        plane = np.ascontiguousarray(label_plane(layer, cube))
        names, means, spreads = self._cached(
            layer, cube, zlib.crc32(plane.data), lambda data: label_spectra(data, plane)
        )
        _check_count(layer, len(names))
        colours = layer.colormap.map(names).tolist() if len(names) else []
        for name, mean, spread, colour in zip(names.tolist(), means, spreads, colours, strict=True):
            spectrum = Spectrum(f"{layer.name} {name}", cube.wavelengths, mean, spread)
            yield Trace((id(layer), name), spectrum, tuple(colour[:3]))

    def _outline_traces(self, layer: Points | Shapes, cube: CubeLayer) -> Iterator[Trace]:
        _check_count(layer, len(layer.data))
        points = isinstance(layer, Points)

        def measure(data: Array) -> tuple[Array, Array]:
            pixels = (point_pixels if points else shape_pixels)(layer, cube)
            groups = np.repeat(np.arange(len(pixels)), [len(each) for each in pixels])
            return grouped_spectra(data, np.concatenate(pixels), groups, len(pixels))

        parts = [*layer.data, plane_to_world(layer), plane_to_world(cube.layer)]
        state = [part.tobytes() for part in parts], list(layer.size if points else layer.shape_type)
        means, spreads = self._cached(layer, cube, state, measure)
        edges = layer.border_color if points else layer.edge_color
        rows = zip(means, spreads, layer.face_color, edges, strict=True)
        for number, (mean, spread, face, edge) in enumerate(rows, 1):
            if np.isfinite(mean).any():
                spectrum = Spectrum(f"{layer.name} {number}", cube.wavelengths, mean, spread)
                yield Trace((id(layer), number), spectrum, _telling_colour(face, edge))

    def _cached(
        self, layer: Layer, cube: CubeLayer, state: Any, measure: Callable[[Array], Any]
    ) -> Any:
        state = id(cube.layer), cube.position, state
        if self._measured.get(id(layer), [None])[0] != state:
            self._measured[id(layer)] = state, measure(cube.current().data)
        return self._measured[id(layer)][1]


def _pin_traces(layer: Points, cube: CubeLayer) -> Iterator[Trace]:
    others = [each for each in visible_cubes(cube.viewer) if each.layer is not cube.layer]
    for number, (point, colour) in enumerate(zip(layer.data, layer.face_color, strict=True), 1):
        found = (each.spectrum_at(layer.data_to_world(point)) for each in (cube, *others))
        main, *rest = [each and replace(each, name=f"pin {number}, {each.name}") for each in found]
        if main:
            spectrum = replace(main, name=f"pin {number}")
            yield Trace((id(layer), number), spectrum, tuple(colour[:3]), tuple(filter(None, rest)))


def _telling_colour(face: Array, edge: Array) -> Colour:
    """The face's colour, unless that is napari's default white, or clear."""
    red, green, blue = (edge if face[3] == 0 or (face == 1).all() else face)[:3].tolist()
    return red, green, blue


def _unused_colour(viewer: ViewerModel) -> Colour:
    used = [
        colour[:3]
        for layer in viewer.layers
        if layer.metadata.keys() & {PINS, DRAWN}
        for colour in (layer.face_color if PINS in layer.metadata else layer.edge_color)
    ]
    return min(
        map(palette, range(8)),
        key=lambda new: sum(np.allclose(new, old, atol=0.01) for old in used),
    )


def _check_count(layer: Layer, count: int) -> None:
    if count > MOST_REGIONS:
        raise InputError(f"{layer.name} has {count} regions; the limit is {MOST_REGIONS}. Hide it.")
