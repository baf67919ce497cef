"""The points, shapes and labels of a layer, on a cube's own grid."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Points
from scipy import ndimage

from napari_psr_sci.analysis.regions import Outline
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.plugin.cube_layer import CubeLayer, full_size, plane_to_world, slider_indices
from napari_psr_sci.plugin.layer_data import PINS

if TYPE_CHECKING:
    from napari.layers import Labels, Layer, Shapes

_DECIMALS = 4
"""Rounding keeps a pixel on a shape's edge to the same side, in whatever units it is drawn."""


def outlines(layer: Points | Shapes, cube: CubeLayer) -> list[Outline]:
    matrix = _to_cube(layer, cube)

    def moved(points: Floats) -> Floats:
        return np.round(points[..., -2:] @ matrix[:2, :2].T + matrix[:2, 2], _DECIMALS)

    if not isinstance(layer, Points):
        shapes = zip(layer.shape_type, layer.data, strict=True)
        return [Outline(kind, moved(vertices)) for kind, vertices in shapes]
    kind, zoom = "pin" if PINS in layer.metadata else "point", abs(np.linalg.det(matrix)) ** 0.5
    discs = zip(moved(layer.data), np.round(zoom * layer.size, _DECIMALS).tolist(), strict=True)
    return [Outline(kind, centre[None], size) for centre, size in discs]


def label_plane(layer: Labels, cube: CubeLayer) -> Array:
    """The labels on the cube's own grid. Those painted on any band count for all bands."""
    index: list[int | slice] = list(slider_indices(layer, cube.viewer))
    band_axis = cube.slider - (cube.viewer.dims.ndim - layer.ndim)
    if band_axis >= 0:
        index[band_axis] = slice(None)
    plane = np.asarray(full_size(layer)[tuple(index)])
    plane = plane.max(0) if band_axis >= 0 else plane
    matrix, size = np.linalg.inv(_to_cube(layer, cube)), cube.layer.data.shape[-2:]
    if plane.shape == size and np.allclose(matrix, np.eye(3)):
        return plane
    resampled: Array = ndimage.affine_transform(
        plane, matrix, output_shape=size, order=0, mode="grid-constant"
    )
    return resampled


def _to_cube(layer: Layer, cube: CubeLayer) -> Floats:
    return np.linalg.inv(plane_to_world(cube.layer)) @ plane_to_world(layer)
