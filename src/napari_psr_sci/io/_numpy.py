"""NPY and NPZ files."""

from __future__ import annotations

import zipfile
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.io._contents import Contents, Entry
from napari_psr_sci.io._paths import atomic


def inspect_npy(path: Path) -> Contents:
    with path.open("rb") as file:
        return Contents(
            path, [Entry("array", _shape(file), partial(np.load, path, allow_pickle=False))]
        )


def inspect_npz(path: Path) -> Contents:
    entries = []
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    entries.append(
                        Entry(member[:-4], _shape(file), partial(_load_member, path, member))
                    )
    return Contents(path, entries).read_labels()


def write_cube(path: Path, cube: Cube) -> None:
    with atomic(path) as draft, draft.open("wb") as file:
        np.save(file, cube.data, allow_pickle=False)


def _shape(file: IO[bytes]) -> tuple[int, ...]:
    first = npy.read_magic(file) == (1, 0)
    return (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)[0]


def _load_member(path: Path, member: str) -> Array:
    with zipfile.ZipFile(path) as archive, archive.open(member) as file:
        return npy.read_array(file, allow_pickle=False)
