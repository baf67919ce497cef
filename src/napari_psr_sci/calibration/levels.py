"""The camera's black level and noise level, read from the snapshot itself."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_psr_sci.calibration.tiles import Tiles
from napari_psr_sci.physics.measurement import Measurement

_QUIET = 0.1
_QUIET_BIAS = 0.93
"""What that quantile of the tiles reads on pure noise of level 1."""
_LEAST_NOISE = 0.009
"""A cube's own grain can read this high. Ignoring real noise below it costs under 0.2 dB."""


def estimate_black_level(measurement: Measurement) -> float:
    """What the sensor reads where no light falls; 0 unless that is clearly above zero.

    Light is coded by the mask and a black level is not. So the darkest pixels are regressed on
    the light expected there, and the intercept is taken.
    """
    usable = measurement.valid
    if measurement.gaps is not None:
        guessed = (
            replace(measurement, mask=measurement.gaps[None].astype(np.float32)).flat_response() > 0
        )
        usable = usable & ~guessed if guessed.mean() < 0.9 else usable
    light = (measurement.brightness() * measurement.flat_response())[usable]
    count = min(max(200, light.size // 200), light.size)
    darkest = np.argpartition(light, count - 1)[:count]
    seen = measurement.snapshot[usable][darkest].astype(float)
    design = np.stack([np.ones(count), light[darkest]], 1)
    inverse = np.linalg.pinv(design)
    fitted = inverse @ seen
    error = np.sqrt(inverse[0] ** 2 @ (seen - design @ fitted) ** 2)
    level = float(min(fitted[0], seen.mean()))
    return level if level > max(4 * error, 2e-3 * _rms(measurement)) else 0.0


def estimate_noise(measurement: Measurement) -> float:
    """The RMS of the sensor's noise, over the RMS of the snapshot.

    A third difference along the dispersion cancels every smooth spectrum, the tile model takes
    out most of what is left, and the quieter tiles then show the noise alone.
    """
    along = np.zeros(3 * measurement.gap + 1)
    along[:: measurement.gap] = 1, -3, 3, -1
    taps = np.outer([1, -1], along)
    tiles = Tiles(measurement, taps / np.linalg.norm(taps), least_light=0.05)
    variance = tiles.fit(measurement.mask).variance.numpy() / _rms(measurement) ** 2
    light = tiles.light.numpy().clip(1e-6) / measurement.snapshot.clip(0).mean()
    # The lower envelope of variance against light, by quantile regression on their logarithms.
    shot_share = np.linspace(0, 1, 11)[:, None]
    ratios = np.log(variance / (shot_share * light + 1 - shot_share))
    envelopes = np.quantile(ratios, _QUIET, axis=1)
    above = ratios - envelopes[:, None]
    best = np.argmin(np.maximum(_QUIET * above, (_QUIET - 1) * above).sum(1))
    level = float(np.exp(envelopes[best] / 2) / _QUIET_BIAS)
    return level if level >= _LEAST_NOISE else 0.0


def _rms(measurement: Measurement) -> float:
    return float(np.sqrt(np.mean(np.square(measurement.snapshot, dtype=float))))
