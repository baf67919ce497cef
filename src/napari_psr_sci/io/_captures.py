"""A snapshot together with its mask, which is often in another file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.errors import InputError
from napari_psr_sci.io import _mat
from napari_psr_sci.io._contents import Contents, Entry
from napari_psr_sci.io._formats import READERS, inspect
from napari_psr_sci.io._paths import PathLike, locate, stem

_MASK_NAMES = ("mask", "mask_3d_shift")
_LONGEST_SPAN = 63 * 4


def read_capture(source: PathLike, instrument: Instrument | None = None) -> Capture:
    """Read a snapshot. Without `instrument`, its mask is looked for as `find_mask` says.

    Any geometry and wavelengths stored with the snapshot fill in what the instrument leaves open.
    """
    path, name = locate(source)
    contents = inspect(path)
    found = contents.candidates("snapshot")
    if len(found) > 1:
        found = [e for e in found if any(_pair(e, m) for m in contents.entries)] or found
    entry = contents.choose("snapshot", name, found)
    capture = partial(
        Capture, contents.frames(entry), snapshot_name=path.name, pixel_size=contents.pixel_size
    )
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
    """Read a mask, with any geometry and wavelengths stored beside it."""
    path, name = locate(source)
    contents = inspect(path)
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
    """The masks that `find_mask` chooses among, if their shapes fit the snapshot's."""
    for place in _places(contents):
        if fitting := [entry for entry in place.candidates("mask") if _pair(snapshot, entry)]:
            plain = [entry for entry in fitting if entry.key == "mask"]
            return [(place, entry) for entry in plain or fitting]
    return []


def mask_fits(snapshot: Sequence[int], mask: Sequence[int]) -> bool:
    """Whether two shapes could be a snapshot's and its mask's, in any order of their axes."""
    (short, long), plane = sorted(snapshot)[-2:], sorted(mask)[-2:]
    least = 7 if len(mask) == 2 else 0
    return any(
        a == c and least <= b - d <= _LONGEST_SPAN
        for a, b in ((short, long), (long, short))
        for c, d in (plane, plane[::-1])
    )


def stored_geometry(contents: Contents) -> dict[str, Any]:
    """The fields of an `Instrument` that a file states."""
    stored: dict[str, Any] = {}
    if contents.wavelengths is not None:
        stored["wavelengths"] = contents.wavelengths
    if (shifts := contents.small("band_shifts")) is not None:
        stored["shifts"] = tuple(shifts.tolist())
    if (direction := contents.small("dispersion_direction")) is not None:
        stored["direction"] = str(direction[0])
    return stored


def write_capture(path: PathLike, capture: Capture) -> None:
    """Write a MAT file with ``meas``, ``mask``, the geometry, and ``truth`` if there is one."""
    path, instrument = Path(path), capture.instrument
    if path.suffix.lower() != ".mat":
        raise InputError(f"Cannot write {path.name}: a capture's name ends in .mat.")
    mask = instrument.mask
    variables = {
        "meas": capture.snapshot,
        "mask": np.moveaxis(mask, 0, -1) if mask.ndim == 3 else mask,
        "band_shifts": instrument.shifts,
        "dispersion_direction": instrument.direction,
    }
    if capture.truth:
        variables |= {
            "truth": np.moveaxis(capture.truth.data, -3, -1),
            **_mat.labels(capture.truth),
        }
    # Floats barely shrink, and compressing them is slow.
    _mat.write(path, variables, compress=capture.snapshot.dtype.kind != "f")


def _pair(snapshot: Entry, mask: Entry) -> bool:
    return mask is not snapshot and mask.fits("mask") and mask_fits(snapshot.sides, mask.sides)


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
