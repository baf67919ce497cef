"""An instrument profile as a layer: its mask, with the rest in the layer's record."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING

from napari_psr_sci import io
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.plugin import controls
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.display import show
from napari_psr_sci.plugin.layer_data import image

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Image
    from qtpy.QtWidgets import QWidget

_KIND = "Instrument profile"


def add_layer(
    viewer: ViewerModel, instrument: Instrument, name: str, frame: Image | None, visible: bool
) -> Image:
    """It lies where the first band sees the mask in `frame`."""
    stated = {f.name: getattr(instrument, f.name) for f in fields(instrument) if f.name != "mask"}
    corner = instrument.crop.mask_origin if instrument.crop else (0, 0)
    options = {"visible": visible} | (plane_options(frame, corner) if frame else {})
    layer = image(instrument.mask, f"{name} profile", "mask", {"instrument": stated}, **options)
    return show(viewer, layer)


def ask_to_open(parent: QWidget) -> str:
    return controls.ask_to_open(parent, "Load profile", f"{_KIND} (*{io.PROFILE_SUFFIX})")


def ask_to_save(parent: QWidget) -> str:
    return controls.ask_to_save(parent, "Save profile", {io.PROFILE_SUFFIX: _KIND})
