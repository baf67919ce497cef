"""The npe2 reader: snapshots with their masks, masks, and cubes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.geometry import MAX_BANDS, MIN_BANDS
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.companions import abundance_layers, region_layers
from napari_psr_sci.plugin.display import for_open_viewer
from napari_psr_sci.plugin.layer_data import (
    OPENED,
    LayerData,
    contrast_limits,
    cube_image,
    guide_image,
    image,
    labels_of,
    pixel_options,
)
from napari_psr_sci.plugin.notices import notify

_TIFF = (".tif", ".tiff")


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    """`read`, if all the files are ours."""
    paths = [path] if isinstance(path, str) else path
    return read if paths and all(_is_ours(Path(each)) for each in paths) else None


def read(path: str | list[str]) -> list[LayerData]:
    """Every array that could be a snapshot, mask or cube becomes a layer to choose from."""
    layers: dict[tuple[Path, str], LayerData] = {}
    saved: list[LayerData] = []
    for each in [path] if isinstance(path, str) else path:
        contents = io.inspect(io.locate(each)[0])
        if work := _saved_work(contents):
            saved += work
            continue
        for place, entry, role in _finds(contents):
            if (place.path.absolute(), entry.name) not in layers:
                layers[place.path.absolute(), entry.name] = _layer(place, entry, role)
    if not layers and not saved:
        raise InputError(f"There is no snapshot, mask or cube in {path}.")
    order = ("colour", "map", "cube", "labels", "mask", "snapshot")
    found = sorted(layers.values(), key=lambda layer: order.index(_role(layer)))
    for layer in found:
        layer[1]["visible"] = _role(layer) != "mask" or _role(found[-1]) != "snapshot"
        record = layer[1]["metadata"]["psr_sci"]
        if _role(found[-1]) == "snapshot":
            # A capture's ground truth lies hidden beneath it, and needs no views.
            layer[1]["metadata"].pop(OPENED, None)
        notify(layer[1]["name"], record.get("provenance", {}).get("warnings", []))
    return for_open_viewer(found + saved)


def _saved_work(contents: io.Contents) -> list[LayerData]:
    """The layers of a file of regions or abundance maps, opened without its cube."""
    place = pixel_options(contents.pixel_size)
    if "regions" in contents.provenance:
        return region_layers(io.read_regions(contents.path), place)
    if contents.provenance.get("quantity") == "abundance" and contents.band_names:
        return abundance_layers(contents.cube(contents.entries[0]), None, place)
    return []


def _is_ours(path: Path) -> bool:
    try:
        return path.exists() and ((found := io.inspect(path)).exported or any(_finds(found)))
    except InputError:
        # Nobody else can read a damaged file of these kinds either, and we can say what is wrong.
        files = [file for file in (path, path.with_suffix(".hdr")) if file.is_file()]
        return any(_signature(file).startswith((b"MATLAB", b"ENVI")) for file in files)
    except OSError:
        return False


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(6)


def _finds(contents: io.Contents) -> Iterator[tuple[io.Contents, io.Entry, str]]:
    """The arrays that are ours: by their names, or failing any such, by their shapes."""
    roles: dict[io.Entry, str] = {entry: entry.role for entry in contents.entries if entry.role}
    guides = [e for e in contents.entries if e.key == "guide" and len(e.sides) > 1 and roles]
    yield from ((contents, entry, "guide") for entry in guides)
    unnamed = [entry for entry in contents.entries if entry.role is None and entry not in guides]
    if not roles and "mask" in contents.path.name.lower():
        roles = {entry: "mask" for entry in unnamed if entry.fits("mask")}
    elif not roles:
        roles = {entry: "cube" for entry in unnamed if _is_cube(contents, entry)}
    named = [entry for entry, role in roles.items() if role == "snapshot"]
    # A TIFF's planes may be a stack of snapshots even where it calls them channels.
    doubtful = contents.path.suffix.lower() in _TIFF and not _is_labelled(contents)
    for entry in named or [
        e for e in unnamed if (doubtful or e not in roles) and e.fits("snapshot")
    ]:
        masks = [] if roles.get(entry) == "mask" else io.fitting_masks(contents, entry)
        if entry in roles and not named:
            masks = [(place, mask) for place, mask in masks if len(mask.sides) == 2]
        if masks or named:
            roles[entry] = "snapshot"
            roles |= {mask: "mask" for place, mask in masks if place is contents}
            yield from ((place, mask, "mask") for place, mask in masks)
    if not roles and (contents.exported or contents.envi):
        roles = {entry: "map" for entry in unnamed if len(entry.sides) in (2, 3)}
    cubes = [entry.sides for entry, role in roles.items() if role == "cube"]
    planes = [plane for sides in cubes for plane in (sides[-3:-1], sides[-2:])]
    roles |= {entry: "beside" for entry in unnamed if entry not in roles and entry.plane in planes}
    yield from ((contents, entry, role) for entry, role in roles.items())


def _is_labelled(contents: io.Contents) -> bool:
    return contents.wavelengths is not None or (contents.exported and not contents.framed)


def _is_cube(contents: io.Contents, entry: io.Entry) -> bool:
    if not contents.fits(entry, "cube"):
        return False
    tiff = contents.path.suffix.lower() in _TIFF
    if _is_labelled(contents) or contents.envi:
        return True
    if len(entry.sides) != 3 or contents.framed:
        return False
    bands = entry.sides[contents.band_axis(entry)]
    return bands >= MIN_BANDS and not (tiff and bands > MAX_BANDS and not contents.axes_known)


def _layer(contents: io.Contents, entry: io.Entry, role: str) -> LayerData:
    alone = sum(each.fits("snapshot") or each.fits("cube") for each in contents.entries) <= 1
    name = io.stem(contents.path) if alone else f"{io.stem(contents.path)} {entry.name}"
    if role == "cube":
        layer = cube_image(contents.cube(entry), name, {"turnable": not contents.axes_known})
        layer[1]["metadata"][OPENED] = str(contents.path.absolute())
        return layer
    labels, options = labels_of(contents), pixel_options(contents.pixel_size)
    if contents.warnings:
        labels["provenance"] = contents.provenance | {"warnings": contents.warnings}
    if role == "guide":
        return guide_image(contents.array(entry), f"{io.stem(contents.path)} guide", **options)
    if role == "beside":
        return _companion(contents, entry, name, options)
    if role == "map":
        return image(contents.array(entry), name, "map", labels, **options)
    record = {"instrument": io.stored_geometry(contents), "file": str(contents.path.absolute())}
    if role == "snapshot":
        return image(contents.frames(entry), name, "snapshot", labels | record, **options)
    mask = contents.array(entry)
    if mask.ndim == 3 and mask.shape[2] < mask.shape[0]:
        mask = np.moveaxis(mask, 2, 0)
    return image(mask, name, "mask", record, **options)


def _companion(
    contents: io.Contents, entry: io.Entry, name: str, options: dict[str, Any]
) -> LayerData:
    """The labels, picture or map that a file holds beside its cube."""
    if (labels := contents.labels(entry)) is not None:
        metadata = {"psr_sci": {"role": "labels", "frames": False}}
        return labels, options | {"name": name, "opacity": 0.3, "metadata": metadata}, "labels"
    data = contents.array(entry)
    if data.ndim == 2:
        return image(data, name, "map", **options)
    limits = (0, 255) if data.dtype == np.uint8 else contrast_limits(data)
    return image(data, name, "colour", contrast_limits=limits, **options)


def _role(layer: LayerData) -> str:
    return str(layer[1]["metadata"]["psr_sci"]["role"])
