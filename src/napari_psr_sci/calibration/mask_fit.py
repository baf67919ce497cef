"""The fine fit of a mask to a snapshot: its placement, then its blur."""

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


@dataclass(frozen=True, eq=False)
class Fitted:
    mask: Floats
    placement: Placement
    blur: Blur | None
    gaps: Flags | None
    misfit: float
    """The tiles' misfit to the mask as placed, before any blur."""


def fit_mask(measurement: Measurement, start: Placement) -> Fitted:
    if reach := round(start.y):
        measurement = replace(measurement, valid=measurement.valid.copy())
        measurement.valid[slice(reach) if reach > 0 else slice(reach, None)] = False
    placement = alignment.slide(measurement, start)
    black = estimate_black_level(
        replace(measurement, mask=placement.apply(measurement.mask, order=1))
    )
    tiles = Tiles(
        replace(measurement, snapshot=measurement.snapshot - np.float32(black)), MASK_FILTER
    )
    placement = alignment.refine(tiles, measurement.mask, placement)
    mask = placement.apply(measurement.mask)
    blur = fit_blur(tiles, mask)
    if not placement.whole and (blur is None or blur.width() < 0.6):
        best = min(
            [mask, *placement.renditions(measurement.mask)],
            key=lambda each: tiles.fit(each).misfit(),
        )
        mask, blur = best, blur if best is mask else fit_blur(tiles, best)
    gaps = None
    if len(mask) == 1:
        gaps = placement.gaps(
            np.zeros(mask.shape[1:], bool) if measurement.gaps is None else measurement.gaps
        )
        gaps = gaps if gaps.any() else None
    return Fitted(
        blur.apply(mask) if blur else mask, placement, blur, gaps, tiles.fit(mask).misfit()
    )


def has_drifted(measurement: Measurement, start: Placement) -> bool:
    tiles = Tiles(measurement, MASK_FILTER, most=100)
    found = alignment.refine(tiles, measurement.mask, alignment.slide(measurement, start))
    return found.travel(measurement.mask) > _DRIFT_PIXELS
