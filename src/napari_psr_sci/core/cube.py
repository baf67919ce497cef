"""A spectral cube with what is needed to measure on it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from napari_psr_sci.core.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Cube:
    data: Array
    """``(band, y, x)``, or ``(frame, band, y, x)``."""
    wavelengths: Floats | None = None
    """In nm; None if unknown."""
    pixel_size: tuple[float, float] | None = None
    """(y, x) in µm."""
    provenance: dict[str, Any] = field(default_factory=dict)
    """How it was made, as JSON values."""
