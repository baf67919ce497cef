"""The names and colours of regions, which their layers hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels, Points, Shapes

from napari_psr_sci.analysis.regions import Colour
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.plugin.companions import NAME
from napari_psr_sci.plugin.layer_data import NAMES, PINS
from napari_psr_sci.plugin.palette import palette

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Layer

_MOST_COLOURED = 64
"""A layer with more holds a program's results, whose colours are left alone."""
_DEFAULT_GREYS = 1.0, 0x77 / 255, 0x69 / 255


def names(layer: Layer, numbers: Sequence[int]) -> list[str]:
    given = layer.metadata.get(NAMES, {}) if isinstance(layer, Labels) else _given(layer)
    start = "pin" if PINS in layer.metadata else layer.name
    return [given.get(number) or f"{start} {number}" for number in numbers]


def rename(layer: Layer, number: int, name: str) -> None:
    """An empty name brings the usual one back."""
    if isinstance(layer, Labels):
        layer.metadata[NAMES] = layer.metadata.get(NAMES, {}) | {number: name}
        return
    given, features = _given(layer) | {number: name}, layer.features.copy()
    features[NAME] = [given.get(each + 1, "") for each in range(len(layer.data))]
    layer.features = features


def colours(layer: Layer, numbers: Sequence[int]) -> list[Colour]:
    """A face's colour, unless that is napari's default white, or clear: then its edge's."""
    if not numbers:
        return []
    if isinstance(layer, Labels):
        found = layer.colormap.map(np.array(numbers))
    else:
        faces = layer.face_color
        edges = layer.border_color if isinstance(layer, Points) else layer.edge_color
        plain = (faces[:, 3] == 0) | (faces == 1).all(1)
        found = np.where(plain[:, None], edges, faces)[np.subtract(numbers, 1)]
    return [(red, green, blue) for red, green, blue, _ in found.tolist()]


def dress(viewer: ViewerModel, layer: Layer, added: bool = False) -> None:
    """Give points and shapes that have napari's default colours, or a copy of ours, their own."""
    if not isinstance(layer, Points | Shapes) or not 0 < len(layer.data) <= _MOST_COLOURED:
        return
    # napari gives a new one the name and colour of the last that was selected.
    *earlier, newest = (_given(layer).get(each + 1) for each in range(len(layer.data)))
    if added and newest and newest in earlier:
        rename(layer, len(layer.data), "")
    part = "face_color" if isinstance(layer, Points) else "edge_color"
    if layer.face_color_mode != "direct" or getattr(layer, f"{part}_mode") != "direct":
        return
    shown, ours = np.array(_colours_of(layer)), [palette(each) for each in range(_MOST_COLOURED)]
    stale = [
        index
        for index, colour in enumerate(shown)
        if _among(colour, [(grey,) * 3 for grey in _DEFAULT_GREYS])
        or (added and index == len(shown) - 1 and _among(colour, ours) and _taken(colour, shown))
    ]
    if stale:
        values = getattr(layer, part).copy()
        values[stale] = [(*new, 1) for _, new in zip(stale, _unused(viewer), strict=False)]
        setattr(layer, part, values)
        if isinstance(layer, Shapes):
            # A white face would hide the pixels that it measures.
            faces = layer.face_color.copy()
            faces[stale] = 0
            layer.face_color = faces


def _given(layer: Points | Shapes) -> dict[int, str]:
    column = layer.features.get(NAME, ())
    return {number: each for number, each in enumerate(column, 1) if isinstance(each, str)}


def _colours_of(layer: Points | Shapes) -> list[Colour]:
    return colours(layer, range(1, len(layer.data) + 1))


def _among(colour: Any, others: Any) -> bool:
    return bool(len(others) and (np.abs(np.subtract(others, colour)).max(1) < 0.005).any())


def _taken(colour: Array, shown: Array) -> bool:
    return _among(colour, shown[:-1])


def _unused(viewer: ViewerModel) -> Iterator[Colour]:
    layers = (each for each in viewer.layers if isinstance(each, Points | Shapes))
    used = [c for each in layers if len(each.data) <= _MOST_COLOURED for c in _colours_of(each)]
    return (new for new in map(palette, count()) if not _among(new, used))
