"""From what a user hands over, as arrays or paths, to a `Capture` and its `Settings`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.geometry import Direction
from napari_psr_sci.core.guide import Guide
from napari_psr_sci.core.instrument import Instrument, Ratio
from napari_psr_sci.core.wavelengths import WavelengthsLike
from napari_psr_sci.errors import InputError
from napari_psr_sci.reconstruction import pairing
from napari_psr_sci.reconstruction.known_spectra import with_spectra_read
from napari_psr_sci.settings import Overrides, Settings

Source: TypeAlias = Array | io.PathLike


@dataclass(frozen=True, eq=False)
class Inputs:
    """All that goes with a snapshot. What is None comes from the files, or is inferred."""

    mask: Source | Instrument | None = None
    profile: io.PathLike | None = None
    refine: Source | Cube | None = None
    """Another method's cube, to take the prediction's place."""
    bands: int | None = None
    step: float | None = None
    shifts: Sequence[float] | None = None
    direction: Direction | None = None
    wavelengths: WavelengthsLike | None = None
    dark: Source | None = None
    flat: Source | None = None
    ratio: Ratio | None = None
    settings: Overrides = field(default_factory=Overrides)
    guide: Source | Guide | None = None
    """A second camera's picture. A `Guide` can also give an array's name, and a first guess."""

    @property
    def files(self) -> list[str]:
        """Those that are given by path."""
        given = self.mask, self.profile, self.refine, self.dark, self.flat, self.settings.spectra
        guide = self.guide.image if isinstance(self.guide, Guide) else self.guide
        return [os.fspath(each) for each in (*given, guide) if isinstance(each, str | os.PathLike)]

    def read(self) -> tuple[Instrument | None, Settings]:
        """The instrument as the mask and the profile state it, and the settings to run with."""
        instrument, settings = None if self.mask is None else as_instrument(self.mask), Settings()
        if self.profile is not None:
            stored, settings = io.read_profile(self.profile)
            instrument = stored.with_overrides(mask=instrument.mask if instrument else None)
        return instrument, with_spectra_read(self.settings.applied_to(settings))

    def applied_to(self, instrument: Instrument) -> Instrument:
        """The instrument, with the fields that are given here in place of its own."""
        dark, flat = (None if each is None else as_image(each) for each in (self.dark, self.flat))
        return instrument.with_overrides(
            bands=self.bands, step=self.step, shifts=self.shifts, direction=self.direction,
            wavelengths=self.wavelengths, dark=dark, flat=flat,
        )  # fmt: skip


def gather(snapshot: Source | Capture, inputs: Inputs) -> tuple[Capture, Settings]:
    """Read whatever is given by path. A snapshot's file finds its own mask, dark and flat."""
    instrument, settings = inputs.read()
    if isinstance(snapshot, str | os.PathLike):
        capture = io.read_capture(snapshot, instrument)
    elif isinstance(snapshot, Capture):
        capture = replace(snapshot, instrument=instrument or snapshot.instrument)
    elif instrument is None:
        raise InputError("A snapshot given as an array needs its mask.")
    else:
        array = np.asarray(snapshot)
        capture = Capture(array.squeeze() if array.ndim > 2 else array, instrument)
    named = inputs.profile if inputs.mask is None else inputs.mask
    if isinstance(named, str | os.PathLike):
        capture = replace(capture, mask_name=os.path.basename(named))
    if inputs.refine is not None:
        capture = replace(capture, estimate=as_cube(inputs.refine, prefer="pred"))
    if guide := as_guide(inputs.guide):
        file = io.locate(snapshot)[0] if isinstance(snapshot, str | os.PathLike) else None
        capture = pairing.guided(capture, guide, file)
    instrument = inputs.applied_to(capture.instrument)
    capture = replace(capture, instrument=instrument, ratio=inputs.ratio or capture.ratio)
    if isinstance(snapshot, str | os.PathLike):
        capture = io.with_nearby_frames(capture, io.locate(snapshot)[0])
    return capture, settings


def ratio_of(reflectance: bool, transmittance: bool) -> Ratio | None:
    if reflectance and transmittance:
        raise InputError("A cube holds reflectance or transmittance; choose one.")
    return "reflectance" if reflectance else "transmittance" if transmittance else None


def as_cube(cube: Source | Cube, prefer: str) -> Cube:
    """`prefer` names the array to take from a file that holds several."""
    if isinstance(cube, str | os.PathLike):
        return io.read_cube(cube, prefer)
    return cube if isinstance(cube, Cube) else Cube(np.asarray(cube))


def as_guide(guide: Source | Guide | None) -> Guide | None:
    return guide if guide is None or isinstance(guide, Guide) else Guide(guide)


def as_image(image: Source) -> Array:
    return io.read_image(image) if isinstance(image, str | os.PathLike) else image


def as_instrument(mask: Source | Instrument) -> Instrument:
    if isinstance(mask, str | os.PathLike):
        return io.read_instrument(mask)
    return mask if isinstance(mask, Instrument) else Instrument(np.asarray(mask))
