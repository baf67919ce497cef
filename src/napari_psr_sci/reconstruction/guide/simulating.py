"""What a second camera would see of a cube."""

from __future__ import annotations

from typing import Literal, TypeAlias, get_args

import numpy as np

from napari_psr_sci.core.arrays import Array, Floats, as_numbers, describe_shape
from napari_psr_sci.errors import InputError

GuideKind: TypeAlias = Literal["grey", "rgb"]
GUIDE_KINDS: tuple[GuideKind, ...] = get_args(GuideKind)
_CURVES = {"grey": [(0.45, 0.6)], "rgb": [(0.8, 0.16), (0.43, 0.18), (0.07, 0.15)]}
"""Each channel's peak and Gaussian width, as shares of the cube's range of bands."""


def simulate_guide(
    cube: Array, kind: GuideKind = "rgb", noise: float = 0.01, seed: int = 0
) -> Floats:
    """The aligned, linear picture that an uncoded camera takes of a cube.

    Parameters
    ----------
    cube : ndarray
        ``(band, y, x)``, from short wavelengths to long.
    kind : {"rgb", "grey"}
        The camera's channels. They span the cube's bands, whatever their wavelengths.
    noise : float
        The RMS of Gaussian noise, over the picture's.
    seed : int
        For the noise.

    Returns
    -------
    ndarray
        float32 ``(y, x, 3)`` or ``(y, x)``, with a peak near 1.

    Examples
    --------
    >>> simulate_guide(np.ones((28, 32, 48))).shape
    (32, 48, 3)
    """
    values = np.nan_to_num(as_numbers(cube, "cube"), nan=0, posinf=0, neginf=0)
    if values.ndim != 3 or not values.size:
        raise InputError(f"A cube is (band, y, x); this is {describe_shape(values.shape)}.")
    if kind not in GUIDE_KINDS:
        raise InputError(f"A guide is {' or '.join(GUIDE_KINDS)}; got {kind!r}.")
    if not 0 <= noise <= 1:
        raise InputError(f"A guide's noise is from 0 to 1; got {noise}.")
    peaks, widths = np.transpose(_CURVES[kind])
    response = np.exp(-0.5 * ((np.linspace(0, 1, len(values))[:, None] - peaks) / widths) ** 2)
    picture = np.tensordot(values, response.astype(np.float32), (0, 0))
    picture /= np.abs(picture).max() or 1
    draws = np.random.default_rng(seed).standard_normal(picture.shape, np.float32)
    picture += noise * np.sqrt(np.square(picture).mean()) * draws
    return picture[..., 0] if kind == "grey" else picture
