"""From an image layer to a `Guide`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from napari_psr_sci.core.arrays import Array, check_size
from napari_psr_sci.core.guide import Guide
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.controls import is_image
from napari_psr_sci.plugin.cube_layer import full_size, slider_indices
from napari_psr_sci.plugin.foreign import as_displayed
from napari_psr_sci.plugin.layer_data import record_of
from napari_psr_sci.plugin.overlay import between, shift

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Image, Layer

_MOST_CHANNELS = 8
_LIKELY_AREAS = 0.01, 100
"""Of a guide's pixel, in the cube's. Beyond these, the two layers' scales have no common unit."""


def could_be_guide(layer: Layer) -> bool:
    """True of all images but masks, cubes, and what was made from a cube."""
    record = record_of(layer.metadata)
    made = "of" in record or "output" in record.get("provenance", {})
    return is_image(layer) and not made and record.get("role") not in ("mask", "cube")


def shows_plane(layer: Image) -> bool:
    """False if its channels come last, and napari took them for x."""
    return bool(full_size(layer).shape[layer.ndim - 1] > _MOST_CHANNELS)


def guide_of(
    layer: Image, viewer: ViewerModel, snapshot: Image, frames: int | None, origin: tuple[int, int]
) -> Guide:
    """`frames` are those of a stack of snapshots, and `origin` is the scene's corner in one."""
    if layer is snapshot:
        raise InputError("The guide is a second camera's picture, not the snapshot.")
    data = full_size(layer)
    if not shows_plane(layer):
        return Guide(_loaded(data, layer), layer.name)
    time, channel = _axes(layer, frames)
    shown = slider_indices(layer, viewer)
    values = _loaded(
        data[tuple(slice(None) if a in (time, channel) else i for a, i in enumerate(shown))], layer
    )
    if channel is not None:
        values = np.moveaxis(values, int(time is not None and time < channel), -1)
    guess = shift(-origin[0], -origin[1]) @ between(layer, snapshot)
    likely = _LIKELY_AREAS[0] < abs(np.linalg.det(guess)) < _LIKELY_AREAS[1]
    return Guide(values, layer.name, guess if likely else None)


def _axes(layer: Image, frames: int | None) -> tuple[int | None, int | None]:
    """Those of its frames and of its channels. Along any other, the picture on show is taken."""
    shape, repeated = full_size(layer).shape, record_of(layer.metadata).get("repeated", ())
    axes = [axis for axis in range(layer.ndim - 2) if shape[axis] > 1 and axis not in repeated]
    time = next((axis for axis in axes if shape[axis] == frames), None)
    if frames and time is None:
        raise InputError(
            f"The {frames} snapshots need a guide each, along an axis of {layer.name}."
        )
    channels = [
        axis
        for axis in axes
        if axis != time
        and shape[axis] <= _MOST_CHANNELS
        and not any(map((1 * layer.units[axis]).check, ("[length]", "[time]")))
        and layer.axis_labels[axis].lower() not in ("t", "time", "z")
    ]
    return time, channels[-1] if channels and not layer.rgb else None


def _loaded(data: Array, layer: Image) -> Array:
    check_size(data.shape, layer.name)
    return as_displayed(np.asarray(data), layer.metadata)
