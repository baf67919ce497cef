"""What a camera recorded."""

from __future__ import annotations

from dataclasses import dataclass

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.instrument import Instrument


@dataclass(frozen=True, eq=False)
class Capture:
    snapshot: Array
    """``(y, x)``, or ``(frame, y, x)`` for a stack."""
    instrument: Instrument
    snapshot_name: str = "array"
    mask_name: str = "array"
    pixel_size: tuple[float, float] | None = None
    """(y, x) in µm."""
    mask_file: str | None = None
    """The file in which the mask was found, if it was looked for."""
    truth: Cube | None = None
    """The scene, if the capture is simulated."""
    estimate: Cube | None = None
    """Another method's reconstruction, in any unit, to refine in place of our prediction."""
