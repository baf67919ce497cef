"""Finding the mask in a scene of a few small spots, such as beads or stars.

Each row of a spot's streak is the spot's coded row convolved with its spectrum. So at every
frequency along the dispersion, the streak's rows are one multiple of the coded spot's rows,
whatever the spectrum and the step. Only the right part of the mask makes them so.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from napari_psr_sci.calibration.light import REACH, Light
from napari_psr_sci.calibration.search import MAX_SHIFT
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.physics.measurement import Measurement

_HALF, _LENGTH = 5, 36
"""A spot is looked at this far from its middle, and its streak over this many pixels."""
_NEAR = np.arange(-_HALF, _HALF + 1)
_ROW_SHIFTS = np.arange(-2 * MAX_SHIFT, 2 * MAX_SHIFT + 1)
"""The outer half shows what chance gives."""
_MOST = 24
_SPARSE = 0.5
"""The largest share of a snapshot that spots light."""


@dataclass(frozen=True, eq=False)
class Spots:
    significance: float
    """Standard deviations above chance."""
    shift: int
    """Of the mask, across the dispersion."""
    light: Light
    round: bool
    """Whether round spots explain the streaks far better than chance, and not just better."""


def match_spots(measurement: Measurement) -> Spots | None:
    """Try each streak against every part of a 2-D mask that could have coded it."""
    snapshot, mask, span = measurement.snapshot, measurement.mask[0], measurement.span
    smooth = ndimage.gaussian_filter(snapshot, (1.5, 4))
    lit = smooth > 0.1 * smooth.max()
    peaks = lit & (smooth == ndimage.maximum_filter(smooth, (9, 25)))
    if len(measurement.mask) > 1 or lit.mean() > _SPARSE or not peaks.any():
        return None
    places = np.argwhere(peaks)[np.argsort(-smooth[peaks])[:_MOST]]
    padded = np.pad(snapshot, ((_HALF, _HALF), (_LENGTH // 2, _LENGTH // 2)))
    above, before = _ROW_SHIFTS[-1], span + MAX_SHIFT
    around = np.pad(mask, ((above + _HALF,) * 2, (before + _HALF,) * 2), mode="wrap")
    windows = sliding_window_view(around, (len(_NEAR), len(_NEAR)))
    lags, rows = np.arange(-MAX_SHIFT, before + 1), np.arange(len(_ROW_SHIFTS))
    misses, spectra = [], []
    for y, x in places:
        parts = windows[(y + above - _ROW_SHIFTS)[:, None], x + before - lags]
        left, spectrum = _fit_streak(padded[y : y + len(_NEAR), x : x + _LENGTH], parts)
        best = left.argmin(1)
        misses.append(np.log(left[rows, best].clip(1e-3)))
        spectra.append((lags[best], spectrum[rows, best]))

    far = np.abs(_ROW_SHIFTS) > MAX_SHIFT + 1
    gains = np.mean(np.array(misses)[:, far], 1, keepdims=True) - misses
    best = np.argmax(np.where(far, -np.inf, gains.sum(0)))
    chance = np.sqrt(np.sum(gains[:, np.abs(rows - best) > 2].var(1) + 0.01))
    offsets = np.arange(-REACH, span + REACH + 1)
    shares = np.zeros(len(offsets))
    for gain, (lag, spectrum) in zip(gains[:, best].clip(0), spectra, strict=True):
        values = fft.fftshift(fft.irfft(spectrum[best], _LENGTH))
        at = lag[best] + np.arange(_LENGTH) - _LENGTH // 2
        shares += gain**2 * np.interp(offsets, at, values, 0, 0) / (abs(values.sum()) + 1e-12)
    shares /= abs(shares.sum()) + 1e-12
    precision = np.eye(len(offsets)) * 1e5
    light = Light(offsets, precision, precision @ shares, precision[:0])
    gain = gains[:, best]
    return Spots(float(gain.sum() / chance), int(_ROW_SHIFTS[best]), light, gain.mean() > 0.9)


def _fit_streak(streak: Floats, parts: Floats) -> tuple[Floats, Array]:
    """For ``(..., rows, columns)`` parts of the mask: the share of the streak that a round spot
    behind each leaves unexplained, and the Fourier transform of that spot's spectrum."""
    streak = streak * np.hanning(_LENGTH + 1)[:-1]
    seen = fft.rfft(fft.ifftshift(streak, 1)).astype(np.complex64)
    profile = streak.sum(1).clip(1e-9)
    down = _NEAR - np.average(_NEAR, weights=profile)
    variance = max(np.average(down**2, weights=profile), 0.3)
    waves = np.exp(-0.5 * _NEAR**2 / variance)[:, None] * np.exp(
        -2j * np.pi * _NEAR[:, None] * fft.rfftfreq(_LENGTH)
    )
    coded = np.tensordot(parts, waves.astype(np.complex64), 1)
    overlap, power = coded.conj() * seen, coded.real**2 + coded.imag**2
    # The code hides the spot's true middle and height, so each part of the mask has its own.
    shapes = (np.exp(-0.5 * down**2 / variance)[:, None] * np.vander(down, 3)).astype(np.float32)

    def spectrum_for(height: Floats) -> tuple[Array, Array]:
        pull = (height[..., None, :] @ overlap)[..., 0, :]
        return pull, pull / ((height[..., None, :] ** 2 @ power)[..., 0, :] + 1e-9)

    spectrum = spectrum_for(shapes[:, -1])[1][..., None]
    gram = shapes.T @ (power @ np.abs(spectrum) ** 2 * shapes)
    gram += np.eye(3, dtype=np.float32) * (1e-5 * gram[..., 2:, 2:] + 1e-12)
    weights = np.linalg.solve(gram, shapes.T @ (overlap @ spectrum.conj()).real)
    pull, spectrum = spectrum_for((shapes @ weights)[..., 0])
    return 1 - (pull * spectrum.conj()).real.sum(-1) / np.sum(np.abs(seen) ** 2), spectrum
