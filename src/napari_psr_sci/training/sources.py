"""Reading what training scenes are made from."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from napari_psr_sci import io
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.wavelengths import resampling_matrix
from napari_psr_sci.errors import InputError

GRID = np.linspace(400.0, 700.0, 31)
"""The wavelengths of the scenes that captures are simulated from."""
_PHOTOS = (".jpg", ".jpeg", ".png", ".webp")


def on_grid(cube: Cube) -> Tensor:
    """A cube with a peak of 1 at `GRID`. Any other range of wavelengths is stretched to fit."""
    nm = cube.wavelengths
    if nm is None:
        nm = np.linspace(GRID[0], GRID[-1], len(cube.data))
    elif nm.min() > GRID[0] or nm.max() < GRID[-1]:
        nm = np.interp(nm, [nm.min(), nm.max()], GRID[[0, -1]])
    return torch.tensor(np.tensordot(resampling_matrix(nm, GRID), cube.data, 1) / cube.data.max())


def hold_out(cubes: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """Split into training and validation: every tenth cube, or the last quarter of a lone one."""
    if len(cubes) == 1:
        cut = 3 * cubes[0].shape[1] // 4
        return [cubes[0][:, :cut]], [cubes[0][:, cut:]]
    return [cube for index, cube in enumerate(cubes) if index % 10 != 1], cubes[1::10]


def read_photos(folder: Path | None) -> list[Tensor]:
    """uint8 ``(3, H, W)``."""
    if folder is None:
        return []
    paths = [p for p in io.visible(folder) if p.suffix.lower() in _PHOTOS]
    if not paths:
        raise InputError(f"There are no JPEG, PNG or WebP photographs in {folder}.")
    return [_read_photo(path) for path in paths]


def _read_photo(path: Path) -> Tensor:
    with io.reading(path), Image.open(path) as image:
        # Pillow scales 16-bit colour to 8 bits, but clips 16-bit grey.
        if image.mode.startswith("I"):
            return torch.tensor(np.array(image) / 257).round().byte().expand(3, -1, -1)
        return torch.tensor(np.array(image.convert("RGB"))).movedim(-1, 0)


def read_reflectances(path: Path | None) -> Tensor:
    """``(n, 31)``; those that do not cover `GRID` are left out."""
    spectra = [each.at(GRID, len(GRID)) for each in io.read_spectra(path)] if path else []
    values = np.reshape(spectra, (-1, len(GRID))).astype(np.float32)
    return torch.tensor(values[np.isfinite(values).all(1)])
