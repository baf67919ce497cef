"""How close a cube is to a reference: PSNR, SSIM and SAM."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from skimage.metrics import structural_similarity

from napari_psr_sci.analysis.spectra import measured_bands, spectral_angle
from napari_psr_sci.core.arrays import Array, Floats, describe_shape
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError

CONVENTION = (
    "Floats, both clipped to [0, peak]. PSNR and SSIM (11-pixel Gaussian window, sigma 1.5) "
    "are means over bands; SAM is the mean over pixels."
)
BENCHMARK_CONVENTION = (
    "As the field's benchmark code: no clipping; PSNR on round(256 x) with a peak of 255; "
    "SSIM with zeros outside the image."
)
_RADIUS = 5


@dataclass(frozen=True, eq=False)
class Scores:
    band_psnr: Floats
    band_ssim: Floats
    sam: float
    """Degrees."""
    peak: float
    error: Floats
    """``(y, x)``: the RMS difference over the bands."""
    missing: float = 0.0
    """The share of the values that were left out, since either cube lacks them."""

    @property
    def psnr(self) -> float:
        """dB."""
        return _mean(self.band_psnr)

    @property
    def ssim(self) -> float:
        return _mean(self.band_ssim)


def compare(cube: Array, truth: Array, peak: float | None = None) -> Scores:
    """Score a cube against the truth: PSNR, SSIM and SAM.

    Both are clipped to [0, peak]. PSNR and SSIM (11-pixel Gaussian window, sigma 1.5) are means
    over bands, and SAM is the mean over pixels. Values that are NaN in either are left out.

    Parameters
    ----------
    cube, truth : ndarray
        ``(band, y, x)``, in one unit.
    peak : float, optional
        In that unit. It is 1 by default, as in the field's benchmark, unless the truth's largest
        value is above 1 or below 0.1; then it is that value.

    Returns
    -------
    Scores
        ``psnr`` in dB, ``ssim``, and ``sam`` in degrees; ``band_psnr`` and ``band_ssim``
        ``(band,)``; the RMS ``error`` ``(y, x)``; the ``peak``; and the share that was ``missing``.

    Examples
    --------
    >>> truth = np.full((8, 16, 16), 0.5)
    >>> scores = compare(truth + 0.01, truth)
    >>> round(scores.psnr, 1), round(scores.ssim, 3), round(scores.sam, 1)
    (40.0, 1.0, 0.0)
    """
    if cube.ndim != 3:
        raise _mismatch(cube, truth)
    return compare_cubes(Cube(cube), Cube(truth), peak)[0]


def compare_cubes(cube: Cube, truth: Cube, peak: float | None = None) -> list[Scores]:
    """`compare` for each frame of two cubes or stacks, which must be of the same wavelengths.

    A frame that is missing scores NaN.
    """
    if cube.data.shape != truth.data.shape:
        raise _mismatch(cube.data, truth.data)
    ours, theirs = cube.wavelengths, truth.wavelengths
    if (
        ours is not None
        and theirs is not None
        and ours.shape == theirs.shape
        and np.abs(ours - theirs).max() > 1
    ):
        raise InputError("Cannot compare these cubes band by band: their wavelengths differ.")
    frames = (each.data.reshape(-1, *each.data.shape[-3:]) for each in (cube, truth))
    scores = [_score(a, b, peak) for a, b in zip(*frames, strict=True)]
    if all(each.missing == 1 for each in scores):
        raise InputError(
            "Cannot compare these cubes: every value is missing from one or the other."
        )
    return scores


def benchmark_scores(cube: Array, truth: Array) -> Scores:
    """`compare` by `BENCHMARK_CONVENTION`, for cubes with a peak of 1."""
    if np.isnan(cube).any() or np.isnan(truth).any():
        raise InputError("The benchmark's scores need whole cubes, with no NaN.")
    scores, pairs = compare(cube, truth, peak=1), np.stack([cube, truth], 1).astype(np.float32)
    squares = np.square(np.diff(np.round(256 * pairs), axis=1)).mean((1, 2, 3), dtype=float)
    with np.errstate(divide="ignore"):
        psnr = 10 * np.log10(255**2 / squares)
    padded = np.pad(pairs, [(0, 0), (0, 0), (_RADIUS, _RADIUS), (_RADIUS, _RADIUS)])
    return replace(scores, band_psnr=psnr, band_ssim=np.array([_ssim(*pair) for pair in padded]))


def _mismatch(cube: Array, truth: Array) -> InputError:
    return InputError(
        f"Cannot compare a cube of {describe_shape(cube.shape)} with "
        f"one of {describe_shape(truth.shape)}."
    )


def _score(cube: Array, truth: Array, peak: float | None) -> Scores:
    cube, truth = np.asarray(cube, np.float32), np.asarray(truth, np.float32)
    if np.isinf(cube).any() or np.isinf(truth).any():
        raise InputError("Cannot compare cubes that hold infinite values.")
    if peak is None:
        top = float(np.fmax.reduce(truth, None))
        peak = 1.0 if 0.1 <= top <= 1 or np.isnan(top) else top
    if not peak > 0:
        raise InputError("The peak, or the reference's largest value, must be above 0.")
    cube, truth = (cube / peak).clip(0, 1), (truth / peak).clip(0, 1)
    squares = np.square(cube - truth)
    known, bands = ~np.isnan(squares), measured_bands(squares)
    with np.errstate(divide="ignore", invalid="ignore"):
        psnr = -10 * np.log10(squares.sum((1, 2), float, where=known) / known.sum((1, 2)))
        error = peak * np.sqrt(squares.sum(0, where=known) / known.sum(0, np.float32))
    ssim = np.array([_ssim(a, b) for a, b in zip(cube, truth, strict=True)])
    sam = _mean(spectral_angle(cube[bands], truth[bands]))
    return Scores(psnr, ssim, sam, peak, error, 1 - float(known.mean()))


def _ssim(a: Floats, b: Floats) -> float:
    """Wang et al. 2004, for a peak of 1, over the windows that lie inside and lack no value."""
    if min(a.shape) <= 2 * _RADIUS:
        a, b = (np.pad(image, _RADIUS, "symmetric") for image in (a, b))
    gaps = np.isnan(a + b)
    _, local = structural_similarity(
        np.nan_to_num(a), np.nan_to_num(b), data_range=1, gaussian_weights=True, sigma=1.5,
        use_sample_covariance=False, full=True,
    )  # fmt: skip
    if gaps.any():
        local[ndimage.maximum_filter(gaps, 2 * _RADIUS + 1)] = np.nan
    return _mean(local[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS])


def _mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean(dtype=float)) if known.size else np.nan
