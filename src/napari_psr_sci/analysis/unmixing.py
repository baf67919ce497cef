"""Maps that explain each pixel of a cube by known spectra."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_psr_sci.analysis.spectra import Spectrum, measured_bands, spectral_angle
from napari_psr_sci.core.arrays import Array, Floats, as_json
from napari_psr_sci.core.cube import SCENE_SPECTRA, Cube
from napari_psr_sci.errors import InputError
from napari_psr_sci.progress import Job, Progress, finish

MOST_SPECTRA = 16
_CHUNK = 1 << 16
PURE_DIAMETER = 3
"""Of the discs that `purest_places` judges, in pixels."""


def abundance_maps(cube: Cube, spectra: Sequence[Spectrum]) -> Cube:
    """Explain each pixel as a non-negative mix of known spectra, by least squares.

    Parameters
    ----------
    cube : Cube
        One cube, or a stack.
    spectra : sequence of Spectrum
        Up to 16, at any wavelengths. Only the bands that they all cover count.

    Returns
    -------
    Cube
        One named channel a spectrum, in which 1 is the spectrum as given. The last channel,
        ``"residual"``, is the RMS of what is left over, in the cube's units.

    Examples
    --------
    >>> dyes = [Spectrum(name, None, np.eye(3)[band]) for band, name in enumerate("ab")]
    >>> maps = abundance_maps(Cube(np.array([2.0, 5, 0]).reshape(3, 1, 1)), dyes)
    >>> maps.band_names, maps.data.ravel().tolist()
    (('a', 'b', 'residual'), [2.0, 5.0, 0.0])
    """
    return finish(unmixing(cube, spectra))


def unmixing(cube: Cube, spectra: Sequence[Spectrum]) -> Job[Cube]:
    """`abundance_maps`, frame by frame."""
    frames, names = cube.frames(), [each.name for each in spectra]
    maps = np.empty((len(frames), len(spectra) + 1, *cube.data.shape[-2:]), np.float32)
    for index, frame in enumerate(frames):
        yield Progress(index / len(frames), "Unmixing")
        maps[index, :-1], maps[index, -1] = unmix(np.asarray(frame.data), cube.wavelengths, spectra)
    kept = {
        key: cube.provenance[key] for key in ("warnings", "time_unit") if key in cube.provenance
    }
    provenance = kept | {"quantity": "abundance", "into": names, "cube_crc32": _checksum(cube)}
    provenance["spectra"] = [as_json(e.at(cube.wavelengths, cube.data.shape[-3])) for e in spectra]
    data = maps if cube.data.ndim == 4 else maps[0]
    return Cube(data, None, cube.pixel_size, provenance, cube.time_step, (*names, "residual"))


def components(maps: Cube, wavelengths: Floats | None) -> list[Spectrum]:
    """The spectra that abundance maps were made with, at the bands of their cube."""
    rows = zip(maps.provenance["into"], maps.provenance["spectra"], strict=True)
    return [Spectrum(name, wavelengths, np.array(values, float)) for name, values in rows]


def unmixed_from(maps: Cube, cube: Cube) -> bool:
    return maps.provenance.get("cube_crc32") == _checksum(cube)


def purest_places(cube: Cube, count: int) -> list[tuple[int, int]]:
    """The (y, x) whose spectra best span all the others, by successive projection (Araújo 2001).

    If a reconstruction fitted the scene's spectra, only mixes of those are considered. The
    places are in the order of their spectra's peaks.
    """
    from scipy import ndimage

    bands, shape = measured_bands(cube.data), cube.data.shape[-2:]
    data = np.nan_to_num(np.asarray(cube.data, np.float32)[bands])
    pixels = ndimage.uniform_filter(data, (1, PURE_DIAMETER, PURE_DIAMETER)).reshape(len(data), -1)
    # Purity is a matter of a spectrum's shape, but a dark pixel's shape is only noise.
    totals = np.abs(pixels).sum(0)
    pixels /= totals + 0.25 * np.quantile(totals, 0.99) + 1e-30
    if len(fitted := scene_spectra(cube.provenance, len(bands))) >= count:
        pixels = np.linalg.qr(np.nan_to_num(fitted[:, bands]).T)[0].T.astype(np.float32) @ pixels
    rim = np.pad(np.zeros(np.maximum(np.subtract(shape, 4), 0), bool), 2, constant_values=True)
    if min(shape) > 4:
        pixels[:, rim.ravel()] = 0
    places, floor = [], 1e-8 * np.square(pixels).sum(0).max()
    for _ in range(count):
        squares = np.einsum("bp,bp->p", pixels, pixels)
        if squares[best := int(squares.argmax())] <= floor:
            break
        places.append(divmod(best, shape[1]))
        direction = pixels[:, best] / np.sqrt(squares[best])
        pixels -= np.outer(direction, direction @ pixels)
    return sorted(places, key=lambda place: data[:, *place].argmax())


def scene_spectra(provenance: dict[str, Any], bands: int) -> Floats:
    """``(count, band)``: those that the cube's reconstruction fitted. There may be none."""
    fitted = np.array(provenance.get(SCENE_SPECTRA, []), float)
    return fitted if fitted.shape[1:] == (bands,) else np.empty((0, bands))


def _checksum(cube: Cube) -> int:
    """Of the values in single precision, which a change of number type on saving leaves alone."""
    checksum = 0
    for frame in cube.frames():
        checksum = zlib.crc32(np.ascontiguousarray(frame.data, "<f4").data, checksum)
    return checksum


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
