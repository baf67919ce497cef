"""The npe2 writer: any cube layer as OME-TIFF, ENVI, MAT or NPY."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.cube_layer import labelled_cube
from napari_psr_sci.plugin.layer_data import band_axis, own_axes, record_of, stated


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write a cube with its labels, and a map or snapshot as one band.

    napari sends every ``.ome.tif`` here. Pictures, and other people's images that say nothing of
    bands, go back to its own writer.
    """
    metadata = attributes.get("metadata", {})
    data = own_axes(np.asarray(data[0] if attributes.get("multiscale") else data), metadata)
    spectral = stated(metadata).get("provenance") or metadata.keys() & {"wavelengths", "band_axis"}
    if path.lower().endswith((".tif", ".tiff")) and (
        attributes.get("rgb") or not (spectral or record_of(metadata))
    ):
        from napari_builtins.io import napari_write_image

        return [path] if napari_write_image(path, data, attributes) else []
    axis = None if attributes.get("rgb") else band_axis(data.shape, metadata)
    if attributes.get("rgb"):
        data = np.moveaxis(data, -1, -3)
    elif axis is not None:
        data = np.moveaxis(data, axis, -3)
    elif record_of(metadata).get("frames") and path.lower().endswith((".tif", ".tiff")):
        data = data[:, None]
    data = data.squeeze(tuple(index for index in range(data.ndim - 3) if data.shape[index] == 1))
    if data.ndim > 4:
        raise InputError(
            f"{attributes.get('name')} has {data.ndim} axes. These formats hold frames, bands, "
            "y and x."
        )
    scale, units = attributes.get("scale", ()), attributes.get("units") or ()
    cube = labelled_cube(
        data[None] if data.ndim == 2 else data, metadata, scale if units else (), units
    )
    io.write_cube(path, replace(cube, wavelengths=None) if axis is None else cube)
    return [str(file) for file in io.cube_files(path)]
