"""The library's front door. Each input is an array or a path."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.calibration.rig.curve import Disperser
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.core.geometry import Direction
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.core.wavelengths import WavelengthsLike, resolve_wavelengths
from napari_psr_sci.datasets.folders import read_cubes
from napari_psr_sci.datasets.rig import DrawnRig
from napari_psr_sci.errors import InputError
from napari_psr_sci.physics import simulation
from napari_psr_sci.progress import Job, Progress, finish
from napari_psr_sci.reconstruction import stack
from napari_psr_sci.reconstruction.guide import GuideKind, simulate_guide
from napari_psr_sci.reconstruction.inputs import (
    Inputs,
    Source,
    as_cube,
    as_image,
    as_instrument,
    gather,
    ratio_of,
)
from napari_psr_sci.reconstruction.profiling import Recordings, make_profile
from napari_psr_sci.reconstruction.whole_frame import cropped
from napari_psr_sci.settings import Overrides, Quality, Settings, Spectra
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
    guide: Source | None = None,
    spectra: Spectra | None = None,
    region: Region | None = None,
    reflectance: bool = False,
    transmittance: bool = False,
    progress: Callable[[Progress], object] | None = None,
) -> Reconstruction:
    """Reconstruct the spectral cube of a snapshot.

    Whatever is None comes from the `profile`, if there is one, and is otherwise inferred or left
    at the default of `Settings`.

    Parameters
    ----------
    snapshot : array, path or Capture
        ``(y, x)`` in any linear unit, or ``(frame, y, x)`` for a stack. It is longer than the
        scene along the dispersion, by the last band's shift. With a profile that was made from
        lines, it is a whole frame of the sensor.
    mask : array, path or Instrument, optional
        ``(y, x)``, or one plane a band, on any scale. A snapshot's file finds its own.
    profile : path, optional
        An instrument and its settings, as ``psr-sci calibrate`` saves them.
    bands : int, optional
        The number of bands, 8 to 64.
    step : float, optional
        The shift from one band to the next, in pixels; 0 for a dual disperser.
    shifts : sequence of float, optional
        Each band's shift in pixels, in place of `bands` and `step`.
    direction : {"right", "left", "down", "up"}, optional
        Which way later bands move.
    wavelengths : str or sequence of float, optional
        The instrument's, in nm: one value a band, a range such as "450-650", or "tsa" or "smem".
    dark : array or path, optional
        A frame with no light, of the snapshot's size and in its units.
    flat : array or path, optional
        A frame of the bare sensor under even light, of the snapshot's size.
    quality : {"fast", "balanced", "best"}, optional
        The preset, which `steps` to `samples` override.
    steps : int, optional
        Diffusion steps, 0 to 100. 0 stops at the prediction.
    guidance : float, optional
        The pull toward the snapshot and the prediction, 0 to 2.
    detail : float, optional
        The share of diffusion's change that is kept, 0 to 1.
    samples : int, optional
        Diffusion samples to average, 1 to 64.
    seed : int, optional
        On one device, the same seed gives the same cube.
    noise : float, optional
        The noise's RMS over the snapshot's, 0 to 1.
    black_level : float, optional
        In the snapshot's units, after any dark frame.
    calibrate : bool, optional
        Whether to check and align the mask, and find the black level.
    device : str, optional
        "auto" (the default), "cpu", "mps", "cuda" or "cuda:N".
    model : path or str, optional
        A model's folder, the name of an installed one, or "gap-tv".
    refine : array, path or Cube, optional
        Another method's ``(band, y, x)`` cube, in any unit, to take the prediction's place.
    guide : array or path, optional
        A second camera's ``(y, x)`` or ``(y, x, channel)`` picture of the scene, which sharpens
        the cube. It need not be aligned. A stack takes one a frame, in a stack or a folder.
    spectra : path or sequence of Spectrum, optional
        Known spectra of the scene's dyes, materials or lamp, such as a CSV file. They count as far
        as the snapshot bears them out. For a reflectance, they are reflectances.
    region : Region, optional
        Reconstruct only these pixels of the scene.
    reflectance, transmittance : bool, default False
        Divide by the profile's white reference, so that the white is 1. They differ only in name.
        Bands that the lamp leaves dark are NaN.
    progress : callable, optional
        Called with each `Progress` event.

    Returns
    -------
    Reconstruction
        Its `cube` is float32 ``(band, y, x)``, in the snapshot's units. A stack gives each array
        a leading frame axis.

    Raises
    ------
    InputError
        If the input cannot be used. The message names the cause.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> cube = np.ones((28, 32, 32)) * np.linspace(0.2, 1, 28)[:, None, None]
    >>> capture = psr.simulate(cube)
    >>> result = psr.reconstruct(capture.snapshot, capture.instrument.mask, quality="fast")
    >>> result.cube.shape, result.uncertainty.shape
    ((28, 32, 32), (32, 32))
    """
    settings = Overrides(
        quality=quality, steps=steps, guidance=guidance, detail=detail, samples=samples, seed=seed,
        noise=noise, black_level=black_level, calibrate=calibrate, device=device, model=model,
        spectra=spectra,
    )  # fmt: skip
    inputs = Inputs(
        mask, profile, refine, bands=bands, step=step, shifts=shifts, direction=direction,
        wavelengths=wavelengths, dark=dark, flat=flat, settings=settings,
        ratio=ratio_of(reflectance, transmittance), guide=guide,
    )  # fmt: skip
    return finish(stack.run(*gather(snapshot, inputs), region), progress)


def sample_errors(
    result: Reconstruction, progress: Callable[[Progress], object] | None = None
) -> ErrorSamples:
    """Draw diffusion samples of a cube's error, which `region_error` can use in place of its law.

    Parameters
    ----------
    result : Reconstruction
        Of one snapshot, without a guide.
    progress : callable, optional
        Called with each `Progress` event.

    Returns
    -------
    ErrorSamples
        On the cube's pixels.

    Raises
    ------
    InputError
        For a stack, a guided cube, or a model whose samples have no fitted scale.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> result = psr.reconstruct(psr.simulate(np.ones((28, 32, 32))), quality="fast")
    >>> samples = psr.sample_errors(result)
    >>> psr.region_error(result.interval, psr.Region(8, 8, 24, 24), samples).spectrum.shape
    (28,)
    """
    if result.sample_errors is None:
        why = (
            "one snapshot, not a stack. Reconstruct the frame alone, or use"
            if result.cube.ndim == 4
            else "a cube without a guide, since diffusion does not see it. Use"
        )
        raise InputError(f"Errors are sampled for {why} the fitted law, which needs no samples.")
    return finish(result.sample_errors(), progress)


def calibrate(
    snapshot: Source | Capture | Sequence[Source | Capture] = (),
    mask: Source | Instrument | None = None,
    *,
    lines: Mapping[float, Source] | None = None,
    white: Source | None = None,
    guide: Source | None = None,
    disperser: Disperser | None = None,
    pixel_size: float | None = None,
    bands: int | None = None,
    step: float | None = None,
    shifts: Sequence[float] | None = None,
    direction: Direction | None = None,
    wavelengths: WavelengthsLike | None = None,
    dark: Source | None = None,
    flat: Source | None = None,
    device: str = "auto",
) -> Instrument:
    """Work out an instrument from snapshots and a mask, or from the frames of spectral lines.

    Whatever is None is inferred.

    Parameters
    ----------
    snapshot : array, path or Capture, or a list of them, optional
        ``(y, x)``, of a well-lit scene. Of a ``(frame, y, x)`` stack, one frame is used. Several
        of different scenes also give the rig's fixed pattern.
    mask : array, path or Instrument, optional
        ``(y, x)``, or one plane a band, on any scale. A snapshot's file finds its own.
    lines : dict, optional
        For two or more wavelengths in nm, a whole frame of the mask under that light, as an array
        or a path. They take the place of `mask`, `step`, `shifts` and `direction`.
    white : array or path, optional
        A snapshot of a white tile or an empty slide, for reflectance and transmittance.
    guide : array or path, optional
        A second camera's picture of the first snapshot's scene. The instrument keeps its placement.
    disperser : {"prism", "grating"}, optional
        Needed only with two lines, which cannot tell.
    pixel_size : float, optional
        In µm. By default, what the files say.
    bands : int, optional
        The number of bands, 8 to 64.
    step : float, optional
        The shift from one band to the next, in pixels; 0 for a dual disperser.
    shifts : sequence of float, optional
        Each band's shift in pixels, in place of `bands` and `step`.
    direction : {"right", "left", "down", "up"}, optional
        Which way later bands move.
    wavelengths : str or sequence of float, optional
        The instrument's, in nm: one value a band, a range such as "450-650", or "tsa" or "smem".
    dark : array or path, optional
        A frame with no light, of the snapshot's size and in its units.
    flat : array or path, optional
        A frame of the bare sensor under even light, of the snapshot's size.
    device : str, optional
        "auto" (the default), "cpu", "mps", "cuda" or "cuda:N".

    Returns
    -------
    Instrument
        With its geometry settled and its mask aligned. Pass it to `reconstruct` as the mask.
        Its ``calibration.doubts`` say why it may be wrong.

    Raises
    ------
    InputError
        If a frame cannot be used. The message names it.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> cube = np.ones((28, 32, 32)) * np.linspace(0.2, 1, 28)[:, None, None]
    >>> capture = psr.simulate(cube)
    >>> instrument = psr.calibrate(capture.snapshot, capture.instrument.mask)
    >>> instrument.geometry.bands, instrument.direction
    (28, 'right')
    """
    inputs = Inputs(
        mask, bands=bands, step=step, shifts=shifts, direction=direction, wavelengths=wavelengths,
        dark=dark, flat=flat, settings=Overrides(device=device), guide=guide,
    )  # fmt: skip
    # A list of numbers' rows is one snapshot.
    several = isinstance(snapshot, list | tuple) and not any(
        np.ndim(each) == 1 for each in snapshot
    )
    recordings = Recordings(
        snapshot if several else [snapshot],  # type: ignore[arg-type, list-item]
        list((lines or {}).items()),
        white,
        disperser,
        None if pixel_size is None else (pixel_size, pixel_size),
    )
    return finish(make_profile(recordings, inputs)).instrument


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
    guide: GuideKind | None = None,
    guide_noise: float = 0.01,
    seed: int = 0,
) -> Capture:
    """Simulate the capture of a cube. By default, each band lands 2 pixels right of the last.

    Parameters
    ----------
    cube : array, path or Cube
        ``(band, y, x)``, in any linear unit. It is resampled to the instrument's bands.
    mask : array, path or Instrument, optional
        ``(y, x)``, or one plane a band; by default random, binary and half open. Where it and
        the cube differ in size, the middle of the larger is used.
    cube_wavelengths : str or sequence of float, optional
        The cube's own, in nm, if it lacks them. They take the forms of `wavelengths`.
    bands : int, optional
        The number of bands, 8 to 64.
    step : float, optional
        The shift from one band to the next, in pixels; 0 for a dual disperser.
    shifts : sequence of float, optional
        Each band's shift in pixels, in place of `bands` and `step`.
    direction : {"right", "left", "down", "up"}, optional
        Which way later bands move.
    wavelengths : str or sequence of float, optional
        The instrument's, in nm: one value a band, a range such as "450-650", or "tsa" or "smem".
    shot_noise : float, default 0
        The RMS of noise that grows with the light, over the snapshot's RMS.
    read_noise : float, default 0
        The RMS of noise that is the same everywhere, over the snapshot's RMS.
    bits : int, optional
        Round to this depth, 1 to 24, with the brightest pixel at full scale.
    guide : {"rgb", "grey"}, optional
        Also take a second camera's aligned picture, which becomes the capture's `guide`.
    guide_noise : float, default 0.01
        The RMS of its noise, over its own.
    seed : int, default 0
        Of the noise and the default mask.

    Returns
    -------
    Capture
        Its `snapshot` is float32 ``(y, x)`` in the cube's units, lengthened by the last band's
        shift. Its `truth` is the cube as the instrument saw it.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> psr.simulate(np.ones((28, 32, 32)), shot_noise=0.03).snapshot.shape
    (32, 86)
    """
    sensor = simulation.Sensor(shot_noise, read_noise, bits, seed)
    cube = as_cube(cube, prefer="truth")
    if cube_wavelengths is not None:
        nm = resolve_wavelengths(cube_wavelengths, len(cube.data), ordered=False)
        cube = replace(cube, wavelengths=nm)
    instrument = as_instrument(
        simulation.random_mask(cube.data.shape[-2:], seed) if mask is None else mask
    )
    instrument = instrument.with_overrides(
        bands=bands, step=step, shifts=shifts, direction=direction, wavelengths=wavelengths
    )
    capture = simulation.simulate(cube, instrument, sensor)
    if guide is None or capture.truth is None:
        return capture
    return replace(capture, guide=simulate_guide(capture.truth.data, guide, guide_noise, seed))


def simulate_rig(
    cube: Source | Cube,
    *,
    direction: Direction = "right",
    disperser: Disperser = "prism",
    tilt: float = 0.3,
    seed: int = 0,
) -> dict[str, Array]:
    """Simulate the raw frames of a home-built rig, to try `calibrate` on.

    Its dispersion is continuous over 54 pixels, its light uneven, and its 12-bit sensor noisy.

    Parameters
    ----------
    cube : path or Cube
        The scene's ``(band, y, x)`` reflectance, with its wavelengths.
    direction : {"right", "left", "down", "up"}, default "right"
        Which way longer wavelengths move.
    disperser : {"prism", "grating"}, default "prism"
    tilt : float, default 0.3
        Degrees between the dispersion and the sensor's axis.
    seed : int, default 0
        Of the mask, the speckle and the noise.

    Returns
    -------
    dict
        uint16 whole frames: ``"dark"``, ``"white"``, four such as ``"laser_532"``, and ``"scene"``.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> list(psr.simulate_rig(psr.Cube(np.ones((8, 32, 32)), np.linspace(450, 650, 8))))
    ['dark', 'white', 'laser_470', 'laser_531', 'laser_589', 'laser_635', 'scene']
    """
    return DrawnRig(direction, disperser, tilt=tilt, seed=seed).record(as_cube(cube, "truth"))


def fill(
    cube: Source | Cube,
    painted: Source,
    *,
    steps: int | None = None,
    detail: float | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Cube:
    """Make up the painted pixels of a cube from their surroundings.

    Parameters
    ----------
    cube : array, path or Cube
        ``(band, y, x)``, in any unit. Painted pixels may hold NaN.
    painted : array or path
        ``(y, x)``, not 0 at the pixels to fill: up to 100,000, and half the image.
    steps : int, optional
        Diffusion steps, by default 1. With 0 the fill is an interpolation.
    detail : float, optional
        The share of diffusion's change that is kept, 0 to 1; by default 0.1.
    seed : int, default 0
        On one device, the same seed gives the same fill.
    device : str, optional
        "auto" (the default), "cpu", "mps", "cuda" or "cuda:N".

    Returns
    -------
    Cube
        A float32 copy, of the same shape and unit, in which only the painted pixels differ.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> cube = np.ones((28, 32, 32))
    >>> cube[:, 10:12, 10:12] = np.nan
    >>> round(float(psr.fill(cube, np.isnan(cube[0])).data[0, 10, 10]), 1)
    1.0
    """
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
    """Fine-tune a model to an instrument, and keep it if validation improves.

    It learns from `cubes` if there are any, and otherwise from `snapshots` alone.

    Parameters
    ----------
    folder : path
        Where to write the model. It must be new or empty.
    mask : array, path or Instrument, optional
        ``(y, x)``, or one plane a band, on any scale. A snapshot's file finds its own.
    snapshots : sequence of array, path or Capture, optional
        ``(y, x)`` captures or stacks. With `cubes`, they give the calibration and the noise.
    cubes : sequence of array, path or Cube, or a folder of them, optional
        True ``(band, y, x)`` scenes like those that the instrument will see.
    profile : path, optional
        An instrument and its settings, as ``psr-sci calibrate`` saves them.
    minutes : float, default 5
        How long to learn.
    model : path or str, optional
        The folder or installed model to start from; by default the built-in one.
    noise : float, optional
        The noise's RMS over the snapshot's. By default the snapshots', or without any, 0.
    device : str, optional
        "auto" (the default), "cpu", "mps", "cuda" or "cuda:N".
    progress : callable, optional
        Called with each `Progress` event.

    Returns
    -------
    Adaptation
        Validation `before` and `after`, in dB, and a `report`. Its `folder` is None if the model
        got no better, and then nothing is written.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> cube = np.ones((28, 32, 32)) * np.linspace(0.2, 1, 28)[:, None, None]
    >>> mask = psr.simulate(cube).instrument.mask
    >>> outcome = psr.adapt("my-model", mask, cubes=[cube, cube[::-1]], minutes=0.001)
    >>> outcome.after >= outcome.before
    True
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
    captures = [cropped(gather(snapshot, inputs)[0]) for snapshot in snapshots]
    stated, settings = inputs.read()
    instrument = captures[0].instrument if captures else stated and inputs.applied_to(stated)
    if instrument is None:
        raise InputError("Give the instrument's snapshots, or its mask or profile and some cubes.")
    if isinstance(cubes, str | os.PathLike):
        cubes = list(read_cubes(Path(cubes)).values())
    truths = [as_cube(cube, prefer="truth") for cube in cubes]
    return adapting(instrument, captures, truths, Path(folder), minutes, settings, stop)
