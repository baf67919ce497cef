"""The colours of regions, bands and maps."""

from __future__ import annotations

import colorsys

from napari_psr_sci.analysis.colour import wavelength_colour
from napari_psr_sci.analysis.regions import Colour

_PALETTE = ("#3d9bff", "#3ecf5a", "#ff4d4d", "#ffb020", "#d05cff", "#22d3d3", "#ff7ab8", "#b3c226")
_GOLDEN = 0.618034


def palette(index: int) -> Colour:
    """Each index from 0 has its own colour. Those below 0 count from the end of the first eight."""
    if index >= len(_PALETTE):
        return colorsys.hsv_to_rgb(index * _GOLDEN % 1, (0.45, 0.9)[index % 2], 0.95)
    red, green, blue = bytes.fromhex(_PALETTE[index % len(_PALETTE)][1:])
    return red / 255, green / 255, blue / 255


def tint(nm: float) -> str:
    """The colormap of a wavelength."""
    return ramp(wavelength_colour(nm))


def ramp(colour: Colour) -> str:
    """The colormap from black to a colour, which napari knows by the colour's hex code."""
    return "#" + bytes(round(255 * part) for part in colour).hex()
