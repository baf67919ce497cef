"""What a snapshot camera would record of a cube."""

from __future__ import annotations

from dataclasses import asdict, dataclass

import numpy as np
import torch

from napari_psr_sci import __version__
from napari_psr_sci.core.arrays import Array, Floats, as_numbers, describe_shape
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.geometry import MAX_BANDS, MIN_BANDS, Geometry, check_bands
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.known_instruments import recognise
from napari_psr_sci.core.layouts import mask_planes, sheared_layout
from napari_psr_sci.core.wavelengths import (
    count_wavelengths,
    resampling_matrix,
    resolve_wavelengths,
)
from napari_psr_sci.errors import InputError
from napari_psr_sci.physics.noise import noise_variance
from napari_psr_sci.physics.operator import Cassi


@dataclass(frozen=True)
class Sensor:
    shot_noise: float = 0.0
    """Its RMS over the snapshot's. Its variance is proportional to the light."""
    read_noise: float = 0.0
    """Its RMS over the snapshot's. It is the same everywhere."""
    bits: int | None = None
    """Round to this depth, with the brightest pixel at full scale. The units do not change."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not (0 <= self.shot_noise <= 1 and 0 <= self.read_noise <= 1):
            raise InputError("Noise is a fraction of the snapshot's RMS, from 0 to 1.")
        if self.bits is not None and not 1 <= self.bits <= 24:
            raise InputError(f"The bit depth runs from 1 to 24; got {self.bits}.")


def random_mask(shape: tuple[int, ...], seed: int = 0) -> Array:
    """A binary mask, half of it open."""
    return np.random.default_rng(abs(seed)).integers(0, 2, shape, np.uint8)


def simulate(cube: Cube, instrument: Instrument, sensor: Sensor) -> Capture:
    """Resample a cube to the instrument's bands, code it, shear it and add noise.

    Where the cube and the mask differ in size, the middle of the larger is used.
    """
    data = as_numbers(cube.data, "cube")
    if data.ndim != 3 or len(data) < 2:
        raise InputError(
            f"A cube to simulate is (band, y, x); this is {describe_shape(data.shape)}."
        )
    if not np.isfinite(data).all():
        raise InputError("The cube holds NaN or infinite values.")
    mask = mask_planes(instrument.mask, data.shape[1:])
    geometry = instrument.with_overrides(direction=instrument.direction or "right").geometry
    if len(mask) > 1 and (sheared := sheared_layout(mask)):
        mask, geometry = sheared.mask, sheared.geometry
    fixed = (
        geometry.bands if geometry else instrument.bands or (len(mask) if len(mask) > 1 else None)
    )
    data, wavelengths = _resample(data, cube.wavelengths, instrument, mask, fixed)
    step = 2 if instrument.step is None else instrument.step
    geometry = geometry or Geometry.even(len(data), step, instrument.direction or "right")
    if len(mask) not in (1, geometry.bands):
        raise InputError(f"The mask has {len(mask)} planes for {geometry.bands} bands.")
    if len(mask) == 1 and not geometry.span:
        raise InputError("With a step of 0, the mask needs one plane a band.")
    data, mask = _middle(data, mask.shape), _middle(mask, data.shape)

    canonical = [torch.tensor(geometry.to_canonical(array).copy())[None] for array in (mask, data)]
    snapshot = Cassi(canonical[0], geometry.shifts).forward(canonical[1])[0].double()
    variance = noise_variance(snapshot, sensor.shot_noise, 1) + noise_variance(
        snapshot, sensor.read_noise, 0
    )
    snapshot += variance.sqrt() * torch.randn(
        snapshot.shape, generator=torch.Generator().manual_seed(sensor.seed)
    )
    if sensor.bits and snapshot.max() > 0:
        level = snapshot.max() / (2**sensor.bits - 1)
        snapshot = (snapshot / level).round().clamp(min=0) * level
    provenance = {"software": f"napari-psr-sci {__version__}", "simulated": asdict(sensor)}
    return Capture(
        np.ascontiguousarray(geometry.from_canonical(snapshot.float().numpy())),
        Instrument(
            mask[0] if len(mask) == 1 else mask,
            shifts=geometry.shifts,
            direction=geometry.direction,
            wavelengths=wavelengths,
        ),
        pixel_size=cube.pixel_size,
        truth=Cube(data, wavelengths, cube.pixel_size, provenance),
    )


def _resample(
    data: Floats, source: Floats | None, instrument: Instrument, mask: Floats, bands: int | None
) -> tuple[Floats, Floats | None]:
    """The cube at the instrument's bands. Where nothing says what those are, it keeps its own."""
    wanted = instrument.wavelengths
    known = recognise(mask[0]) if len(mask) == 1 else None
    if wanted is None and known and source is not None and bands in (None, len(known.wavelengths)):
        wanted = known.wavelengths if _covers(source, np.array(known.wavelengths)) else None
    own = len(data) if MIN_BANDS <= len(data) <= MAX_BANDS else 28
    bands = bands or count_wavelengths(wanted) or own
    check_bands(bands)
    target = None if wanted is None else resolve_wavelengths(wanted, bands)
    if source is None and target is not None:
        raise InputError(
            "The cube's wavelengths are unknown. Give them, so that it can be resampled."
        )
    if target is None and bands == len(data):
        return data, source
    axis = np.arange(len(data), dtype=float) if source is None else source
    if target is None:
        target = np.linspace(axis[0], axis[-1], bands)
    elif not _covers(axis, target):
        raise InputError(
            f"The cube covers {axis.min():g} to {axis.max():g} nm, "
            f"but the instrument needs {target.min():g} to {target.max():g} nm."
        )
    return np.tensordot(
        resampling_matrix(axis, target), data, 1
    ), None if source is None else target


def _covers(source: Floats, target: Floats) -> bool:
    slack = np.abs(np.diff(source)).mean() / 2
    return bool(source.min() - slack <= target.min() and target.max() <= source.max() + slack)


def _middle(array: Floats, shape: tuple[int, ...]) -> Floats:
    top, left = np.maximum(np.subtract(array.shape[1:], shape[1:]), 0) // 2
    return array[:, top : top + shape[1], left : left + shape[2]]
