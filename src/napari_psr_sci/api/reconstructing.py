"""From a snapshot to a cube, and samples of its error."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from napari_psr_sci import io
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.core.geometry import Direction
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.core.wavelengths import WavelengthsLike
from napari_psr_sci.errors import InputError
from napari_psr_sci.progress import Progress, finish
from napari_psr_sci.reconstruction import stack
from napari_psr_sci.reconstruction.inputs import (
    Inputs,
    Source,
    gather,
    ratio_of,
)
from napari_psr_sci.settings import Overrides, Quality, Spectra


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
