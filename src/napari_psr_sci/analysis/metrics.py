"""How close a cube is to a reference: PSNR, SSIM and SAM."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from napari_psr_sci.analysis.spectra import spectral_angle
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

    @property
    def psnr(self) -> float:
        """dB."""
        return float(self.band_psnr.mean())

    @property
    def ssim(self) -> float:
        return float(self.band_ssim.mean())


def compare(cube: Array, truth: Array, peak: float | None = None) -> Scores:
    """Score a ``(band, y, x)`` cube by `CONVENTION`.

    The peak is 1 by default, as in the field's benchmark, unless the truth's largest value is
    above 1 or below 0.1; then it is that value.
    """
    if cube.shape != truth.shape or cube.ndim != 3:
        raise _mismatch(cube, truth)
    cube, truth = np.asarray(cube, np.float32), np.asarray(truth, np.float32)
    if not (np.isfinite(cube).all() and np.isfinite(truth).all()):
        raise InputError("Cannot compare cubes that hold NaN or infinite values.")
    if peak is None:
        peak = 1.0 if 0.1 <= truth.max() <= 1 else float(truth.max())
    if not peak > 0:
        raise InputError("The peak, or the reference's largest value, must be above 0.")
    cube, truth = (cube / peak).clip(0, 1), (truth / peak).clip(0, 1)
    squares = np.square(cube - truth)
    with np.errstate(divide="ignore"):
        psnr = -10 * np.log10(squares.mean((1, 2), dtype=float))
    ssim = np.array([_ssim(a, b) for a, b in zip(cube, truth, strict=True)])
    angles = spectral_angle(cube, truth)
    sam = float(np.nanmean(angles)) if np.isfinite(angles).any() else np.nan
    return Scores(psnr, ssim, sam, peak, peak * np.sqrt(squares.mean(0)))


def compare_cubes(cube: Cube, truth: Cube, peak: float | None = None) -> list[Scores]:
    """`compare` for each frame of two cubes or stacks, which must be of the same wavelengths."""
    if cube.data.shape[:-3] != truth.data.shape[:-3]:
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
    return [compare(a, b, peak) for a, b in zip(*frames, strict=True)]


def benchmark_scores(cube: Array, truth: Array) -> Scores:
    """`compare` by `BENCHMARK_CONVENTION`, for cubes with a peak of 1."""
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


def _ssim(a: Floats, b: Floats) -> float:
    """Wang et al. 2004, for a peak of 1, over the pixels whose window is inside the image."""
    inside = (slice(_RADIUS, -_RADIUS) if min(a.shape) > 2 * _RADIUS else slice(None),) * 2
    mean_a, mean_b, squares, product = (
        ndimage.gaussian_filter(image, 1.5, radius=_RADIUS)[inside]
        for image in (a, b, a * a + b * b, a * b)
    )
    joint, separate = 2 * mean_a * mean_b, mean_a**2 + mean_b**2
    luminance = (joint + 0.01**2) / (separate + 0.01**2)
    structure = (2 * product - joint + 0.03**2) / (squares - separate + 0.03**2)
    return float((luminance * structure).mean(dtype=float))
