"""From a cube to what a camera would record."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from napari_psr_sci.calibration.rig.curve import Disperser
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.geometry import Direction
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.wavelengths import WavelengthsLike, resolve_wavelengths
from napari_psr_sci.datasets.rig import DrawnRig
from napari_psr_sci.physics import simulation
from napari_psr_sci.reconstruction.guide import GuideKind, simulate_guide
from napari_psr_sci.reconstruction.inputs import (
    Source,
    as_cube,
    as_instrument,
)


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
