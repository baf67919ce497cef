"""The mask, from its images under the lines: its outline, and its pattern without their light."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from napari_psr_sci.core.arrays import Floats

_DIMMEST = 0.12
"""Of the brightest light. What is dimmer is outside the mask."""
_GUARD = 16


def find_outline(lights: Sequence[Floats], offsets: Floats) -> Floats:
    """The mask's top, left, bottom and right edges at offset 0, where pixel i spans i to i + 1."""
    reach = int(np.abs(offsets).max()) + _GUARD
    corner, shape = np.full(2, -reach), np.add(lights[0].shape, 2 * reach)
    rough = np.zeros(shape, np.float32)
    for light, offset in zip(lights, offsets, strict=True):
        view = np.nan_to_num(_window(light, corner + offset.round(), shape))
        smooth = ndimage.uniform_filter(view, 9)
        rough = np.maximum(rough, smooth / smooth.max())
    parts, _ = ndimage.label(ndimage.maximum_filter(rough, 9) > _DIMMEST)
    box = ndimage.find_objects(parts)[np.bincount(parts.ravel())[1:].argmax()]
    corner = corner + [part.start - _GUARD for part in box]
    shape = np.array([part.stop - part.start + 2 * _GUARD for part in box])
    views = [view_at(light, corner + at, shape) for light, at in zip(lights, offsets, strict=True)]
    image = _mean(np.array([view / np.nanmean(view) for view in views]))
    edges = np.array([_edges(image.T), _edges(image)]).T
    return np.asarray(edges + corner).ravel()


def view_at(light: Floats, corner: Floats, shape: Sequence[int] | Floats) -> Floats:
    """The part of a frame from a fractional corner on. It is NaN beyond the sensor."""
    whole = np.round(corner)
    part = _window(light, whole - _GUARD, np.add(shape, 2 * _GUARD))
    spectrum = ndimage.fourier_shift(fft.rfft2(np.nan_to_num(part)), whole - corner, part.shape[1])
    moved = np.where(np.isnan(part), np.nan, fft.irfft2(spectrum, part.shape))
    return moved[_GUARD:-_GUARD, _GUARD:-_GUARD].astype(np.float32)


def flattened(view: Floats) -> Floats:
    """A view of the mask over the light that its open squares pass.

    A local mean would follow the chance share of open squares, and print it on every cube.
    """
    known = np.nan_to_num(view)
    scale = max(_feature_size(known) / 2, 1)
    tops = ndimage.grey_closing(ndimage.uniform_filter(known, round(scale)), round(9 * scale))
    floor = _DIMMEST * np.quantile(tops, 0.99)
    lit = (tops > floor).astype(np.float32)
    total, weight = (ndimage.gaussian_filter(a, 6 * scale, truncate=3) for a in (tops * lit, lit))
    return np.asarray(view / np.maximum(total / (weight + 1e-6), floor))


def merge(views: Floats) -> Floats:
    """One mask from ``(line, y, x)`` flattened views. The more speckled count for less."""
    mask = _mean(views)
    if len(views) > 2:
        misses = np.nanmean((views - mask) ** 2, (1, 2), keepdims=True)
        mask = _mean(views, 1 / (misses + 1e-4))
    return mask.clip(0)


def smeared(views: Floats, step: float) -> Floats:
    """The mask as a band sees it, whose wavelengths land all over one step along the rows.

    Up to a step of 2 pixels the pixels' own width covers that, and the mask is left as it is.
    """
    width = min(max(2 * step - 3, 1), max(step, 1))
    taps = np.arange(-(reach := math.ceil(width / 2 - 0.5)), reach + 1)
    weights = np.clip(width / 2 + 0.5 - np.abs(taps), 0, 1)
    return np.asarray(ndimage.convolve1d(views, weights / weights.sum(), mode="nearest"))


def _mean(views: Floats, weights: Floats | float = 1.0) -> Floats:
    total = np.sum(np.isfinite(views) * weights, 0)
    return np.asarray(np.nansum(views * weights, 0) / np.maximum(total, 1e-9), np.float32)


def _window(image: Floats, corner: Floats, shape: Floats) -> Floats:
    y, x = (int(start) + np.arange(size) for start, size in zip(corner, shape, strict=True))
    part = image.take(y, 0, mode="clip").take(x, 1, mode="clip")
    part[(y < 0) | (y >= image.shape[0])] = part[:, (x < 0) | (x >= image.shape[1])] = np.nan
    return part


def _edges(image: Floats) -> tuple[float, float]:
    """Where the brighter pixels of the columns begin and end, to a fraction of a column."""
    profile = np.sort(image, 0)[-max(len(image) // 8, 1) :].mean(0)

    def rise(profile: Floats) -> float:
        first = max(int(np.argmax(profile > _DIMMEST * profile.max())), 1)
        part = profile[first - 1 : first + 6] / profile[first + 2 : first + 6].mean()
        return first - 1 + float(np.interp(0.5, np.maximum.accumulate(part), np.arange(7))) + 0.5

    return rise(profile), len(profile) - rise(profile[::-1])


def _feature_size(view: Floats) -> float:
    """Twice the shift at which the pattern's difference from itself is half grown."""
    rows = view[:: max(len(view) // 64, 1)]
    lags = np.arange(1, min(17, view.shape[1]))
    growth = np.array([np.mean((rows[:, lag:] - rows[:, :-lag]) ** 2) for lag in lags])
    return 2 * float(np.interp(growth.max() / 2, np.maximum.accumulate(growth), lags))
