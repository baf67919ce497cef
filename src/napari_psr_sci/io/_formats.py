"""From a file's name to the module that reads or writes it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError, reading
from napari_psr_sci.io import _envi, _folder, _mat, _numpy, _png, _tiff
from napari_psr_sci.io._contents import Contents
from napari_psr_sci.io._paths import PathLike, locate, visible

READERS = {
    ".mat": _mat.inspect,
    ".tif": _tiff.inspect,
    ".tiff": _tiff.inspect,
    ".lsm": _tiff.inspect,
    ".png": _png.inspect,
    ".npy": _numpy.inspect_npy,
    ".npz": _numpy.inspect_npz,
    ".hdr": _envi.inspect,
}
_WRITERS = {
    ".tif": _tiff.write_cube,
    ".tiff": _tiff.write_cube,
    ".mat": _mat.write_cube,
    ".hdr": _envi.write_cube,
    ".npy": _numpy.write_cube,
}
CUBE_SUFFIXES = tuple(_WRITERS)


def inspect(path: Path) -> Contents:
    """List a file's arrays from its headers."""
    with reading(path):
        if path.is_dir():
            return _folder.inspect(path, inspect)
        if path.suffix.lower() not in READERS:
            raise InputError(f"Cannot read {path.name}: the formats are {', '.join(READERS)}.")
        return READERS[path.suffix.lower()](path)


def readable(folder: Path) -> list[Path]:
    """What a folder holds in the formats that we read, and its subfolders."""
    return [path for path in visible(folder) if path.is_dir() or path.suffix.lower() in READERS]


def read_cube(source: PathLike, prefer: str | None = None) -> Cube:
    """Read a cube from any format. Of several in one file, `prefer` names the one to take."""
    path, name = locate(source)
    contents = inspect(path)
    found = contents.candidates("cube")
    preferred = [entry for entry in found if entry.key == prefer]
    return contents.cube(contents.choose("cube", name, preferred or found))


def read_image(source: PathLike) -> Array:
    """Read a sensor frame, or a stack of them."""
    path, name = locate(source)
    contents = inspect(path)
    return contents.frames(contents.choose("snapshot", name))


def cube_files(path: PathLike) -> list[Path]:
    """The files that a cube at this path takes up."""
    path = Path(path)
    return [path, _envi.data_file(path)] if path.suffix.lower() == ".hdr" else [path]


def write_cube(path: PathLike, cube: Cube) -> None:
    """Write OME-TIFF, MAT, ENVI or NPY, by the name's ending. The write is atomic."""
    path = Path(path)
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path.name}: end the name in .ome.tif, .mat, .hdr or .npy.")
    data = np.asarray(cube.data)
    # Not every format holds these types. Only whole numbers past 2^53 would be rounded.
    wider = {"b1": np.uint8, "i1": np.int16, "f2": np.float32, "i8": np.float64, "u8": np.float64}
    data = data.astype(wider.get(data.dtype.str[1:], data.dtype), copy=False)
    _WRITERS[path.suffix.lower()](path, replace(cube, data=data))
