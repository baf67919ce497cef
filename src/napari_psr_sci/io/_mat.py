"""MATLAB files: v5 through scipy, v7.3 through h5py."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import io, sparse

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError
from napari_psr_sci.io._contents import Contents
from napari_psr_sci.io._entry import Entry
from napari_psr_sci.io._paths import atomic


def inspect(path: Path) -> Contents:
    entries = _hdf5_entries(path) if h5py.is_hdf5(path) else _v5_entries(path)
    return Contents(path, list(entries), bands_last=True).read_labels()


def write_cube(path: Path, cube: Cube) -> None:
    """``img`` is height x width x bands; a stack is ``pred``, frames x height x width x bands."""
    key = "img" if cube.data.ndim == 3 else "pred"
    arrays = {key: cube.data, **cube.errors()}
    for name in arrays.keys() - {"uncertainty"}:
        arrays[name] = np.moveaxis(arrays[name], -3, -1)
    write(path, arrays | labels(cube))


def labels(cube: Cube) -> dict[str, Any]:
    return {
        "wavelengths": cube.wavelengths,
        "pixel_size_um": cube.pixel_size,
        "time_step_s": cube.time_step,
        "band_names": np.array(cube.band_names) if cube.band_names else None,
        "psr_sci_provenance": json.dumps(cube.provenance),
    }


def write(path: Path, variables: dict[str, Any], compress: bool = False) -> None:
    variables = {name: value for name, value in variables.items() if value is not None}
    if max(np.asarray(value).nbytes for value in variables.values()) >= 2**31:
        raise InputError("A MAT file holds at most 2 GB an array. Write .ome.tif or .npy instead.")
    with atomic(path) as draft, draft.open("wb") as file:
        io.savemat(file, variables, do_compression=compress)


def _v5_entries(path: Path) -> Iterator[Entry]:
    for name, shape, kind in io.whosmat(str(path), appendmat=False):
        if kind in ("struct", "cell"):
            yield from _nested(name, _load_v5(path, name, simplify_cells=True))
        elif kind not in ("object", "function", "opaque", "unknown"):
            yield Entry(name, shape, partial(_load_v5, path, name))


def _load_v5(path: Path, name: str, simplify_cells: bool = False) -> Any:
    variables = io.loadmat(
        str(path), appendmat=False, variable_names=[name], simplify_cells=simplify_cells
    )
    return _dense(variables[name])


def _dense(value: Any) -> Any:
    return value.toarray() if sparse.issparse(value) else value


def _nested(name: str, value: Any) -> Iterator[Entry]:
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _nested(f"{name}.{field}", item)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for index, item in enumerate(value, 1):
            yield from _nested(f"{name}{{{index}}}", item)
    else:
        yield Entry(name, np.shape(value), partial(_dense, value))


def _hdf5_entries(path: Path) -> list[Entry]:
    entries = []

    def visit(address: str, item: Any, name: str | None = None) -> None:
        if (name is None and address.startswith("#")) or "MATLAB_sparse" in item.parent.attrs:
            return
        load, label = partial(_load_hdf5, path, item.name), name or address.replace("/", ".")
        if "MATLAB_sparse" in item.attrs:
            entries.append(
                Entry(label, (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1), load)
            )
        elif isinstance(item, h5py.Dataset) and "MATLAB_empty" not in item.attrs:
            if not h5py.check_ref_dtype(item.dtype):
                entries.append(Entry(label, item.shape[::-1], load))
            elif name is None:
                for index, reference in enumerate(item[()].ravel(), 1):
                    visit("", item.file[reference], f"{label}{{{index}}}")

    with h5py.File(path, "r") as file:
        file.visititems(visit)
    return entries


def _load_hdf5(path: Path, address: str) -> Array:
    with h5py.File(path, "r") as file:
        item = file[address]
        if "MATLAB_sparse" in item.attrs:
            shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
            values, rows = (
                item[part][()] if part in item else np.zeros(0, int) for part in ("data", "ir")
            )
            matrix = sparse.csc_array((values, rows, item["jc"][()]), shape=shape)
            matrix.check_format()
            return np.asarray(matrix.toarray())
        if item.attrs.get("MATLAB_class") == b"char":
            return np.array(item[()].astype("<u2").tobytes().decode("utf-16-le"))
        return np.asarray(item[()]).T
