"""PNG files. Pillow would cut 16-bit colour files to 8 bits, so imagecodecs decodes them."""

from __future__ import annotations

import struct
from functools import partial
from pathlib import Path

import imagecodecs

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.io._contents import Contents, Entry, grey


def inspect(path: Path) -> Contents:
    with path.open("rb") as file:
        signature, width, height = struct.unpack(">8s8xII", file.read(24))
    if signature != b"\x89PNG\r\n\x1a\n":
        raise ValueError("no PNG signature")
    return Contents(path, [Entry("image", (height, width), partial(_load, path))])


def _load(path: Path) -> Array:
    image: Array = imagecodecs.png_decode(path.read_bytes())
    return grey(image, path.name) if image.ndim == 3 else image
