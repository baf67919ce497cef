"""NPY and NPZ files.

NPY has no place for labels, but a file may hold one array after another, of which `numpy.load`
reads the first. A cube's labels follow it as a second array, of JSON text, and its errors
follow that.
"""

from __future__ import annotations

import json
import math
import os
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.io._contents import Contents
from napari_psr_sci.io._entry import Entry
from napari_psr_sci.io._paths import atomic

_LABELS = "psr_sci_labels"
_MOST_LABEL_BYTES = 10**7


def inspect_npy(path: Path) -> Contents:
    with path.open("rb") as file:
        shape, _, dtype = _header(file)
        contents = Contents(
            path, [Entry("array", shape, partial(np.load, path, allow_pickle=False))]
        )
        end = file.tell() + math.prod(shape) * dtype.itemsize
        if not dtype.hasobject and path.stat().st_size > end:
            file.seek(end)
            _read_labels(file, contents)
    return contents


def inspect_npz(path: Path) -> Contents:
    entries = []
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    entries.append(
                        Entry(member[:-4], _header(file)[0], partial(_load_member, path, member))
                    )
    return Contents(path, entries).read_labels()


def write_cube(path: Path, cube: Cube) -> None:
    labels = {
        "wavelengths": None if cube.wavelengths is None else cube.wavelengths.tolist(),
        "pixel_size_um": cube.pixel_size,
        "time_step_s": cube.time_step,
        "band_names": cube.band_names,
        "provenance": cube.provenance,
        "errors": list(cube.errors()),
    }
    with atomic(path) as draft, draft.open("wb") as file:
        np.save(file, cube.data, allow_pickle=False)
        np.save(file, json.dumps({_LABELS: labels}), allow_pickle=False)
        for array in cube.errors().values():
            np.save(file, array, allow_pickle=False)


def _read_labels(file: IO[bytes], contents: Contents) -> None:
    start = file.tell()
    if file.read(len(npy.MAGIC_PREFIX)) != npy.MAGIC_PREFIX:
        return
    file.seek(start)
    shape, _, dtype = _header(file)
    if dtype.kind != "U" or math.prod(shape) * dtype.itemsize > _MOST_LABEL_BYTES:
        return
    file.seek(start)
    text = str(npy.read_array(file, allow_pickle=False))
    if text.startswith(f'{{"{_LABELS}"'):
        labels = json.loads(text)[_LABELS]
        contents.label(np.array(labels["wavelengths"] or []), "nm")
        contents.pixel_size = labels["pixel_size_um"] and tuple(labels["pixel_size_um"])
        contents.band_names = labels["band_names"] and tuple(labels["band_names"])
        contents.time_step, contents.provenance = labels["time_step_s"], labels["provenance"]
        contents.exported = contents.axes_known = True
        for name in labels.get("errors", ()):
            load = partial(_load_at, contents.path, file.tell())
            shape, _, dtype = _header(file)
            contents.errors[name] = Entry(name, shape, load)
            file.seek(math.prod(shape) * dtype.itemsize, os.SEEK_CUR)


def _load_at(path: Path, offset: int) -> Array:
    with path.open("rb") as file:
        file.seek(offset)
        return npy.read_array(file, allow_pickle=False)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    first = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)


def _load_member(path: Path, member: str) -> Array:
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        return npy.read_array(file, allow_pickle=False)
