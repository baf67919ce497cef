"""What a file holds, and which of its arrays is the snapshot, the mask or the cube."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from napari_psr_sci.core.arrays import Array, Floats, check_size, describe_shape
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.geometry import MAX_BANDS, MIN_BANDS
from napari_psr_sci.core.wavelengths import TSA, resolve_wavelengths
from napari_psr_sci.errors import InputError, reading

Role: TypeAlias = Literal["snapshot", "mask", "cube"]

_KEYS: dict[Role, tuple[str, ...]] = {
    "snapshot": ("meas_real", "meas", "simulation_test", "measurement", "snapshot"),
    "mask": ("mask", "mask_3d_shift", "mask_3d"),
    "cube": ("img", "img_expand", "data_slice", "hsi", "orig", "res", "pred", "truth", "cube"),
}
_DIMENSIONS: dict[Role, tuple[int, ...]] = {"snapshot": (2, 3), "mask": (2, 3), "cube": (3, 4)}


@dataclass(frozen=True)
class Entry:
    """An array that is not loaded yet."""

    name: str
    shape: tuple[int, ...]
    load: Callable[[], Array]

    @property
    def key(self) -> str:
        """The name without the structs around it, in lower case."""
        return self.name.rpartition(".")[2].lower()

    @property
    def sides(self) -> tuple[int, ...]:
        return tuple(side for side in self.shape if side != 1)

    @property
    def role(self) -> Role | None:
        """The role that its name gives it, if its shape allows that."""
        return next(
            (role for role, keys in _KEYS.items() if self.key in keys and self.fits(role)), None
        )

    def fits(self, role: Role) -> bool:
        sides = self.sides
        if len(sides) not in _DIMENSIONS[role] or min(sides) < 2:
            return False
        if role == "cube":
            return min(sides[-3:]) > 4
        return sorted(sides)[-2] >= MIN_BANDS


@dataclass
class Contents:
    path: Path
    entries: list[Entry]
    bands_last: bool = False
    """The format's custom, which decides when the sizes do not."""
    axes_known: bool = False
    """Whether `bands_last` is certain."""
    wavelengths: Floats | None = None
    pixel_size: tuple[float, float] | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    exported: bool = False
    """Whether we wrote the file."""

    def candidates(self, role: Role) -> list[Entry]:
        """The arrays named for a role, or failing those, the unnamed ones whose shape fits it."""
        named = [entry for entry in self.entries if entry.role == role]
        return named or [
            entry for entry in self.entries if entry.role is None and self.fits(entry, role)
        ]

    def fits(self, entry: Entry, role: Role) -> bool:
        """A few planes could be a colour image, unless the file says that they are bands."""
        stated = role == "cube" and self.axes_known and len(entry.sides) in _DIMENSIONS[role]
        return stated or entry.fits(role)

    def choose(
        self, role: Role, name: str | None = None, among: list[Entry] | None = None
    ) -> Entry:
        if name is None:
            found = self.candidates(role) if among is None else among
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
            swapped = name is None and others - {None, "cube"} and role != "cube"
            raise InputError(
                f"{self.path.name} holds no {name or role}; "
                f"it has {_listed(self.entries) or 'no array'}."
                + (" Are the snapshot and the mask swapped?" if swapped else "")
            )
        return found[0]

    def array(self, entry: Entry) -> Array:
        check_size(entry.shape, f"{entry.name} in {self.path.name}")
        with reading(self.path):
            array = np.asarray(entry.load()).squeeze()
        coloured = array.ndim == 3 and array.shape[2] in (3, 4) and not self.axes_known
        if coloured and np.array_equal(array[..., 0], array[..., 1]):
            array = grey(array, self.path.name)
        return array.astype(array.dtype.newbyteorder("="), copy=False)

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
        """Take the wavelengths, pixel size and provenance from arrays of those names."""
        nm = self.small("wavelengths", "wavelength", "lambda", "lam", "wl")
        if nm is not None and nm.dtype.kind in "iuf":
            self.wavelengths = nanometres(nm)
        if (size := self.small("pixel_size_um")) is not None:
            self.pixel_size = float(size[0]), float(size[-1])
        if (text := self.small("psr_sci_provenance")) is not None:
            self.provenance = json.loads(str(text[0]))
            self.exported = self.axes_known = True
        return self

    def cube(self, entry: Entry) -> Cube:
        data = self.array(entry)
        if data.ndim not in (3, 4):
            raise InputError(
                f"{entry.name} in {self.path.name} is {describe_shape(data.shape)}, not a cube."
            )
        if self._bands_come_last(data.shape[-3], data.shape[-1]):
            data = np.moveaxis(data, -1, -3)
        wavelengths = self.wavelengths
        if wavelengths is not None and len(wavelengths) != data.shape[-3]:
            wavelengths = None
        benchmark = data.shape[-3:] == (28, 256, 256) and entry.key in ("img", "pred", "truth")
        if wavelengths is None and benchmark and not self.axes_known:
            wavelengths = np.array(TSA)
        return Cube(np.ascontiguousarray(data), wavelengths, self.pixel_size, self.provenance)

    def _bands_come_last(self, first: int, last: int) -> bool:
        if self.axes_known or first == last:
            return self.bands_last
        if self.wavelengths is not None and len(self.wavelengths) in (first, last):
            return len(self.wavelengths) == last
        return self.bands_last if max(first, last) <= MAX_BANDS else last < first


def nanometres(values: Any) -> Floats | None:
    """Stored wavelengths in nm; None if they are something else, such as band numbers."""
    values = np.asarray(values, float).ravel()
    if values.size < 2:
        return None
    # Values in µm or m are told by their size, since no band of ours is near 1 nm.
    factor = 1e9 if values.max() < 1e-4 else 1e3 if values.max() < 3 else 1
    try:
        return resolve_wavelengths(
            values if factor == 1 else np.round(values * factor, 9), len(values)
        )
    except InputError:
        return None


def grey(image: Array, what: str) -> Array:
    """The one channel of a grey image that was saved with colour or alpha channels."""
    colours = image[..., : 3 if image.shape[-1] >= 3 else 1]
    if not (colours == colours[..., :1]).all():
        raise InputError(f"{what} is a colour image. Save the sensor's own grey values.")
    return image[..., 0]


def _listed(entries: list[Entry]) -> str:
    return ", ".join(f"{entry.name} ({describe_shape(entry.shape)})" for entry in entries[:12])
