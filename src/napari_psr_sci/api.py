"""The library's front door. Each input is an array or a path."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from napari_psr_sci import io, simulation, stack
from napari_psr_sci.arrays import Array
from napari_psr_sci.capture import Capture
from napari_psr_sci.cube import Cube
from napari_psr_sci.errors import InputError
from napari_psr_sci.geometry import Direction
from napari_psr_sci.instrument import Instrument
from napari_psr_sci.region import Region
from napari_psr_sci.result import Progress, Reconstruction, finish
from napari_psr_sci.settings import Quality, Settings
from napari_psr_sci.wavelengths import WavelengthsLike, resolve_wavelengths

Source: TypeAlias = Array | io.PathLike


def reconstruct(
    snapshot: Source | Capture,
    mask: Source | Instrument | None = None,
    *,
    profile: io.PathLike | None = None,
    bands: int | None = None,
    step: float | None = None,
    shifts: Sequence[float] | None = None,
    direction: Direction | None = None,
    wavelengths: WavelengthsLike | None = None,
    dark: Source | None = None,
    flat: Source | None = None,
    quality: Quality | None = None,
    steps: int | None = None,
    guidance: float | None = None,
    detail: float | None = None,
    samples: int | None = None,
    seed: int | None = None,
    noise: float | None = None,
    black_level: float | None = None,
    calibrate: bool | None = None,
    device: str | None = None,
    region: Region | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Reconstruction:
    """Reconstruct the spectral cube of a ``(y, x)`` snapshot, or of a ``(frame, y, x)`` stack.

    A snapshot's file finds its own mask. `bands` to `flat` are the fields of `Instrument`, and
    `quality` to `device` those of `Settings`; whatever is None comes from the `profile`, if there
    is one, or is inferred. Raises `InputError` for input that cannot be used.
    """
    capture, settings = gather(
        snapshot, mask, profile, bands=bands, step=step, shifts=shifts, direction=direction,
        wavelengths=wavelengths, dark=dark, flat=flat,
    )  # fmt: skip
    settings = settings.told(
        quality=quality, steps=steps, guidance=guidance, detail=detail, samples=samples, seed=seed,
        noise=noise, black_level=black_level, calibrate=calibrate, device=device,
    )  # fmt: skip
    return finish(stack.run(capture, settings, region), progress)


def calibrate(
    snapshot: Source | Capture,
    mask: Source | Instrument | None = None,
    *,
    bands: int | None = None,
    step: float | None = None,
    shifts: Sequence[float] | None = None,
    direction: Direction | None = None,
    wavelengths: WavelengthsLike | None = None,
    dark: Source | None = None,
    flat: Source | None = None,
    device: str = "auto",
) -> Instrument:
    """Work out an instrument from one snapshot. Pass the result to `reconstruct` as the mask."""
    capture, _ = gather(
        snapshot, mask, None, bands=bands, step=step, shifts=shifts, direction=direction,
        wavelengths=wavelengths, dark=dark, flat=flat,
    )  # fmt: skip
    return finish(stack.calibrate(capture, Settings(device=device))).instrument


def simulate(
    cube: Source | Cube,
    mask: Source | Instrument | None = None,
    *,
    cube_wavelengths: WavelengthsLike | None = None,
    bands: int | None = None,
    step: float | None = None,
    shifts: Sequence[float] | None = None,
    direction: Direction | None = None,
    wavelengths: WavelengthsLike | None = None,
    shot_noise: float = 0.0,
    read_noise: float = 0.0,
    bits: int | None = None,
    seed: int = 0,
) -> Capture:
    """Simulate the capture of a ``(band, y, x)`` cube, by default through a random binary mask.

    `wavelengths` are the instrument's, to which the cube is resampled. The noise levels are
    fractions of the snapshot's RMS.
    """
    sensor = simulation.Sensor(shot_noise, read_noise, bits, seed)
    if not isinstance(cube, Cube):
        cube = (
            io.read_cube(cube, prefer="truth")
            if isinstance(cube, str | os.PathLike)
            else Cube(np.asarray(cube))
        )
    if cube_wavelengths is not None:
        cube = replace(cube, wavelengths=resolve_wavelengths(cube_wavelengths, len(cube.data)))
    instrument = _instrument(
        simulation.random_mask(cube.data.shape[-2:], seed) if mask is None else mask
    )
    instrument = instrument.told(
        bands=bands, step=step, shifts=shifts, direction=direction, wavelengths=wavelengths
    )
    return simulation.simulate(cube, instrument, sensor)


def gather(
    snapshot: Source | Capture,
    mask: Source | Instrument | None,
    profile: io.PathLike | None,
    **known: Any,
) -> tuple[Capture, Settings]:
    """Read what is given by path. `known` are fields of `Instrument`, and override the files."""
    instrument, settings = None if mask is None else _instrument(mask), Settings()
    if profile is not None:
        stored, settings = io.read_profile(profile)
        instrument = stored.told(mask=instrument.mask if instrument else None)
    if isinstance(snapshot, str | os.PathLike):
        capture = io.read_capture(snapshot, instrument)
    elif isinstance(snapshot, Capture):
        capture = replace(snapshot, instrument=instrument or snapshot.instrument)
    elif instrument is None:
        raise InputError("A snapshot given as an array needs its mask.")
    else:
        array = np.asarray(snapshot)
        capture = Capture(array.squeeze() if array.ndim > 2 else array, instrument)
    if isinstance(named := profile if mask is None else mask, str | os.PathLike):
        capture = replace(capture, mask_name=os.path.basename(named))
    for name in ("dark", "flat"):
        if isinstance(known.get(name), str | os.PathLike):
            known[name] = io.read_image(known[name])
    return replace(capture, instrument=capture.instrument.told(**known)), settings


def _instrument(mask: Source | Instrument) -> Instrument:
    if isinstance(mask, Instrument):
        return mask
    return (
        io.read_instrument(mask)
        if isinstance(mask, str | os.PathLike)
        else Instrument(np.asarray(mask))
    )
