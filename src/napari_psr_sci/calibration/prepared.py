"""What calibration starts from, and what its steps hand on."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from napari_psr_sci.calibration.light import Light
from napari_psr_sci.calibration.placement import Placement
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.layouts import Layout
from napari_psr_sci.models.store import Model
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.settings import Settings


@dataclass(frozen=True, eq=False)
class Given:
    """A capture as the user gave it."""

    snapshot: Floats
    instrument: Instrument
    settings: Settings
    model: Model


@dataclass(frozen=True, eq=False)
class Prepared:
    """A measurement, and all that has been found out about it so far."""

    measurement: Measurement
    layouts: list[Layout]
    """Those that are still possible, the likeliest first."""
    instrument: Instrument
    """As given, and after the last step as calibrated."""
    unit: float
    """The factor that takes the measurement's snapshot back to the user's units."""
    left_out: dict[str, int]
    """The number of invalid pixels of each kind."""
    faults: tuple[str, ...] = ()
    """How the mask's file was turned, flipped or inverted."""
    placement: Placement | None = None
    """Where the mask belongs, if it has yet to be aligned."""
    anchored: bool = False
    """Whether the data tells a slight shift along the dispersion from a change of spectrum."""
    light: Light | None = None
    """Of the mask where `placement` puts it."""
    sparse: bool = False
    """Whether the scene is one of spots, whose light is known only roughly."""
    unaligned: Measurement | None = None
    """What alignment started from, until its result has been tested."""
    black_level: float = 0.0
    """In the user's units; already taken off the measurement."""
    noise: float = 0.0
    held_out_error: float | None = None
    """If a step had to work it out."""
    distrust: float = 0.0
    """From 0 to about 1: how far the cube may be wrong in ways that the networks cannot know of."""
    wavelengths: Floats | None = None
    report: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    doubts: tuple[str, ...] = ()
    """The warnings that hold for the instrument, and so for all that is made with its profile."""

    @property
    def geometry(self) -> Geometry:
        return self.layouts[0].geometry

    def reporting(self, *sentences: str) -> Prepared:
        return replace(self, report=[*self.report, *sentences])

    def doubting(self, *sentences: str) -> Prepared:
        return replace(self.warning(*sentences), doubts=(*self.doubts, *sentences))

    def withdrawing(self, opening: str) -> Prepared:
        """Without the doubts that begin so."""
        warnings, doubts = (
            [each for each in sentences if not each.startswith(opening)]
            for sentences in (self.warnings, self.doubts)
        )
        return replace(self, warnings=warnings, doubts=tuple(doubts))

    def warning(self, *sentences: str) -> Prepared:
        return replace(self, warnings=[*self.warnings, *sentences])
