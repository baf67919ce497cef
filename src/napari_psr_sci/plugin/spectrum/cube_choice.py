"""Choosing the cube to work on, and saying what its bands are."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.notices import without_guess
from napari_psr_sci.core.wavelengths import resolve_wavelengths
from napari_psr_sci.plugin.arrangement import rearrange
from napari_psr_sci.plugin.controls import Choice, LayerChoice, Message, form, row, text_box
from napari_psr_sci.plugin.cube_layer import CubeLayer, could_be_cube, full_size, pixel_size
from napari_psr_sci.plugin.display import remove, show
from napari_psr_sci.plugin.foreign import turn
from napari_psr_sci.plugin.layer_data import FILE, RECORD, cube_image, own_axes, record_of
from napari_psr_sci.plugin.pixel_size import parse_pixel_size, set_pixel_size

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Image


class CubeChoice:
    def __init__(self, viewer: ViewerModel, message: Message) -> None:
        self._viewer, self._message = viewer, message
        self.layer = LayerChoice(
            viewer, could_be_cube, tooltip="The cube that regions and views use."
        )
        self.axis = Choice(choices=self._axes, tooltip="The axis that holds the bands.")
        self.wavelengths = text_box(
            "", "nm, such as 400-700", "The bands' wavelengths: a range, or one value a band."
        )
        self.pixel_size = text_box(
            "Pixel size", "pixel, µm", "The pixel size in µm: one number, or height x width."
        )
        self.pixel_size.native.setFixedWidth(84)
        self.warnings = Message()
        self.widget = form(
            row(self.layer, self.axis), row(self.wavelengths, self.pixel_size), self.warnings,
            labels=False,
        )  # fmt: skip
        self.pixel_size.native.editingFinished.connect(self._set_pixel_size)
        self.layer.changed.connect(self._describe)
        self.axis.changed.connect(self._set_axis)
        self.wavelengths.native.editingFinished.connect(self._set_wavelengths)
        viewer.layers.events.inserted.connect(self._take_new, position="last")
        viewer.layers.events.connect(self._on_layer_event)
        self._describe()

    @property
    def cube(self) -> CubeLayer | None:
        return CubeLayer.of(self.layer.value, self._viewer)

    def needed(self) -> CubeLayer:
        return CubeLayer.needed(self.layer.value, self._viewer)

    def _take_new(self, event: Any) -> None:
        """A new cube is chosen; a bare stack, which may well be z or time, is not."""
        layer = event.value
        if could_be_cube(layer) and layer.metadata.keys() & {"band_axis", "wavelengths"}:
            self.layer.value = layer

    def _on_layer_event(self, event: Any) -> None:
        if event.type in ("metadata", "units", "scale") and event.sources[0] is self.layer.value:
            self._describe()

    def _axes(self, _: object) -> list[tuple[str, int | None]]:
        layer = self.layer.value
        sizes = () if layer is None else own_axes(layer.data, layer.metadata).shape
        if layer is not None and record_of(layer.metadata) and len(sizes) == 3:
            return [(f"bands: {size}", axis) for axis, size in enumerate(sizes)]
        offered = [a for a in range(len(sizes)) if a < len(sizes) - 2 or (a, len(sizes)) == (2, 3)]
        return [("bands: choose", None), *((f"bands: axis {a} ({sizes[a]})", a) for a in offered)]

    def _describe(self) -> None:
        layer, cube = self.layer.value, self.cube
        with self.axis.changed.blocked():
            self.axis.reset_choices()
            self.axis.value = cube.axis if cube else None
        record = record_of(layer.metadata) if layer is not None else {}
        turnable = record.get("turnable", False) and not record["frames"]
        self.axis.visible = layer is not None and (turnable or not record)
        warnings = cube.warnings if cube else []
        self.warnings.say("\n".join(f"Warning: {each}" for each in warnings), error=True)
        self.warnings.visible = bool(warnings)
        known = cube.wavelengths if cube else None
        self._shown = "" if known is None else ", ".join(f"{nm:g}" for nm in known)
        self.wavelengths.value, self.wavelengths.enabled = self._shown, cube is not None
        self.wavelengths.native.setCursorPosition(0)
        size = pixel_size(layer.scale, layer.units) if cube else None
        self._size = f"{' x '.join(dict.fromkeys(f'{s:.4g}' for s in size))} µm" if size else ""
        self.pixel_size.value, self.pixel_size.enabled = self._size, cube is not None
        self.pixel_size.native.setCursorPosition(0)

    def _set_pixel_size(self) -> None:
        text = self.pixel_size.value.strip()
        if text != self._size and (cube := self.cube):
            self._message.say("")
            with self._message.catching():
                set_pixel_size(cube, parse_pixel_size(text))
                self._describe()

    def _set_axis(self) -> None:
        layer, axis = self.layer.value, self.axis.value
        if axis is None or (record_of(layer.metadata) and axis == 0):
            return
        if record_of(layer.metadata) or (axis == layer.ndim - 1 and layer.multiscale):
            self._reopen(layer, axis)
        elif axis == layer.ndim - 1:
            turn(layer)
            self._state()
        else:
            self._state(band_axis=axis)

    def _reopen(self, layer: Image, axis: int) -> None:
        """A new layer, with that axis for its bands. Rolling the axes keeps y before x."""
        data = own_axes(full_size(layer), layer.metadata).transpose(np.roll(range(3), -axis))
        name, views = layer.name, [layer]
        views += [
            e for e in self._viewer.layers if record_of(e.metadata).get("of") == layer.unique_id
        ]
        for each in views:
            remove(self._viewer, each)
        show(self._viewer, cube_image(Cube(data), name, {"turnable": True}))

    def _set_wavelengths(self) -> None:
        text = self.wavelengths.value.strip()
        if text != self._shown and (cube := self.cube):
            self._message.say("")
            with self._message.catching():
                nm = resolve_wavelengths(text, cube.bands, ordered=False) if text else None
                labels = {
                    key: each | {"provenance": without_guess(each.get("provenance", {}))}
                    for key in (RECORD, FILE)
                    if (each := cube.layer.metadata.get(key))
                }
                self._state(band_axis=cube.axis, wavelengths=nm, **labels)

    def _state(self, **metadata: Any) -> None:
        layer = self.layer.value
        layer.metadata = layer.metadata | metadata
        rearrange(self._viewer)
        self._describe()
