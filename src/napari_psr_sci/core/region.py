"""A part of a scene."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Region:
    """The scene's pixels ``[top:bottom, left:right]``. Any part outside the scene is dropped.

    Parameters
    ----------
    top, left : int
        The first row and column, in the cube's pixels and not the snapshot's.
    bottom, right : int
        One past the last row and column.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> capture = psr.simulate(np.ones((28, 32, 32)))
    >>> psr.reconstruct(capture, quality="fast", region=psr.Region(4, 8, 14, 28)).cube.shape
    (28, 10, 20)
    """

    top: int
    left: int
    bottom: int
    right: int
