"""Regions of interest: which pixels of a cube they cover, and what they are called."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from napari_psr_sci.core.arrays import Array, Floats, describe_shape
from napari_psr_sci.errors import InputError

Colour: TypeAlias = tuple[float, float, float]
"""Red, green and blue from 0 to 1."""

MOST_REGIONS = 20_000
SHAPES = "rectangle", "ellipse", "polygon", "line", "path"


@dataclass(frozen=True, eq=False)
class Outline:
    """A pin, a point or one of `SHAPES`, in a cube's pixels."""

    kind: str
    vertices: Floats
    """``(n, 2)``: y and x. An ellipse's are the corners of the box round it."""
    size: float = 0.0
    """A point's diameter."""

    def pixels(self, plane: tuple[int, ...]) -> Array:
        """The flat indices of the pixels whose centres are inside it, or along a line."""
        corners = self.vertices
        if self.kind in ("pin", "point"):
            radii = np.eye(2) * self.size / 2
            disc = _ellipse(corners[0], radii, plane) if self.kind == "point" and self.size else ()
            return np.asarray(disc) if len(disc) else _flat(np.rint(corners), plane)
        if self.kind == "ellipse":
            radii = np.column_stack([corners[1] - corners[0], corners[3] - corners[0]]) / 2
            return _ellipse(corners.mean(0), radii, plane)
        if self.kind in ("line", "path"):
            steps = [
                np.linspace(a, b, 2 + int(2 * np.abs(b - a).max())) for a, b in pairwise(corners)
            ]
            return np.unique(_flat(np.rint(np.concatenate([corners, *steps])), plane))
        from skimage.draw import polygon

        return np.asarray(np.ravel_multi_index(polygon(*corners.T, plane), plane))


@dataclass(frozen=True, eq=False)
class Roi:
    """A named region of interest. `label_regions` and `io.read_regions` make them.

    Parameters
    ----------
    name : str
    plane : (int, int)
        The height and width of the cubes that it belongs on.
    pixels : ndarray
        Its flat indices in that plane. Regions may overlap.
    colour : (float, float, float), optional
        Red, green and blue from 0 to 1.
    group : str, optional
        The name of its layer.
    number : int, optional
        Its label, or its place in that layer from 1.
    outline : Outline, optional
        How it was drawn; None if it was painted.

    Examples
    --------
    >>> Roi("corner", (4, 5), np.array([0, 1, 5])).pixels.size
    3
    """

    name: str
    plane: tuple[int, ...]
    pixels: Array
    colour: Colour | None = None
    group: str = "labels"
    number: int = 1
    outline: Outline | None = None


def label_regions(labels: Array, name: str = "label") -> list[Roi]:
    """One region for each label above 0.

    Parameters
    ----------
    labels : ndarray
        ``(y, x)``, of whole numbers. It may have 20,000 labels.
    name : str, optional
        What the regions' names start with.

    Returns
    -------
    list of Roi
        In the order of their labels.

    Examples
    --------
    >>> [(each.name, each.pixels.size) for each in label_regions(np.array([[0, 7], [7, 2]]))]
    [('label 2', 1), ('label 7', 2)]
    """
    labels = np.asarray(labels)
    if labels.ndim != 2:
        raise InputError(f"Labels are one image; {name} is {describe_shape(labels.shape)}.")
    where = np.flatnonzero(labels > 0)
    values = labels.ravel()[where]
    if values.dtype.kind == "f" and (values % 1).any():
        raise InputError(f"Labels are whole numbers; {name} holds fractions.")
    order = np.argsort(values, kind="stable")
    numbers, starts = np.unique(values[order], return_index=True)
    check_count(name, len(numbers))
    return [
        Roi(f"{name} {number}", labels.shape, pixels, group=name, number=number)
        for number, pixels in zip(
            map(int, numbers), np.split(where[order], starts)[1:], strict=True
        )
    ]


def label_image(regions: list[Roi]) -> Array:
    """Each region's number on its pixels. Where they overlap, the last one counts."""
    most = max(each.number for each in regions)
    labels = np.zeros(regions[0].plane, np.uint16 if most < 2**16 else np.uint32)
    for each in regions:
        np.put(labels, each.pixels, each.number)
    return labels


def grouped(regions: list[Roi]) -> dict[str, list[Roi]]:
    groups: dict[str, list[Roi]] = {}
    for each in regions:
        groups.setdefault(each.group, []).append(each)
    return groups


def check_count(name: str, count: int) -> None:
    if count > MOST_REGIONS:
        raise InputError(f"{name} has {count} regions; the limit is {MOST_REGIONS}.")


def _ellipse(centre: Floats, axes: Floats, size: tuple[int, ...]) -> Array:
    """The columns of `axes` are its two radii."""
    reach = np.hypot(*axes.T)
    top, left = np.clip(np.ceil(centre - reach), 0, size).astype(int)
    bottom, right = np.clip(np.floor(centre + reach) + 1, 0, size).astype(int)
    y, x = np.arange(top, bottom)[:, None] - centre[0], np.arange(left, right) - centre[1]
    (a, b), (c, d) = np.linalg.pinv(axes)
    rows, columns = np.nonzero((a * y + b * x) ** 2 + (c * y + d * x) ** 2 <= 1 + 1e-9)
    flat: Array = (rows + top) * size[1] + columns + left
    return flat


def _flat(points: Floats, size: tuple[int, ...]) -> Array:
    inside = points[((points >= 0) & (points < size)).all(1)].astype(int)
    return inside[:, 0] * size[1] + inside[:, 1]
