"""A folder with one numbered image a band."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from napari_psr_sci.core.arrays import Array, describe_shape
from napari_psr_sci.errors import InputError
from napari_psr_sci.io._contents import Contents
from napari_psr_sci.io._entry import Entry
from napari_psr_sci.io._paths import visible

_NUMBER = re.compile(r"\d+(?:\.\d+)?")


def inspect(folder: Path, inspect_file: Callable[[Path], Contents]) -> Contents:
    """Images whose names differ only in their numbers make one cube; any others are ignored."""
    series = defaultdict(list)
    for path in visible(folder):
        if path.suffix.lower() in (".bmp", ".png", ".tif", ".tiff"):
            series[_NUMBER.sub("#", path.stem).lower()].append(path)
    contents = Contents(folder, [], axes_known=True)
    cubes = {name: paths for name, paths in sorted(series.items()) if len(paths) > 4}
    for name, paths in cubes.items():
        paths.sort(key=lambda path: [float(number) for number in _NUMBER.findall(path.stem)])
        shape = inspect_file(paths[0]).entries[0].sides
        load = partial(_load, paths, shape, inspect_file)
        contents.entries.append(Entry(name, (len(paths), *shape), load))
        if len(cubes) == 1:
            contents.name_bands([path.stem for path in paths])
            contents.band_names = None
    return contents


def _load(
    paths: list[Path], shape: tuple[int, ...], inspect_file: Callable[[Path], Contents]
) -> Array:
    planes = []
    for band in map(inspect_file, paths):
        if (found := band.entries[0].sides) != shape:
            raise InputError(
                f"{band.path.name} is {describe_shape(found)}, "
                f"but {paths[0].name} is {describe_shape(shape)}."
            )
        planes.append(band.array(band.entries[0]))
    return np.stack(planes)
