"""Drawn scenes with known spectra, for the bundled samples and for tests."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, spatial, special

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.wavelengths import TSA

_NM = np.array(TSA)


def colour_chart(side: int = 256, seed: int = 0) -> Cube:
    """Eighteen coloured patches and six greys on a dark card, under a line of text."""
    rng, unit = np.random.default_rng(seed), 3 * side / 256
    canvas = Image.new("L", (3 * side, 3 * side))
    pen = ImageDraw.Draw(canvas)
    pen.fontmode = "1"
    for patch in range(24):
        top, left = 78 + 42 * (patch // 6), 11 + 40 * (patch % 6)
        pen.rounded_rectangle(
            [left * unit, top * unit, (left + 34) * unit, (top + 36) * unit], 3 * unit, patch + 1
        )
    pen.text((128 * unit, 26 * unit), "PSR-SCI", 19, ImageFont.load_default(40 * unit), "mm")
    pen.text(
        (128 * unit, 60 * unit), "one shot, 28 bands", 11, ImageFont.load_default(24 * unit), "mm"
    )
    peaks = [_peak(centre, rng.uniform(20, 32)) for centre in np.linspace(455, 570, 6)]
    edges = [special.expit((_NM - edge) / 9) for edge in (610, 590, 570, 545, 515, 490)]
    notches = [1 - 0.9 * _peak(centre, rng.uniform(25, 40)) for centre in np.linspace(510, 640, 6)]
    greys = [np.full(len(_NM), level) for level in (1, 0.65, 0.4, 0.24, 0.12, 0.05)]
    spectra = 0.04 + 0.96 * np.array([0 * _NM, *peaks, *edges, *notches, *greys], np.float32)
    fine = spectra[np.asarray(canvas)].reshape(side, 3, side, 3, -1)
    cube = np.moveaxis(fine.mean((1, 3)), -1, 0)
    return _finish(cube * np.exp(0.05 * _texture(rng, side, side / 4)))


def fluorescent_cells(side: int = 256, seed: int = 0) -> Cube:
    """Cells with four dyes: in the nuclei, the cytoplasm's fibres, vesicles and the membranes."""
    rng = np.random.default_rng(seed)
    nearest, gap = _cells(rng, side, spacing=95)
    body = special.expit(0.7 * (36 - nearest)) * special.expit(0.5 * (gap - 10))
    nuclei = special.expit(1.5 * (14 - nearest))
    cytoplasm = body * (1 - nuclei)
    fibres = np.exp(-((_texture(rng, side, 8) / 0.4) ** 2))
    vesicles = ndimage.gaussian_filter(1.0 * (rng.random((side, side)) < 0.0015 * cytoplasm), 2.6)
    dyes = {
        465: nuclei * np.exp(0.15 * _texture(rng, side, 2)) * 0.7,
        520: cytoplasm * (0.15 + 0.5 * fibres),
        575: 40 * np.minimum(vesicles, 0.025),
        625: 3 * body * (1 - body),
    }
    return _finish(np.tensordot([_emission(nm) for nm in dyes], [*dyes.values()], (0, 0)))


def stained_tissue(side: int = 256, seed: int = 0) -> Cube:
    """A bright-field section in a blue nuclear stain and a pink counterstain, by Beer's law."""
    rng = np.random.default_rng(seed)
    nearest, gap = _cells(rng, side, spacing=32)
    tissue = special.expit(14 * (_texture(rng, side, 18) + 0.7))
    nuclei = tissue * special.expit(2 * (6.5 - nearest)) * np.exp(0.15 * _texture(rng, side, 2))
    cytoplasm = (
        tissue * (0.45 + 0.55 * special.expit(gap - 2)) * np.exp(0.2 * _texture(rng, side, 7))
    )
    density = (
        1.7 * _peak(590, 55)[:, None, None] * nuclei
        + 1.3 * _peak(525, 24)[:, None, None] * cytoplasm
    )
    return _finish(np.exp(-density))


SCENES: dict[str, Callable[[int, int], Cube]] = {
    "chart": colour_chart,
    "cells": fluorescent_cells,
    "stain": stained_tissue,
}


def _peak(centre: float, width: float) -> Floats:
    return np.exp(-0.5 * ((_NM - centre) / width) ** 2)


def _emission(nm: float) -> Floats:
    """A fluorophore's spectrum falls more slowly toward the red."""
    return np.where(nm > _NM, _peak(nm, 11), _peak(nm, 20))


def _texture(rng: np.random.Generator, side: int, grain: float) -> Floats:
    noise: Floats = ndimage.gaussian_filter(rng.standard_normal((side, side)), grain, mode="wrap")
    return (noise - noise.mean()) / noise.std()


def _cells(rng: np.random.Generator, side: int, spacing: int) -> tuple[Floats, Floats]:
    """Each pixel's distance to its own cell's centre, and how much farther the next centre is."""
    grid = np.mgrid[
        -spacing / 2 : side + spacing : spacing, -spacing / 2 : side + spacing : spacing
    ]
    centres = grid.reshape(2, -1).T + rng.uniform(-0.3, 0.3, (grid[0].size, 2)) * spacing
    warp = [0.05 * spacing * _texture(rng, side, spacing / 5) for _ in range(2)]
    distances, _ = spatial.KDTree(centres).query(
        np.moveaxis(np.indices((side, side)) + warp, 0, -1), 2
    )
    nearest, second = np.moveaxis(distances, -1, 0)
    return nearest, second - nearest


def _finish(cube: Floats) -> Cube:
    cube = ndimage.gaussian_filter(cube, (0, 0.5, 0.5))
    return Cube((cube / cube.max()).astype(np.float32), _NM.copy())
