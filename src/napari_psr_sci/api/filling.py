"""Making up pixels of a cube."""

from __future__ import annotations

from napari_psr_sci.core.cube import Cube
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import filling
from napari_psr_sci.reconstruction.inputs import (
    Source,
    as_cube,
    as_image,
)
from napari_psr_sci.settings import Settings


def fill(
    cube: Source | Cube,
    painted: Source,
    *,
    steps: int | None = None,
    detail: float | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Cube:
    """Make up the painted pixels of a cube from their surroundings.

    Parameters
    ----------
    cube : array, path or Cube
        ``(band, y, x)``, in any unit. Painted pixels may hold NaN.
    painted : array or path
        ``(y, x)``, not 0 at the pixels to fill: up to 100,000, and half the image.
    steps : int, optional
        Diffusion steps, by default 1. With 0 the fill is an interpolation.
    detail : float, optional
        The share of diffusion's change that is kept, 0 to 1; by default 0.1.
    seed : int, default 0
        On one device, the same seed gives the same fill.
    device : str, optional
        "auto" (the default), "cpu", "mps", "cuda" or "cuda:N".

    Returns
    -------
    Cube
        A float32 copy, of the same shape and unit, in which only the painted pixels differ.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> cube = np.ones((28, 32, 32))
    >>> cube[:, 10:12, 10:12] = np.nan
    >>> round(float(psr.fill(cube, np.isnan(cube[0])).data[0, 10, 10]), 1)
    1.0
    """
    settings = Settings(steps=steps, detail=detail, seed=seed, device=device)
    return finish(filling.fill(as_cube(cube, prefer="pred"), as_image(painted), settings))
