"""Any image layer, ours or not, seen as a cube."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.cube import SECONDS, VIEW, Cube, error_shapes, quantity_of
from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.layer_data import SAMPLES, SHARED, band_axis, own_axes, record_of, stated

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Image, Layer

_VIEW = "psr_sci_view"


def could_be_cube(layer: Layer) -> bool:
    role = record_of(layer.metadata).get("role", "cube")
    return getattr(layer, "rgb", None) is False and layer.ndim > 2 and role == "cube"


def visible_cubes(viewer: ViewerModel) -> list[CubeLayer]:
    """The topmost first."""
    cubes = (CubeLayer.of(layer, viewer) for layer in reversed(viewer.layers) if layer.visible)
    return [cube for cube in cubes if cube]


def full_size(layer: Layer) -> Array:
    data: Array = layer.data[0] if layer.multiscale else layer.data
    return data


def stated_wavelengths(metadata: dict[str, Any], bands: int) -> Floats | None:
    """A layer's wavelengths in nm, if it has one for each band."""
    given = np.asarray(metadata.get("wavelengths"))
    return io.nanometres(given) if given.size == bands and given.dtype.kind in "iuf" else None


def pixel_size(scale: Sequence[float], units: Sequence[Any]) -> tuple[float, float] | None:
    """(y, x) in µm, if the last two axes have units of length."""
    sizes = [abs(step) * unit for step, unit in zip(scale[-2:], units[-2:], strict=True)]
    if len(sizes) < 2 or not all(size.check("[length]") for size in sizes):
        return None
    y, x = (float(size.m_as("micrometer")) for size in sizes)
    return y, x


def sampling(
    metadata: Mapping[str, Any], scale: Sequence[float], units: Sequence[Any]
) -> tuple[tuple[float, float] | None, float | None]:
    """A layer's pixel size in µm and time step in seconds: by its units, or as its file says."""
    labels = stated(metadata)
    size = pixel_size(scale, units) or labels.get("pixel_size")
    steps = (abs(step) * unit for step, unit in zip(scale[:-2], units[:-2], strict=True))
    # Our layers borrow their neighbours' sliders, whose times are not their own.
    times = [] if record_of(metadata) else [step for step in steps if step.check("[time]")]
    return size, float(times[0].m_as("second")) if times else labels.get("time_step")


def time_unit(metadata: Mapping[str, Any], units: Sequence[Any]) -> dict[str, str]:
    """A layer's unit of time as an entry of a provenance, unless that is the second."""
    own = [] if record_of(metadata) else [f"{unit:~}" for unit in units[:-2]]
    unit = next(filter(SECONDS.__contains__, own), stated(metadata).get("time_unit", "s"))
    return {} if unit == "s" else {"time_unit": unit}


def labelled_cube(
    data: Array, metadata: dict[str, Any], scale: Sequence[float], units: Sequence[Any]
) -> Cube:
    """A layer's ``(..., band, y, x)`` values with all its labels, and its errors if they fit."""
    (size, time_step), labels = sampling(metadata, scale, units), stated(metadata)
    names, bands = labels.get("band_names"), data.shape[-3]
    provenance = labels.get("provenance", {}) | time_unit(metadata, units)
    if _VIEW in metadata:
        provenance[VIEW] = provenance.get(VIEW, {}) | metadata[_VIEW]
    errors = {
        name: labels[name].reshape(shape)
        for name, shape in error_shapes(data.shape).items()
        if name in labels and labels[name].size == math.prod(shape)
    }
    return Cube(
        data,
        stated_wavelengths(metadata, bands),
        size,
        provenance,
        time_step if data.ndim == 4 else None,
        names if names and len(names) == bands else None,
        **errors,
    )


def slider_indices(layer: Layer, viewer: ViewerModel) -> list[int]:
    """Where the sliders stand in each of a layer's leading axes, or as near as it reaches."""
    place = np.rint(layer.world_to_data(viewer.dims.point)[:-2])
    last = np.subtract(full_size(layer).shape[: len(place)], 1)
    indices: list[int] = place.clip(0, last).astype(int).tolist()
    return indices


def plane_to_world(layer: Layer) -> Floats:
    """The 3 x 3 affine matrix from a layer's (y, x) to the viewer's."""
    origin, down, right = (
        np.array(layer.data_to_world((0,) * (layer.ndim - 2) + corner)[-2:])
        for corner in ((0, 0), (1, 0), (0, 1))
    )
    return np.vstack([np.column_stack([down - origin, right - origin, origin]), [0, 0, 1]])


