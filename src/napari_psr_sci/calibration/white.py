"""The white reference: the lamp's spectrum and its unevenness, from a snapshot of a white tile.

A white scene is one spectrum times one smooth image. Fitting those few numbers leaves almost no
noise in them, whereas dividing by a reconstructed cube would add its errors to every result.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import scipy  # Its slow subpackages load on first use.
from numpy.polynomial.legendre import legvander
from scipy import ndimage

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.core.instrument import White
from napari_psr_sci.errors import InputError
from napari_psr_sci.physics.measurement import Measurement

_DEGREE, _ROWS, _COARSE = 6, 160, 3
_DARK, _VAGUE = 0.03, 0.25
"""A band is dark below this share of the brightest, or past this relative error."""
_UNLIT = 0.1
_MOST_MISFIT = 0.1
"""Of the brightness, once noise and the mask's own faults are smoothed away."""


def fit_white(measurement: Measurement, name: str) -> White:
    """A canonical reference in the measurement's units, with no value marked as missing."""
    height, width = measurement.mask.shape[1:]
    pairs = np.unique(np.linspace(0, height - 2, _ROWS // 2).astype(int))
    rows = np.stack([pairs, pairs + 1], 1).ravel()
    seen = measurement.rows(rows)
    down, along = (legvander(np.linspace(-1, 1, side), _DEGREE) for side in (height, width))
    terms = [(i, j) for i in range(_DEGREE + 1) for j in range(_DEGREE + 1 - i)]
    shading = np.ones((height, width), np.float32)
    for _ in range(2):
        spectrum, error = _fit_spectrum(measurement, shading)
        if not spectrum.max() > 0:
            raise InputError(f"{name} does not show the mask's pattern, so it is no white frame.")
        columns = [_snapshot(seen, spectrum, each[None]) for each in along.T]
        design = np.stack([(down[rows, i, None] * columns[j])[seen.valid] for i, j in terms], 1)
        gram = design.T @ design
        weights = np.zeros((_DEGREE + 1, _DEGREE + 1))
        # The ridge tames the corners of a round field, where nothing is seen.
        weights[tuple(zip(*terms, strict=True))] = np.linalg.solve(
            gram + 1e-7 * gram[0, 0] * np.eye(len(gram)), seen.snapshot[seen.valid] @ design
        )
        shading = (down @ weights @ along.T).astype(np.float32)
    made = _snapshot(seen, spectrum, shading[rows])
    miss = ndimage.uniform_filter((seen.snapshot - made) * seen.valid, (2, 9))
    if (misfit := np.sqrt(np.mean(miss**2) / np.mean(made**2))) > _MOST_MISFIT:
        raise InputError(
            f"{name} is not an even white: it differs from one by {misfit:.0%}. "
            "The white tile or the empty slide must fill the view, and the bands must cover "
            "all of its light."
        )
    level = np.average(shading, weights=measurement.mask.mean(0).clip(0))
    return White(spectrum * level, error / np.maximum(spectrum, 1e-9), shading / level)


def for_instrument(white: White, mask: Floats, geometry: Geometry, unit: float) -> White:
    """The reference as a profile holds it: the user's way up and units, and NaN where dark."""
    dark = (white.spectrum < _DARK * white.spectrum.max()) | (white.error > _VAGUE)
    passed = ndimage.maximum_filter(mask.mean(0), 15) * white.shading
    shading = np.where(passed > _UNLIT * np.quantile(passed, 0.9), white.shading, np.nan)
    return White(
        np.where(dark, np.nan, white.spectrum * unit).astype(np.float32),
        np.minimum(white.error, 1).astype(np.float32),
        np.ascontiguousarray(geometry.from_canonical(shading), np.float32),
    )


def _snapshot(seen: Measurement, spectrum: Floats, shading: Floats) -> Floats:
    lit = (seen.mask * shading).astype(np.float32)
    return replace(seen, mask=lit, spectrum=spectrum).flat_response()


def _fit_spectrum(whole: Measurement, shading: Floats) -> tuple[Floats, Floats]:
    """From the coarse pattern across the rows.

    A wrong shading hardly changes it, and nor does a focus that varies with the wavelength.
    """
    height = len(whole.valid)
    centres = np.linspace(0, height - 1, min(height // (2 * _COARSE), _ROWS)).astype(int)
    apart = (np.arange(height) - centres[:, None]) / _COARSE
    bells = np.exp(-(apart**2) / 2) * (np.abs(apart) < 3)
    slopes = bells * (apart - np.average(apart, 1, bells, keepdims=True))
    slopes = slopes.astype(np.float32)
    usable = np.abs(slopes) @ ~whole.valid < 0.1
    coarse = replace(whole, mask=slopes @ (whole.mask * shading))
    bands = np.eye(len(whole.shifts))
    design = np.stack([_snapshot(coarse, band, np.ones(1))[usable] for band in bands], 1)
    target = (slopes @ whole.snapshot)[usable]
    gram = design.T.astype(float) @ design
    gram += 1e-6 * (gram.trace() / len(gram) + 1e-30) * bands
    root = np.linalg.cholesky(gram)
    spectrum = scipy.optimize.nnls(root.T, np.linalg.solve(root, target @ design))[0]
    variance = np.mean((target - design @ spectrum) ** 2)
    return spectrum, np.sqrt(variance * np.linalg.inv(gram).diagonal())
