"""A snapshot together with its mask, which is often in another file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_psr_sci.core.arrays import describe_shape
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.errors import InputError
from napari_psr_sci.io import _mat
from napari_psr_sci.io._contents import Contents
from napari_psr_sci.io._entry import Entry
from napari_psr_sci.io._formats import READERS, inspect
from napari_psr_sci.io._paths import PathLike, locate, stem

_MASK_NAMES = ("mask", "mask_3d_shift")
_LONGEST_SPAN = 63 * 4
_ALIKE = 0.9
"""Neighbouring bands of a scene correlate more than this, and those of a shifted mask less."""


def read_capture(source: PathLike, instrument: Instrument | None = None) -> Capture:
    """Read a snapshot, or a stack of them, with its mask.

    Parameters
    ----------
    source : str or path
        A file, or ``file::name`` for one of its arrays.
    instrument : Instrument, optional
        By default the mask is looked for in the same file, then in a file named ``mask`` beside it
        or one folder up. Any geometry stored with the snapshot fills in what this leaves open.

    Returns
    -------
    Capture
        Its snapshot is ``(y, x)`` or ``(frame, y, x)``, in the file's units.

    Examples
    --------
    >>> np.save("shot.npy", np.ones((64, 118)))
    >>> np.save("mask.npy", np.eye(64))
    >>> read_capture("shot.npy").mask_name
    'mask.npy'
    """
    path, name = locate(source)
    contents = inspect(path)
    found = contents.candidates("snapshot")
    if len(found) > 1:
        found = [e for e in found if any(_pair(e, m) for m in contents.entries)] or found
    entry = contents.choose("snapshot", name, found)
    capture = partial(
        Capture,
        contents.frames(entry),
        snapshot_name=path.name,
        pixel_size=contents.pixel_size,
        time_step=contents.time_step,
        time_unit=contents.time_unit,
        guide=next((contents.array(e) for e in contents.entries if _is_guide(e)), None),
    )
    contents.announce()
    if instrument is None:
        place = find_mask(contents, entry)
        if place is None:
            raise InputError(
                f"There is no mask in {path.name}, and no mask.mat beside it or one folder up. "
                "Say which mask to use."
            )
        instrument = _instrument(*place)
        capture = partial(capture, mask_name=place[0].path.name, mask_file=str(place[0].path))
    return capture(instrument.filled(**stored_geometry(contents)))


def read_instrument(source: PathLike) -> Instrument:
    """Read a mask, with any geometry and wavelengths stored beside it.

    Parameters
    ----------
    source : str or path
        A file, or ``file::name`` for one of its arrays.

    Returns
    -------
    Instrument
        Its mask is 2-D, or 3-D with the axes as they are stored.

    Examples
    --------
    >>> np.savez("rig.npz", mask=np.eye(64), wavelengths=[450, 550, 650])
    >>> read_instrument("rig.npz").wavelengths.tolist()
    [450.0, 550.0, 650.0]
    """
    path, name = locate(source)
    contents = inspect(path)
    if name is None:
        _refuse_shots(contents)
    contents.announce()
    return _instrument(contents, contents.choose("mask", name))


def find_mask(contents: Contents, snapshot: Entry) -> tuple[Contents, Entry] | None:
    """The mask in the snapshot's own file, or in a file named mask beside it or one folder up.

    The nearest one of a fitting shape is taken; failing that the nearest, so that the error
    that follows can name both shapes.
    """
    if fitting := fitting_masks(contents, snapshot):
        place = fitting[0][0]
        return place, place.choose("mask", among=[entry for _, entry in fitting])
    for place in _places(contents):
        masks = [entry for entry in place.candidates("mask") if entry is not snapshot]
        if masks and (place is not contents or masks[0].role):
            return place, masks[0]
    return None


def fitting_masks(contents: Contents, snapshot: Entry) -> list[tuple[Contents, Entry]]:
    """Find the nearest masks whose shapes fit a snapshot's.

    Parameters
    ----------
    contents : Contents
        The snapshot's file.
    snapshot : Entry
        One of its arrays.

    Returns
    -------
    list of (Contents, Entry)
        Each mask with its file: this one, or one named ``mask`` beside it or one folder up.

    Examples
    --------
    >>> np.savez("run.npz", y=np.ones((64, 118)), phi=np.eye(64))
    >>> contents = inspect(Path("run.npz"))
    >>> [mask.name for _, mask in fitting_masks(contents, contents.entries[0])]
    ['phi']
    """
    for place in _places(contents):
        _refuse_shots(place)
        fitting = [entry for entry in place.candidates("mask") if _pair(snapshot, entry)]
        if place is contents:
            fitting = [entry for entry in fitting if not _is_scene(contents, entry, snapshot)]
        if fitting:
            plain = [entry for entry in fitting if entry.key == "mask"]
            return [(place, entry) for entry in plain or fitting]
    return []


def mask_fits(snapshot: Sequence[int], mask: Sequence[int]) -> bool:
    """Whether two shapes could be a snapshot's and its mask's, in any order of their axes.

    Parameters
    ----------
    snapshot, mask : sequence of int
        Two or three sides each.

    Returns
    -------
    bool

    Examples
    --------
    >>> mask_fits((256, 310), (256, 256)), mask_fits((256, 310), (128, 128))
    (True, False)
    """
    (short, long), plane = sorted(snapshot)[-2:], sorted(mask)[-2:]
    least = 7 if len(mask) == 2 else 0
    return any(
        a == c and least <= b - d <= _LONGEST_SPAN
        for a, b in ((short, long), (long, short))
        for c, d in (plane, plane[::-1])
    )


def stored_geometry(contents: Contents) -> dict[str, Any]:
    """The fields of an `Instrument` that a file states.

    Parameters
    ----------
    contents : Contents

    Returns
    -------
    dict
        Any of ``wavelengths`` in nm, ``shifts`` in pixels, and ``direction``.

    Examples
    --------
    >>> np.savez("rig.npz", mask=np.eye(64), band_shifts=[0, 2, 4])
    >>> stored_geometry(inspect(Path("rig.npz")))
    {'shifts': (0, 2, 4)}
    """
    stored: dict[str, Any] = {}
    if contents.wavelengths is not None:
        stored["wavelengths"] = contents.wavelengths
    if (shifts := contents.small("band_shifts")) is not None:
        stored["shifts"] = tuple(shifts.tolist())
    if (direction := contents.small("dispersion_direction")) is not None:
        stored["direction"] = str(direction[0])
    return stored


def write_capture(path: PathLike, capture: Capture) -> None:
    """Write a MAT file with ``meas``, ``mask``, the geometry, and any ``truth`` and ``guide``.

    Parameters
    ----------
    path : str or path
        Ends in ``.mat``. An old file is replaced.
    capture : Capture

    Examples
    --------
    >>> write_capture("shot.mat", Capture(np.ones((64, 118)), Instrument(np.eye(64))))
    >>> read_capture("shot.mat").snapshot.shape
    (64, 118)
    """
    path, instrument = Path(path), capture.instrument
    if path.suffix.lower() != ".mat":
        raise InputError(f"Cannot write {path.name}: a capture's name ends in .mat.")
    mask = instrument.mask
    variables: dict[str, Any] = {
        "meas": capture.snapshot,
        "mask": np.moveaxis(mask, 0, -1) if mask.ndim == 3 else mask,
        "guide": capture.guide,
        "band_shifts": instrument.shifts,
        "dispersion_direction": instrument.direction,
    }
    if capture.truth:
        variables |= {
            "truth": np.moveaxis(capture.truth.data, -3, -1),
            **_mat.labels(capture.truth),
        }
    for name, value in (("pixel_size_um", capture.pixel_size), ("time_step_s", capture.time_step)):
        variables[name] = value or variables.get(name)
    # Floats barely shrink, and compressing them is slow.
    _mat.write(path, variables, compress=capture.snapshot.dtype.kind != "f")


def _is_guide(entry: Entry) -> bool:
    return entry.key == "guide" and len(entry.sides) > 1


def _pair(snapshot: Entry, mask: Entry) -> bool:
    return mask is not snapshot and mask.fits("mask") and mask_fits(snapshot.sides, mask.sides)


def _is_scene(contents: Contents, stack: Entry, image: Entry) -> bool:
    """Whether two unnamed arrays of one size are a cube and its picture or labels.

    They could also be a per-band mask and its snapshot, but a mask's planes are unlike each other.
    """
    if stack.role or image.role or len(stack.sides) != 3:
        return False
    if (image.plane or image.sides) not in (stack.sides[:2], stack.sides[1:], stack.sides):
        return False
    if stack.plane or len(image.sides) == 3 or contents.labels(image) is not None:
        return True
    planes = contents.cube(stack).data
    pair = planes[len(planes) // 2 - 1 :][:2].reshape(2, -1).astype(float)
    with np.errstate(all="ignore"):
        return bool(np.corrcoef(np.nan_to_num(pair))[0, 1] > _ALIKE)


def _refuse_shots(contents: Contents) -> None:
    named = any(entry.role == "mask" for entry in contents.entries)
    for entry in contents.entries:
        if entry.key.startswith("mask") and len(entry.sides) > 3 and not named:
            raise InputError(
                f"{entry.name} in {contents.path.name} is {describe_shape(entry.shape)}: the masks "
                "of several shots of one scene, which cannot be combined. Give one, with its mask."
            )


def _instrument(contents: Contents, entry: Entry) -> Instrument:
    return Instrument(contents.array(entry), **stored_geometry(contents))


def _places(contents: Contents) -> Iterator[Contents]:
    yield contents
    own = contents.path.absolute()
    for folder in list(own.parents)[:2]:
        files = [
            path for path in folder.glob("[Mm][Aa][Ss][Kk]*") if path.suffix.lower() in READERS
        ]
        for path in sorted(
            files, key=lambda path: (len(stem(path)), path.suffix.lower() != ".mat", path)
        ):
            if stem(path).lower() in _MASK_NAMES and path != own:
                yield inspect(path)
