"""A drawn home-built camera, and the whole sensor frames that it records."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import fft, ndimage

from napari_psr_sci.core.arrays import Array, Floats, as_numbers, describe_shape
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.geometry import Direction, Geometry
from napari_psr_sci.errors import InputError

_SELLMEIER = (1.03961212, 0.00600069867), (0.231792344, 0.0200179144), (1.01046945, 103.560653)
"""Of BK7 glass, for wavelengths in µm."""
_LINES = 0.1, 0.405, 0.695, 0.925
"""Where in the scene's range the lasers lie: at 473, 532, 589 and 633 nm for the samples."""
_FULL_SCALE, _BLACK, _PEAK = 4095, 100, 3300
_BLUR = 0.55
_GUARD, _MOST_TILT = 12, 5


@dataclass(frozen=True)
class DrawnRig:
    """A mask of 2-pixel squares, a disperser and a 12-bit sensor that is larger than the image."""

    direction: Direction = "right"
    disperser: Literal["prism", "grating"] = "prism"
    span: float = 54.0
    """Pixels between the scene's first and last wavelength."""
    tilt: float = 0.3
    """Degrees between the dispersion and the sensor's axis."""
    speckle: float = 0.03
    """The lasers' contrast."""
    margins: tuple[tuple[int, int], tuple[int, int]] = (40, 24), (60, 36)
    """The sensor's unlit pixels on either side, across and along the dispersion; 12 or more."""
    seed: int = 0

    def shifts(self, nm: Floats, first: float, last: float) -> Floats:
        """Where wavelengths land, in pixels from the `first`."""
        ends = np.array([first, last, *nm]) / 1000
        if self.disperser == "prism":
            ends = np.sqrt(1 + sum(b * ends**2 / (ends**2 - c) for b, c in _SELLMEIER))
        shifts: Floats = self.span * (ends[2:] - ends[0]) / (ends[1] - ends[0])
        return shifts

    def record(self, scene: Cube) -> dict[str, Array]:
        """The frames ``dark``, ``white``, four such as ``laser_532``, and ``scene``.

        The `scene` is a reflectance. It and the white tile lie under one warm, uneven lamp.
        """
        data, own = as_numbers(scene.data, "cube"), scene.wavelengths
        if own is None or data.ndim != 3 or min(data.shape[1:]) < 32:
            raise InputError(
                "A rig's frames need a cube with wavelengths, at least 32 pixels a side; this is "
                f"{describe_shape(data.shape)}{', with no wavelengths' * (own is None)}."
            )
        if not np.isfinite(data).all():
            raise InputError("The cube holds NaN or infinite values.")
        if not abs(self.tilt) <= _MOST_TILT:
            raise InputError(f"The tilt is at most {_MOST_TILT}°; got {self.tilt:g}.")
        rng, turn = np.random.default_rng(self.seed), Geometry.even(8, 1, self.direction)
        data, own = turn.to_canonical(data[np.argsort(own)]).clip(0), np.sort(own)
        data, shape = data / max(float(data.max()), 1), data.shape[1:]
        squares = rng.random([(side + 1) // 2 for side in shape]) < 0.5
        y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
        mask = np.kron(squares, np.ones((2, 2)))[: shape[0], : shape[1]]
        mask *= 1 - 0.12 * (x**2 + y**2)

        nm = np.linspace(own[0], own[-1], round(3 * self.span))
        lamp = np.exp(-(((np.linspace(0, 1, len(nm)) - 0.7) / 0.7) ** 2))
        shifts, lit = self.shifts(nm, own[0], own[-1]), mask * (1 + 0.08 * x - 0.05 * y)
        shares = [lamp * np.interp(nm, own, band) for band in np.eye(len(own))]
        white = self._image(lit, shifts, lamp)
        seen = sum(
            self._image(lit * band, shifts[share > 0], share[share > 0])
            for band, share in zip(data, shares, strict=True)
        )
        light = {"dark": 0 * white, "white": white / white.max()}
        for line in np.round(own[0] + np.ptp(own) * np.array(_LINES)):
            beam = np.exp(-0.3 * ((y - rng.normal(0, 0.3)) ** 2 + (x - rng.normal(0, 0.3)) ** 2))
            grain = ndimage.gaussian_filter(rng.standard_normal(shape), 1.2)
            beam *= np.exp(self.speckle * grain / grain.std())
            image = self._image(mask * beam, self.shifts(line[None], own[0], own[-1]), np.ones(1))
            light[f"laser_{line:g}"] = image / image.max()
        light["scene"] = seen / white.max()

        beyond = np.subtract(self.margins, _GUARD)
        light = {name: np.pad(image, beyond) for name, image in light.items()}
        sensor, frames = light["dark"].shape, {}
        dark = rng.normal(_BLACK, 1.5, sensor) + 800 * (rng.random(sensor) < 1e-4)
        for name, image in light.items():
            counts = rng.poisson(3 * _PEAK * image) / 3 + rng.normal(dark, 2)
            frames[name] = turn.from_canonical(counts.round().clip(0, _FULL_SCALE)).astype("u2")
        return {name: np.ascontiguousarray(frame) for name, frame in frames.items()}

    def _image(self, plane: Floats, shifts: Floats, weights: Floats) -> Floats:
        """The sum of a blurred plane's copies at these shifts, with a guard on every side."""
        padded = np.pad(plane, ((_GUARD, _GUARD), (_GUARD, _GUARD + round(self.span))))
        down, along = fft.fftfreq(padded.shape[0]), fft.rfftfreq(padded.shape[1])
        drifts = shifts * np.tan(np.radians(self.tilt))
        moves = (weights * np.exp(-2j * np.pi * np.outer(down, drifts))) @ np.exp(
            -2j * np.pi * np.outer(shifts, along)
        )
        blur = np.exp(-2 * (np.pi * _BLUR) ** 2 * np.add.outer(down**2, along**2))
        image: Floats = fft.irfft2(fft.rfft2(padded) * moves * blur, padded.shape).clip(0)
        return image
