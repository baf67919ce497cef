"""A spectral cube with what is needed to measure on it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_psr_sci.core.arrays import Array, Floats

SECONDS = {"h": 3600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
"""In each unit of time."""
INTENSITY = "intensity (a.u.)"
SCENE_SPECTRA, VIEW = "scene_spectra", "view"
"""The provenance's keys for the spectra that a reconstruction fitted, and for how it was shown."""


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
        How it was made, as JSON values. Its ``"warnings"`` are sentences on why it may be wrong,
        and its ``"quantity"``, such as ``"reflectance"``, is what the values are.
    time_step : float, optional
        Seconds from one frame of a stack to the next.
    band_names : tuple of str, optional
        One name a band, if they are more than its wavelength or number.
    interval : ndarray, optional
        Shaped like `data`: nine true values in ten lie within ``data ± interval``.
    uncertainty : ndarray, optional
        ``(y, x)`` or ``(frame, y, x)``: the expected RMS error over the bands.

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
    interval: Floats | None = None
    uncertainty: Floats | None = None

    @property
    def quantity(self) -> str:
        """What the values are, as an axis is labelled."""
        return quantity_of(self.provenance)

    @property
    def time_unit(self) -> str:
        """The unit in which the file gave its times."""
        unit = self.provenance.get("time_unit")
        return str(unit) if unit in SECONDS else "s"

    @property
    def times(self) -> Floats | None:
        """Each frame's time in `time_unit`; None unless this is a stack with a time step."""
        if self.data.ndim != 4 or not self.time_step:
            return None
        step = self.time_step / SECONDS[self.time_unit]
        return np.round(step * np.arange(len(self.data), dtype=float), 9)

    def frames(self) -> list[Cube]:
        """The cubes of a stack, or this one alone."""
        if self.data.ndim != 4:
            return [self]
        arrays = {"data": self.data, **self.errors()}
        return [
            replace(self, time_step=None, **{name: each[index] for name, each in arrays.items()})
            for index in range(len(self.data))
        ]

    def errors(self) -> dict[str, Any]:
        """`interval` and `uncertainty` by name, as far as they are there and fit the data."""
        return {
            name: array
            for name, shape in error_shapes(self.data.shape).items()
            if (array := getattr(self, name)) is not None and array.shape == shape
        }


def quantity_of(provenance: dict[str, Any]) -> str:
    return str(provenance.get("quantity", INTENSITY))


def error_shapes(shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    return {"interval": shape, "uncertainty": (*shape[:-3], *shape[-2:])}
