"""The geometries that the shapes of a snapshot and its mask allow. The data chooses among them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_psr_sci.core.arrays import Array, Floats, as_numbers, describe_shape
from napari_psr_sci.core.geometry import MAX_BANDS, MIN_BANDS, Direction, Geometry, check_bands
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.known_instruments import KnownInstrument, recognise
from napari_psr_sci.core.wavelengths import count_wavelengths
from napari_psr_sci.errors import InputError

_STEPS = (2, 1, 3, 4)
"""In order of how common they are."""
_SMOOTHEST_MASK = 0.7


@dataclass(frozen=True, eq=False)
class Layout:
    geometry: Geometry
    mask: Floats
    """``(1 or bands, y, x)``, unsheared, the way up that the snapshot is."""
    transposed: bool = False
    """Whether the mask had to be transposed to fit."""
    known: KnownInstrument | None = None
    window_step: float | None = None
    """For a dual disperser's one wide mask: how much farther along it each band looks."""


def find_layouts(shape: tuple[int, ...], instrument: Instrument) -> list[Layout]:
    """Every layout that fits a snapshot of this shape, the likeliest first.

    Raises an `InputError` that names the cause if there is none.
    """
    mask = mask_planes(instrument.mask, shape)
    if mask.shape[1:] == shape and len(mask) > 1:
        return _full_size_layouts(mask, instrument)
    if 1 < len(mask) < MIN_BANDS:
        raise InputError(_several_shots(len(mask)))
    for transposed, view in enumerate((mask, mask.swapaxes(1, 2))):
        rows, columns = np.subtract(shape, view.shape[1:])
        if min(rows, columns) == 0 and max(rows, columns) > 0:
            known = recognise(view[0]) if len(view) == 1 else None
            geometries = _geometries(int(rows + columns), rows > 0, view, instrument, known)
            return [Layout(geometry, view, bool(transposed), known) for geometry in geometries]
    rows, columns = np.subtract(mask.shape[1:], shape)
    if len(mask) == 1 and min(rows, columns) == 0 and max(rows, columns) > 0:
        if smooth_share(mask[0]) > _SMOOTHEST_MASK:
            raise InputError(swapped(shape, mask.shape[1:]))
        try:
            ways = _geometries(int(rows + columns), rows > 0, mask, instrument, None)
        except InputError as error:
            raise InputError(_misfit(shape, mask.shape[1:])) from error
        return [_windows(mask[0], way) for way in ways]
    raise InputError(_misfit(shape, mask.shape[1:]))


def smooth_share(image: Array) -> float:
    """The share of an image's variance that is coarse. A snapshot has more than its mask."""
    image = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    return float(ndimage.uniform_filter(image, 9).var() / (image.var() + 1e-30))


def refuse_several_shots(snapshot: tuple[int, ...], mask: tuple[int, ...]) -> None:
    """Refuse a stack of snapshots, on either axis, that comes with a mask for each."""
    snapshot, mask = (tuple(size for size in shape if size > 1) for shape in (snapshot, mask))
    if len(mask) == 4 or (
        len(snapshot) == len(mask) == 3 and min(snapshot) == min(mask) < MIN_BANDS
    ):
        raise InputError(_several_shots(min(mask)))


def _several_shots(count: int) -> str:
    return (
        f"The mask is a stack of {count}, as for several shots of one scene, which cannot be "
        "combined. Reconstruct one shot with its own mask. "
        f"A mask with a plane for each band has {MIN_BANDS} to {MAX_BANDS}."
    )


def _windows(wide: Floats, way: Geometry) -> Layout:
    """Each band of a dual disperser sees its own part of the mask, and all land in one place."""
    canonical = way.to_canonical(wide)
    width, columns = canonical.shape[1] - way.span, np.arange(canonical.shape[1])
    planes = [
        (1 - shift % 1) * canonical[:, columns[math.floor(shift) :][:width]]
        + shift % 1 * canonical[:, columns[math.ceil(shift) :][:width]]
        for shift in way.shifts
    ]
    geometry = Geometry.even(way.bands, 0, way.direction)
    return Layout(geometry, way.from_canonical(np.stack(planes)), window_step=way.shifts[1])


