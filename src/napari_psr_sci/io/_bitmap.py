"""PNG and BMP files. Pillow would cut 16-bit colour PNG to 8 bits, so imagecodecs decodes that."""

from __future__ import annotations

import struct
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.errors import InputError
from napari_psr_sci.io._contents import Contents, grey
from napari_psr_sci.io._entry import Entry
from napari_psr_sci.io._paths import PathLike, atomic


def inspect_png(path: Path) -> Contents:
    with path.open("rb") as file:
        signature, width, height = struct.unpack(">8s8xII", file.read(24))
    if signature != b"\x89PNG\r\n\x1a\n":
        raise ValueError("no PNG signature")
    return Contents(path, [Entry("image", (height, width), partial(_load_png, path))])


def inspect_bmp(path: Path) -> Contents:
    with Image.open(path, formats=["BMP"]) as image:
        return Contents(path, [Entry("image", image.size[::-1], partial(_load_bmp, path))])


def write_picture(path: PathLike, picture: Array) -> None:
    """Write a colour picture as PNG.

    Parameters
    ----------
    path : str or path
        Ends in ``.png``.
    picture : ndarray
        ``(y, x, 3)``, uint8 sRGB.

    Examples
    --------
    >>> write_picture("grey.png", np.full((20, 30, 3), 128, np.uint8))
    >>> Image.open("grey.png").convert("RGB").size
    (30, 20)
    """
    path = Path(path)
    if path.suffix.lower() != ".png":
        raise InputError(f"Cannot write {path.name}: a picture's name ends in .png.")
    with atomic(path) as draft:
        Image.fromarray(picture).save(draft, "PNG")


def _load_png(path: Path) -> Array:
    image: Array = imagecodecs.png_decode(path.read_bytes())
    return grey(image, path.name) if image.ndim == 3 else image


def _load_bmp(path: Path) -> Array:
    with Image.open(path, formats=["BMP"]) as image:
        if image.mode == "1":
            return (np.asarray(image.convert("L")) > 0).astype(np.uint8)
        return grey(np.asarray(image.convert("RGB")), path.name)
