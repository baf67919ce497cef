"""Taking in a guide image, from a file or an array."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image

from napari_psr_sci import io
from napari_psr_sci.core.arrays import Array, Flags, Floats, as_numbers, check_size, describe_shape
from napari_psr_sci.errors import InputError, reading

MOST_CHANNELS, LEAST_SIDE = 8, 16
_LEAST_CLIPPED = 8
"""So many pixels at a channel's very highest value are saturated, and no chance."""
_NEARLY = 0.99
_UPRIGHT = {2: (0, 1), 3: (2, 0), 4: (2, 1), 5: (3, 1), 6: (3, 0), 7: (1, 1), 8: (1, 0)}
"""For each EXIF orientation: anticlockwise quarter turns, and whether to mirror after them."""


@dataclass(frozen=True, eq=False)
class Picture:
    """A guide as its camera saved it."""

    values: Floats
    """float32 ``(channel, y, x)``, all finite. No channel is even, or a copy of another."""
    known: Flags
    """``(y, x)``: False where it is transparent or NaN."""
    name: str

    @cached_property
    def usable(self) -> Flags:
        """Where it is known, and no channel is saturated."""
        usable = self.known.copy()
        for channel in self.values:
            top = channel.max()
            if np.count_nonzero(channel == top) >= _LEAST_CLIPPED:
                usable &= channel < top - (1 - _NEARLY) * (top - channel.min())
        return usable


def read_guide(source: io.PathLike | Array | Picture, name: str = "guide") -> Picture:
    """From a file, or a ``(y, x)`` or ``(y, x, channel)`` array. Channels may also come first."""
    if isinstance(source, Picture):
        return source
    alpha = None
    if isinstance(source, str | os.PathLike):
        name = Path(source).name
        source, alpha = _read(Path(source).expanduser())
    values = _channels_first(as_numbers(source, "guide").squeeze())
    if alpha is None:
        alpha = len(values) == 4 and _is_opacity(values[3], np.asarray(source).dtype)
    known = np.asarray(np.isfinite(values).all(0))
    if alpha:
        known &= values[-1] == values[-1].max()
        values = values[:-1]
    if not known.all():
        values = np.where(known, values, np.median(values[:, known]) if known.any() else 0)
    kept: list[Floats] = []
    for channel in values:
        if np.ptp(channel) and not any(np.array_equal(channel, each) for each in kept):
            kept.append(channel)
    if not kept:
        raise InputError(f"The guide shows nothing: all of {name} has one value.")
    return Picture(np.stack(kept).astype(np.float32, copy=False), known, name)


def _channels_first(values: Floats) -> Floats:
    given = describe_shape(values.shape)
    values = values[None] if values.ndim == 2 else values
    if values.ndim == 3 and values.shape[2] <= MOST_CHANNELS:
        values = np.moveaxis(values, 2, 0)
    if values.ndim != 3 or len(values) > MOST_CHANNELS or min(values.shape[1:]) < LEAST_SIDE:
        raise InputError(
            f"A guide is one picture of at least {LEAST_SIDE} x {LEAST_SIDE} pixels and at most "
            f"{MOST_CHANNELS} channels; this is {given}."
        )
    return values


def _is_opacity(channel: Floats, dtype: np.dtype[np.generic]) -> bool:
    """An array does not say whether it is RGBA. A fourth dye is not mostly at full scale."""
    full = np.iinfo(dtype.name).max if dtype.kind == "u" else 1
    return bool(np.mean(channel == full) > 0.25)


def _read(path: Path) -> tuple[Array, bool]:
    """The upright picture, and whether its last channel is opacity."""
    if not path.is_file():
        raise InputError(f"The guide {path} is not a file.")
    with reading(path):
        tiff = path.suffix.lower() in (".tif", ".tiff")
        values, alpha, orientation = _read_tiff(path) if tiff else _read_bitmap(path)
    turns, mirrored = _UPRIGHT.get(orientation, (0, 0))
    values = np.rot90(_channels_first(values.squeeze()), turns, (1, 2))
    return values[..., ::-1] if mirrored else values, alpha


def _read_tiff(path: Path) -> tuple[Array, bool, int]:
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        page, kinds = series.keyframe, tifffile.PHOTOMETRIC
        check_size(series.shape, path.name)
        if any(a in "TZ" and n > 1 for a, n in zip(series.axes, series.shape, strict=True)):
            raise InputError(f"A guide is one picture; {path.name} is a stack of them.")
        values = series.asarray()
        if page.photometric == kinds.MINISWHITE and values.dtype.kind == "u":
            values = 2**page.bitspersample - 1 - values
        elif page.photometric == kinds.PALETTE and page.colormap is not None:
            # ImageJ saves a channel's lookup table like this, and its values are the light.
            values = values if file.is_imagej else page.colormap.T[values]
        # tifffile and others label any fourth plane as opacity, a fourth dye too.
        alpha = len(page.extrasamples) == 1 and _is_opacity(
            _channels_first(values.squeeze())[-1], values.dtype
        )
        return values, alpha, int(page.tags.valueof("Orientation", 1))


def _read_bitmap(path: Path) -> tuple[Array, bool, int]:
    with Image.open(path, formats=["PNG", "JPEG", "BMP", "WEBP"]) as image:
        check_size(image.size, path.name)
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.format != "PNG":
            return np.asarray(image.convert("RGBA")), True, orientation
    # Pillow would cut 16-bit colour to 8 bits.
    values = imagecodecs.png_decode(path.read_bytes())
    return values, values.ndim == 3 and values.shape[2] in (2, 4), orientation
