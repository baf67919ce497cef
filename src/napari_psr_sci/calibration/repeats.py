"""Whether a mask repeats along the dispersion, so that bands share their code."""

from __future__ import annotations

import numpy as np
from scipy import fft

from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.physics.measurement import Measurement

_ALIKE = 0.8
"""The correlation at which two bands' codes count as the same."""


def count_twins(measurement: Measurement) -> Array:
    """For each band, the number of others that see its code."""
    if len(measurement.mask) > 1:
        likeness = _likeness_of_planes(measurement)
    else:
        correlation = self_correlation(measurement.mask[0], measurement.span + 1)
        # The neighbours of a band are alike under any coarse mask; a repeat comes after a dip.
        correlation *= np.minimum.accumulate(correlation) < _ALIKE / 2
        apart = np.abs(np.subtract.outer(measurement.shifts, measurement.shifts))
        likeness = np.interp(apart, np.arange(len(correlation)), correlation)
    return (likeness > _ALIKE).sum(1)


def self_correlation(mask: Floats, count: int) -> Floats:
    """Of a mask's pattern with itself, at the first `count` shifts along the dispersion."""
    rows = mask[:: max(len(mask) // 128, 1)]
    rows, width = rows - rows.mean(), mask.shape[1]
    power = np.mean(np.abs(fft.rfft(rows, width + count)) ** 2, 0)
    sums = fft.irfft(power, width + count)[:count] / np.maximum(width - np.arange(count), width / 4)
    return sums / (sums[0] + 1e-30)


def _likeness_of_planes(measurement: Measurement) -> Floats:
    """The correlation of each two bands' codes as they fall on the sensor, but for neighbours."""
    planes = measurement.mask[:, :: max(measurement.mask.shape[1] // 64, 1)]
    laid = np.zeros((*planes.shape[:2], measurement.snapshot.shape[1]), np.float32)
    for band, start in enumerate(np.round(measurement.shifts).astype(int)):
        laid[band, :, start : start + planes.shape[2]] = planes[band] - planes[band].mean()
    codes = laid.reshape(len(laid), -1)
    codes /= np.linalg.norm(codes, axis=1, keepdims=True) + 1e-30
    bands = np.arange(len(codes))
    return codes @ codes.T * (np.abs(bands - bands[:, None]) > 3)
