"""What a reconstruction returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.instrument import Instrument


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """Arrays are float32 in the snapshot's units. For a stack, each has a leading frame axis."""

    cube: Floats
    """``(band, y, x)``."""
    prediction: Floats
    """The cube before diffusion."""
    wavelengths: Floats | None
    """In nm; None if unknown."""
    uncertainty: Floats
    """``(y, x)``: the expected RMS error over the bands."""
    interval: Floats
    """``(band, y, x)``: nine true values in ten lie within ``cube ± interval``."""
    residual: Floats
    """The snapshot less the cube's simulated one; 0 at pixels that were left out."""
    spread: Floats | None
    """``(y, x)``: the RMS deviation of several diffusion samples, at full detail."""
    subspace_before: Floats | None
    subspace_after: Floats | None
    """``(3, 2y, 2x)``, without unit; None without diffusion."""
    instrument: Instrument
    """The instrument as calibrated. Pass it again to skip calibration."""
    noise: float
    report: list[str]
    """What was inferred, corrected and assumed, in sentences."""
    warnings: list[str]
    """Why the cube may be wrong, and what to do, in sentences. Empty for a clean capture."""
    score: Callable[[], float] = field(repr=False)
    """Works out `held_out_error`."""
    provenance: dict[str, Any]
    pixel_size: tuple[float, float] | None = None
    time_step: float | None = None
    """Seconds from one frame of a stack to the next."""

    @cached_property
    def held_out_error(self) -> float:
        """How far a cube made without 4% of this snapshot's pixels misses them, over their RMS."""
        return self.score()

    def as_cube(self) -> Cube:
        return Cube(self.cube, self.wavelengths, self.pixel_size, self.provenance, self.time_step)
