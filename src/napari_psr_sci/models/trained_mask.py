"""The one mask that a model was trained for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.known_instruments import BENCHMARK, recognise, signature

_MOST_DIFFERENT_BITS = 6


@dataclass(frozen=True)
class TrainedMask:
    name: str
    signatures: tuple[int, ...]
    """Of the mask as it was given, and as it was calibrated."""

    @classmethod
    def benchmark(cls) -> TrainedMask:
        return cls(BENCHMARK.name, (BENCHMARK.signature,))

    @classmethod
    def of(cls, name: str, *masks: Array) -> TrainedMask:
        known = recognise(_plane(masks[0]))
        return cls(known.name if known else name, tuple(signature(_plane(m)) for m in masks))

    @classmethod
    def read(cls, stated: Mapping[str, Any]) -> TrainedMask:
        return cls(str(stated["name"]), tuple(int(each, 16) for each in stated["signatures"]))

    def stated(self) -> dict[str, Any]:
        return {"name": self.name, "signatures": [f"{each:016x}" for each in self.signatures]}

    def matches(self, *masks: Array) -> bool:
        """Whether any of these is the mask, whatever its scale or bit depth."""
        return any(
            (signature(_plane(mask)) ^ own).bit_count() <= _MOST_DIFFERENT_BITS
            for mask in masks
            for own in self.signatures
        )


def _plane(mask: Array) -> Array:
    """The first band's mask. Of a sheared stack, that is the part before the blank margin."""
    mask = np.squeeze(mask)
    if mask.ndim < 3:
        return np.nan_to_num(np.atleast_2d(mask))
    plane = np.nan_to_num(np.take(mask, 0, axis=int(np.argmin(mask.shape))))
    return plane[:, : np.flatnonzero(plane.any(0)).max(initial=0) + 1]
