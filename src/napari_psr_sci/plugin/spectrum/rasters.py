"""Which pixels of a cube the points, shapes and labels of a layer cover."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.plugin.cube_layer import CubeLayer, full_size, plane_to_world, slider_indices

if TYPE_CHECKING:
    from napari.layers import Labels, Layer, Points, Shapes


def point_pixels(layer: Points, cube: CubeLayer) -> list[Array]:
    """The flat indices under each point's disc; at least the pixel that it lies on."""
    matrix, size = _to_cube(layer, cube), cube.layer.data.shape[-2:]
    centres = _moved(layer.data[:, -2:], matrix)
    discs = (
        _ellipse(centre, matrix[:2, :2] * diameter / 2, size)
        for centre, diameter in zip(centres, layer.size, strict=True)
    )
    return [
        disc if len(disc) else _flat(np.rint(centre[None]), size)
        for disc, centre in zip(discs, centres, strict=True)
    ]


def shape_pixels(layer: Shapes, cube: CubeLayer) -> list[Array]:
    """The flat indices of the pixels whose centres are inside each shape, or along each line."""
    from skimage.draw import polygon

    matrix, size = _to_cube(layer, cube), cube.layer.data.shape[-2:]
    found = []
    for vertices, kind in zip(layer.data, layer.shape_type, strict=True):
        corners = _moved(vertices[:, -2:], matrix)
        if kind == "ellipse":
            # napari keeps an ellipse as the corners of the box round it.
            axes = np.column_stack([corners[1] - corners[0], corners[3] - corners[0]]) / 2
            found.append(_ellipse(corners.mean(0), axes, size))
        elif kind in ("line", "path"):
            steps = [
                np.linspace(a, b, 2 + int(2 * np.abs(b - a).max())) for a, b in pairwise(corners)
            ]
            found.append(np.unique(_flat(np.rint(np.concatenate([corners, *steps])), size)))
        else:
            found.append(np.ravel_multi_index(polygon(*corners.T, size), size))
    return found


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


def _moved(points: Floats, matrix: Floats) -> Floats:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def _ellipse(centre: Floats, axes: Floats, size: tuple[int, int]) -> Array:
    """The columns of `axes` are its two radii."""
    reach = np.hypot(*axes.T)
    top, left = np.clip(np.ceil(centre - reach), 0, size).astype(int)
    bottom, right = np.clip(np.floor(centre + reach) + 1, 0, size).astype(int)
    y, x = np.arange(top, bottom)[:, None] - centre[0], np.arange(left, right) - centre[1]
    (a, b), (c, d) = np.linalg.pinv(axes)
    rows, columns = np.nonzero((a * y + b * x) ** 2 + (c * y + d * x) ** 2 <= 1 + 1e-9)
    flat: Array = (rows + top) * size[1] + columns + left
    return flat


def _flat(points: Floats, size: tuple[int, int]) -> Array:
    inside = points[((points >= 0) & (points < size)).all(1)].astype(int)
    return inside[:, 0] * size[1] + inside[:, 1]
