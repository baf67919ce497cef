"""Laying a guide's layer on a cube, by its transform alone."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.plugin.cube_layer import plane_to_world

if TYPE_CHECKING:
    from napari.layers import Layer

LAID_ON, BEFORE = "psr_sci_laid_on", "psr_sci_transform_before"
"""The metadata keys of the id of the cube's layer, and of the transform that a guide came with."""
_TRANSFORM = "scale", "translate", "rotate", "shear", "affine", "units"


def lay_on(layer: Layer, cube: Layer, to_cube: Floats) -> None:
    """`to_cube` takes the layer's ``(y, x, 1)`` to the cube's pixels. Its other axes stay."""
    before = {name: getattr(layer, name) for name in _TRANSFORM}
    before["affine"] = layer.affine.affine_matrix
    layer.metadata.setdefault(BEFORE, before)
    layer.metadata[LAID_ON] = cube.unique_id
    wanted = plane_to_world(cube) @ to_cube
    # The scale is the guide's true pixel size, which a writer would save.
    size = abs(np.linalg.det(wanted)) ** 0.5
    affine = before["affine"].copy()
    affine[-3:, -3:] = wanted / [size, size, 1]
    layer.rotate, layer.shear = np.eye(layer.ndim), np.zeros_like(layer.shear)
    layer.scale, layer.translate = [*layer.scale[:-2], size, size], [*layer.translate[:-2], 0, 0]
    layer.affine, layer.units = affine, (*layer.units[:-2], *cube.units[-2:])


def between(layer: Layer, other: Layer) -> Floats:
    """The 3 x 3 matrix from one layer's ``(y, x, 1)`` to another's, as the viewer shows them."""
    factors = [
        (1 * own).m_as(theirs) if own.is_compatible_with(theirs) else 1
        for own, theirs in zip(layer.units[-2:], other.units[-2:], strict=True)
    ]
    matrix: Floats = np.linalg.inv(plane_to_world(other)) @ np.diag([*factors, 1])
    return matrix @ plane_to_world(layer)


def shift(y: float, x: float) -> Floats:
    return np.array([[1, 0, y], [0, 1, x], [0, 0, 1]], float)
