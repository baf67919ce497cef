"""Images that another reader opened, with the labels that it left in their files.

napari's own reader takes NPY and plain TIFF files. It shows their values as they are stored.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.geometry import MIN_BANDS
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.layer_data import FILE, OPENED, labels_of, record_of
from napari_psr_sci.plugin.notices import notify

if TYPE_CHECKING:
    from napari.layers import Image


def recognise(layer: Image, cubes: list[tuple[int, ...]]) -> None:
    """Note what a layer's file says, once, and put a cube's bands first if they come last.

    `cubes` are the ``(band, y, x)`` shapes of the cubes that are open.
    """
    if record_of(layer.metadata) or FILE in layer.metadata or layer.multiscale:
        return
    shape, contents = layer.data.shape, _contents(layer)
    stated: dict[str, Any] = {}
    if contents:
        stated[FILE] = labels_of(contents) | {"black": contents.black}
        spectral = contents.exported or contents.wavelengths is not None
        if spectral and contents.axes_known and contents.fits(contents.entries[0], "cube"):
            stated |= {"wavelengths": contents.wavelengths, "band_axis": len(shape) - 3}
            stated[FILE] |= contents.load_errors(shape)
            stated |= {OPENED: str(contents.path)} if len(shape) == 3 else {}
        warnings = [*contents.provenance.get("warnings", []), *contents.warnings]
        stated[FILE]["provenance"] = contents.provenance | (
            {"warnings": warnings} if warnings else {}
        )
        notify(layer.name, warnings)
    if stated:
        layer.metadata = stated | layer.metadata
    if len(shape) == 3 and not layer.rgb and "band_axis" not in layer.metadata:
        count = np.size(layer.metadata.get("wavelengths", ()))
        narrow = (
            contents and not contents.axes_known and MIN_BANDS <= shape[2] <= min(shape[:2]) / 2
        )
        like = shape not in cubes and (shape[2], *shape[:2]) in cubes
        if narrow or like or shape[0] != count == shape[2]:
            turn(layer)


def turn(layer: Image) -> None:
    """Bring a ``(y, x, band)`` layer's bands to the front, as napari shows the last two axes."""
    layer.metadata, layer.data = layer.metadata | {"band_axis": 0}, np.moveaxis(layer.data, -1, 0)
    for name in ("scale", "translate", "units"):
        *plane, band = getattr(layer, name)
        setattr(layer, name, (band, *plane))


def as_displayed(data: Array, metadata: dict[str, Any]) -> Array:
    """A layer's values with black lowest, even if its file has them the other way round."""
    black = metadata.get(FILE, {}).get("black")
    return data if black is None else ~data if data.dtype == bool else black - data


def _contents(layer: Image) -> io.Contents | None:
    """The layer's file, if the layer is its one array, as it is stored."""
    path = Path(layer.source.path or "")
    if layer.source.reader_plugin == "napari" and path.suffix.lower() in (".npy", ".tif", ".tiff"):
        with suppress(InputError, OSError):
            contents = io.inspect(path)
            if [entry.shape for entry in contents.entries] == [layer.data.shape]:
                return contents
    return None
