"""The fine fit of a mask to a snapshot: its placement, its pedestal, then its blur."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from napari_psr_sci.calibration import alignment
from napari_psr_sci.calibration.blur import Blur, fit_blur
from napari_psr_sci.calibration.levels import estimate_black_level
from napari_psr_sci.calibration.placement import Placement
from napari_psr_sci.calibration.tiles import MASK_FILTER, Tiles
from napari_psr_sci.core.arrays import Flags, Floats
from napari_psr_sci.physics.measurement import Measurement

_DRIFT_PIXELS = 0.3
_LEAST_PEDESTAL = 0.04
"""Of the mask's mean."""
_LEAST_PEDESTAL_GAIN, _LEAST_TURN_GAIN = 0.003, 0.02
"""In the tiles' misfit. A fit that gains less is not worth the time that testing it takes."""


@dataclass(frozen=True, eq=False)
class Fitted:
    mask: Floats
    placement: Placement
    blur: Blur | None
    gaps: Flags | None
    misfit: float
    """The tiles' misfit to the mask as placed, before any blur."""
    pedestal: float = 0.0
    tiles: Tiles | None = None
    sharp: Floats | None = None
    """The mask before any blur. None if its file was interpolated, as what that has lost would
    pass for a tone curve."""


def fit_mask(measurement: Measurement, start: Placement, anchored: bool) -> Fitted:
    """The mask leaves `start` along the dispersion only if it is `anchored`."""
    if reach := round(start.y):
        measurement = replace(measurement, valid=measurement.valid.copy())
        measurement.valid[slice(reach) if reach > 0 else slice(reach, None)] = False
    own = measurement.mask
    roughly = replace(measurement, mask=start.apply(own, order=1))
    tiles = Tiles(measurement.less(estimate_black_level(roughly)), MASK_FILTER)
    placement = alignment.refine(tiles, own, start, anchored)
    if pedestal := _pedestal(tiles, own, placement):
        own = own - np.float32(pedestal)
        placement = alignment.refine(tiles, own, start, anchored)
    placement = _simplest(tiles, own, placement)
    mask = placement.apply(own)
    blur, interpolated = fit_blur(tiles, mask, anchored), False
    if not placement.whole and (blur is None or blur.width() < 0.6):
        renditions = (mask, False), *placement.renditions(own)
        best, interpolated = min(renditions, key=lambda each: tiles.fit(each[0]).misfit())
        mask, blur = best, blur if best is mask else fit_blur(tiles, best, anchored)
    gaps = gaps_after(placement, measurement)
    blurred, sharp = blur.apply(mask) if blur else mask, None if interpolated else mask
    return Fitted(blurred, placement, blur, gaps, tiles.fit(mask).misfit(), pedestal, tiles, sharp)


def gaps_after(placement: Placement, measurement: Measurement) -> Flags | None:
    if len(measurement.mask) > 1:
        return None
    before = measurement.gaps
    gaps = placement.gaps(np.zeros(measurement.mask.shape[1:], bool) if before is None else before)
    return gaps if gaps.any() else None


def has_drifted(measurement: Measurement, start: Placement, anchored: bool) -> bool:
    tiles = Tiles(measurement, MASK_FILTER, most=100)
    found = alignment.refine(tiles, measurement.mask, start, anchored)
    return found.travel(measurement.mask) > _DRIFT_PIXELS


def _simplest(tiles: Tiles, mask: Floats, placement: Placement) -> Placement:
    """Whole pixels, where they are near and do nearly as well. A scene's edges can mimic a turn."""
    whole = Placement(round(placement.y), round(placement.x))
    rest = replace(placement, y=placement.y - whole.y, x=placement.x - whole.x)
    if placement.whole or rest.travel(mask) > _DRIFT_PIXELS:
        return placement
    plain, fitted = (tiles.fit(each.apply(mask)).misfit() for each in (whole, placement))
    return whole if plain - fitted < _LEAST_TURN_GAIN else placement


def _pedestal(tiles: Tiles, mask: Floats, placement: Placement) -> float:
    """The part of what a mask reads where closed that is its camera's offset, and no light.

    The snapshot then shows more contrast than the mask's file does.
    """
    closed = float(np.quantile(mask[:, ::3, ::3], 0.02))
    if closed < _LEAST_PEDESTAL * mask.mean():
        return 0.0
    placed, levels = placement.apply(mask), np.linspace(0, closed, 5, dtype=np.float32)
    misfits = np.array([tiles.fit(placed - level).misfit() for level in levels])
    gain = misfits[0] - misfits.min()
    return float(levels[misfits.argmin()]) if gain > _LEAST_PEDESTAL_GAIN else 0.0
