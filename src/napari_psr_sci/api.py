"""The library's front door. Each input is an array or a path."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.geometry import Direction
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.core.wavelengths import WavelengthsLike, resolve_wavelengths
from napari_psr_sci.errors import InputError
from napari_psr_sci.physics import simulation
from napari_psr_sci.progress import Job, Progress, finish
from napari_psr_sci.reconstruction import stack
from napari_psr_sci.settings import Quality, Settings
from napari_psr_sci.training import material
from napari_psr_sci.training.adapt import Adaptation
from napari_psr_sci.training.adapt import adapt as adapting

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
    model: io.PathLike | None = None,
    refine: Source | Cube | None = None,
    region: Region | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Reconstruction:
    """Reconstruct the spectral cube of a ``(y, x)`` snapshot, or of a ``(frame, y, x)`` stack.

    A snapshot's file finds its own mask. `bands` to `flat` are the fields of `Instrument`, and
    `quality` to `model` those of `Settings`; whatever is None comes from the `profile`, if there
    is one, or is inferred. `refine` is another method's cube, to take the prediction's place.
    Raises `InputError` for input that cannot be used.
    """
    capture, settings = gather(
        snapshot, mask, profile, refine, bands=bands, step=step, shifts=shifts,
        direction=direction, wavelengths=wavelengths, dark=dark, flat=flat,
    )  # fmt: skip
    settings = settings.with_overrides(
        quality=quality, steps=steps, guidance=guidance, detail=detail, samples=samples, seed=seed,
        noise=noise, black_level=black_level, calibrate=calibrate, device=device,
        model=model and os.fspath(model),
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
    cube = _cube(cube, prefer="truth")
    if cube_wavelengths is not None:
        cube = replace(cube, wavelengths=resolve_wavelengths(cube_wavelengths, len(cube.data)))
    instrument = _instrument(
        simulation.random_mask(cube.data.shape[-2:], seed) if mask is None else mask
    )
    instrument = instrument.with_overrides(
        bands=bands, step=step, shifts=shifts, direction=direction, wavelengths=wavelengths
    )
    return simulation.simulate(cube, instrument, sensor)


def fill(
    cube: Source | Cube,
    painted: Source,
    *,
    steps: int | None = None,
    detail: float | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Cube:
    """Make up a cube's pixels where the ``(y, x)`` image `painted` is not 0."""
    from napari_psr_sci.reconstruction import filling

    hole = io.read_image(painted) if isinstance(painted, str | os.PathLike) else painted
    settings = Settings(steps=steps, detail=detail, seed=seed, device=device)
    return finish(filling.fill(_cube(cube, prefer="pred"), hole, settings))


def adapt(
    folder: io.PathLike,
    mask: Source | Instrument | None = None,
    *,
    snapshots: Sequence[Source | Capture] = (),
    cubes: Sequence[Source | Cube] | io.PathLike = (),
    profile: io.PathLike | None = None,
    minutes: float = 5.0,
    model: io.PathLike | None = None,
    noise: float | None = None,
    device: str = "auto",
    progress: Callable[[Progress], object] | None = None,
) -> Adaptation:
    """Fine-tune a model to an instrument, and write it to `folder` if validation improves.

    It learns from `cubes`, which may be a folder of them, or failing those from `snapshots` alone.
    """
    chosen = {"model": model and os.fspath(model), "noise": noise, "device": device}
    job = adaptation(snapshots, mask, profile, cubes, folder, minutes, lambda: False, {}, chosen)
    return finish(job, progress)


def adaptation(
    snapshots: Sequence[Source | Capture],
    mask: Source | Instrument | None,
    profile: io.PathLike | None,
    cubes: Sequence[Source | Cube] | io.PathLike,
    folder: io.PathLike,
    minutes: float,
    stop: Callable[[], bool],
    known: dict[str, Any],
    chosen: dict[str, Any],
) -> Job[Adaptation]:
    """`adapt` as a job. `known` are fields of `Instrument`, and `chosen` those of `Settings`."""
    captures = [gather(snapshot, mask, profile, **known)[0] for snapshot in snapshots]
    instrument, settings = _stated(mask, profile)
    instrument = captures[0].instrument if captures else instrument
    if instrument is None:
        raise InputError("Give the instrument's snapshots, or its mask or profile and some cubes.")
    if isinstance(cubes, str | os.PathLike):
        cubes = list(material.read_cubes(Path(cubes)).values())
    truths, settings = (
        [_cube(cube, prefer="truth") for cube in cubes],
        settings.with_overrides(**chosen),
    )
    return adapting(
        instrument.with_overrides(**known), captures, truths, Path(folder), minutes, settings, stop
    )


def gather(
    snapshot: Source | Capture,
    mask: Source | Instrument | None,
    profile: io.PathLike | None,
    estimate: Source | Cube | None = None,
    **known: Any,
) -> tuple[Capture, Settings]:
    """Read what is given by path. `known` are fields of `Instrument`, and override the files."""
    instrument, settings = _stated(mask, profile)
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
    if estimate is not None:
        capture = replace(capture, estimate=_cube(estimate, prefer="pred"))
    for name in ("dark", "flat"):
        if isinstance(known.get(name), str | os.PathLike):
            known[name] = io.read_image(known[name])
    return replace(capture, instrument=capture.instrument.with_overrides(**known)), settings


def _stated(
    mask: Source | Instrument | None, profile: io.PathLike | None
) -> tuple[Instrument | None, Settings]:
    instrument = None if mask is None else _instrument(mask)
    if profile is None:
        return instrument, Settings()
    stored, settings = io.read_profile(profile)
    return stored.with_overrides(mask=instrument.mask if instrument else None), settings


def _cube(cube: Source | Cube, prefer: str) -> Cube:
    if isinstance(cube, str | os.PathLike):
        return io.read_cube(cube, prefer)
    return cube if isinstance(cube, Cube) else Cube(np.asarray(cube))


def _instrument(mask: Source | Instrument) -> Instrument:
    if isinstance(mask, Instrument):
        return mask
    return (
        io.read_instrument(mask)
        if isinstance(mask, str | os.PathLike)
        else Instrument(np.asarray(mask))
    )
