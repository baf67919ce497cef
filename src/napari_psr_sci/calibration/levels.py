"""The camera's black level and noise level, read from the snapshot itself."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.calibration.tiles import Tiles
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.physics.measurement import Measurement

_SMOOTHING = 3
_QUIET = 0.1
_QUIET_BIAS = 0.93
"""What that quantile of the tiles reads on pure noise of level 1."""
_LEAST_NOISE = 0.009
"""A cube's own grain can read this high. Ignoring real noise below it costs under 0.2 dB."""


def read_levels(given: Given, state: Prepared) -> Prepared:
    """Take off the black level, and read the noise, unless the settings give them."""
    settings, measurement = given.settings, state.measurement
    if settings.black_level is not None:
        black = settings.black_level / state.unit
    else:
        black = estimate_black_level(measurement) if settings.calibrate else 0.0
    measurement = measurement.less(black)
    noise = estimate_noise(measurement) if settings.noise is None else settings.noise
    # Light that was read with another black level has the wrong total.
    state = replace(state, light=None) if black and settings.black_level is not None else state
    return replace(state, measurement=measurement, black_level=black * state.unit, noise=noise)


def estimate_black_level(measurement: Measurement) -> float:
    """What the sensor reads where no light falls; 0 unless it is clearly something else."""
    smooth = ndimage.gaussian_filter(measurement.snapshot, _SMOOTHING, truncate=3)
    # Brightness cannot be judged below zero, so the snapshot is lifted to there first.
    lift = min(float(smooth.min()), 0.0)
    level, error, darkest = _darkest_intercept(measurement.less(lift))
    level, darkest = level + lift, darkest + lift
    if level < 0:
        level = min(max(level, darkest), 0.0)
    if abs(level) > 2 * error:
        level = _background(measurement, smooth, level)
    least = max(4 * error, 2e-3 * measurement.less(level).rms)
    return level if abs(level) > least else 0.0


def _darkest_intercept(measurement: Measurement) -> tuple[float, float, float]:
    """The black level, its error, and a value that it cannot be much below.

    Light is coded by the mask and a black level is not. So the darkest pixels are regressed on
    the light expected there, and the intercept is taken. Brightness comes from the other rows,
    or pixels would be chosen for their own noise. The light expected beside them is regressed on
    too, since blur and a continuous spectrum carry some of it over.
    """
    usable = measurement.valid
    if measurement.gaps is not None:
        gaps = replace(measurement, mask=measurement.gaps[None].astype(np.float32))
        guessed = gaps.flat_response() > 0
        usable = usable & ~guessed if guessed.mean() < 0.9 else usable
    rows, brightness = np.arange(len(usable)), np.zeros(usable.shape, np.float32)
    for half in (rows[::2], rows[1::2]):
        others = np.where(half ^ 1 < len(rows), half ^ 1, half - 1)
        brightness[half] = measurement.rows(others).brightness() if half.size else 0
    flat = measurement.flat_response()
    beside = ndimage.correlate1d(flat, [0.5, 0, 0.5], mode="constant")
    light, spill = ((brightness.clip(0) * each)[usable] for each in (flat, beside))
    count = min(max(200, light.size // 200), light.size)
    darkest = np.argpartition(light + spill / 2, count - 1)[:count]
    seen = measurement.snapshot[usable][darkest].astype(float)
    design = np.stack([np.ones(count), light[darkest], spill[darkest]], 1)
    inverse = np.linalg.pinv(design)
    fitted = inverse @ seen
    error = np.sqrt(inverse[0] ** 2 @ (seen - design @ fitted) ** 2)
    return float(min(fitted[0], seen.mean())), float(error), float(np.quantile(seen, 0.1))


def _background(measurement: Measurement, smooth: Floats, level: float) -> float:
    """Under a sparse scene the level shows in most pixels, and their median gives it far better."""
    around = measurement.snapshot[smooth <= np.median(smooth)]
    noise = around.std() / (2 * np.sqrt(np.pi) * _SMOOTHING)
    empty = (np.abs(smooth - level) < 4 * noise) & measurement.valid
    return (
        float(np.median(smooth[empty]))
        if empty.mean() > 0.4 and abs(around.mean() - level) < 2.5 * noise
        else level
    )


def estimate_noise(measurement: Measurement) -> float:
    """The RMS of the sensor's noise, over the RMS of the snapshot.

    A third difference along the dispersion cancels every smooth spectrum, the tile model takes
    out most of what is left, and the quieter tiles then show the noise alone.
    """
    along = np.zeros(3 * measurement.gap + 1)
    along[:: measurement.gap] = 1, -3, 3, -1
    taps = np.outer([1, -1], along)
    tiles = Tiles(measurement, taps / np.linalg.norm(taps), least_light=0.05)
    variance = tiles.fit(measurement.mask).variance.numpy() / measurement.rms**2
    light = tiles.light.numpy().clip(1e-6) / measurement.snapshot.clip(0).mean()
    # The lower envelope of variance against light, by quantile regression on their logarithms.
    shot_share = np.linspace(0, 1, 11)[:, None]
    ratios = np.log(variance / (shot_share * light + 1 - shot_share))
    envelopes = np.quantile(ratios, _QUIET, axis=1)
    above = ratios - envelopes[:, None]
    best = np.argmin(np.maximum(_QUIET * above, (_QUIET - 1) * above).sum(1))
    level = float(np.exp(envelopes[best] / 2) / _QUIET_BIAS)
    return level if level >= _LEAST_NOISE else 0.0
