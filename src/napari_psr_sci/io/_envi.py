"""ENVI files, through Spectral Python: a text header beside the raw values."""

from __future__ import annotations

import json
import re
import string
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

import numpy as np
from spectral.io import bilfile, bipfile, bsqfile, envi

from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError, reading
from napari_psr_sci.io import _numpy
from napari_psr_sci.io._contents import Contents
from napari_psr_sci.io._entry import Entry
from napari_psr_sci.io._paths import atomic
from napari_psr_sci.io._units import unit_in

Header: TypeAlias = dict[str, Any]

DATA_SUFFIXES = (".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".cube", ".hyspex", "")
_LAYOUTS = {"bsq": bsqfile.BsqFile, "bil": bilfile.BilFile, "bip": bipfile.BipFile}
_PROVENANCE = "psr sci provenance"
_ERRORS = "psr sci errors"
_SCALE = "reflectance scale factor"
_NO_DATA = "data ignore value"


def inspect(path: Path, values: Path | None = None) -> Contents:
    """`path` is the header, and `values` its data file if the user named that."""
    header = _read_header(path)
    _check_supported(path, header)
    shape = tuple(int(header[key]) for key in ("bands", "lines", "samples"))
    contents = Contents(
        values or path, [], axes_known=True, envi=True, exported=_PROVENANCE in header
    )
    values = values or _data_file(path, header)
    contents.entries.append(Entry("image", shape, partial(_load, path, header, values)))
    contents.provenance = json.loads(header.get(_PROVENANCE, "{}"))
    if _ERRORS in header and _errors_file(path).is_file():
        contents.errors = {e.name: e for e in _numpy.inspect_npz(_errors_file(path)).entries}
    elif _ERRORS in header:
        contents.warnings.append(f"{_errors_file(path).name} is missing, and with it the 90% band.")
    if _SCALE in header:
        contents.provenance.setdefault("quantity", "reflectance")
    if values.is_file() and (size := values.stat().st_size) > _size(header):
        contents.warnings.append(
            f"{values.name} has {size} bytes, but its header accounts for only {_size(header)}. "
            "The rest is left out; check the header's sizes, data type and offset."
        )
    names, unit = header.get("band names"), str(header.get("wavelength units", ""))
    if (stated := _per_band(path, header, "wavelength")) is not None and unit.lower() != "index":
        contents.label(stated, unit)
    if isinstance(names, list) and len(names) == shape[0]:
        contents.name_bands(names)
    size_of = header.get("pixel size", ())
    if len(size_of) == 3 and (length := unit_in(size_of[2].partition("=")[2])):
        x, y = (_number(path, "pixel size", each) * length[0] / 1e3 for each in size_of[:2])
        contents.pixel_size = y, x
    return contents


def header_of(values: Path) -> Path | None:
    """The header beside a data file: ``scan.raw.hdr`` or ``scan.hdr``."""
    if values.suffix.lower() not in DATA_SUFFIXES or values.is_dir():
        return None
    names = (stem + suffix for stem in (values.name, values.stem) for suffix in (".hdr", ".HDR"))
    return next(filter(Path.is_file, map(values.with_name, names)), None)


def write_cube(path: Path, cube: Cube) -> None:
    if cube.data.ndim != 3:
        raise InputError("ENVI holds one cube, not a stack. Write .ome.tif, .mat or .npy instead.")
    check_replaceable(path)
    data = cube.data.astype(cube.data.dtype.newbyteorder("<"), copy=False)
    header: Header = dict(zip(("bands", "lines", "samples"), data.shape, strict=True)) | {
        "header offset": 0,
        "data type": envi.dtype_to_envi[np.dtype(data.dtype.name).char],
        "interleave": "bsq",
        "byte order": 0,
        _PROVENANCE: quote(json.dumps(cube.provenance), safe=' ":,[]'),
    }
    if cube.provenance.get("quantity") == "reflectance":
        header[_SCALE] = 1
    if data.dtype.kind == "f" and (missing := np.isnan(data)).any():
        header |= {_NO_DATA: "NaN", "bbl": [int(not band.all()) for band in missing]}
    if cube.wavelengths is not None:
        header |= {"wavelength units": "Nanometers", "wavelength": cube.wavelengths.tolist()}
    if cube.band_names:
        header["band names"] = [quote(name, safe=" ()[]/:=+") for name in cube.band_names]
    if cube.pixel_size:
        header["pixel size"] = [cube.pixel_size[1] / 1e6, cube.pixel_size[0] / 1e6, "units=Meters"]
    if errors := cube.errors():
        header[_ERRORS] = "yes"
    with atomic(path) as text, atomic(own_data_file(path) or path.with_suffix(".img")) as values:
        data.tofile(values)
        envi.write_envi_header(str(text), header)
        if errors:
            with atomic(_errors_file(path)) as draft, draft.open("wb") as file:
                np.savez(file, **errors)
    if not errors:
        _errors_file(path).unlink(missing_ok=True)


def _errors_file(path: Path) -> Path:
    """ENVI holds one image, so a cube's errors lie beside it, as NPZ."""
    return path.with_suffix(".psr-sci-errors")


def own_data_file(path: Path) -> Path | None:
    """The file that surely holds a header's values: the only one beside it of the stated size."""
    with suppress(InputError, OSError), reading(path):
        header = _read_header(path)
        fitting = [each for each in _beside(path) if each.stat().st_size == _size(header)]
        usual = path.with_suffix(".img")
        if _PROVENANCE in header and usual.is_file() and (usual in fitting or not fitting):
            return usual
        if len(fitting) == 1:
            return fitting[0]
    return None


def check_replaceable(path: Path) -> None:
    """Refuse a header's name if its values would take the place of somebody else's file."""
    if (usual := path.with_suffix(".img")).exists() and own_data_file(path) is None:
        raise InputError(
            f"{usual.name} exists, and would be replaced, though it may not belong to "
            f"{path.name}. Choose another name."
        )


def _read_header(path: Path) -> Header:
    first, _, text = path.read_text("utf-8-sig", errors="replace").strip().partition("\n")
    if not first.upper().startswith("ENVI"):
        raise InputError(
            f"{path.name} is not an ENVI header in UTF-8: it does not start with ENVI."
        )
    # Spectral Python takes only a file's name, decodes by the locale, warns of capitals, and
    # stumbles over whatever follows a value on its line.
    text = re.sub(r"(?m)(?<=\})[^}\n]*$|[ \t][;#][^}\n]*$", "", text)
    text = re.sub(r"(?m)^[^=\n}]+(?==)", lambda key: " ".join(key[0].lower().split()), text)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.hdr")
        copy.write_text(f"ENVI\n{quote(text, safe=string.printable)}\n", "ascii")
        fields = envi.read_envi_header(str(copy))
    return {"byte order": "0"} | {
        key: [unquote(each) for each in value if each]
        if isinstance(value, list)
        else unquote(value)
        for key, value in fields.items()
        if value not in ("", [""])
    }


def _check_supported(path: Path, header: Header) -> None:
    try:
        envi.check_compatibility(header)
    except envi.EnviException as error:
        raise InputError(f"Cannot read {path.name}. {error}") from None
    if "library" in header.get("file type", "").lower():
        raise InputError(f"{path.name} is an ENVI spectral library, not an image.")
    if header.get("file compression", "0") != "0":
        raise InputError(
            f"The values of {path.name} are compressed. Unpack them with gzip, "
            "and take the line 'file compression' out of the header."
        )
    kind = np.dtype(envi.envi_to_dtype.get(header["data type"], "V")).kind
    if header["interleave"].lower() not in _LAYOUTS or kind not in "iuf":
        raise InputError(
            f"{path.name} has interleave {header['interleave']} "
            f"and data type {header['data type']}; "
            "only real numbers in BSQ, BIL or BIP order can be read."
        )


def _size(header: Header) -> int:
    """The bytes that a header promises."""
    layout = envi.gen_params(header)
    values = layout.nbands * layout.nrows * layout.ncols
    return int(layout.offset + values * np.dtype(layout.dtype).itemsize)


def _beside(path: Path) -> list[Path]:
    """The files whose names allow them to hold a header's values, the likeliest first."""
    cases = (case(suffix) for suffix in DATA_SUFFIXES for case in (str.lower, str.upper))
    found: list[Path] = []
    for file in filter(Path.is_file, (path.with_name(path.stem + suffix) for suffix in cases)):
        if not any(map(file.samefile, found)):
            found.append(file)
    return found


def _data_file(path: Path, header: Header) -> Path:
    """Of several files, one of the stated size, or else one that is large enough."""

    def misfit(file: Path) -> tuple[bool, bool]:
        return file.stat().st_size != _size(header), file.stat().st_size < _size(header)

    return min(_beside(path), key=misfit, default=path.with_suffix(".img"))


def _load(path: Path, header: Header, values: Path) -> Array:
    if not values.is_file():
        raise InputError(f"{path.name} has no data file beside it, such as {values.name}.")
    if (size := values.stat().st_size) < _size(header):
        raise InputError(
            f"{values.name} is truncated: it has {size} bytes, "
            f"and its header promises {_size(header)}."
        )
    layout = envi.gen_params(header)
    layout.filename = str(values.absolute())
    image = _LAYOUTS[header["interleave"].lower()](layout, header)
    with image.fid:
        stored = np.array(image.open_memmap(interleave="bsq"), order="C")
    return _calibrated(path, header, stored)


def _calibrated(path: Path, header: Header, stored: Array) -> Array:
    """Apply the gains, offsets and scale factor. No-data values and bad bands become NaN."""
    kind = (
        "data" if header.keys() & {"data gain values", "data offset values"} else "data reflectance"
    )
    gain, offset, good = (
        np.ones(len(stored)) * default if found is None else found
        for key, default in ((f"{kind} gain values", 1), (f"{kind} offset values", 0), ("bbl", 1))
        for found in [_per_band(path, header, key)]
    )
    scale = _number(path, _SCALE, header.get(_SCALE, "1")) or 1
    # Some writers state the one scaling in both ways.
    if not np.allclose(gain * scale, 1):
        gain, offset = gain / scale, offset / scale
    no_data = _number(path, _NO_DATA, header.get(_NO_DATA, "nan"))
    with np.errstate(over="ignore"):
        missing = stored == no_data
    if (gain == 1).all() and not offset.any() and good.all() and not missing.any():
        return stored
    data = stored.astype(np.result_type(stored.dtype, np.float32))
    data[missing], data[good == 0] = np.nan, np.nan
    data *= gain[:, None, None]
    data += offset[:, None, None]
    return data


def _per_band(path: Path, header: Header, key: str) -> Floats | None:
    if key not in header:
        return None
    cells = re.findall(r"[^\s,;]+", " ".join(np.atleast_1d(header[key])))
    if len(cells) != int(header["bands"]):
        raise InputError(
            f"{path.name} lists {len(cells)} values under '{key}' for {header['bands']} bands."
        )
    return np.array([_number(path, key, cell) for cell in cells])


def _number(path: Path, key: str, value: str | list[str]) -> float:
    text = value if isinstance(value, str) else ",".join(value)
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"{path.name} has {text!r} under '{key}', where a number belongs."
        ) from None
