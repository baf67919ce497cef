"""Maps that explain each pixel of a cube by known spectra."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from napari_psr_sci.analysis.spectra import Spectrum, measured_bands, spectral_angle
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.errors import InputError

MOST_SPECTRA = 16
_CHUNK = 1 << 16


def angle_map(cube: Array, wavelengths: Floats | None, reference: Spectrum) -> Floats:
    """Each pixel's spectral angle to a reference, ``(y, x)`` in degrees."""
    covered, spectra = _common_bands(cube, wavelengths, [reference])
    return spectral_angle(np.asarray(cube)[covered], spectra[:, 0]).astype(np.float32)


def unmix(
    cube: Array, wavelengths: Floats | None, spectra: Sequence[Spectrum]
) -> tuple[Floats, Floats]:
    """Non-negative least squares: abundances ``(spectra, y, x)`` and the RMS left over ``(y, x)``.

    An abundance of 1 is the spectrum as given. Only the bands that all the spectra cover count.
    Bands that are missing altogether are left out, and pixels that lack any other give NaN.
    """
    if not 1 <= len(spectra) <= MOST_SPECTRA:
        raise InputError(f"Unmixing takes 1 to {MOST_SPECTRA} spectra; got {len(spectra)}.")
    covered, basis = _common_bands(cube, wavelengths, spectra)
    norms = np.linalg.norm(basis, axis=0)
    if not norms.all() or np.linalg.matrix_rank(basis / norms, tol=1e-5) < len(spectra):
        raise InputError(
            "One of these spectra is empty or a mix of the others, so no one answer exists."
        )
    basis = basis / norms
    pixels = np.asarray(cube).reshape(len(cube), -1)
    amounts = np.empty((len(spectra), pixels.shape[1]), np.float32)
    left_over = np.empty(pixels.shape[1], np.float32)
    for start in range(0, pixels.shape[1], _CHUNK):
        part = slice(start, start + _CHUNK)
        values = pixels[covered, part].astype(float)
        solution = _nonnegative(basis.T @ basis, basis.T @ values)
        amounts[:, part] = solution / norms[:, None]
        left_over[part] = np.sqrt(np.square(values - basis @ solution).mean(0))
    return amounts.reshape(-1, *cube.shape[1:]), left_over.reshape(cube.shape[1:])


def _common_bands(
    cube: Array, wavelengths: Floats | None, spectra: Sequence[Spectrum]
) -> tuple[Array, Floats]:
    bands = len(cube)
    matrix = np.stack([spectrum.at(wavelengths, bands) for spectrum in spectra], 1).astype(float)
    covered = np.flatnonzero(np.isfinite(matrix).all(1) & measured_bands(cube))
    if len(covered) < max(len(spectra), 2):
        raise InputError(f"The spectra cover only {len(covered)} of the cube's bands.")
    return covered, matrix[covered]


def _nonnegative(gram: Floats, targets: Floats) -> Floats:
    """Block principal pivoting (Kim and Park 2011), for all pixels at once.

    Pixels that have the same spectra switched on share one linear solve.
    """
    count, pixels = targets.shape
    bits = 1 << np.arange(count)
    solution = np.where(np.isfinite(targets), 0.0, np.nan)
    active = np.full(pixels, bits.sum())
    pending = np.flatnonzero(np.isfinite(targets).all(0))
    for attempt in range(50 * count):
        if not len(pending):
            break
        pending = pending[np.argsort(active[pending], kind="stable")]
        patterns, starts = np.unique(active[pending], return_index=True)
        wanted = targets[:, pending]
        trial = np.zeros_like(wanted)
        for pattern, start, stop in zip(patterns, starts, [*starts[1:], None], strict=False):
            on = (pattern & bits) > 0
            trial[on, start:stop] = np.linalg.inv(gram[np.ix_(on, on)]) @ wanted[on, start:stop]
        solution[:, pending] = trial
        slack = 1e-10 * np.abs(wanted).max(0)
        wrong = bits @ ((trial < -slack) | (gram @ trial - wanted < -slack) & (trial == 0))
        # Switching all at once is fast but can cycle; switching only the lowest always ends.
        active[pending] ^= wrong if attempt < count else wrong & -wrong
        pending = pending[wrong > 0]
    return solution.clip(0)
