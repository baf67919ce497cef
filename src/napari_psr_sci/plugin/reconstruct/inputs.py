"""From the chosen layers to a `Capture`."""

from __future__ import annotations

from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.arrays import Array, check_size, describe_shape
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.crop import Crop
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.layouts import find_layouts
from napari_psr_sci.core.region import Region
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.controls import is_image
from napari_psr_sci.plugin.cube_layer import full_size, sampling, time_unit
from napari_psr_sci.plugin.foreign import as_displayed
from napari_psr_sci.plugin.layer_data import own_axes, record_of
from napari_psr_sci.plugin.overlay import between

if TYPE_CHECKING:
    from napari.layers import Image, Layer, Shapes


def could_be_frame(layer: Layer) -> bool:
    """True of all images but the colour views of cubes."""
    return is_image(layer) and record_of(layer.metadata).get("role") != "colour"


def values_of(layer: Image) -> Array:
    """A layer's grey values, without axes of length 1."""
    data = own_axes(full_size(layer), layer.metadata)
    check_size(data.shape, layer.name)
    data = as_displayed(np.asarray(data), layer.metadata)
    return (io.grey(data, layer.name) if layer.rgb else data).squeeze()


def instrument_of(mask: Image) -> Instrument:
    """A mask with whatever its file or profile stated."""
    return Instrument(values_of(mask), **record_of(mask.metadata).get("instrument", {}))


def crop_of(mask: Image | None) -> Crop | None:
    """Where a profile's layer says that the snapshot lies in a whole frame."""
    crop: Crop | None = mask and record_of(mask.metadata).get("instrument", {}).get("crop")
    return crop


def capture_of(snapshot: Image | None, mask: Image | None, **known: Any) -> Capture:
    """`known` are fields of `Instrument`, and override what the layers state."""
    instrument = _instrument(snapshot, mask, known)
    assert snapshot is not None
    assert mask is not None
    size, time_step = sampling(snapshot.metadata, snapshot.scale, snapshot.units)
    capture = Capture(
        values_of(snapshot), instrument, snapshot.name, mask.name, size, time_step=time_step,
        time_unit=time_unit(snapshot.metadata, snapshot.units).get("time_unit", "s"),
    )  # fmt: skip
    file = record_of(snapshot.metadata).get("file") or snapshot.source.path
    return io.with_nearby_frames(capture, Path(file)) if file else capture


def describe_geometry(snapshot: Image | None, mask: Image | None, **known: Any) -> str:
    """What the shapes alone say."""
    instrument = _instrument(snapshot, mask, known)
    shape = _shape(snapshot)
    if len(shape) not in (2, 3):
        raise InputError("A snapshot is a 2-D image, or a stack of them along one axis.")
    if crop := instrument.crop:
        crop.check(shape, snapshot.name if snapshot else "")
        frames = f"{shape[0]} whole frames" if len(shape) == 3 else "A whole frame"
        return f"{frames}, with a {describe_shape(crop.shape)} scene."
    first, *others = find_layouts(shape[-2:], instrument)
    height, width = first.mask.shape[1:]
    text = f"{height} x {width} scene, {first.geometry}."
    if len(shape) == 3:
        text = f"{shape[0]} frames of a {text}"
    if first.known:
        text += f" This is {first.known.name}."
    if others:
        text += " Other geometries fit these shapes too; the data will decide."
    return text


def likeliest_pair(layers: list[Image]) -> tuple[Image, Image] | None:
    """The newest snapshot and mask whose shapes fit, those that were opened as such first."""

    def rank(pair: tuple[Image, Image]) -> tuple[int, ...]:
        roles = [record_of(layer.metadata).get("role") for layer in pair]
        named = roles[1] == "mask" or "mask" in pair[1].name.lower()
        return layers.index(pair[0]), named, -abs(layers.index(pair[0]) - layers.index(pair[1]))

    def may_be(layer: Image, role: str) -> bool:
        stated = record_of(layer.metadata).get("role", role)
        guide = "guide" in layer.name.lower() and not record_of(layer.metadata)
        return stated == role and not guide and len(_shape(layer)) in (2, 3)

    def fits(snapshot: Image, mask: Image) -> bool:
        first, second = _shape(snapshot), _shape(mask)
        # Two stacks of one size are far likelier to be channels than a dual disperser's capture.
        plain = len(first) == 2 or len(second) == 2 or bool(record_of(mask.metadata))
        return (
            may_be(snapshot, "snapshot")
            and may_be(mask, "mask")
            and plain
            and (
                first[-2:] == crop.sensor
                if (crop := crop_of(mask))
                else io.mask_fits(first, second)
            )
        )

    return max((pair for pair in permutations(layers, 2) if fits(*pair)), key=rank, default=None)


def region_of(
    shapes: Shapes | None, snapshot: Image, origin: tuple[int, int] = (0, 0)
) -> Region | None:
    """The box round a layer's selected shapes, or round all, in pixels from the scene's origin."""
    if shapes is None:
        return None
    chosen = [shapes.data[index][:, -2:] for index in shapes.selected_data or range(shapes.nshapes)]
    if not chosen:
        raise InputError(f"Draw the region in {shapes.name} first.")
    matrix = between(shapes, snapshot)
    corners = np.concatenate(chosen) @ matrix[:2, :2].T + matrix[:2, 2] - origin
    top, left = np.maximum(np.ceil(corners.min(0) - 1e-6), 0).astype(int).tolist()
    bottom, right = (np.floor(corners.max(0) + 1e-6) + 1).astype(int).tolist()
    return Region(top, left, bottom, right)


def _instrument(snapshot: Image | None, mask: Image | None, known: dict[str, Any]) -> Instrument:
    if snapshot is None:
        raise InputError(
            "Drop a snapshot on the window, or choose one of File > Open Sample > PSR-SCI."
        )
    if mask is None or mask is snapshot:
        raise InputError("Open the snapshot's mask too, and choose it here.")
    stored = record_of(snapshot.metadata).get("instrument", {})
    return instrument_of(mask).filled(**stored).with_overrides(**known)


def _shape(layer: Any) -> tuple[int, ...]:
    repeated = record_of(layer.metadata).get("repeated", ())
    sides = layer.data.shape[: layer.ndim]
    return tuple(side for axis, side in enumerate(sides) if side > 1 and axis not in repeated)
