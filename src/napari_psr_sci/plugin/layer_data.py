"""Arrays as napari's ``(data, options, type)`` tuples. Nothing here imports napari.

A cube's layer has ``metadata["band_axis"]`` and ``metadata["wavelengths"]`` (nm, or None). Each
layer that we make also has a record in ``metadata["psr_sci"]``, with its role and provenance.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from napari_psr_sci.analysis.colour import shows_true_colour
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.io import Contents

RECORD = "psr_sci"
FILE = "psr_sci_file"
"""The metadata key of the labels in the file of a layer that another reader opened."""
PINS, DRAWN = "psr_sci_pins", "psr_sci_regions"
"""The metadata keys that mark the Spectrum widget's own layers."""
OUTLINE = "psr_sci_outline"
"""The metadata key that marks a rig's outline, whose shapes are no regions."""
NAMES, REFERENCES = "psr_sci_names", "psr_sci_references"
"""The metadata keys of the names of labels, and of the spectra that were saved with a cube."""
OPENED = "psr_sci_opened"
"""The metadata key of a cube's file, until the layers that go with it have been added."""
SHARED = "psr_sci_shared_slider"
"""The metadata key that marks a layer whose band slider is in nanometres."""
DRAW_SAMPLES, SAMPLES = "sample_errors", "error_samples"
"""The keys in a cube's record of the job that samples its errors, and then of the samples."""
Role: TypeAlias = Literal["snapshot", "mask", "cube", "colour", "map", "labels"]
LayerData: TypeAlias = tuple[Any, dict[str, Any], Literal["image", "labels", "points", "shapes"]]


def image(
    data: Array,
    name: str,
    role: Role,
    record: Mapping[str, Any] | None = None,
    **options: Any,
) -> LayerData:
    """Any layer of ours. An axis more than its role needs, other than a mask's, counts frames."""
    plain = 3 if role in ("cube", "colour") else 2
    frames = data.ndim > plain and role != "mask"
    defaults: dict[str, Any] = {"name": name, "rgb": role == "colour"}
    if role != "colour" and data.dtype != bool:
        defaults["contrast_limits"] = contrast_limits(data)
    metadata = {RECORD: {"role": role, "frames": frames, **(record or {})}}
    return data, defaults | options | {"metadata": metadata}, "image"


def cube_image(
    cube: Cube, name: str, record: Mapping[str, Any] | None = None, **options: Any
) -> LayerData:
    record = labels_of(cube) | cube.errors() | dict(record or {})
    layer = image(cube.data, name, "cube", record, **pixel_options(cube.pixel_size) | options)
    layer[1]["metadata"] |= {"wavelengths": cube.wavelengths, "band_axis": cube.data.ndim - 3}
    return layer


def guide_image(data: Array, name: str, **options: Any) -> LayerData:
    """A second camera's picture, with any channels last. Floats are taken to be linear."""
    if data.ndim > 2 and data.shape[-1] == 3:
        limits = (0, 255) if data.dtype == np.uint8 else contrast_limits(data)
        gamma = 1 / 2.2 if data.dtype.kind == "f" else 1
        return image(data, name, "colour", contrast_limits=limits, gamma=gamma, **options)
    if data.ndim == 3 and data.shape[-1] < data.shape[0]:
        data = np.moveaxis(data, -1, 0)
    return image(data, name, "map", **options)


def labels_of(source: Cube | Contents) -> dict[str, Any]:
    """What a layer's record keeps of a cube or its file."""
    names = "provenance", "pixel_size", "time_step", "time_unit", "band_names"
    return {name: getattr(source, name) for name in names}


def stated(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """The `labels_of` any layer, ours or not; empty if it has none."""
    return record_of(metadata) or metadata.get(FILE, {})


def colour_name(name: str, wavelengths: Floats | None) -> str:
    return f"{name} {'colour' if shows_true_colour(wavelengths) else 'false colour'}"


def pixel_options(pixel_size: tuple[float, float] | None) -> dict[str, Any]:
    return {"scale": pixel_size, "units": ("µm", "µm")} if pixel_size else {}


def contrast_limits(data: Array) -> tuple[float, float]:
    """From zero to the brightest values, judged on a sample of the whole array."""
    stride = 1 + int(np.sqrt(data.size / 2e5))
    # A copy, since a worker may still be writing a stack's frames.
    sample = np.asarray(data[..., ::stride, ::stride]).astype(np.float32)
    sample = sample[np.isfinite(sample) & (sample != 0)]
    if not sample.size:
        return 0.0, 1.0
    low, high = np.quantile(sample, [0.001, 0.999]).tolist()
    return (0.0, high) if high > max(-4 * low, 0) else (low, max(high, 0.0))


def record_of(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """A layer's record; empty if the layer is not ours."""
    record: dict[str, Any] = metadata.get(RECORD, {})
    return record


def own_axes(data: Array, metadata: Mapping[str, Any]) -> Array:
    """A layer's array without the axes that it was only repeated along, to sit beside others."""
    record = record_of(metadata)
    repeated = record.get("repeated", ())
    return (
        data[tuple(0 if axis in repeated else slice(None) for axis in range(data.ndim))]
        if repeated
        else data
    )


def band_axis(shape: tuple[int, ...], metadata: Mapping[str, Any]) -> int | None:
    """The axis of any image that counts bands: as stated, or as long as its wavelengths.

    A bare 3-D image is taken for ``(band, y, x)``. None if there is no telling.
    """
    if len(shape) < 3 or record_of(metadata).get("role", "cube") != "cube":
        return None
    given = metadata.get("band_axis")
    if given is not None and given in range(len(shape) - 2):
        return int(given)
    count = np.size(metadata.get("wavelengths", ()))
    matching = [axis for axis, size in enumerate(shape[:-2]) if size == count > 1]
    return matching[0] if len(matching) == 1 else 0 if len(shape) == 3 else None
