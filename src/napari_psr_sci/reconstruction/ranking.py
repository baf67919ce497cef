"""Which of several snapshots to calibrate on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_psr_sci.core.arrays import Array

_BEST, _OTHERS = 4, 4
_RUINED_SHARE = 0.02


class Merit(NamedTuple):
    """Larger is better. A clipped snapshot has much contrast, so soundness comes first."""

    sound: bool
    contrast: float


def merit(snapshot: Array) -> Merit:
    """How well a ``(y, x)`` snapshot is likely to calibrate."""
    values = np.asarray(snapshot, float)
    values = values[np.isfinite(values)]
    if not values.size:
        return Merit(False, 0.0)
    usable = np.count_nonzero(values < values.max()) / np.size(snapshot)
    return Merit(bool(usable > 1 - _RUINED_SHARE), float(values.std()))


def shortlist(merits: Sequence[Merit]) -> list[int]:
    """The indices to try: the best few, then a spread of the rest in case those share a fault."""
    ranked = sorted(range(len(merits)), key=merits.__getitem__, reverse=True)
    rest = ranked[_BEST:]
    count = min(len(rest), _OTHERS)
    return ranked[:_BEST] + [rest[(2 * n + 1) * len(rest) // (2 * count)] for n in range(count)]
