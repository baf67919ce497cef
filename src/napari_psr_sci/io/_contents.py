"""What a file holds, and which of its arrays is the snapshot, the mask or the cube."""

from __future__ import annotations

import json
import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_psr_sci.core.arrays import Array, Floats, check_size, describe_shape
from napari_psr_sci.core.cube import Cube, error_shapes
from napari_psr_sci.core.notices import GUESSED_BANDS, InputWarning
from napari_psr_sci.core.wavelengths import TSA
from napari_psr_sci.errors import InputError, reading
from napari_psr_sci.io._band_axis import bands_come_last
from napari_psr_sci.io._entry import Entry, Role
from napari_psr_sci.io._units import mislabelled, nanometres, unit_in

_WAVELENGTH_KEYS = (
    "wavelengths", "wavelength", "lambda", "lam", "wl", "wvls2b", "lambda_calib", "bands",
)  # fmt: skip
_NAMED_WAVELENGTH = re.compile(r"(\d+(?:\.\d+)?)[ _]?(nm|nanomet|[µμu]m|micro)", re.IGNORECASE)


@dataclass
class Contents:
    """The arrays of a file and its labels, as `inspect` finds them.

    Parameters
    ----------
    path : Path
        The file or folder.
    entries : list of Entry
        Its arrays.
    bands_last : bool
        The format's custom, which decides when the sizes do not.
    axes_known : bool
        Whether `bands_last` is certain.
    wavelengths, pixel_size, provenance, time_step, band_names
        As in `Cube`: nm, µm and seconds.
    exported : bool
        Whether we wrote the file.
    envi : bool
        Whether it is an ENVI image, which is spectral whatever it holds.
    framed : bool
        Whether the file says that its planes are times or depths.
    black : float, optional
        The stored value of black, in a file whose lowest value is white.
    warnings : list of str
        What had to be assumed or left out, in sentences.
    errors : dict of Entry
        The ``"interval"`` and ``"uncertainty"`` that we saved with a cube. They are no `entries`.
    time_unit : str
        The unit in which the file gives its times.

    Examples
    --------
    >>> entry = Entry("img", (40, 50, 9), lambda: np.ones((40, 50, 9)))
    >>> contents = Contents(Path("scene.mat"), [entry], bands_last=True)
    >>> contents.cube(contents.choose("cube")).data.shape
    (9, 40, 50)
    """

    path: Path
    entries: list[Entry]
    bands_last: bool = False
    axes_known: bool = False
    wavelengths: Floats | None = None
    pixel_size: tuple[float, float] | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    time_step: float | None = None
    band_names: tuple[str, ...] | None = None
    exported: bool = False
    envi: bool = False
    framed: bool = False
    black: float | None = None
    warnings: list[str] = field(default_factory=list)
    errors: dict[str, Entry] = field(default_factory=dict)
    time_unit: str = "s"

    def candidates(self, role: Role) -> list[Entry]:
        """The arrays named for a role, or failing those, the unnamed ones whose shape fits it."""
        named = [entry for entry in self.entries if entry.role == role]
        return named or [
            entry for entry in self.entries if entry.role is None and self.fits(entry, role)
        ]

    def fits(self, entry: Entry, role: Role) -> bool:
        """A few planes could be a colour image, unless the file says that they are bands."""
        stated = role == "cube" and self.axes_known and len(entry.shape) >= 3
        if stated and entry.shape[-1 if self.bands_last else -3] > 1:
            return len(entry.sides) <= 4
        return entry.fits(role)

    def choose(
        self,
        role: Role | Literal["guide"],
        name: str | None = None,
        among: list[Entry] | None = None,
    ) -> Entry:
        if name is None:
            found = self.candidates(role) if among is None and role != "guide" else among or []
        else:
            found = [e for e in self.entries if e.name == name] or [
                e for e in self.entries if name.lower() in (e.name.lower(), e.key)
            ]
        if len(found) > 1:
            raise InputError(
                f"{self.path.name} holds several arrays that could be the {role}: "
                f"{_listed(found)}. "
                f"Choose one, as in {self.path.name}::{found[0].name}"
            )
        if not found:
            others = {entry.role for entry in self.entries}
            swapped = name is None and others - {None, "cube"} and role not in ("cube", "guide")
            raise InputError(
                f"{self.path.name} holds no {name or role}; "
                f"it has {_listed(self.entries) or 'no array'}."
                + (" Are the snapshot and the mask swapped?" if swapped else "")
            )
        return found[0]

    def array(self, entry: Entry) -> Array:
        """An entry's values, without axes of length 1 or the channels of a grey image."""
        array = self._load(entry).squeeze()
        coloured = array.ndim == 3 and array.shape[2] in (3, 4) and not self.axes_known
        return array[..., 0] if coloured and (array[..., 1:3] == array[..., :1]).all() else array

    def labels(self, entry: Entry) -> Array | None:
        """A 2-D entry as integers, if it holds only a few whole numbers from 0 up."""
        values = self.array(entry)
        if values.ndim != 2 or values.dtype.kind not in "biuf":
            return None
        used = np.unique(values).astype(float)
        whole = len(used) <= 64 and used[0] >= 0 and used[-1] < 2**31 and not (used % 1).any()
        return values.astype(np.int32) if whole else None

    def frames(self, entry: Entry) -> Array:
        """A snapshot, or a stack of them with the frames first."""
        array = self.array(entry)
        if array.ndim == 3 and array.shape[2] < min(array.shape[:2]) and not self.axes_known:
            return np.moveaxis(array, 2, 0)
        return array

    def small(self, *keys: str) -> Array | None:
        """The first short list or text under one of these keys."""
        found = (
            e
            for e in self.entries
            if e.key in keys and len(e.sides) < 2 and math.prod(e.shape) < 10**6
        )
        entry = next(found, None)
        return None if entry is None else self.array(entry).ravel()

    def read_labels(self) -> Contents:
        """Take the labels from arrays of their names."""
        for key in _WAVELENGTH_KEYS:
            values = self.small(key)
            if self.wavelengths is None and values is not None and values.dtype.kind in "iuf":
                self.label(values)
        if (size := self.small("pixel_size_um")) is not None:
            self.pixel_size = float(size[0]), float(size[-1])
        if (step := self.small("time_step_s")) is not None:
            self.time_step = float(step[0])
        if (names := self.small("band_names")) is not None and names.dtype.kind == "U":
            self.name_bands([str(name).rstrip() for name in names])
        if (text := self.small("psr_sci_provenance")) is not None:
            self.provenance = json.loads(str(text[0]))
            self.exported = self.axes_known = True
            self.errors = {e.name: e for e in self.entries if e.name in error_shapes(())}
            self.entries = [each for each in self.entries if each.name not in self.errors]
        return self

    def label(self, values: Array, unit: str = "") -> None:
        """Take wavelengths in any unit, and note whatever is doubtful about them."""
        if len(values) < 2:
            return
        wrong = mislabelled(values, unit)
        self.wavelengths = nm = nanometres(values, "" if wrong else unit)
        listed = f"{values.min():g} to {values.max():g} {unit}".strip()
        numbering = values.min() in (0, 1) and not (values % 1).any()
        if nm is None and not numbering:
            outcome = "left out. Give them in nm"
        elif nm is not None and (wrong or (not unit_in(unit) and 3 < values.max() < nm.max())):
            outcome = f"taken for {nm.min():g} to {nm.max():g} nm"
        else:
            return
        self.warnings.append(
            f"{self.path.name} lists wavelengths of {listed}, which are {outcome}."
        )

    def name_bands(self, names: Sequence[str]) -> None:
        """Take the bands' names, and failing other wavelengths, those that the names state."""
        found = [match for name in names if (match := _NAMED_WAVELENGTH.search(name))]
        if self.wavelengths is None and len(found) == len(names) > 1:
            unit = "nm" if found[0][2].lower().startswith("n") else "µm"
            self.label(np.array([match[1] for match in found], float), unit)
        if not all(re.fullmatch(r"[\d.]*[ _]?(nm|[µμu]m)?", name) for name in names):
            self.band_names = tuple(names)

    def band_axis(self, entry: Entry) -> int:
        """-3 or -1: the end of a cube's entry that holds its bands."""
        return -1 if self._bands_come_last(entry)[0] else -3

    def cube(self, entry: Entry, band_axis: int | None = None, guess: bool = True) -> Cube:
        """An entry as a cube. With `guess`, one shaped like the benchmark's gets its bands."""
        data = self._load(entry)
        last_three = data.shape[-3:] if self.axes_known else ()
        data = data.reshape(
            *(side for side in data.shape[: data.ndim - len(last_three)] if side != 1), *last_three
        )
        what, notes = f"{entry.name} in {self.path.name}", list(self.warnings)
        if data.ndim not in (3, 4):
            raise InputError(f"{what} is {describe_shape(data.shape)}, not a cube.")
        if band_axis is None:
            band_axis = self.band_axis(entry)
            if self._bands_come_last(entry)[1]:
                notes.append(
                    f"{what} is {describe_shape(data.shape)}, and is taken for "
                    f"{data.shape[band_axis]} bands. If that is wrong, give the band axis."
                )
        elif not -data.ndim <= band_axis < data.ndim:
            raise InputError(f"{what} is {describe_shape(data.shape)}: it has no axis {band_axis}.")
        data = np.ascontiguousarray(np.moveaxis(data, band_axis, -3))
        nm, names, bands = self.wavelengths, self.band_names, data.shape[-3]
        if nm is not None and len(nm) != bands:
            notes.append(
                f"{self.path.name} lists {len(nm)} wavelengths, but {entry.name} has {bands} "
                "bands, so they are left out."
            )
            nm = None
        benchmark = data.shape[-3:] == (28, 256, 256) and entry.key in ("img", "pred", "truth")
        if guess and benchmark and self.wavelengths is None and not self.axes_known:
            nm = np.array(TSA)
            notes.append(f"{self.path.name} has no wavelengths. {GUESSED_BANDS}")
        errors = self.load_errors(data.shape)
        if len(errors) < len(self.errors):
            notes.append(f"The errors saved in {self.path.name} do not fit it, and are left out.")
        stored = self.provenance.get("warnings", [])
        unit = {"time_unit": self.time_unit} if data.ndim == 4 and self.time_unit != "s" else {}
        return Cube(
            data,
            nm,
            self.pixel_size,
            unit | self.provenance | ({"warnings": [*stored, *notes]} if notes else {}),
            self.time_step if data.ndim == 4 else None,
            names if names and len(names) == bands else None,
            **errors,
        )

    def load_errors(self, shape: tuple[int, ...]) -> dict[str, Array]:
        """Those of the saved errors that fit a ``(..., band, y, x)`` cube of this shape."""
        found = {}
        for name, entry in self.errors.items():
            array, wanted = self._load(entry), error_shapes(shape)[name]
            if name == "interval" and self.bands_last:
                array = np.moveaxis(array, -1, -3)
            if array.squeeze().shape == tuple(side for side in wanted if side != 1):
                found[name] = np.ascontiguousarray(array).reshape(wanted)
        return found

    def announce(self, cube: Cube | None = None) -> None:
        """Issue the warnings that arose in reading the file, or that cube of it."""
        notes = self.warnings
        if cube:
            notes = cube.provenance.get("warnings", [])[len(self.provenance.get("warnings", [])) :]
        for note in notes:
            warnings.warn(note, InputWarning, stacklevel=3)

    def _load(self, entry: Entry) -> Array:
        check_size(entry.shape, f"{entry.name} in {self.path.name}")
        with reading(self.path):
            array = np.asarray(entry.load())
        return array.astype(array.dtype.newbyteorder("="), copy=False)

    def _bands_come_last(self, entry: Entry) -> tuple[bool, bool]:
        if self.axes_known:
            return self.bands_last, False
        count = None if self.wavelengths is None else len(self.wavelengths)
        planes = [each.plane for each in self.entries if each.plane and each.role != "snapshot"]
        return bands_come_last(entry.sides, self.bands_last, count, planes)


def grey(image: Array, what: str) -> Array:
    """The one channel of a grey image that was saved with colour or alpha channels.

    Parameters
    ----------
    image : ndarray
        ``(..., y, x, channel)``.
    what : str
        Its name, for the `InputError` that a real colour image raises.

    Returns
    -------
    ndarray
        ``(..., y, x)``.

    Examples
    --------
    >>> grey(np.ones((20, 30, 3)), "mask.png").shape
    (20, 30)
    """
    colours = image[..., : 3 if image.shape[-1] >= 3 else 1]
    if not (colours == colours[..., :1]).all():
        raise InputError(f"{what} is a colour image. Save the sensor's own grey values.")
    return image[..., 0]


def _listed(entries: list[Entry]) -> str:
    return ", ".join(f"{entry.name} ({describe_shape(entry.shape)})" for entry in entries[:12])
