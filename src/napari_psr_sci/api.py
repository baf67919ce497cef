"""The library's front door. Each input is an array or a path."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from napari_psr_sci import io
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.geometry import Direction
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.core.wavelengths import WavelengthsLike, resolve_wavelengths
from napari_psr_sci.datasets.folders import read_cubes
from napari_psr_sci.errors import InputError
from napari_psr_sci.physics import simulation
from napari_psr_sci.progress import Job, Progress, finish
from napari_psr_sci.reconstruction import stack
from napari_psr_sci.reconstruction.inputs import (
    Inputs,
    Source,
    as_cube,
    as_image,
    as_instrument,
    gather,
)
from napari_psr_sci.settings import Overrides, Quality, Settings
from napari_psr_sci.training.adapt import Adaptation
from napari_psr_sci.training.adapt import adapt as adapting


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
    settings = Overrides(
        quality=quality, steps=steps, guidance=guidance, detail=detail, samples=samples, seed=seed,
        noise=noise, black_level=black_level, calibrate=calibrate, device=device, model=model,
    )  # fmt: skip
    inputs = Inputs(
        mask, profile, refine, bands=bands, step=step, shifts=shifts, direction=direction,
        wavelengths=wavelengths, dark=dark, flat=flat, settings=settings,
    )  # fmt: skip
    return finish(stack.run(*gather(snapshot, inputs), region), progress)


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
    inputs = Inputs(
        mask, bands=bands, step=step, shifts=shifts, direction=direction, wavelengths=wavelengths,
        dark=dark, flat=flat, settings=Overrides(device=device),
    )  # fmt: skip
    return finish(stack.calibrate(*gather(snapshot, inputs))).instrument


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
    cube = as_cube(cube, prefer="truth")
    if cube_wavelengths is not None:
        cube = replace(cube, wavelengths=resolve_wavelengths(cube_wavelengths, len(cube.data)))
    instrument = as_instrument(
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

    settings = Settings(steps=steps, detail=detail, seed=seed, device=device)
    return finish(filling.fill(as_cube(cube, prefer="pred"), as_image(painted), settings))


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
    inputs = Inputs(mask, profile, settings=Overrides(model=model, noise=noise, device=device))
    return finish(adaptation(snapshots, cubes, inputs, folder, minutes), progress)


def adaptation(
    snapshots: Sequence[Source | Capture],
    cubes: Sequence[Source | Cube] | io.PathLike,
    inputs: Inputs,
    folder: io.PathLike,
    minutes: float,
    stop: Callable[[], bool] = lambda: False,
) -> Job[Adaptation]:
    """`adapt` as a job, which ends early once `stop` is true."""
    captures = [gather(snapshot, inputs)[0] for snapshot in snapshots]
    stated, settings = inputs.read()
    instrument = captures[0].instrument if captures else stated and inputs.applied_to(stated)
    if instrument is None:
        raise InputError("Give the instrument's snapshots, or its mask or profile and some cubes.")
    if isinstance(cubes, str | os.PathLike):
        cubes = list(read_cubes(Path(cubes)).values())
    truths = [as_cube(cube, prefer="truth") for cube in cubes]
    return adapting(instrument, captures, truths, Path(folder), minutes, settings, stop)
