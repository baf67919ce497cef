"""Sub-pixel shift, rotation and magnification of the mask, by Gauss-Newton on the tile model."""

from __future__ import annotations

from dataclasses import astuple, replace

import numpy as np
import torch
from torch import Tensor

from napari_psr_sci.calibration.placement import Placement
from napari_psr_sci.calibration.search import MAX_SHIFT
from napari_psr_sci.calibration.tiles import Tiles
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.physics.measurement import Measurement

_NEGLIGIBLE_PIXELS = 0.04


def slide(measurement: Measurement, placement: Placement) -> Placement:
    """Find a per-band mask's whole-pixel shift along the dispersion: the smallest that fits."""
    # A difference over one step leaves little of the snapshot but its first and last band.
    taps = np.outer([1, -0.5], [1, *[0] * (measurement.gap - 1), -0.9])
    tiles, mask = Tiles(measurement, taps, most=100), measurement.mask
    placed = placement.apply(mask, order=1)
    padded = np.pad(placed, ((0, 0), (0, 0), (MAX_SHIFT, MAX_SHIFT)), mode="mean")
    shifts = sorted(range(-MAX_SHIFT, MAX_SHIFT + 1), key=abs)
    misfits = np.array(
        [tiles.fit(padded[..., MAX_SHIFT - x :][..., : mask.shape[2]]).misfit() for x in shifts]
    )
    tolerance = 0.01 + 2 / np.sqrt(tiles.pixels)
    return replace(
        placement, x=placement.x + shifts[np.argmax(misfits <= misfits.min() + tolerance)]
    )


def refine(tiles: Tiles, mask: Floats, placement: Placement, anchored: bool) -> Placement:
    """Improve a placement that is right to about a pixel. Its x changes only if `anchored`."""
    height, width = mask.shape[1:]
    radius = max(height, width) / 2
    rows = (
        tiles.top[:, None, None] + torch.arange(tiles.shape[0])[:, None] - (height - 1) / 2
    ) / radius
    columns = (tiles.left[:, None, None] + torch.arange(tiles.shape[1]) - (width - 1) / 2) / radius
    offsets = torch.tensor(tiles.shifts) / radius
    ridge = torch.tensor([4, 4 if anchored else 1e15, 4, 4, 4, 4]).diag()
    start = placement.x
    for _ in range(8):
        placed = placement.apply(mask)
        fit, bands = tiles.fit(placed), tiles.bands(placed, halo=2)
        light = torch.einsum("tb,tbyx->tyx", fit.spectra, bands)
        moment = torch.einsum("tb,tbyx->tyx", fit.spectra * offsets, bands)
        (dy, dyy), (dx, dxx) = _derivatives(light, 1), _derivatives(light, 2)
        x_dy = columns * dy - _derivatives(moment, 1)[0]
        x_dx = columns * dx - _derivatives(moment, 2)[0]
        # Blur is fitted alongside and thrown away, so that it does not pass for a shift.
        patterns = torch.stack([-dy, -dx, rows * dx - x_dy, -rows * dy - x_dx, dyy, dxx], 1)
        gram, pull = (part.sum(0) for part in fit.normal_equations(tiles.observe(patterns)))
        covariance = torch.linalg.inv(gram + ridge)
        move = (covariance @ pull)[:4].clamp(-0.5, 0.5)
        y, x, turn, growth = (0.85 * move).tolist()
        change = (y, x, np.degrees(turn / radius), growth / radius)
        placement = Placement(*np.add(astuple(placement), change).tolist())
        if move.abs().max() < 0.005:
            break
    placement = placement if anchored else replace(placement, x=start)
    return _snap(placement, radius, covariance.diagonal()[:4].sqrt().numpy())


def _snap(placement: Placement, radius: float, error: Floats) -> Placement:
    """Drop what is within the error of the fit, so that an aligned mask is not resampled."""
    y, x, rotation, scale = astuple(placement)
    near = [round(y), round(x), 0, 1]
    pixels = np.subtract([y, x, rotation, scale], near) * [1, 1, np.radians(radius), radius]
    negligible = np.abs(pixels) < np.maximum(_NEGLIGIBLE_PIXELS, 4 * error)
    return Placement(*np.where(negligible, near, astuple(placement)).tolist())


def _derivatives(images: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """First and second derivative of ``(n, h + 4, w + 4)`` images, without their border."""
    inner = images.narrow(3 - axis, 2, images.shape[3 - axis] - 4)
    a, b, c, d, e = (inner.narrow(axis, tap, images.shape[axis] - 4) for tap in range(5))
    return 0.8 * (d - b) - 0.2 * (e - a), b - 2 * c + d
