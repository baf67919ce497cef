"""A spectral cube with what is needed to measure on it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from napari_psr_sci.core.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Cube:
    """A spectral image, or a stack of them, with its labels.

    Parameters
    ----------
    data : ndarray
        ``(band, y, x)``, or ``(frame, band, y, x)``, in any unit. NaN marks a missing value.
    wavelengths : ndarray, optional
        ``(band,)`` in nm, in any order; None if unknown.
    pixel_size : (float, float), optional
        (y, x) in µm.
    provenance : dict, optional
        How it was made, as JSON values. Its ``"warnings"`` are sentences on why it may be wrong.
    time_step : float, optional
        Seconds from one frame of a stack to the next.
    band_names : tuple of str, optional
        One name a band, if they are more than its wavelength or number.

    Examples
    --------
    >>> import numpy as np
    >>> cube = Cube(np.zeros((3, 40, 50)), np.array([450.0, 550.0, 650.0]), pixel_size=(0.2, 0.2))
    >>> cube.data[cube.wavelengths > 500].shape
    (2, 40, 50)
    """

    data: Array
    wavelengths: Floats | None = None
    pixel_size: tuple[float, float] | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    time_step: float | None = None
    band_names: tuple[str, ...] | None = None
