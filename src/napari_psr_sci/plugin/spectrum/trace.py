"""A spectrum as the table lists it and the plot draws it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from napari_psr_sci.analysis.regions import Colour, Roi
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Trace:
    key: tuple[int, int]
    """Stays the same while its region is edited."""
    spectrum: Spectrum
    colour: Colour
    others: tuple[Spectrum, ...] = ()
    """The same pixel in the other visible cubes."""
    roi: Roi | None = None
    """None for an imported spectrum."""
    interval: Callable[[], Floats | None] = lambda: None
    """Works out half the 90% band, which is too slow to do for thousands of regions."""
    sampled: bool = False
    """Whether that band is from diffusion samples, and not from the fitted law."""

    @property
    def imported(self) -> bool:
        return self.roi is None

    def with_interval(self) -> Trace:
        if self.imported:
            return self
        return replace(self, spectrum=replace(self.spectrum, interval=self.interval()))
