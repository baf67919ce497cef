"""Dark and flat frames, and the pixels that cannot be trusted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from napari_psr_sci.core.arrays import Array, Flags, Floats, as_numbers, describe_shape
from napari_psr_sci.errors import InputError


@dataclass(frozen=True, eq=False)
class Cleaned:
    snapshot: Floats
    """In units of `unit`, its RMS. Invalid pixels are filled from their neighbours."""
    valid: Flags
    saturated: Flags
    unit: float
    left_out: dict[str, int]


def clean(
    snapshot: Array, dark: Array | None, flat: Array | None, shaded: Flags, sheared: bool = True
) -> Cleaned:
    """Apply the dark and flat frames, and find the NaN, saturated, dead and hot pixels.

    A pixel that is `shaded` by the mask may read zero without being dead. Unless the bands are
    `sheared`, a hot pixel cannot be told from a point of light, and none is looked for.
    """
    raw = as_numbers(snapshot, "snapshot").astype(float)
    offset = 0.0 if dark is None else _sensor_frame(dark, "dark frame", raw.shape)
    gain = np.ones_like(raw)
    if flat is not None:
        gain = _sensor_frame(flat, "flat frame", raw.shape) - offset
        if not np.nanmedian(gain) > 0:
            raise InputError("The flat frame is no brighter than the dark frame, or is empty.")
        gain /= np.nanmedian(gain)
    blind = gain < 0.05
    light = (raw - offset) / np.where(blind, 1, gain)
    finite = np.isfinite(light)
    if is_empty(raw) or is_empty(np.maximum(light, 0)):
        raise InputError("The snapshot is empty: it is constant, or has no pixel above zero.")
    raw = np.where(finite, raw, np.median(raw[finite]))
    dead, hot = _outliers(raw, shaded)
    hot &= sheared
    faults = {"NaN": ~finite, "dead": dead | blind, "hot": hot}
    faults["saturated"] = _saturated(np.where(hot, raw.min(), raw)) & finite
    valid = ~np.any(list(faults.values()), axis=0)
    if valid.mean() < 0.5:
        worst = max(faults, key=lambda name: faults[name].sum())
        raise InputError(
            f"Over half of the snapshot is unusable: {faults[worst].mean():.0%} is {worst}."
        )
    unknown = ~valid & ~faults["saturated"]
    if unknown.any():
        nearest = ndimage.distance_transform_edt(
            unknown, return_distances=False, return_indices=True
        )
        light = light[tuple(nearest)]
    unit = float(np.sqrt(np.mean(light**2)))
    if not light[valid].max() > 0:
        raise InputError("The snapshot is empty: it has no light but in a few stray pixels.")
    counts = {name: int(flags.sum()) for name, flags in faults.items() if flags.any()}
    return Cleaned((light / unit).astype(np.float32), valid, faults["saturated"], unit, counts)


def is_empty(image: Array) -> bool:
    values = image[np.isfinite(image)]
    return not values.size or bool(values.min() == values.max())


def _sensor_frame(frames: Array, what: str, shape: tuple[int, ...]) -> Floats:
    """One frame of the snapshot's shape; a stack of them is averaged."""
    frames = as_numbers(frames, what)
    if frames.shape[-2:] != shape:
        raise InputError(
            f"The {what} is {describe_shape(frames.shape)}, "
            f"but the snapshot is {describe_shape(shape)}."
        )
    return np.asarray(frames.reshape(-1, *shape).mean(0, dtype=float))


def _saturated(raw: Floats) -> Flags:
    """Clipping piles pixels up on the highest value, where a real histogram thins out."""
    top: Flags = raw == raw.max()
    near = np.count_nonzero(raw > raw.max() - 0.005 * np.ptp(raw)) - top.sum()
    return top & (top.sum() >= max(4, near / 2))


def _outliers(raw: Floats, shaded: Flags) -> tuple[Flags, Flags]:
    """Pixels stuck at the bottom among lit ones, and pixels far above all around them."""
    floor = max(raw.min(), 0)
    light = raw - floor
    typical = np.sqrt(np.mean(light**2))
    dead = (light == 0) & ~shaded & (floor == 0 or np.count_nonzero(light == 0) > 2)
    around = sliding_window_view(np.pad(light, 1, mode="reflect"), (3, 3))[dead].reshape(-1, 9)
    low, middle, high = np.sort(around)[:, [2, 4, 6]].T
    # Dead pixels strike anywhere. If none is in a bright part, zeros in dim parts are just dark.
    plain = low > 0.25 * typical
    # Under narrow-band light the mask itself makes zeros, and also values just above zero.
    # So does photon noise: there, a pixel is more often one count than none.
    count = light[light > 0].min(initial=np.inf)
    local = ndimage.uniform_filter(light, 3)
    sunken = (local > 0.25 * typical) & (light < np.maximum(0.1 * local, 1.5 * count))
    plain &= np.count_nonzero(sunken & ~dead) < np.count_nonzero(sunken & dead)
    # No sensor in use has lost so many.
    plain &= np.count_nonzero(sunken & dead) < 0.1 * np.count_nonzero(local > 0.25 * typical)
    dead[dead] = plain | (plain.any() & (low > 0.01 * typical) & (middle > 1.5 * (high - low)))
    # A point of light repeats every step along the dispersion, so the window spans the largest.
    hot = light > 2 * ndimage.uniform_filter(light, 9) + typical
    around = sliding_window_view(np.pad(light, 4), (9, 9))[hot].reshape(-1, 81)
    hot[hot] = light[hot] > 2 * np.sort(around)[:, -5] + 0.5 * typical
    return dead, hot
