"""Choosing the cube to work on, and saying what its bands are."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.wavelengths import resolve_wavelengths
from napari_psr_sci.plugin.arrangement import rearrange
from napari_psr_sci.plugin.controls import Choice, LayerChoice, Message, form, row, text_box
from napari_psr_sci.plugin.cube_layer import CubeLayer, could_be_cube, full_size
from napari_psr_sci.plugin.display import show
from napari_psr_sci.plugin.layer_data import cube_image, record_of

if TYPE_CHECKING:
    from napari.components import ViewerModel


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
        self.widget = form(row(self.layer, self.axis, self.wavelengths), labels=False)
        self.layer.changed.connect(self._describe)
        self.axis.changed.connect(self._set_axis)
        self.wavelengths.native.editingFinished.connect(self._set_wavelengths)
        viewer.layers.events.inserted.connect(self._take_new, position="last")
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

    def _axes(self, _: object) -> list[tuple[str, int | None]]:
        layer = self.layer.value
        sizes = () if layer is None else layer.data.shape
        offered = [a for a in range(len(sizes)) if a < len(sizes) - 2 or (a, len(sizes)) == (2, 3)]
        return [("bands: choose", None), *((f"bands: axis {a} ({sizes[a]})", a) for a in offered)]

    def _describe(self) -> None:
        layer, cube = self.layer.value, self.cube
        with self.axis.changed.blocked():
            self.axis.reset_choices()
            self.axis.value = cube.axis if cube else None
        self.axis.visible = layer is not None and not record_of(layer.metadata)
        known = cube.wavelengths if cube else None
        self._shown = "" if known is None else ", ".join(f"{nm:g}" for nm in known)
        self.wavelengths.value, self.wavelengths.enabled = self._shown, cube is not None
        self.wavelengths.native.setCursorPosition(0)

    def _set_axis(self) -> None:
        layer, axis = self.layer.value, self.axis.value
        if axis is None:
            return
        if axis == layer.ndim - 1:
            # napari shows the last two axes, so such a cube needs a layer with its bands first.
            show(
                self._viewer,
                cube_image(Cube(np.moveaxis(full_size(layer), -1, 0)), f"{layer.name} cube"),
            )
            layer.visible = False
        else:
            self._state(band_axis=axis)

    def _set_wavelengths(self) -> None:
        text = self.wavelengths.value.strip()
        if text != self._shown and (cube := self.cube):
            self._message.say("")
            with self._message.catching():
                nm = resolve_wavelengths(text, cube.bands) if text else None
                self._state(band_axis=cube.axis, wavelengths=nm)

    def _state(self, **metadata: Any) -> None:
        layer = self.layer.value
        layer.metadata = layer.metadata | metadata
        rearrange(self._viewer)
        self._describe()
