"""TIFF files: plain, OME and Zeiss LSM."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.io._contents import Contents, Entry, grey, nanometres
from napari_psr_sci.io._paths import atomic

_MICROMETRES = {"m": 1e6, "cm": 1e4, "mm": 1e3, "µm": 1.0, "um": 1.0, "nm": 1e-3}
_PROVENANCE = "psr_sci_provenance"


def inspect(path: Path) -> Contents:
    contents = Contents(path, [])
    with tifffile.TiffFile(path) as file:
        # tifffile stops quietly at a broken link between pages.
        if _ends_early(file):
            raise ValueError("some of its images are missing")
        for index, series in enumerate(file.series):
            if file.is_lsm and index:
                break  # A thumbnail.
            order = _order(series.axes, series.shape)
            shape = tuple(series.shape[axis] for axis in order)
            contents.entries.append(Entry(f"image{index + 1}", shape, partial(_load, path, index)))
        contents.axes_known = any(axis in file.series[0].axes for axis in "CES")
        if file.lsm_metadata:
            _read_lsm(file.lsm_metadata, contents)
        elif file.ome_metadata:
            _read_ome(file.ome_metadata, contents)
    return contents


def write_cube(path: Path, cube: Cube) -> None:
    metadata: dict[str, Any] = {
        "axes": "TCYX"[-cube.data.ndim :],
        "Description": json.dumps({_PROVENANCE: cube.provenance}),
    }
    if cube.wavelengths is not None:
        metadata["Channel"] = {
            "Name": [f"{nm:g} nm" for nm in cube.wavelengths],
            "EmissionWavelength": cube.wavelengths.tolist(),
            "EmissionWavelengthUnit": ["nm"] * len(cube.wavelengths),
        }
    if cube.pixel_size:
        metadata["PhysicalSizeY"], metadata["PhysicalSizeX"] = cube.pixel_size
    with atomic(path) as draft:
        tifffile.imwrite(draft, cube.data, ome=True, photometric="minisblack", metadata=metadata)


def _order(axes: str, shape: tuple[int, ...]) -> list[int]:
    """The axes to keep, with any spectral one next to y. Up to 4 samples a pixel are colour."""
    kept = [index for index, axis in enumerate(axes) if axis != "S" or shape[index] > 4]
    return sorted(kept, key=lambda index: 2 if axes[index] in "YX" else axes[index] in "CES")


def _load(path: Path, index: int) -> Array:
    with tifffile.TiffFile(path) as file:
        series = file.series[index]
        ends = (
            offset + count
            for page in series.pages
            for offset, count in (
                zip(page.dataoffsets, page.databytecounts, strict=True) if page else [(np.inf, 0)]
            )
        )
        # tifffile fills missing pages with zeros.
        if max(ends) > file.filehandle.size:
            raise ValueError("some of its images are missing")
        array, order = series.asarray(), _order(series.axes, series.shape)
    if len(order) < array.ndim:
        return grey(array.transpose(*order, series.axes.index("S")), path.name)
    return array.transpose(order)


def _ends_early(file: tifffile.TiffFile) -> bool:
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return any(file.filehandle.read(file.tiff.offsetsize))


def _read_lsm(metadata: dict[str, Any], contents: Contents) -> None:
    ranges = metadata.get("ChannelWavelength")
    if ranges is not None:
        contents.wavelengths = nanometres(np.round(np.mean(ranges, -1) * 1e9, 1))
    if metadata.get("VoxelSizeX"):
        contents.pixel_size = metadata["VoxelSizeY"] * 1e6, metadata["VoxelSizeX"] * 1e6


def _read_ome(xml: str, contents: Contents) -> None:
    root = ElementTree.fromstring(xml)
    pixels = root.find("{*}Image/{*}Pixels")
    if pixels is None:
        return
    nm = [_length(channel, "EmissionWavelength", "nm") for channel in pixels.findall("{*}Channel")]
    if all(nm):
        contents.wavelengths = nanometres(nm)
    y, x = (_length(pixels, f"PhysicalSize{axis}", "µm") for axis in "YX")
    contents.pixel_size = (y, x) if y and x else None
    description = root.findtext("{*}Image/{*}Description") or ""
    if description.startswith(f'{{"{_PROVENANCE}"'):
        contents.provenance = json.loads(description)[_PROVENANCE]
        contents.exported = True


def _length(element: ElementTree.Element, name: str, unit: str) -> float:
    """An OME length in its default unit; 0 if it is missing or in a unit that is no length."""
    stated = element.get(f"{name}Unit", unit)
    return float(element.get(name, 0)) * (_MICROMETRES.get(stated, 0) / _MICROMETRES[unit])
