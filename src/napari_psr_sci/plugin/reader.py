"""The npe2 reader: snapshots with their masks, masks, and cubes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.geometry import MAX_BANDS, MIN_BANDS
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.display import for_open_viewer
from napari_psr_sci.plugin.layer_data import LayerData, cube_image, image, pixel_options


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    """`read`, if all the files are ours."""
    paths = [path] if isinstance(path, str) else path
    return read if paths and all(_is_ours(Path(each)) for each in paths) else None


def read(path: str | list[str]) -> list[LayerData]:
    """Every array that could be a snapshot, mask or cube becomes a layer to choose from."""
    layers: dict[tuple[Path, str], LayerData] = {}
    for each in [path] if isinstance(path, str) else path:
        contents = io.inspect(io.locate(each)[0])
        for place, entry, role in _finds(contents):
            if (place.path.absolute(), entry.name) not in layers:
                layers[place.path.absolute(), entry.name] = _layer(place, entry, role)
    if not layers:
        raise InputError(f"There is no snapshot, mask or cube in {path}.")
    order = ("cube", "map", "mask", "snapshot")
    found = sorted(layers.values(), key=lambda layer: order.index(_role(layer)))
    for layer in found:
        layer[1]["visible"] = _role(layer) != "mask" or _role(found[-1]) != "snapshot"
    return for_open_viewer(found)


def _is_ours(path: Path) -> bool:
    try:
        return path.exists() and any(_finds(io.inspect(path)))
    except InputError:
        # Nobody else can read a damaged file of these kinds either, and we can say what is wrong.
        return path.is_file() and _signature(path).startswith((b"MATLAB", b"ENVI"))
    except OSError:
        return False


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(6)


def _finds(contents: io.Contents) -> Iterator[tuple[io.Contents, io.Entry, str]]:
    """The arrays that are ours: by their names, or failing any such, by their shapes."""
    roles: dict[io.Entry, str] = {entry: entry.role for entry in contents.entries if entry.role}
    unnamed = [entry for entry in contents.entries if entry.role is None]
    if not roles and "mask" in contents.path.name.lower():
        roles = {entry: "mask" for entry in unnamed if entry.fits("mask")}
    elif not roles:
        roles = {entry: "cube" for entry in unnamed if _is_cube(contents, entry)}
    if not roles and contents.exported:
        roles = {entry: "map" for entry in unnamed if len(entry.sides) == 2}
    named = [entry for entry, role in roles.items() if role == "snapshot"]
    for entry in named or [e for e in unnamed if e not in roles and e.fits("snapshot")]:
        masks = io.fitting_masks(contents, entry)
        if masks or named:
            roles[entry] = "snapshot"
            yield from ((place, mask, "mask") for place, mask in masks)
    yield from ((contents, entry, role) for entry, role in roles.items())


def _is_cube(contents: io.Contents, entry: io.Entry) -> bool:
    if not contents.fits(entry, "cube"):
        return False
    if (
        contents.wavelengths is not None
        or contents.exported
        or contents.path.suffix.lower() == ".hdr"
    ):
        return True
    return len(entry.sides) == 3 and MIN_BANDS <= min(entry.sides[0], entry.sides[-1]) <= MAX_BANDS


def _layer(contents: io.Contents, entry: io.Entry, role: str) -> LayerData:
    alone = sum(each.fits("snapshot") or each.fits("cube") for each in contents.entries) == 1
    name = io.stem(contents.path) if alone else f"{io.stem(contents.path)} {entry.name}"
    if role == "cube":
        return cube_image(contents.cube(entry), name)
    record = {"instrument": io.stored_geometry(contents), "file": str(contents.path.absolute())}
    options = pixel_options(contents.pixel_size)
    if role == "map":
        return image(
            contents.array(entry), name, "map", {"provenance": contents.provenance}, **options
        )
    if role == "snapshot":
        return image(contents.frames(entry), name, "snapshot", record, **options)
    mask = contents.array(entry)
    if mask.ndim == 3 and mask.shape[2] < mask.shape[0]:
        mask = np.moveaxis(mask, 2, 0)
    return image(mask, name, "mask", record, **options)


def _role(layer: LayerData) -> str:
    return str(layer[1]["metadata"]["psr_sci"]["role"])
