"""Giving bands a slider of their own.

napari lines layers up from the right, so a ``(band, y, x)`` cube would ride on another layer's Z.
Our layers are therefore shown as ``(frame, band, *the others' sliders, y, x)``, repeated without a
copy along the axes that they lack.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_psr_sci.plugin.layer_data import RECORD, LayerData, own_axes, record_of

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Image, Layer


@dataclass(frozen=True)
class Axis:
    size: int
    label: str
    scale: float = 1.0
    translate: float = 0.0
    unit: Any = "pixel"


def arrange(layers: list[LayerData], viewer: ViewerModel | None) -> list[LayerData]:
    """Layers that are about to be added, with the axes that they need in this viewer."""
    present = list(viewer.layers) if viewer else []
    cubes = [(data, options["metadata"]) for data, options, _ in layers]
    cubes += [(layer.data, layer.metadata) for layer in present]
    bands = [
        data.shape[metadata["band_axis"]]
        for data, metadata in cubes
        if record_of(metadata).get("role") == "cube"
    ]
    sliders = _sliders(present)
    return [_arranged(layer, max(bands, default=1), sliders) for layer in layers]


def rearrange(viewer: ViewerModel) -> None:
    """Bring the layers that are already open into line with each other."""
    for layer in [each for each in viewer.layers if record_of(each.metadata) and each.ndim > 2]:
        options = plane_options(layer) | {"metadata": layer.metadata}
        [(data, options, _)] = arrange(
            [(own_axes(layer.data, layer.metadata), options, "image")], viewer
        )
        if data.shape != layer.data.shape:
            # Until the data follow, the new record does not describe them.
            with layer.events.metadata.blocker():
                layer.metadata = options["metadata"]
            layer.data = data
            for name in ("scale", "translate", "units", "axis_labels"):
                setattr(layer, name, options[name])
            layer.events.metadata()


def plane_options(layer: Layer, corner: tuple[int, int] = (0, 0)) -> dict[str, Any]:
    """The options that lay a new image over a layer, from that layer's pixel `corner` on."""
    scale, rotate = layer.scale[-2:], layer.rotate[-2:, -2:]
    return {
        "scale": tuple(scale),
        "translate": tuple(layer.translate[-2:] + rotate @ (scale * corner)),
        "units": tuple(layer.units[-2:]),
        "rotate": rotate,
        "affine": layer.affine.affine_matrix[-3:, -3:],
    }


def _arranged(layer: LayerData, bands: int, sliders: list[Axis]) -> LayerData:
    data, options, kind = layer
    if kind != "image":
        return layer
    record = record_of(options["metadata"])
    plane = data.shape[-3:] if record["role"] == "colour" else data.shape[-2:]
    own = data.shape[: data.ndim - len(plane)]
    if not own:
        return layer
    axes = [Axis(own[0], "frame")] if record["frames"] else []
    axes += [Axis(own[-1] if len(own) > len(axes) else bands, "band"), *sliders]
    repeated = tuple(range(len(own), len(axes)))
    if repeated:
        data = np.broadcast_to(np.expand_dims(data, repeated), (*(a.size for a in axes), *plane))
    placed = {
        "scale": (*(axis.scale for axis in axes), *options.get("scale", (1, 1))),
        "translate": (*(axis.translate for axis in axes), *options.get("translate", (0, 0))),
        "units": (*(axis.unit for axis in axes), *options.get("units", ("pixel", "pixel"))),
        "axis_labels": (*(axis.label for axis in axes), "y", "x"),
        "metadata": options["metadata"] | {RECORD: record | {"repeated": repeated}},
    }
    return data, options | placed, kind


def _sliders(layers: list[Layer]) -> list[Axis]:
    """The leading axes of other people's images, aligned from the right."""
    from_right: list[Axis] = []
    for layer in layers:
        if hasattr(layer, "rgb") and not _shares_our_axes(layer, layers):
            for depth, axis in enumerate(_leading_axes(layer)[::-1]):
                if depth == len(from_right):
                    from_right.append(axis)
                elif _reach(axis) > _reach(from_right[depth]):
                    from_right[depth] = axis
    return from_right[::-1]


def _shares_our_axes(layer: Image, layers: list[Layer]) -> bool:
    """True of our layers, of the images that they came from, and of filtered copies of them."""
    stated = layer.metadata.get("wavelengths") is not None or "band_axis" in layer.metadata
    if (
        record_of(layer.metadata)
        or layer.metadata.get("psr_sci_input")
        or (stated and layer.ndim == 3)
    ):
        return True
    return any(
        record_of(other.metadata).get("role") == "cube"
        and layer.data.shape in (other.data.shape, own_axes(other.data, other.metadata).shape)
        for other in layers
    )


def _leading_axes(layer: Image) -> list[Axis]:
    columns = layer.data.shape, layer.axis_labels, layer.scale, layer.translate, layer.units
    return [Axis(*row) for row in zip(*columns, strict=False)][:-2]


def _reach(axis: Axis) -> float:
    return axis.translate + axis.size * axis.scale
