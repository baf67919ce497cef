"""Adding our layers to a viewer, and keeping it in step with the band slider."""

from __future__ import annotations

import sys
import weakref
from typing import TYPE_CHECKING, Any

from napari_psr_sci.plugin.arrangement import arrange, rearrange
from napari_psr_sci.plugin.cube_layer import CubeLayer, visible_cubes
from napari_psr_sci.plugin.foreign import recognise
from napari_psr_sci.plugin.layer_data import OPENED, LayerData, own_axes
from napari_psr_sci.plugin.nm_slider import NmSlider
from napari_psr_sci.plugin.palette import tint
from napari_psr_sci.plugin.pixel_size import show_scale_bar
from napari_psr_sci.plugin.reopening import layers_beside

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Image, Layer

_followers: dict[int, BandFollower] = {}


def attach(viewer: ViewerModel) -> ViewerModel:
    """Start following a viewer's bands. Returns the viewer without the proxy that plugins get."""
    viewer = getattr(viewer, "__wrapped__", viewer)
    if id(viewer) not in _followers:
        _followers[id(viewer)] = BandFollower(viewer)
        weakref.finalize(viewer, _followers.pop, id(viewer), None)
    return viewer


def for_open_viewer(layers: list[LayerData]) -> list[LayerData]:
    """Arrange what a reader returns. With no window open, neither napari nor Qt gets imported."""
    viewer = sys.modules["napari"].current_viewer() if "napari.viewer" in sys.modules else None
    return arrange(layers, attach(viewer) if viewer else None)


def show(viewer: ViewerModel, layer: LayerData, replacing: Image | None = None) -> Image:
    """Add a layer, or update `replacing` in place if that is still open."""
    [(data, options, kind)] = arrange([layer], viewer)
    if replacing in viewer.layers and replacing is not None and replacing.data.shape == data.shape:
        replacing.metadata, replacing.data = options["metadata"], data
        if limits := options.get("contrast_limits"):
            replacing.contrast_limits_range = replacing.contrast_limits = limits
        return replacing
    added = getattr(viewer, f"add_{kind}")(data, **options)
    if kind != "image":
        return added
    # Pins and drawn regions stay in sight.
    marks = len(viewer.layers) - 1
    while marks and _is_drawn(viewer.layers[marks - 1]):
        marks -= 1
    viewer.layers.move(len(viewer.layers) - 1, marks)
    return added


def show_all(viewer: ViewerModel, layers: list[LayerData]) -> None:
    """Add layers and keep the selection, which spares napari a change of controls for each."""
    viewer.layers._activate_on_insert = False
    try:
        for layer in layers:
            show(viewer, layer)
    finally:
        viewer.layers._activate_on_insert = True


def _is_drawn(layer: Layer) -> bool:
    return type(layer).__name__ in ("Points", "Shapes")


def remove(viewer: ViewerModel, layer: Layer) -> None:
    """napari runs its pending OpenGL calls here, and crashes if another context is current."""
    if window := getattr(viewer, "window", None):
        window._qt_viewer.canvas.native.makeCurrent()
    viewer.layers.remove(layer)


def show_overlaid(viewer: ViewerModel, layers: list[LayerData]) -> None:
    """Add layers whose colours add up, and that together cover what lies beneath."""
    for index, (data, options, kind) in enumerate(layers):
        show(viewer, (data, options | {"blending": "additive" if index else "translucent"}, kind))


class BandFollower:
    """Shows the current band's wavelength, tints cubes by it, and keeps the bands' slider apart."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.ref(viewer)
        self._shown: tuple[int, int, int] | None = None
        self._text = ""
        self._slider = NmSlider(viewer)
        viewer.dims.events.point.connect(self._on_slide)
        viewer.layers.events.inserted.connect(self._on_layers, position="last")
        viewer.layers.events.removed.connect(self._on_layers, position="last")
        viewer.layers.events.connect(self._on_layer_event)
        self._on_layers()

    def _on_layers(self, event: Any = None) -> None:
        if viewer := self._viewer():
            self._shown = None
            images = [layer for layer in viewer.layers if hasattr(layer, "rgb")]
            cubes = [
                own_axes(layer.data, layer.metadata).shape[-3:]
                for layer in images
                if "band_axis" in layer.metadata
            ]
            for layer in images:
                recognise(layer, cubes)
            rearrange(viewer)
            self._slider.update()
            self._follow(viewer)
            if event is not None and event.type == "inserted":
                self._welcome(viewer, event.value)

    def _welcome(self, viewer: ViewerModel, layer: Layer) -> None:
        """A cube from a file gets the layers that go with it, and one with units the scale bar."""
        path = layer.metadata.pop(OPENED, None)
        if cube := CubeLayer.of(layer, viewer):
            if path:
                show_all(viewer, layers_beside(cube, path))
            show_scale_bar(viewer)

    def _on_layer_event(self, event: Any) -> None:
        if event.type in ("visible", "metadata", "reordered") and (viewer := self._viewer()):
            if event.type == "metadata":
                self._slider.update()
            self._follow(viewer)

    def _on_slide(self, _: Any) -> None:
        if viewer := self._viewer():
            before = self._shown
            top = self._follow(viewer)
            # Whoever moves the band slider wants to see the band.
            if (
                top
                and before
                and self._shown
                and self._shown[:2] == before[:2]
                and self._shown != before
            ):
                top.uncover()

    def _follow(self, viewer: ViewerModel) -> CubeLayer | None:
        cubes = [
            cube
            for cube in visible_cubes(viewer)
            if "band_axis" in cube.layer.metadata or cube.wavelengths is not None
        ]
        for cube in cubes:
            if cube.layer.metadata.get("tinted") and cube.wavelengths is not None:
                cube.layer.colormap = tint(cube.wavelengths[cube.band])
        top = cubes[0] if cubes else None
        self._shown = (id(top.layer), top.layer.ndim, top.band) if top else None
        overlay = viewer.canvas.overlays.text
        # Text that someone else put there stays.
        if overlay.text in ("", self._text):
            self._text = overlay.text = top.band_label(top.band) if top else ""
            overlay.visible = bool(top)
        return top
