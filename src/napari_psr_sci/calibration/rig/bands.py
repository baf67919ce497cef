"""The bands of a rig: the range that its light covers, cut into steps."""

from __future__ import annotations

import math

import numpy as np
from scipy import fft, linalg, ndimage, optimize

from napari_psr_sci.calibration.rig.curve import Curve
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.geometry import MAX_BANDS, MIN_BANDS, check_bands
from napari_psr_sci.core.wavelengths import WavelengthsLike, count_wavelengths, resolve_wavelengths
from napari_psr_sci.errors import InputError
from napari_psr_sci.method.problem import NETWORK_BANDS

_FAINT = 0.02
"""Of the brightest shift's light. Less than this, past the ends, is left out."""
_WIDEST_STEP = 3
"""Pixels, unless that makes too many bands. A wider band smears the mask's pattern."""
_SURE = 6.0


def lit_range(rows: Floats, mask: Floats) -> tuple[float, float] | None:
    """The first and last column of `rows` at which a copy of the mask begins; None if none does.

    `rows` are those of a level frame that the mask's rows land on.
    """
    seen, code = (np.diff(np.nan_to_num(each), axis=0) for each in (rows, mask))
    size = fft.next_fast_len(seen.shape[1] + code.shape[1])
    seen, code = fft.rfft(seen, size), fft.rfft(code, size)
    count = rows.shape[1] - mask.shape[1] + 1
    pull, alike = (fft.irfft(np.sum(a * code.conj(), 0), size)[:count] for a in (seen, code))
    pull, alike = pull.astype(float) / alike[0], alike.astype(float) / alike[0]
    root = linalg.cholesky(linalg.toeplitz(alike) + 0.01 * np.eye(count))
    target = linalg.solve_triangular(root, pull, trans="T")
    shares = optimize.nnls(root, target, maxiter=30 * count)[0]
    # Where there is no light, half of the shares are held at 0, and what they miss is noise.
    noise = np.sqrt(np.sum((root @ shares - target) ** 2) / max(np.sum(shares == 0), 1))
    smooth = ndimage.uniform_filter1d(shares, 3)
    runs, _ = ndimage.label(smooth > max(_FAINT * smooth.max(), noise))
    totals, lengths = np.bincount(runs, shares), np.bincount(runs)
    sure = (totals > _SURE * noise * np.sqrt(lengths)) & (totals > _FAINT * shares.sum())
    lit = np.flatnonzero(sure[runs] & (runs > 0))
    if not lit.size:
        return None
    held = shares[lit[0] : lit[-1] + 1]

    def rise(shares: Floats) -> float:
        """Where an abrupt start would have let in as much light."""
        return 3.5 - min(shares[:4].sum() / (shares[4:8].mean() + 1e-30), 4) if len(held) > 8 else 0

    return lit[0] + rise(held), lit[-1] - rise(held[::-1])


def place_bands(
    curve: Curve,
    light: tuple[float, float],
    grid: float,
    bands: int | None,
    wavelengths: WavelengthsLike | None,
) -> Floats:
    """Each band's position. Unless each is given, the first is whole pixels from `grid`.

    Bands that are chosen here lie a whole step apart, and share the `light` between them.
    """
    low, high = light
    if wavelengths is not None:
        listed = count_wavelengths(wavelengths)
        nm = np.sort(resolve_wavelengths(wavelengths, (listed and (bands or listed)) or 2))
        if nm[0] < curve.lines.min() / 2 or nm[-1] > 2 * curve.lines.max():
            raise InputError(
                f"The lines, {curve.lines.min():g} to {curve.lines.max():g} nm, say too little of "
                f"{nm[0]:g} to {nm[-1]:g} nm. Add a line nearer the range's end."
            )
        if listed:
            check_bands(listed)
            return curve.place(nm)
        low, high = curve.place(nm)
    if high - low < MIN_BANDS - 1:
        raise InputError(
            f"The range is dispersed over only {high - low:.1f} px, too few for {MIN_BANDS} bands."
        )
    step: float = min(max(round((high - low) / NETWORK_BANDS), 1), _WIDEST_STEP)
    step = max(step, math.ceil((high - low) / (MAX_BANDS - 1)))
    ends = wavelengths is not None
    if bands:
        check_bands(bands)
        step = (high - low) / (bands - ends)
        step = round(step) if abs(step - round(step)) * bands < 1 else step
    count = bands or max(round((high - low) / step) + ends, MIN_BANDS)
    first = (low + high - step * (count - 1)) / 2
    return grid + round(first - grid) + step * np.arange(count, dtype=float)
