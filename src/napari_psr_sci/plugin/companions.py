"""The layers that go with a cube: colour view, error map, abundance maps and regions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from napari_psr_sci.analysis.colour import colour_picture, false_colour
from napari_psr_sci.analysis.regions import SHAPES, Roi, grouped, label_image
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import VIEW, Cube
from napari_psr_sci.plugin.layer_data import DRAWN, NAMES, PINS, LayerData, colour_name, image
from napari_psr_sci.plugin.palette import palette, ramp

NAME = "name"
"""The feature that holds the names of points and shapes."""


def draw_picture(cube: Cube) -> Array:
    """As the cube's view says: with its ``exposure``, and three ``bands`` or a ``white``."""
    view = cube.provenance.get(VIEW, {})
    exposure, white = view.get("exposure", 0.0), view.get("white")
    if view.get("bands"):
        return false_colour(cube.data, view["bands"], exposure)
    return colour_picture(cube.data, cube.wavelengths, white and np.array(white, float), exposure)


def colour_layer(
    cube: Cube, picture: Array, name: str, of: object, place: Mapping[str, Any]
) -> LayerData:
    """`name` is the cube's, and `of` its layer's id."""
    name, three = name.removesuffix(" cube"), cube.provenance.get(VIEW, {}).get("bands")
    record = {"provenance": cube.provenance, "of": of, "kind": "bands" if three else "colour"}
    name = f"{name} three bands" if three else colour_name(name, cube.wavelengths)
    return image(picture, name, "colour", record, **place)


def error_layer(cube: Cube, name: str, of: object, place: Mapping[str, Any]) -> LayerData:
    assert cube.uncertainty is not None
    label = "expected error"
    record = {"provenance": cube.provenance | {"output": label}, "of": of}
    name = f"{name.removesuffix(' cube')} {label}"
    return image(cube.uncertainty, name, "map", record, colormap="inferno", visible=False, **place)


def abundance_layers(maps: Cube, of: object, place: Mapping[str, Any]) -> list[LayerData]:
    """The hidden residual, and over it the abundances, whose colours add up."""
    *amounts, left_over = np.moveaxis(maps.data, -3, 0)
    colours = maps.provenance.get("colours") or map(palette, range(len(amounts)))
    record = {"provenance": maps.provenance, "time_step": maps.time_step, "of": of, "maps": maps}
    hidden = {"colormap": "inferno", "visible": False, **place}
    return [image(left_over, "unmixing residual", "map", record, **hidden)] + [
        image(
            amount, f"{name} abundance", "map", record, colormap=ramp(colour),
            blending="additive" if index else "translucent", **place,
        )
        for index, (amount, name, colour) in enumerate(
            zip(amounts, maps.provenance["into"], colours, strict=True)
        )
    ]  # fmt: skip


def region_layers(regions: Sequence[Roi], place: Mapping[str, Any]) -> list[LayerData]:
    """One layer for each group."""
    return [
        (data, {"name": name, **options, **place}, kind)
        for name, group in grouped(list(regions)).items()
        for data, options, kind in [_region_layer(group)]
    ]


def pin_style(plane: Sequence[int]) -> dict[str, Any]:
    style = {"size": max(plane) / 45, "border_color": "white", "border_width": 0.15}
    return style | {"metadata": {PINS: True}}


def shape_style(plane: Sequence[int]) -> dict[str, Any]:
    style = {"face_color": "transparent", "edge_width": max(plane) / 200, "opacity": 1}
    return style | {"metadata": {DRAWN: True}}


def _region_layer(group: list[Roi]) -> LayerData:
    colours = np.array([(*(each.colour or palette(each.number - 1)), 1) for each in group])
    outlines, plane = [each.outline for each in group if each.outline], group[0].plane
    names = {each.number: each.name for each in group}
    if not outlines:
        table = dict(zip(names, colours, strict=True)) | {None: "white", 0: "transparent"}
        return label_image(group), {"colormap": table, "metadata": {NAMES: names}}, "labels"
    features = {"features": {NAME: list(names.values())}}
    if outlines[0].kind in SHAPES:
        options = {"shape_type": [each.kind for each in outlines], "edge_color": colours}
        return (
            [each.vertices for each in outlines],
            shape_style(plane) | options | features,
            "shapes",
        )
    sized = {"size": [each.size for each in outlines], "metadata": {}}
    style = pin_style(plane) if outlines[0].kind == "pin" else sized
    points = np.concatenate([each.vertices for each in outlines])
    return points, style | features | {"face_color": colours}, "points"
