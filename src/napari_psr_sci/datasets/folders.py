"""Folders of true cubes, to train on or to score against."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.arrays import as_numbers
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError

_LEAST_SIDE = 32


def read_cubes(folder: Path, only: Sequence[str] = ()) -> dict[str, Cube]:
    """Each cube of a folder, by name: files in any format, and folders of band images."""
    if not io.locate(folder)[0].is_dir():
        raise InputError(f"{folder} is not a folder of cubes.")
    paths = {path.name: path for path in io.readable(folder) if not only or io.stem(path) in only}
    if missing := set(only) - {io.stem(path) for path in paths.values()}:
        raise InputError(f"{folder} lacks {', '.join(sorted(missing))}.")
    if not paths:
        raise InputError(f"There are no cubes in {folder}.")
    return {name: checked(io.read_cube(path, "truth"), name) for name, path in paths.items()}


def checked(cube: Cube, name: str) -> Cube:
    data = as_numbers(cube.data, "cube")
    if data.ndim != 3 or min(data.shape[1:]) < _LEAST_SIDE:
        raise InputError(f"{name} is not a single cube of {_LEAST_SIDE} pixels a side or more.")
    if not (np.isfinite(data).all() and data.max() > 0):
        raise InputError(f"{name} is empty, or holds NaN or infinite values.")
    return Cube(data, cube.wavelengths)