def mask_planes(mask: Array, shape: tuple[int, ...]) -> Floats:
    """A checked mask as ``(1 or bands, y, x)``. An image's `shape` helps to tell its band axis."""
    mask = as_numbers(mask, "mask").squeeze()
    if mask.ndim not in (2, 3):
        raise InputError(
            f"A mask is 2-D, or has one plane a band; this is {describe_shape(mask.shape)}."
        )
    if mask.ndim == 3 and _bands_come_last(mask.shape, shape):
        mask = np.moveaxis(mask, -1, 0)
    mask = mask.reshape(-1, *mask.shape[-2:])
    finite = np.isfinite(mask)
    if not finite.any() or np.ptp(mask[finite]) == 0:
        raise InputError("The mask is constant, so it codes nothing. Is this the right array?")
    # An image file holds a binary mask as 0 and its brightest grey.
    if (top := mask[finite].max()) > 1 and np.isin(mask[finite], (0, top)).all():
        mask = mask / top
    if not finite.all():
        mask = np.where(finite, mask, mask[finite].mean())
    if mask.mean() < -0.25 * mask.min() or mask.mean() <= 0:
        raise InputError(
            "The mask has large negative values. It must be a transmission, 0 where closed."
        )
    return _collapsed(mask)


def _bands_come_last(mask: tuple[int, ...], snapshot: tuple[int, ...]) -> bool:
    def fits(plane: tuple[int, ...], bands: int) -> bool:
        return bands <= MAX_BANDS and bool(np.subtract(snapshot, plane).min() == 0)

    first, last = fits(mask[1:], mask[0]), fits(mask[:2], mask[2])
    return last if first != last else mask[2] < mask[0]


def _collapsed(mask: Floats) -> Floats:
    return mask[:1] if all(np.array_equal(plane, mask[0]) for plane in mask[1:]) else mask


