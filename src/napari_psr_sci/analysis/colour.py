"""Colour pictures of cubes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from napari_psr_sci.analysis.spectra import measured_bands
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.errors import InputError

# The CIE 1931 observer as sums of two-sided Gaussians (height, centre, left and right width in nm):
# Wyman, Sloan and Shirley, Journal of Computer Graphics Techniques 2(2), 2013.
_OBSERVER = (
    ((1.056, 599.8, 37.9, 31.0), (0.362, 442.0, 16.0, 26.7), (-0.065, 501.1, 20.4, 26.2)),
    ((0.821, 568.8, 46.9, 40.5), (0.286, 530.9, 16.3, 31.1)),
    ((1.217, 437.0, 11.8, 36.0), (0.681, 459.0, 26.0, 13.8)),
)
_XYZ_TO_SRGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)


def observer(wavelengths: Floats) -> Floats:
    """The CIE 1931 colour matching functions x̄, ȳ and z̄, ``(3, bands)``."""
    nm = np.asarray(wavelengths, float)
    return np.array(
        [
            sum(
                height * np.exp(-0.5 * ((nm - centre) / np.where(nm < centre, left, right)) ** 2)
                for height, centre, left, right in lobes
            )
            for lobes in _OBSERVER
        ]
    )


def shows_true_colour(wavelengths: Floats | None) -> bool:
    """Whether the bands reach from blue to red, as a picture in true colour needs."""
    if wavelengths is None or len(wavelengths) < 3:
        return False
    visible = wavelengths[(wavelengths >= 380) & (wavelengths <= 720)]
    return bool(len(visible) >= 3 and visible.min() <= 480 and visible.max() >= 600)


def colour_picture(
    cube: Array, wavelengths: Floats | None, white: Floats | None = None, exposure: float = 0.0
) -> Array:
    """A ``(y, x, 3)`` uint8 sRGB picture of a ``(band, y, x)`` cube, or one of each in a stack.

    It is in true colour where `shows_true_colour`. Otherwise the thirds of the band range, from
    the shortest wavelength or the first band on, are blue, green and red. The spectrum `white`
    comes out grey; by default a flat one does. At an `exposure` of 0 stops, the brightest 0.2% of
    the values clip. Bands that are missing altogether are left out, and pixels that lack any other
    are black.
    """
    kept = measured_bands(cube) & (True if white is None else np.isfinite(white))
    if not kept.any():
        raise InputError("The white spectrum covers none of the cube's bands.")
    bands = slice(None) if kept.all() else kept
    wavelengths, white = (None if each is None else each[bands] for each in (wavelengths, white))
    if wavelengths is not None and shows_true_colour(wavelengths):
        matching = observer(wavelengths) * _widths(wavelengths)
        # The balance is struck in XYZ, whose sums stay positive over any part of the spectrum.
        daylight = np.linalg.solve(_XYZ_TO_SRGB, np.ones(3))
        weights = _XYZ_TO_SRGB @ (daylight[:, None] * _balanced(matching, white))
    else:
        count = int(kept.sum())
        rank = np.arange(count) if wavelengths is None else np.argsort(np.argsort(wavelengths))
        centres = np.array([[5], [3], [1]]) / 6
        weights = _balanced(np.exp(-0.5 * (((rank + 0.5) / count - centres) / 0.13) ** 2), white)
    mix = weights.astype(np.float32)
    return _render(cube, lambda part: np.tensordot(mix, part[bands], 1), exposure, together=True)


def false_colour(cube: Array, bands: Sequence[int], exposure: float = 0.0) -> Array:
    """Three bands as red, green and blue, each scaled to its own brightest values."""
    return _render(cube, lambda part: part[list(bands)], exposure, together=False)


def wavelength_colour(nm: float) -> tuple[float, float, float]:
    """The brightest sRGB colour, 0 to 1, of the hue of one wavelength; white if it is invisible."""
    if not 380 <= nm <= 780:
        return (1.0, 1.0, 1.0)
    # Beyond this range the hue no longer changes, but the fit's tails do.
    linear = (_XYZ_TO_SRGB @ observer(np.clip([nm], 410, 640))).clip(0)
    red, green, blue = _encode(linear / linear.max())[0] / 255
    return float(red), float(green), float(blue)


def _render(
    cube: Array, channels: Callable[[Floats], Floats], exposure: float, together: bool
) -> Array:
    """Expose all frames alike, so that a change of brightness over time stays visible."""
    frames = cube if cube.ndim == 4 else cube[None]
    stride = 1 + int(np.sqrt(cube.size / cube.shape[-3] / 500_000))
    sample = np.stack(
        [channels(np.asarray(f[:, ::stride, ::stride], np.float32)) for f in frames], 1
    )
    bright = np.array([_bright(sample)] if together else [_bright(each) for each in sample])
    gain = (2.0**exposure / bright).astype(np.float32)[:, None, None]
    pictures = np.stack([_encode(gain * channels(np.asarray(f, np.float32))) for f in frames])
    return pictures if cube.ndim == 4 else pictures[0]


def _widths(wavelengths: Floats) -> Floats:
    """The part of the spectrum that each band stands for. Bands at one wavelength share it."""
    distinct, rank, repeats = np.unique(wavelengths, return_inverse=True, return_counts=True)
    return (np.gradient(distinct) / repeats)[rank]


def _balanced(weights: Floats, white: Floats | None) -> Floats:
    response = weights.sum(1) if white is None else weights @ white
    return weights / np.maximum(response, 1e-3 * response.max())[:, None]


def _bright(values: Floats) -> float:
    sample = values[np.isfinite(values)]
    return (
        max(float(np.quantile(sample, 0.998)), 0.02 * float(sample.max()), 1e-30)
        if sample.size
        else 1.0
    )


def _encode(linear: Floats) -> Array:
    """Channels-first linear light to channels-last 8-bit sRGB."""
    linear = np.nan_to_num(linear).clip(0, 1)
    encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.ascontiguousarray(np.moveaxis(255 * encoded + 0.5, 0, -1), np.uint8)
