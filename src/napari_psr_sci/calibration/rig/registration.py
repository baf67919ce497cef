"""How far the mask's image moves from one line's frame to the next."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.errors import InputError

_LEAST_LIKENESS = 0.15
"""Frames of one mask correlate at over 0.4, even under heavy speckle; others at under 0.1."""
_FINEST = 0.2
"""Cycles a pixel. Finer detail is aliased, which would bias the fraction of a pixel."""


def find_offsets(lights: Sequence[Floats], names: Sequence[str]) -> Floats:
    """``(frame, 2)``: the (y, x) of each frame's pattern, from that of one of them."""
    shape = lights[0].shape
    spectra = [_pattern(light) for light in lights]
    # The frames of the middle of the range overlap the most, and are the most alike in focus.
    middle = len(lights) // 2
    matches = [_match(spectrum, spectra[middle], shape) for spectrum in spectra]
    odd = [index for index, (_, likeness) in enumerate(matches) if likeness < _LEAST_LIKENESS]
    if not odd:
        return np.array([offset for offset, _ in matches])
    culprit, other = names[odd[0]], names[middle]
    if len(lights) == 2:
        culprit, other = f"{culprit} or {other}", "the other frame"
    elif len(odd) == len(lights) - 1:
        culprit, other = other, culprit
    raise InputError(
        f"{culprit} is blank, or does not show the mask's pattern as {other} does. "
        "A line's frame shows the bare mask, evenly lit by one wavelength."
    )


def _pattern(light: Floats) -> Array:
    """The spectrum of a frame's fine pattern, whatever the light's strength, with a norm of 1."""
    smooth = ndimage.uniform_filter(light, 15)
    detail = (light - smooth) / (np.abs(smooth) + 0.2 * smooth.max())
    detail = detail.clip(-2, 2)
    spectrum: Array = fft.rfft2(detail / np.sqrt(np.sum(detail**2) + 1e-30))
    return spectrum


def _match(spectrum: Array, reference: Array, shape: tuple[int, ...]) -> tuple[Floats, float]:
    """The whole pixels are the correlation's peak, and the rest is the slope of its phase."""
    cross = spectrum * reference.conj()
    correlation = fft.irfft2(cross, shape)
    sides = np.array(shape)
    offset = (np.unravel_index(correlation.argmax(), shape) + sides // 2) % sides - sides // 2.0
    down, along = np.meshgrid(fft.fftfreq(shape[0]), fft.rfftfreq(shape[1]), indexing="ij")
    coarse = np.hypot(down, along) < _FINEST
    waves, cross = 2 * np.pi * np.stack([down[coarse], along[coarse]]), cross[coarse]
    for _ in range(3):
        left = cross * np.exp(1j * (offset @ waves))
        offset -= np.linalg.lstsq((waves * left.real) @ waves.T, waves @ left.imag, rcond=None)[0]
    return offset, float(correlation.max())
