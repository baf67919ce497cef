"""ENVI files: a text header beside the raw values."""

from __future__ import annotations

import json
import math
import re
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError
from napari_psr_sci.io._contents import Contents, Entry, nanometres
from napari_psr_sci.io._paths import atomic

_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_AXES = {"bsq": "byx", "bil": "ybx", "bip": "yxb"}
_DATA_SUFFIXES = (".img", "", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".cube")
_FIELD = re.compile(r"^[ \t]*([^=;\n]+?)[ \t]*=[ \t]*(?:\{([^}]*)\}|([^\n]*))", re.MULTILINE)
_NOT_LENGTHS = ("wavenumber", "ghz", "mhz", "index")


def inspect(path: Path) -> Contents:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if not text.lstrip().upper().startswith("ENVI"):
        raise InputError(
            f"{path.name} is not an ENVI header in UTF-8: it does not start with ENVI."
        )
    header = {" ".join(key.lower().split()): (a or b).strip() for key, a, b in _FIELD.findall(text)}
    for key in ("samples", "lines", "bands", "data type", "interleave"):
        if key not in header:
            raise InputError(f"The ENVI header {path.name} has no '{key}'.")
    if any(value.startswith("{") for value in header.values()):
        raise ValueError("a list has no closing brace")
    axes, kind = _AXES.get(header["interleave"].lower()), _TYPES.get(int(header["data type"]))
    if axes is None or kind is None:
        raise InputError(
            f"{path.name} has interleave {header['interleave']} "
            f"and data type {header['data type']}; "
            "only real numbers in BSQ, BIL or BIP order can be read."
        )
    sizes = {"b": int(header["bands"]), "y": int(header["lines"]), "x": int(header["samples"])}
    dtype = np.dtype("<>"[int(header.get("byte order", 0))] + kind)
    load = partial(_load, path, dtype, int(header.get("header offset", 0)), axes, sizes)
    contents = Contents(path, [Entry("image", tuple(sizes.values()), load)], axes_known=True)
    if header.get("wavelength") and header.get("wavelength units", "").lower() not in _NOT_LENGTHS:
        values = header["wavelength"].replace(",", " ").split()
        if len(values) != sizes["b"]:
            raise InputError(f"{path.name} lists {len(values)} wavelengths for {sizes['b']} bands.")
        contents.wavelengths = nanometres(values)
    if size := re.fullmatch(
        r"([^,]+),([^,]+),\s*units\s*=\s*meters", header.get("pixel size", "").lower()
    ):
        contents.pixel_size = float(size[2]) * 1e6, float(size[1]) * 1e6
    contents.provenance = json.loads(unquote(header.get("psr sci provenance", "{}")))
    contents.exported = "psr sci provenance" in header
    return contents


def write_cube(path: Path, cube: Cube) -> None:
    if cube.data.ndim != 3:
        raise InputError("ENVI holds one cube, not a stack. Write .ome.tif, .mat or .npy instead.")
    dtype = cube.data.dtype.newbyteorder("<")
    bands, lines, samples = cube.data.shape
    header = {
        "samples": samples,
        "lines": lines,
        "bands": bands,
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": {kind: code for code, kind in _TYPES.items()}[dtype.str[1:]],
        "interleave": "bsq",
        "byte order": 0,
        "psr sci provenance": quote(json.dumps(cube.provenance), safe=' ":,[]'),
    }
    if cube.wavelengths is not None:
        header["wavelength units"] = "Nanometers"
        header["wavelength"] = f"{{{', '.join(map(str, cube.wavelengths.tolist()))}}}"
    if cube.pixel_size:
        header["pixel size"] = (
            f"{{{cube.pixel_size[1] / 1e6}, {cube.pixel_size[0] / 1e6}, units=Meters}}"
        )
    target = data_file(path)
    if target.exists() and not path.exists():
        raise InputError(f"{target.name} exists, and would be replaced. Choose another name.")
    with atomic(path) as text, atomic(target) as values:
        cube.data.astype(dtype, copy=False).tofile(values)
        text.write_text(
            "ENVI\n" + "".join(f"{k} = {v}\n" for k, v in header.items()), encoding="ascii"
        )


def data_file(header: Path) -> Path:
    """The file that holds a header's values, or would. A new header claims no existing file."""
    if not header.exists():
        return header.with_suffix(".img")
    names = [
        header.stem + suffix
        for case in (str.lower, str.upper)
        for suffix in map(case, _DATA_SUFFIXES)
    ]
    paths = [header.with_name(name) for name in names]
    return next((path for path in paths if path.is_file()), paths[0])


def _load(
    header: Path, dtype: np.dtype[np.generic], offset: int, axes: str, sizes: dict[str, int]
) -> Array:
    path, count = data_file(header), math.prod(sizes.values())
    if not path.is_file():
        raise InputError(f"{header.name} has no data file beside it, such as {path.name}.")
    if (size := path.stat().st_size) < (needed := offset + count * dtype.itemsize):
        raise InputError(
            f"{path.name} is truncated: it has {size} bytes, and its header promises {needed}."
        )
    values = np.fromfile(path, dtype, count, offset=offset).reshape([sizes[axis] for axis in axes])
    return values.transpose([axes.index(axis) for axis in "byx"])
