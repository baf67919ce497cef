"""Regions as an OME-TIFF of labels, with their names, colours and outlines in its description."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from napari_psr_sci.analysis.regions import Outline, Roi, grouped, label_image, label_regions
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError, reading
from napari_psr_sci.io._formats import inspect, write_cube
from napari_psr_sci.io._paths import PathLike, locate, stem

REGIONS = "regions"
"""The key in the provenance: for each channel, a list of its regions."""


def write_regions(
    path: PathLike, regions: Sequence[Roi], pixel_size: tuple[float, float] | None = None
) -> None:
    """Write regions as label images, with one named channel for each group.

    Parameters
    ----------
    path : str or path
        Ends in ``.ome.tif``. An old file is replaced.
    regions : sequence of Roi
        All on one plane.
    pixel_size : (float, float), optional
        (y, x) in µm.

    Examples
    --------
    >>> write_regions("cells.ome.tif", label_regions(np.eye(8, dtype=int), "nucleus"))
    >>> [each.name for each in read_regions("cells.ome.tif")]
    ['nucleus 1']
    """
    if not regions:
        raise InputError("There are no regions to save.")
    groups = grouped(list(regions))
    described = {name: [_described(roi) for roi in group] for name, group in groups.items()}
    labels = np.stack([label_image(group) for group in groups.values()])
    write_cube(path, Cube(labels, None, pixel_size, {REGIONS: described}, None, tuple(groups)))


def read_regions(source: PathLike) -> list[Roi]:
    """Read saved regions, or any image of labels.

    Parameters
    ----------
    source : str or path
        A file, or ``file::name`` for one of its arrays. In an image, 0 is the background.

    Returns
    -------
    list of Roi
        Saved shapes come back whole, even where they overlap.

    Examples
    --------
    >>> np.save("cells.npy", np.diag([0, 3, 3, 5]))
    >>> [(each.name, each.pixels.size) for each in read_regions("cells.npy")]
    [('cells 3', 2), ('cells 5', 1)]
    """
    path, name = locate(source)
    contents = inspect(path)
    if REGIONS not in contents.provenance:
        flat = [each for each in contents.entries if len(each.sides) == 2]
        if name is None and len(flat) != 1:
            raise InputError(
                f"{path.name} holds {len(flat)} 2-D images, where one of labels is needed."
                + (f" Choose one, as in {path.name}::{flat[0].name}" if flat else "")
            )
        return label_regions(contents.array(contents.choose("mask", name, flat)), stem(path))
    stored = contents.array(contents.entries[0])
    with reading(path):
        planes = stored.reshape(-1, *stored.shape[-2:])
        groups = zip(contents.provenance[REGIONS].items(), planes, strict=True)
        return [roi for (group, rois), labels in groups for roi in _restored(group, rois, labels)]


def _described(roi: Roi) -> dict[str, Any]:
    entry = {"number": roi.number, "name": roi.name, "colour": roi.colour}
    if outline := roi.outline:
        entry |= {"kind": outline.kind, "yx": outline.vertices.tolist(), "size": outline.size}
    return entry


def _restored(group: str, entries: list[dict[str, Any]], labels: Array) -> list[Roi]:
    regions = {each.number: each for each in label_regions(labels, group)}
    for entry in entries:
        number, colour = entry["number"], entry["colour"] and tuple(entry["colour"])
        if "kind" in entry:
            outline = Outline(entry["kind"], np.array(entry["yx"], float), entry["size"])
            pixels = outline.pixels(labels.shape)
            regions[number] = Roi("", labels.shape, pixels, None, group, number, outline)
        if number in regions:
            regions[number] = replace(regions[number], name=entry["name"], colour=colour)
    return [regions[number] for number in sorted(regions)]
