"""TIFF files: plain, OME, ImageJ and Zeiss LSM."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import SECONDS, Cube
from napari_psr_sci.io._contents import Contents, grey
from napari_psr_sci.io._entry import Entry
from napari_psr_sci.io._paths import atomic
from napari_psr_sci.io._units import nanometres, unit_in

_SPELLINGS = {"hr": "h", "hour": "h", "sec": "s", "msec": "ms"}
_ERRORS = {"interval": "90% band", "uncertainty": "expected error"}
"""The names of the images that follow a cube."""
_MOST_CLASSIC_BYTES = 2**32 - 2**25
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
        axes = file.series[0].axes
        contents.framed = axes in ("TYX", "ZYX")
        contents.axes_known = contents.framed or any(axis in axes for axis in "CES")
        contents.black = _black(file, 0)
        if file.lsm_metadata:
            _read_lsm(file.lsm_metadata, contents)
        elif file.ome_metadata:
            _read_ome(file.ome_metadata, contents)
        elif file.imagej_metadata:
            _read_imagej(file.imagej_metadata, file.pages.first, contents)
    return contents


def write_cube(path: Path, cube: Cube) -> None:
    errors = cube.errors()
    images = [(cube.data, _metadata(cube) | {"Name": cube.provenance.get("quantity", "cube")})]
    images[0][1]["Description"] = json.dumps({_PROVENANCE: cube.provenance})
    for name, array in errors.items():
        if name == "uncertainty":
            array = array[..., None, :, :]
        labelled = cube if name == "interval" else replace(cube, wavelengths=None, band_names=None)
        images.append((array, _metadata(labelled) | {"Name": _ERRORS[name]}))
    big = sum(array.nbytes for array, _ in images) > _MOST_CLASSIC_BYTES
    with atomic(path) as draft, tifffile.TiffWriter(draft, bigtiff=big, ome=True) as file:
        for array, metadata in images:
            file.write(array, photometric="minisblack", metadata=metadata)


def _metadata(cube: Cube) -> dict[str, Any]:
    metadata: dict[str, Any] = {"axes": "TCYX"[-cube.data.ndim :]}
    if cube.band_names:
        metadata["Channel"] = {"Name": list(cube.band_names)}
    if cube.wavelengths is not None:
        metadata["Channel"] = {
            "Name": list(cube.band_names or (f"{nm:g} nm" for nm in cube.wavelengths)),
            "EmissionWavelength": cube.wavelengths.tolist(),
            "EmissionWavelengthUnit": ["nm"] * len(cube.wavelengths),
        }
    if cube.pixel_size:
        metadata["PhysicalSizeY"], metadata["PhysicalSizeX"] = cube.pixel_size
    if cube.time_step and cube.data.ndim == 4:
        metadata["TimeIncrement"] = cube.time_step
    return metadata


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
        if (black := _black(file, index)) is not None:
            array = ~array if array.dtype == bool else black - array
    if len(order) < array.ndim:
        return grey(array.transpose(*order, series.axes.index("S")), path.name)
    return array.transpose(order)


def _black(file: tifffile.TiffFile, index: int) -> float | None:
    """The stored value of black in a series whose 0 is white."""
    page = file.series[index].keyframe
    # tifffile marks any array of booleans so, without inverting it.
    if page.photometric != tifffile.PHOTOMETRIC.MINISWHITE or (
        file.is_shaped and page.bitspersample == 1
    ):
        return None
    kind = file.series[index].dtype.kind
    return {"f": 1.0, "i": -1}.get(kind, 2**page.bitspersample - 1)


def _ends_early(file: tifffile.TiffFile) -> bool:
    file.filehandle.seek(file.pages.next_page_offset or 0)
    return any(file.filehandle.read(file.tiff.offsetsize))


def _read_lsm(metadata: dict[str, Any], contents: Contents) -> None:
    ranges = metadata.get("ChannelWavelength")
    if ranges is not None:
        contents.wavelengths = nanometres(np.round(np.mean(ranges, -1) * 1e9, 1))
    if metadata.get("VoxelSizeX"):
        contents.pixel_size = metadata["VoxelSizeY"] * 1e6, metadata["VoxelSizeX"] * 1e6
    contents.time_step = metadata.get("TimeIntervall") or None


def _read_imagej(metadata: dict[str, Any], page: tifffile.TiffPage, contents: Contents) -> None:
    labels = metadata.get("Labels")
    if isinstance(labels, list):
        # A label's further lines are the header of the file that the slice came from.
        names = [label.partition("\n")[0].strip() for label in labels]
        names = names[: (1, 1, 1, *contents.entries[0].shape)[-3]]
        bare = [re.fullmatch(r"(\d{3,4}(?:\.\d+)?)(?:\.[a-z]+)?", name, re.I) for name in names]
        contents.name_bands(names)
        nm = np.array([match[1] for match in bare if match], float)
        # Numbered files, such as 0101.tif to 0130.tif, are not bands 1 nm apart.
        if all(bare) and (np.abs(np.diff(nm)) != 1).any() and 200 <= nm.min() < nm.max() <= 2600:
            contents.wavelengths = nm
            contents.warnings.append(
                f"The slice labels of {contents.path.name}, {nm[0]:g} to {nm[-1]:g}, have no unit, "
                "and are taken for wavelengths in nm."
            )
    if unit := unit_in(str(metadata.get("unit", "")).replace("\\u00B5", "µ")):
        x, y = (unit[0] / 1e3 / per_unit for per_unit in page.resolution)
        contents.pixel_size = y, x
    time_unit = metadata.get("tunit", "s")
    contents.time_unit = _SPELLINGS.get(time_unit, time_unit)
    contents.time_step = metadata.get("finterval", 0) * SECONDS.get(contents.time_unit, 0) or None


def _read_ome(xml: str, contents: Contents) -> None:
    root = ElementTree.fromstring(xml)
    pixels = root.find("{*}Image/{*}Pixels")
    if pixels is None:
        return
    channels = pixels.findall("{*}Channel")
    nm = [_length(channel, "EmissionWavelength", "nm") for channel in channels]
    if all(nm):
        contents.label(np.array(nm), "nm")
    contents.name_bands([channel.get("Name", "") for channel in channels])
    contents.time_step = _seconds(pixels, "TimeIncrement") or _plane_interval(pixels)
    units = pixels.get("TimeIncrementUnit"), *(each.get("DeltaTUnit") for each in pixels)
    contents.time_unit = next(filter(None, units), "s")
    y, x = (_length(pixels, f"PhysicalSize{axis}", "µm") for axis in "YX")
    contents.pixel_size = (y, x) if y and x else None
    description = root.findtext("{*}Image/{*}Description") or ""
    if description.startswith(f'{{"{_PROVENANCE}"'):
        contents.provenance = json.loads(description)[_PROVENANCE]
        contents.exported = True
        names = (image.get("Name", "") for image in root.findall("{*}Image"))
        images = dict(zip(names, contents.entries, strict=False))
        contents.errors = {key: images[name] for key, name in _ERRORS.items() if name in images}
        contents.entries = [e for e in contents.entries if e not in contents.errors.values()]


def _length(element: ElementTree.Element, name: str, unit: str) -> float:
    """An OME length in its default unit; 0 if it is missing or in a unit that is no length."""
    stated, usual = unit_in(element.get(f"{name}Unit", unit)), unit_in(unit)
    return float(element.get(name, 0)) * (stated[0] / usual[0]) if stated and usual else 0.0


def _seconds(element: ElementTree.Element, name: str) -> float:
    return float(element.get(name, 0)) * SECONDS.get(element.get(f"{name}Unit", "s"), 0)


def _plane_interval(pixels: ElementTree.Element) -> float | None:
    """The mean time between frames, from a file that gives each plane's own time."""
    times = {
        int(plane.get("TheT", 0)): _seconds(plane, "DeltaT")
        for plane in pixels.findall("{*}Plane")
        if plane.get("TheC", "0") == plane.get("TheZ", "0") == "0"
    }
    first, last = min(times, default=0), max(times, default=0)
    return ((times[last] - times[first]) / (last - first) or None) if last > first else None
