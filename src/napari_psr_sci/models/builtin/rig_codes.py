"""Telling a predictor how the instrument disperses, which it would otherwise have to guess."""

from __future__ import annotations

import math
from collections.abc import Sequence

from torch import Tensor

from napari_psr_sci.method.problem import NETWORK_BANDS

TRAITS = 4
_USUAL_SPAN = 54
_GAIN = 5
"""Each trait is seen in few batches, so its codes learn this much faster."""


def traits(shifts: Sequence[float]) -> tuple[float, ...]:
    """Octaves of more and of less dispersion than usual, whether it has none, and of more bands.

    All are 0 for 28 bands at step 2. They go no further than training does.
    """
    span = max(shifts)
    length = min(max(math.log2(span / _USUAL_SPAN), -1), 2) if span else 0
    bands = max(math.log2(len(shifts) / NETWORK_BANDS), -1)
    return max(length, 0), max(-length, 0), 0 if span else 2, bands


def steered(codes: Tensor, rig_codes: Tensor, shifts: Sequence[float]) -> Tensor:
    """The stages' codes for an instrument. The traits stay on the host, as a CUDA graph needs."""
    for trait, change in zip(traits(shifts), rig_codes, strict=True):
        codes = codes.add(change, alpha=_GAIN * trait)
    return codes