def _geometries(
    span: int, vertical: bool, mask: Floats, instrument: Instrument, known: KnownInstrument | None
) -> list[Geometry]:
    planes = len(mask)
    directions: tuple[Direction, ...] = ("down", "up") if vertical else ("right", "left")
    longer = f"The snapshot is {span} px {'taller' if vertical else 'wider'} than the mask"
    if instrument.direction not in (None, *directions):
        raise InputError(
            f"{longer}, so the direction is {' or '.join(directions)}, not {instrument.direction}."
        )
    own = known.direction(mask[0]) if known else None
    direction = instrument.direction or (own if own and own in directions else directions[0])
    bands = instrument.bands or (
        planes if planes > 1 else count_wavelengths(instrument.wavelengths)
    )
    step = instrument.step
    if step is not None and not abs(step) > 0:
        raise InputError(f"{longer}, so the step cannot be {step:g}.")
    if given := replace(instrument, direction=direction).geometry:
        options = [given]
    elif step:
        options = [Geometry.even(bands or round(span / abs(step)) + 1, step, direction)]
    elif bands:
        check_bands(bands)
        options = [Geometry.even(bands, span / (bands - 1), direction)]
    elif known and known.real and known.span == span:
        options = [Geometry.even(len(known.wavelengths), known.step, direction)]
    else:
        steps = [s for s in _STEPS if span % s == 0 and MIN_BANDS <= span // s + 1 <= MAX_BANDS]
        options = [Geometry.even(span // s + 1, s, direction) for s in steps]
    if not options:
        raise InputError(
            f"{longer}, which fits no {MIN_BANDS} to {MAX_BANDS} bands at a step of 1 to 4. "
            "Check the mask, or give the number of bands."
        )
    if abs(options[0].shifts[-1] - span) >= 1:
        raise InputError(f"{longer}, but {options[0]} makes it {options[0].span} px.")
    if planes not in (1, options[0].bands) or (bands or options[0].bands) != options[0].bands:
        raise InputError(
            f"The geometry has {options[0].bands} bands, "
            f"but the mask or wavelengths have {planes if planes > 1 else bands}."
        )
    if planes > 1 and instrument.direction is None and options[0].direction == directions[0]:
        options.append(replace(options[0], direction=directions[1]))
    return options


def _full_size_layouts(mask: Floats, instrument: Instrument) -> list[Layout]:
    """A per-band mask as large as the snapshot is either sheared already or a dual disperser's."""
    bands = len(mask)
    if instrument.bands not in (None, bands):
        raise InputError(f"The mask has {bands} planes, not {instrument.bands}.")
    unsheared = Layout(Geometry.even(bands, 0), mask)
    found = _shear_of(mask)
    direction = instrument.direction or (found.direction if found else "right")
    given = replace(instrument, direction=direction).geometry
    if not given and instrument.step is not None:
        given = Geometry.even(bands, instrument.step, direction)
    if given:
        if layout := _unshear(mask, given):
            return [layout]
        raise InputError(f"A mask of {describe_shape(mask.shape)} cannot be sheared as {given}.")
    if certain := sheared_layout(mask):
        return [certain]
    possible = _unshear(mask, found) if found else None
    return [possible, unsheared] if possible else [unsheared]


def sheared_layout(mask: Floats) -> Layout | None:
    """The layout of a per-band mask whose empty margins show that it is sheared already."""
    geometry = _shear_of(mask)
    layout = _unshear(mask, geometry) if geometry else None
    if layout is None:
        return None
    kept = np.count_nonzero(layout.mask) * len(mask) // len(layout.mask)
    return layout if kept == np.count_nonzero(mask) else None


def _unshear(mask: Floats, geometry: Geometry) -> Layout | None:
    canonical = geometry.to_canonical(mask)
    width = canonical.shape[2] - geometry.span
    if geometry.bands != len(mask) or width < 1:
        return None
    starts = np.round(geometry.shifts).astype(int)
    windows = np.stack(
        [plane[:, s : s + width] for plane, s in zip(canonical, starts, strict=True)]
    )
    planes = geometry.from_canonical(_collapsed(windows))
    return Layout(geometry, planes, known=recognise(planes[0]) if len(planes) == 1 else None)


def _shear_of(mask: Floats) -> Geometry | None:
    """The shear that its empty margins, or the likeness of its planes, show a mask to have."""
    for direction in ("right", "left", "down", "up"):
        view = Geometry.even(len(mask), 0, direction).to_canonical(mask)
        starts = np.cumsum([0, *_lags(view[:, :64])])
        if np.diff(starts).min() < 0:
            starts = view.any(1).argmax(1)
        if starts[-1] > starts[0] and np.diff(starts).min() >= 0:
            return Geometry(tuple((starts - starts[0]).astype(float).tolist()), direction)
    return None


def _lags(mask: Floats, most: int = 8) -> Array:
    """How far right each plane is of the one before it; -1 where it is no such copy."""
    detail = np.diff(mask, axis=1)
    width = detail.shape[2] - most
    if width < 1:
        return np.full(len(mask) - 1, -1)
    before = detail[:-1, :, :width]
    misses = np.array(
        [np.abs(detail[1:, :, lag : lag + width] - before).mean((1, 2)) for lag in range(most + 1)]
    )
    return np.where(misses.min(0) < 0.5 * np.median(misses, 0), misses.argmin(0), -1)


def swapped(snapshot: tuple[int, ...], mask: tuple[int, ...]) -> str:
    return (
        f"The snapshot is {describe_shape(snapshot)} and the mask {describe_shape(mask)}. "
        "They look swapped: the snapshot is the longer of the two, but for a dual disperser."
    )


def _misfit(snapshot: tuple[int, ...], mask: tuple[int, ...]) -> str:
    sizes = f"The snapshot is {describe_shape(snapshot)} and the mask {describe_shape(mask)}"
    if snapshot == mask:
        return (
            f"{sizes}, which leaves no room for dispersion. "
            "Crop the mask to the scene, or give one plane a band for a dual disperser."
        )
    if np.subtract(snapshot, mask).max() == 0:
        return swapped(snapshot, mask)
    return f"{sizes}. That fits no geometry: the snapshot is longer in one side and equal in one."
