"""What the pipeline reports while it runs, and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from napari_psr_sci.arrays import Floats
from napari_psr_sci.cube import Cube
from napari_psr_sci.instrument import Instrument

T = TypeVar("T")
E = TypeVar("E")
P = TypeVar("P")


@dataclass(frozen=True)
class Progress:
    fraction: float
    message: str
    preview: Callable[[], Cube] | None = None
    """Makes the cube as it stands. Call it before asking for the next event, or not at all."""
    settled: bool = False
    """Whether the preview is a stack whose finished frames will not change."""


Job: TypeAlias = Generator[Progress, None, T]
"""Work that yields its progress, can be dropped at any yield, and returns a result."""


def finish(job: Job[T], on_progress: Callable[[Progress], object] | None = None) -> T:
    """Run a job to its end."""
    while True:
        try:
            event = next(job)
        except StopIteration as end:
            result: T = end.value
            return result
        if on_progress:
            on_progress(event)


def relay(job: Generator[P, None, T], change: Callable[[P], E]) -> Generator[E, None, T]:
    """Run a job within another, passing its events through `change`."""
    try:
        while True:
            yield change(next(job))
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        job.close()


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
    provenance: dict[str, Any]
    pixel_size: tuple[float, float] | None = None

    def as_cube(self) -> Cube:
        return Cube(self.cube, self.wavelengths, self.pixel_size, self.provenance)
