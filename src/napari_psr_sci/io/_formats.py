"""From a file's name to the module that reads or writes it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_psr_sci.core.arrays import Array, describe_shape
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.notices import without_guess
from napari_psr_sci.core.wavelengths import WavelengthsLike, resolve_wavelengths
from napari_psr_sci.errors import InputError, reading
from napari_psr_sci.io import _bitmap, _envi, _folder, _mat, _numpy, _tiff
from napari_psr_sci.io._contents import Contents
from napari_psr_sci.io._paths import PathLike, locate, visible

READERS = {
    ".mat": _mat.inspect,
    ".tif": _tiff.inspect,
    ".tiff": _tiff.inspect,
    ".lsm": _tiff.inspect,
    ".png": _bitmap.inspect_png,
    ".bmp": _bitmap.inspect_bmp,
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
    """List a file's arrays and labels from its headers.

    Parameters
    ----------
    path : Path
        A file of any format that we read, or a folder of band images.

    Returns
    -------
    Contents
        No large array is loaded yet.

    Examples
    --------
    >>> np.savez("run.npz", meas=np.ones((64, 118)), mask=np.eye(64))
    >>> [(entry.role, entry.shape) for entry in inspect(Path("run.npz")).entries]
    [('snapshot', (64, 118)), ('mask', (64, 64))]
    """
    with reading(path):
        if path.is_dir():
            return _folder.inspect(path, inspect)
        if header := _envi.header_of(path):
            return _envi.inspect(header, path)
        if path.suffix.lower() not in READERS:
            raise InputError(
                f"Cannot read {path.name}: the formats are {', '.join(READERS)}, "
                "and raw values with an ENVI header beside them."
            )
        return READERS[path.suffix.lower()](path)


def readable(folder: Path) -> list[Path]:
    """List what a folder holds in the formats that we read, and its subfolders.

    Parameters
    ----------
    folder : Path

    Returns
    -------
    list of Path
        In the order of their names. An ENVI image is listed by its header alone.

    Examples
    --------
    >>> write_cube("scene.hdr", Cube(np.ones((9, 20, 30))))
    >>> [path.name for path in readable(Path())]
    ['scene.hdr']
    """
    return [path for path in visible(folder) if path.is_dir() or path.suffix.lower() in READERS]


def read_cube(
    source: PathLike,
    prefer: str | None = None,
    *,
    band_axis: int | None = None,
    wavelengths: WavelengthsLike | None = None,
    guess: bool = True,
) -> Cube:
    """Read a cube, or a stack of them, from any format.

    Parameters
    ----------
    source : str or path
        A file, ``file::name`` for one of its arrays, or a folder of band images.
    prefer : str, optional
        The name of the cube to take if there are several, such as ``"pred"`` or ``"truth"``.
    band_axis : int, optional
        The axis of the stored array that holds the bands. By default it is inferred.
    wavelengths : str or array_like, optional
        The bands' own, in nm, in place of any in the file: one a band, or a range as ``"400-700"``.
    guess : bool, optional
        Whether an unlabelled cube that is named and shaped like the benchmark's gets its bands.

    Returns
    -------
    Cube
        ``(band, y, x)`` or ``(frame, band, y, x)``. Missing values are NaN.

    Warns
    -----
    InputWarning
        Of whatever had to be assumed. The cube's ``provenance["warnings"]`` keeps it too.

    Examples
    --------
    >>> np.save("scene.npy", np.ones((40, 50, 4)))
    >>> cube = read_cube("scene.npy", band_axis=-1, wavelengths="400-700")
    >>> cube.data.shape, cube.wavelengths.tolist()
    ((4, 40, 50), [400.0, 500.0, 600.0, 700.0])
    """
    path, name = locate(source)
    contents = inspect(path)
    found = contents.candidates("cube")
    if band_axis is not None:
        found = found or [entry for entry in contents.entries if len(entry.sides) in (3, 4)]
    entry = contents.choose("cube", name, [each for each in found if each.key == prefer] or found)
    cube = contents.cube(entry, band_axis, guess and wavelengths is None)
    contents.announce(cube)
    if wavelengths is None:
        return cube
    nm = resolve_wavelengths(wavelengths, cube.data.shape[-3], ordered=False)
    return replace(cube, wavelengths=nm, provenance=without_guess(cube.provenance))


def read_image(source: PathLike) -> Array:
    """Read a sensor frame, or a stack of them.

    Parameters
    ----------
    source : str or path
        A file, or ``file::name`` for one of its arrays.

    Returns
    -------
    ndarray
        ``(y, x)`` or ``(frame, y, x)``, in the file's units and number type.

    Examples
    --------
    >>> np.save("dark.npy", np.zeros((64, 118, 5), np.uint16))
    >>> read_image("dark.npy").shape
    (5, 64, 118)
    """
    path, name = locate(source)
    contents = inspect(path)
    contents.announce()
    return contents.frames(contents.choose("snapshot", name))


def cube_files(path: PathLike) -> list[Path]:
    """List the files that a cube at this path takes up, or would.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    list of Path
        The path itself, and after an ENVI header its data file.

    Examples
    --------
    >>> [file.name for file in cube_files("scene.hdr")]
    ['scene.hdr', 'scene.img']
    """
    path = Path(path)
    if path.suffix.lower() != ".hdr":
        return [path]
    return [path, _envi.own_data_file(path) or path.with_suffix(".img")]


def write_cube(path: PathLike, cube: Cube) -> None:
    """Write a cube with all its labels. A failure leaves any old file whole.

    Parameters
    ----------
    path : str or path
        Ends in ``.ome.tif``, ``.mat``, ``.hdr`` (ENVI) or ``.npy``. An old file is replaced.
    cube : Cube
        ``(band, y, x)``, or in any format but ENVI ``(frame, band, y, x)``.

    Examples
    --------
    >>> write_cube("scene.ome.tif", Cube(np.ones((2, 40, 50)), np.array([450.0, 650.0])))
    >>> read_cube("scene.ome.tif").wavelengths.tolist()
    [450.0, 650.0]
    """
    path = Path(path)
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path.name}: end the name in .ome.tif, .mat, .hdr or .npy.")
    data = np.asarray(cube.data)
    # Not every format holds these types. Only whole numbers past 2^53 would be rounded.
    wider = {"b1": np.uint8, "i1": np.int16, "f2": np.float32, "i8": np.float64, "u8": np.float64}
    data = data.astype(wider.get(data.dtype.str[1:], data.dtype), copy=False)
    nm = None if cube.wavelengths is None else np.asarray(cube.wavelengths, float)
    if data.ndim not in (3, 4):
        raise InputError(f"Cannot write {path.name}: {describe_shape(data.shape)} is not a cube.")
    for what, labels in (("wavelengths", nm), ("band names", cube.band_names)):
        if labels is not None and len(labels) != data.shape[-3]:
            raise InputError(f"There are {len(labels)} {what} for {data.shape[-3]} bands.")
    _WRITERS[path.suffix.lower()](path, replace(cube, data=data, wavelengths=nm))
