"""The imported spectra."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.plugin.cube_layer import CubeLayer
from napari_psr_sci.plugin.palette import palette
from napari_psr_sci.plugin.spectrum.trace import Trace


class References:
    def __init__(self) -> None:
        self.spectra: dict[tuple[int, int], Spectrum] = {}
        self._files = count(-1, -1)

    def add(self, spectra: Sequence[Spectrum]) -> tuple[int, int]:
        """Returns the key of the first."""
        file = next(self._files)
        self.spectra |= {(file, number): each for number, each in enumerate(spectra)}
        return file, 0

    def merge(self, spectra: Sequence[Spectrum]) -> None:
        """Add those that are not there yet, as when several cubes were saved with the same."""
        known = {(each.name, each.values.tobytes()) for each in self.spectra.values()}
        self.add([each for each in spectra if (each.name, each.values.tobytes()) not in known])

    def rename(self, key: tuple[int, int], name: str) -> None:
        if name and key in self.spectra:
            self.spectra[key] = replace(self.spectra[key], name=name)

    def traces(self, cube: CubeLayer | None) -> list[Trace]:
        return [
            Trace(key, _within(spectrum, cube), palette(-1 - index))
            for index, (key, spectrum) in enumerate(self.spectra.items())
        ]


def _within(spectrum: Spectrum, cube: CubeLayer | None) -> Spectrum:
    """Without the part that lies far outside the cube's range."""
    if cube is None or cube.wavelengths is None or spectrum.wavelengths is None:
        return spectrum
    inside = (spectrum.axis >= cube.wavelengths.min()) & (spectrum.axis <= cube.wavelengths.max())
    kept = np.convolve(inside, [1, 1, 1])[1:-1] > 0
    if not kept.any():
        return spectrum
    return Spectrum(spectrum.name, spectrum.axis[kept], spectrum.values[kept])
