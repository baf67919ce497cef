"""The npe2 writer: any cube layer as OME-TIFF, ENVI, MAT or NPY."""

from __future__ import annotations

from typing import Any

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.cube_layer import pixel_size, stated_wavelengths
from napari_psr_sci.plugin.layer_data import band_axis, own_axes, record_of


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write a cube with its labels. A map, snapshot or picture is written as planes without any."""
    metadata = attributes.get("metadata", {})
    data = own_axes(np.asarray(data[0] if attributes.get("multiscale") else data), metadata)
    axis = None if attributes.get("rgb") else band_axis(data.shape, metadata)
    if attributes.get("rgb"):
        data = np.moveaxis(data, -1, -3)
    elif axis is not None:
        data = np.moveaxis(data, axis, -3)
    data = data.squeeze(tuple(index for index in range(data.ndim - 3) if data.shape[index] == 1))
    if data.ndim > 4:
        raise InputError(
            f"{attributes.get('name')} has {data.ndim} axes. These formats hold frames, bands, "
            "y and x."
        )
    units = attributes.get("units")
    cube = Cube(
        data[None] if data.ndim == 2 else data,
        None if axis is None else stated_wavelengths(metadata, data.shape[-3]),
        pixel_size(attributes["scale"], units) if units else None,
        record_of(metadata).get("provenance", {}),
    )
    io.write_cube(path, cube)
    return [str(file) for file in io.cube_files(path)]
