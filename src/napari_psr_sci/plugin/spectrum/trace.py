"""A spectrum as the table lists it and the plot draws it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from napari_psr_sci.analysis.spectra import Spectrum

Colour: TypeAlias = tuple[float, float, float]
"""Red, green and blue from 0 to 1."""

_PALETTE = ("#3d9bff", "#3ecf5a", "#ff4d4d", "#ffb020", "#d05cff", "#22d3d3", "#ff7ab8", "#b3c226")


@dataclass(frozen=True, eq=False)
class Trace:
    key: tuple[int, int]
    """Stays the same while its region is edited."""
    spectrum: Spectrum
    colour: Colour
    others: tuple[Spectrum, ...] = ()
    """The same pixel in the other visible cubes."""
    imported: bool = False


def palette(index: int) -> Colour:
    red, green, blue = bytes.fromhex(_PALETTE[index % len(_PALETTE)][1:])
    return red / 255, green / 255, blue / 255
