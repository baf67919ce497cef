"""Giving a cube its pixel size, and showing the scale bar."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.cube_layer import CubeLayer, full_size, pixel_size, plane_to_world
from napari_psr_sci.plugin.layer_data import FILE, RECORD, record_of
from napari_psr_sci.plugin.overlay import LAID_ON, between, lay_on

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Layer


_MICROMETRES = {"nm": 1e-3, "mm": 1e3}
_SIZE = re.compile(r"(\d*\.?\d+)(?:\s*[x\u00d7 ]\s*(\d*\.?\d+))?\s*(nm|mm|[µμu]m)?")


def parse_pixel_size(text: str) -> tuple[float, float] | None:
    """From ``0.2``, ``200 nm`` or ``0.2 x 0.3``, in µm. None if the text is empty."""
    if not text:
        return None
    match = _SIZE.fullmatch(text.lower().replace(",", "."))
    if not match or not (float(match[1]) and float(match[2] or 1)):
        raise InputError(f"Give a pixel size such as 0.2, 200 nm or 0.2 x 0.3; got {text!r}.")
    unit = _MICROMETRES.get(match[3], 1)
    return unit * float(match[1]), unit * float(match[2] or match[1])


def set_pixel_size(cube: CubeLayer, size: tuple[float, float] | None) -> None:
    """(y, x) in µm, or None for pixels. The layers that are laid over the cube stay so."""
    source = cube.layer
    growth = np.divide(size or (1, 1), np.abs(source.scale[-2:]))
    moved = {each.unique_id: each for each in cube.viewer.layers if _goes_with(each, source)}
    guides = [
        (each, under, between(each, under))
        for each in cube.viewer.layers
        if (under := moved.get(each.metadata.get(LAID_ON))) is not None
    ]
    for layer in moved.values():
        layer.scale = [*layer.scale[:-2], *(layer.scale[-2:] * growth)]
        layer.translate = [*layer.translate[:-2], *(layer.translate[-2:] * growth)]
        layer.units = [*layer.units[:-2], *["µm" if size else "pixel"] * 2]
        for key in layer.metadata.keys() & {RECORD, FILE}:
            layer.metadata[key] = layer.metadata[key] | {"pixel_size": None}
    for guide in guides:
        lay_on(*guide)
    show_scale_bar(cube.viewer)
    cube.viewer.fit_to_view(layers=[source])


def show_scale_bar(viewer: ViewerModel) -> None:
    """Only if every layer is in units of length: otherwise napari measures in pixels."""
    if len(viewer.layers) and all(pixel_size(each.scale, each.units) for each in viewer.layers):
        viewer.canvas.overlays.scale_bar.visible = True


def out_of_scale(cube: CubeLayer) -> str:
    """A hint if the cube lacks the pixel size that another image has."""
    sized = (each for each in cube.viewer.layers if pixel_size(each.scale, each.units))
    other = None if pixel_size(cube.layer.scale, cube.layer.units) else next(sized, None)
    return f"Type the pixel size, to see this cube to scale beside {other.name}." if other else ""


def _goes_with(layer: Layer, source: Layer) -> bool:
    """Regions on the cube's grid, its views, and the snapshot, mask or truth of its size."""
    record, plane = record_of(layer.metadata), source.data.shape[-2:]
    if layer is source or record.get("of") == source.unique_id:
        return True
    if layer.units[-2:] != source.units[-2:] or not np.allclose(
        plane_to_world(layer)[:2, :2], plane_to_world(source)[:2, :2]
    ):
        return False
    if not hasattr(layer, "rgb") or record.get("role") in ("snapshot", "mask"):
        return True
    return bool(full_size(layer).shape[: layer.ndim][-2:] == plane)
