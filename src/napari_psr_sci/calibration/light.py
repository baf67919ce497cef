"""Where along the dispersion the scene's light falls, read from the code alone.

A snapshot is close to ``brightness * Σ_s share[s] * (mask shifted by s)``. The shares are the
scene's mean spectrum as the prism lays it out. They need no network and no geometry, and noise
widens their errors without biasing them, so they can judge a geometry.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, sparse

from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.physics.measurement import Measurement

REACH = 12
"""Pixels past each end of the span that are searched for light."""
_PIXELS, _ROWS = 24_000, 256
_BLOCK = (8, 32)
"""Residuals farther apart than this count as independent."""


@dataclass(frozen=True, eq=False)
class Light:
    """A least-squares fit of the shares. They sum to 1 if the mask codes all the light."""

    offsets: Array
    """The shift in pixels of each share."""
    gram: Floats
    pull: Floats
    """The normal equations, in units of the residual's variance."""
    scatter: Floats
    """``(blocks, offsets)``: the pull that the fit leaves in each block of the snapshot."""

    @cached_property
    def _inverse(self) -> Floats:
        # No share is much above 1, which settles those that a smooth mask cannot tell apart.
        return np.linalg.inv(self.gram + 4 * np.eye(len(self.gram)))

    @property
    def shares(self) -> Floats:
        return self._inverse @ self.pull

    def sums(self, weights: Array) -> tuple[Array, Floats]:
        """Sums of the shares with ``(..., offsets)`` weights, and their standard errors."""
        reach = weights @ self._inverse
        independent = np.sum(reach * weights.conj(), -1).real
        observed = np.sum(np.abs(reach @ self.scatter.T) ** 2, -1)
        return weights @ self.shares, np.sqrt(np.maximum(independent, observed))

    def total(self) -> tuple[float, float]:
        total, error = self.sums(np.ones(len(self.offsets)))
        return float(total), float(error)

    def explained(self) -> float:
        """The chi-squared that the shares take off, beyond what they would by chance."""
        return float(self.pull @ self.shares - np.sum(self._inverse * self.gram))

    def mixing(self, shifts: Array) -> Floats:
        """``(offsets, shifts)``: how light at each fractional shift is shared among the offsets."""
        return (1 - np.abs(self.offsets[:, None] - shifts)).clip(0)

    def confined(self, shifts: Array) -> Light:
        """The fit with light at these shifts only, which may be fractional."""
        mix = self.mixing(shifts)
        return Light(shifts, mix.T @ self.gram @ mix, self.pull @ mix, self.scatter @ mix)


def fit_light(measurement: Measurement) -> Light:
    """A share for each whole shift of a 2-D mask, or for each plane of a per-band one."""
    seen = measurement.brightest_rows(_ROWS)
    level, margin = seen.mask.mean((1, 2)), seen.span + REACH
    offsets = np.arange(-REACH, margin + 1) if len(level) == 1 else np.round(seen.shifts)
    offsets, planes = offsets.astype(int), np.arange(len(offsets)) % len(level)
    pattern = seen.mask - level[:, None, None]
    if seen.gaps is not None:
        pattern = pattern * ~seen.gaps
    code = _detail(np.pad(pattern, ((0, 0), (0, 0), (margin, margin))))
    smooth = ndimage.gaussian_filter(seen.snapshot, (1.5, 3), truncate=3)
    lit = ndimage.minimum_filter(seen.valid, 3) & (smooth > 0.2 * np.mean(smooth.clip(0)))
    lit[0] = lit[:, 0] = False
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(lit))[:_PIXELS]
    if not chosen.size:
        nothing = np.zeros((len(offsets), len(offsets)))
        return Light(offsets, nothing, nothing[0], nothing)
    chosen.sort()
    y, x = np.unravel_index(chosen, lit.shape)
    if len(level) == 1:
        design = sliding_window_view(code[0], len(offsets), 1)[..., ::-1][y, x]
    else:
        design = code[planes, y[:, None], x[:, None] + margin - offsets]
    target, smooth = _detail(seen.snapshot).take(chosen), smooth.take(chosen)
    density = _local_mean(1, chosen, lit.shape)
    source = np.arange(lit.shape[1])[:, None] - offsets
    reaches = ((source >= 0) & (source < seen.mask.shape[2])) * level[planes]

    # The brightness at the snapshot's ends, and each pixel's weight, follow from a first fit.
    shares, residual = np.ones(len(offsets)), target
    for _ in range(2):
        flat = ndimage.gaussian_filter1d(reaches @ (shares / shares.sum()), 3)
        brightness = (smooth / np.maximum(flat, 0.05 * flat.max())[x]).astype(np.float32)
        power = _local_mean(residual**2, chosen, lit.shape) / density
        # Without a floor that follows the brightness, dark pixels beside bright ones outvote all.
        power += np.median(power / brightness**2) * brightness**2
        weight = 1 / np.sqrt(power + 0.02 * power.mean() + np.float32(1e-12))
        columns = design * (brightness * weight)[:, None]
        gram, pull = (columns.T @ columns).astype(float), (target * weight @ columns).astype(float)
        fitted = Light(offsets, gram, pull, gram[:0]).shares
        residual = target - brightness * (design @ fitted.astype(np.float32))
        shares = fitted.clip(0) + 1e-6
    variance = float(np.mean((residual * weight) ** 2)) + 1e-9
    blocks = y // _BLOCK[0] * (lit.shape[1] // _BLOCK[1] + 1) + x // _BLOCK[1]
    scatter = sparse.csc_array((residual * weight, blocks, np.arange(len(x) + 1))) @ columns
    return Light(offsets, gram / variance, pull / variance, scatter / variance)


def _local_mean(values: Floats | float, places: Array, shape: tuple[int, ...]) -> Floats:
    """Of an image that is zero but for these values, at their flat `places`."""
    image = np.zeros(shape, np.float32)
    image.ravel()[places] = values
    return ndimage.uniform_filter(image, (7, 15)).take(places).clip(0)


def _detail(image: Floats) -> Floats:
    """Leaves little of a scene, and most of a mask's pattern."""
    detail = np.diff(image, axis=-2, prepend=image[..., :1, :])
    detail[..., 1:] -= 0.8 * detail[..., :-1]
    return detail
