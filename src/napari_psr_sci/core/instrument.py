"""What is known of a camera, and what self-calibration found out about it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.crop import Crop
from napari_psr_sci.core.geometry import Direction, Geometry
from napari_psr_sci.core.guide import GuidePlacement
from napari_psr_sci.core.wavelengths import WavelengthsLike

Ratio: TypeAlias = Literal["reflectance", "transmittance"]
"""What a cube holds once it is divided by the white reference."""


@dataclass(frozen=True)
class Calibration:
    """The corrections that were made to a mask. They are a record: the mask already has them."""

    orientation: str = ""
    """How the mask's file differed, as in "flipped up-down and inverted"."""
    shift: tuple[float, float] = (0.0, 0.0)
    """(y, x) in pixels."""
    rotation: float = 0.0
    """Degrees, clockwise as displayed."""
    scale: float = 1.0
    blur: float | None = None
    """The sigma in pixels of the fitted blur; None if none was applied."""
    error_before: float | None = None
    error_after: float | None = None
    """Held-out error, as a fraction of the snapshot's RMS."""
    pedestal: float = 0.0
    """What the mask's file read where the mask is closed, and was taken off it."""
    doubts: tuple[str, ...] = ()
    """Warnings that hold for every cube that is made with this calibration."""
    fixed_pattern: bool = False
    """Whether a gain for each pixel was learnt from other captures."""
    linearised: bool = False
    """Whether the mask's file was overexposed, or otherwise not linear in light."""

    def describe(self) -> list[str]:
        lines = [f"The mask was {self.orientation}; that is put right."] if self.orientation else []
        found = {
            "moved by ({:.2f}, {:.2f}) px in y and x".format(*self.shift): any(self.shift),
            f"turned {self.rotation:.2f}°": self.rotation != 0,
            f"scaled by {self.scale:.4f}": self.scale != 1,
            f"blurred by {self.blur or 0:.1f} px": (self.blur or 0) >= 0.05,
            f"lowered by a pedestal of {self.pedestal:.3g}": self.pedestal != 0,
            "filtered to match the optics": self.blur is not None and self.blur < 0.05,
            "corrected for overexposure or a tone curve": self.linearised,
            "given the rig's fixed pattern": self.fixed_pattern,
        }
        changes = ", ".join(text for text, made in found.items() if made)
        lines.append(f"Mask {changes}." if changes else "The mask needs no alignment.")
        return lines


@dataclass(frozen=True, eq=False)
class White:
    """The cube of a white scene: one spectrum times one smooth image. NaN marks what is unlit."""

    spectrum: Floats
    """``(band,)``, in the snapshot's units."""
    error: Floats
    """``(band,)``: the spectrum's relative standard error."""
    shading: Floats
    """``(y, x)``, with a mean of 1."""


@dataclass(frozen=True, eq=False)
class Instrument:
    """A camera. Only the mask is needed; what is left as None is inferred from the snapshot.

    Parameters
    ----------
    mask : ndarray
        ``(y, x)``, or one plane a band on the first or last axis, sheared or not. On any scale.
    bands : int, optional
        The number of bands, 8 to 64.
    step : float, optional
        The shift from one band to the next, in pixels; 0 for a dual disperser.
    shifts : sequence of float, optional
        Each band's shift in pixels, in place of `bands` and `step`.
    direction : {"right", "left", "down", "up"}, optional
        Which way later bands move.
    wavelengths : str or sequence of float, optional
        In nm: one value a band, a range such as "450-650", or "tsa" or "smem".
    dark : ndarray, optional
        The sensor with no light on it, of the snapshot's size and in its units.
    flat : ndarray, optional
        The bare sensor under even light, of the snapshot's size.
    calibration : Calibration, optional
        Set once the mask is calibrated, and then it is fitted again only if it has moved.
    crop : Crop, optional
        Where the snapshot lies in a whole frame. `calibrate` finds it from lines.
    pixel_size : (float, float), optional
        (y, x) in µm. It takes the place of what a snapshot's file says.
    wavelength_errors : sequence of float, optional
        The standard error of each band's wavelength, in nm.
    white : White, optional
        The reference for reflectance and transmittance, which `calibrate` fits to a white frame.
    guide_placement : GuidePlacement, optional
        Where a second camera's pictures lie on the cube, and their tone curve. It spares a guide's
        registration for as long as it fits.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> mask = np.random.default_rng(0).integers(0, 2, (32, 32))
    >>> rig = psr.Instrument(mask, bands=16, step=3, direction="down")
    >>> psr.simulate(np.ones((16, 32, 32)), rig).snapshot.shape
    (77, 32)
    """

    mask: Array
    bands: int | None = None
    step: float | None = None
    shifts: Sequence[float] | None = None
    direction: Direction | None = None
    wavelengths: WavelengthsLike | None = None
    dark: Array | None = None
    flat: Array | None = None
    calibration: Calibration | None = None
    crop: Crop | None = None
    pixel_size: tuple[float, float] | None = None
    wavelength_errors: Sequence[float] | None = None
    white: White | None = None
    guide_placement: GuidePlacement | None = None

    @property
    def geometry(self) -> Geometry | None:
        """The geometry, if it is given in full."""
        if self.shifts is None or self.direction is None:
            return None
        return Geometry.of(self.shifts, self.direction)

    def with_overrides(self, **known: Any) -> Instrument:
        """A copy with the fields that are not None replaced. Any new geometry ousts the old."""
        known = {name: value for name, value in known.items() if value is not None}
        if known.keys() & {"bands", "step", "shifts"}:
            known = {"bands": None, "step": None, "shifts": None} | known
        if "mask" in known:
            known["calibration"] = None
        if "wavelengths" in known:
            known["wavelength_errors"] = None
        return replace(self, **known)

    def filled(self, **stored: Any) -> Instrument:
        """A copy in which what a file states fills the fields that are still open."""
        if (self.bands, self.step) != (None, None):
            stored.pop("shifts", None)
        return replace(self, **{k: v for k, v in stored.items() if getattr(self, k) is None})