@dataclass(frozen=True, eq=False)
class CubeLayer:
    layer: Image
    viewer: ViewerModel
    axis: int
    wavelengths: Floats | None

    @classmethod
    def of(cls, layer: Layer | None, viewer: ViewerModel) -> CubeLayer | None:
        if layer is None or not could_be_cube(layer):
            return None
        shape = layer.data.shape
        axis = band_axis(shape, layer.metadata)
        if axis is None:
            return None
        return cls(layer, viewer, axis, stated_wavelengths(layer.metadata, shape[axis]))

    @classmethod
    def needed(cls, layer: Layer | None, viewer: ViewerModel) -> CubeLayer:
        if cube := cls.of(layer, viewer):
            return cube
        if layer is None:
            raise InputError("Open or reconstruct a cube first.")
        raise InputError(f"Say which axis of {layer.name} holds the bands, in the Spectrum widget.")

    @property
    def bands(self) -> int:
        return int(self.layer.data.shape[self.axis])

    @property
    def band(self) -> int:
        """The band on show."""
        return slider_indices(self.layer, self.viewer)[self.axis]

    @property
    def provenance(self) -> dict[str, Any]:
        return dict(stated(self.layer.metadata).get("provenance", {}))

    @property
    def warnings(self) -> list[str]:
        return list(self.provenance.get("warnings", []))

    @property
    def quantity(self) -> str:
        return quantity_of(self.provenance)

    @property
    def samples(self) -> ErrorSamples | None:
        """Diffusion samples of its error, once they are drawn."""
        return record_of(self.layer.metadata).get(SAMPLES)

    @property
    def slider(self) -> int:
        """The viewer's axis that moves through the bands."""
        return int(self.viewer.dims.ndim - self.layer.ndim + self.axis)

    @property
    def position(self) -> tuple[int | slice, ...]:
        """The index that takes the ``(band, y, x)`` cube on show from the layer's data."""
        indices = slider_indices(self.layer, self.viewer)
        return tuple(slice(None) if axis == self.axis else i for axis, i in enumerate(indices))

    def go_to(self, band: int) -> None:
        world = self.layer.translate[self.axis] + band * self.layer.scale[self.axis]
        if self.wavelengths is not None and SHARED in self.layer.metadata:
            world = round(self.wavelengths[band])
        self.viewer.dims.set_point(self.slider, world)

    def band_label(self, band: int) -> str:
        if self.wavelengths is not None:
            return f"{self.wavelengths[band]:g} nm"
        names = stated(self.layer.metadata).get("band_names") or ()
        return names[band] if len(names) == self.bands else f"band {band}"

    def current(self) -> Cube:
        """The cube on show. Its data is as lazy as the layer's."""
        position = self.position
        cube = self._cube(full_size(self.layer)[position])
        return (
            cube if cube.interval is not None else replace(cube, interval=self._interval(position))
        )

    def whole(self) -> Cube:
        """All frames of a stack of ours; of other images, the cube on show."""
        if record_of(self.layer.metadata):
            return self._cube(own_axes(self.layer.data, self.layer.metadata))
        return self.current()

    def over_time(self) -> Cube:
        """All frames. Another's image has them along its axis of time, or its first other axis."""
        others = [axis for axis in range(self.layer.ndim - 2) if axis != self.axis]
        if record_of(self.layer.metadata) or not others:
            return self.whole()
        time = next((a for a in others if (1 * self.layer.units[a]).check("[time]")), others[0])
        index = tuple(slice(None) if a == time else i for a, i in enumerate(self.position))
        data = full_size(self.layer)[index]
        return self._cube(data if time < self.axis else data.swapaxes(0, 1))

    def abundances(self) -> Cube | None:
        """The topmost of the cube's open abundance maps."""
        records = (record_of(layer.metadata) for layer in reversed(self.viewer.layers))
        own = (each for each in records if each.get("of") == self.layer.unique_id)
        return next((each["maps"] for each in own if "maps" in each), None)

    def keep_view(self, view: dict[str, Any]) -> None:
        """Note how the colour view is drawn, so that it is saved with the cube."""
        self.layer.metadata[_VIEW] = view

    def spectrum_at(self, world: Sequence[float]) -> Spectrum | None:
        """The spectrum of one pixel, with its 90% band if it has one; None outside the cube."""
        data = full_size(self.layer)
        y, x = np.rint(self.layer.world_to_data(world)[-2:]).astype(int).tolist()
        if not (0 <= y < data.shape[-2] and 0 <= x < data.shape[-1]):
            return None
        position = self.position
        interval = self._interval(position)
        spread = None if interval is None else np.array(interval[:, y, x], float)
        values = np.array(data[(*position, y, x)], float)
        return Spectrum(self.layer.name, self.wavelengths, values, spread, spread, self.quantity)

    def uncover(self) -> None:
        """Hide the colour views that lie over the cube."""
        for layer in list(self.viewer.layers)[self.viewer.layers.index(self.layer) + 1 :]:
            if record_of(layer.metadata).get("role") == "colour":
                layer.visible = False

    def _interval(self, position: tuple[int | slice, ...]) -> Floats | None:
        interval: Floats | None = stated(self.layer.metadata).get("interval")
        shape = self.layer.data.shape
        if interval is None or interval.shape != (*shape[: self.axis + 1], *shape[-2:]):
            return None
        return interval[position[: self.axis + 1]]

    def _cube(self, data: Array) -> Cube:
        return labelled_cube(data, self.layer.metadata, self.layer.scale, self.layer.units)
