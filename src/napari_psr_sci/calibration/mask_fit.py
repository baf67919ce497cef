"""The fine fit of a mask to a snapshot: its placement, then its blur."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from napari_psr_sci.arrays import Flags, Floats
from napari_psr_sci.calibration import alignment
from napari_psr_sci.calibration.blur import Blur, fit_blur
from napari_psr_sci.calibration.levels import estimate_black_level
from napari_psr_sci.calibration.placement import Placement
from napari_psr_sci.calibration.tiles import MASK_FILTER, Tiles
from napari_psr_sci.frame import Frame

_DRIFT_PIXELS = 0.3


@dataclass(frozen=True, eq=False)
class Fitted:
    mask: Floats
    placement: Placement
    blur: Blur | None
    gaps: Flags | None
    misfit: float
    """The tiles' misfit to the mask as placed, before any blur."""


def fit_mask(frame: Frame, start: Placement) -> Fitted:
    if reach := round(start.y):
        frame = replace(frame, valid=frame.valid.copy())
        frame.valid[slice(reach) if reach > 0 else slice(reach, None)] = False
    placement = alignment.slide(frame, start)
    black = estimate_black_level(replace(frame, mask=placement.apply(frame.mask, order=1)))
    tiles = Tiles(replace(frame, snapshot=frame.snapshot - np.float32(black)), MASK_FILTER)
    placement = alignment.refine(tiles, frame.mask, placement)
    mask = placement.apply(frame.mask)
    blur = fit_blur(tiles, mask)
    if not placement.whole and (blur is None or blur.width() < 0.6):
        best = min(
            [mask, *placement.renditions(frame.mask)], key=lambda each: tiles.fit(each).misfit()
        )
        mask, blur = best, blur if best is mask else fit_blur(tiles, best)
    gaps = None
    if len(mask) == 1:
        gaps = placement.gaps(np.zeros(mask.shape[1:], bool) if frame.gaps is None else frame.gaps)
        gaps = gaps if gaps.any() else None
    return Fitted(
        blur.apply(mask) if blur else mask, placement, blur, gaps, tiles.fit(mask).misfit()
    )


def has_drifted(frame: Frame, start: Placement) -> bool:
    tiles = Tiles(frame, MASK_FILTER, most=100)
    found = alignment.refine(tiles, frame.mask, alignment.slide(frame, start))
    return found.travel(frame.mask) > _DRIFT_PIXELS
