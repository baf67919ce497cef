"""The spikes of a scene's mean spectrum: a lamp's lines, a dye's peak or a filter's notch.

The networks expect smooth spectra. With the spikes as a `BandMap`'s gains, they see one.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.method.problem import NETWORK_BANDS

_SMOOTH = 1.9
"""The deviation, in the networks' bands, of the Gaussian whose blur is smooth enough for them."""
_LEAST_SPIKES = 0.075
"""The RMS of the gains' logarithm, weighed by each band's light, below which they do not help."""
_FLOOR = 0.01
_LEAST_GAIN = 0.65
"""A dip in the mean spectrum may hold a rare dye, which a lower gain would hide."""
_LEFT_BY_A_LAMP = 0.5
"""The most of a scene's spikes that its lamp leaves unexplained."""


def spiky_gains(spectrum: Array, gains: Array) -> Array | None:
    """`gains` times the spikes that they leave in a spectrum, or None if those are slight."""
    spikes, size = _spikes(spectrum, gains)
    return gains * spikes if size >= _LEAST_SPIKES else None


def sharpened(spectrum: Array, gains: Array) -> Array:
    """`gains` with half of the spikes that they leave, however slight. Some of those are noise."""
    sharper: Array = gains * _spikes(spectrum, gains)[0] ** 0.5
    return sharper


def lamp_gains(spectrum: Array, known: Array | None) -> Array | None:
    """The spikes of the first known spectrum that explains this one's, if there is any."""
    even = np.ones(len(spectrum))
    most = _LEFT_BY_A_LAMP * _spikes(spectrum, even)[1]
    lamps = (spiky_gains(each, even) for each in (() if known is None else known))
    return next((g for g in lamps if g is not None and _spikes(spectrum, g)[1] < most), None)


def _spikes(spectrum: Array, gains: Array) -> tuple[Array, float]:
    """The spikes that `gains` leave in a spectrum, as factors, and their size."""
    spectrum = np.maximum(spectrum, 0)
    if not spectrum.sum() > 0:
        return np.ones(len(spectrum)), 0.0
    seen = spectrum / gains
    seen = np.maximum(seen, _FLOOR * seen.mean())
    width = _SMOOTH * len(seen) / NETWORK_BANDS
    smooth = ndimage.gaussian_filter1d(seen, width, mode="nearest", truncate=2.5)
    spikes = np.maximum(seen / smooth, np.minimum(_LEAST_GAIN / gains, 1))
    return spikes, float(np.average(np.log(spikes) ** 2, weights=spectrum) ** 0.5)
