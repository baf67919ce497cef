"""From recordings to an instrument."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from napari_psr_sci.calibration.rig.curve import Disperser
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.geometry import Direction
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.wavelengths import WavelengthsLike
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction.inputs import (
    Inputs,
    Source,
)
from napari_psr_sci.reconstruction.profiling import Recordings, make_profile
from napari_psr_sci.settings import Overrides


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
