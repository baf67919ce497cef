"""Whether a mask belongs to a snapshot, and which way up."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from napari_psr_sci.calibration.placement import Placement
from napari_psr_sci.calibration.search import MAX_SHIFT, match_rows
from napari_psr_sci.calibration.tiles import MASK_FILTER, Tiles
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.errors import InputError
from napari_psr_sci.physics.measurement import Measurement

_SURE = 6.0
"""Standard deviations. The best of all the wrong placements that are tried stays below 5.5."""


@dataclass(frozen=True, eq=False)
class Oriented:
    mask: Floats
    """Canonical, as in a `Measurement`."""
    faults: tuple[str, ...] = ()
    placement: Placement | None = None
    """To about a pixel, across the dispersion. None if there is too little data to tell."""


def orient(measurement: Measurement, geometry: Geometry) -> Oriented:
    """Find the flip, transposition and polarity in which the mask's pattern is in the snapshot."""
    best = None
    # A sharp mask's streaks show only if it is in place to a whole number of steps.
    for (faults, view), slide in product(
        _views(geometry.from_canonical(measurement.mask)), range(measurement.gap)
    ):
        mask = np.ascontiguousarray(geometry.to_canonical(view))
        match = match_rows(replace(measurement, mask=np.roll(mask, slide, 2)))
        if abs(match.significance) > max(_SURE, abs(best[0].significance) if best else 0):
            best = match, faults, mask
            if not faults or abs(match.significance) > 2 * _SURE:
                break
    if best:
        match, faults, mask = best
        if match.significance < 0:
            faults, mask = (*faults, "inverted"), mask.max() + mask.min() - mask
        return Oriented(mask, faults, Placement(match.shift, 0, match.rotation, match.scale))

    # A small or narrow-band scene shows few streaks; tile by tile, its own spectrum may still fit.
    tiles = Tiles(measurement, MASK_FILTER, most=100)
    offsets = np.linspace(0.15, 0.85, 10) * measurement.mask.shape[1]
    decoys = [tiles.fit(np.roll(measurement.mask[..., ::-1], int(d), 1)).misfit() for d in offsets]
    doubt = _SURE * float(np.std(decoys))
    if np.mean(decoys) - tiles.fit(measurement.mask).misfit() > doubt + 0.03:
        return Oriented(measurement.mask, (), Placement())
    if doubt > 0.3:
        return Oriented(measurement.mask)
    raise InputError(
        "This mask does not belong to this snapshot: its pattern is not there, however it is "
        f"flipped, transposed or inverted, within {MAX_SHIFT} px and 1°. "
        "Use the mask that was recorded with the snapshot, cropped the same way."
    )


def _views(mask: Floats) -> Iterator[tuple[tuple[str, ...], Floats]]:
    bases: list[tuple[tuple[str, ...], Floats]] = [((), mask)]
    if mask.shape[1] == mask.shape[2]:
        bases.append((("transposed",), mask.swapaxes(1, 2)))
    for faults, base in bases:
        yield faults, base
        yield (*faults, "flipped up-down"), base[:, ::-1]
        yield (*faults, "flipped left-right"), base[:, :, ::-1]
        yield (*faults, "turned 180°"), base[:, ::-1, ::-1]
