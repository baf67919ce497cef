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
_FLOOR, _LEAST_GAIN = 0.01, 0.05


def spiky_gains(spectrum: Array, gains: Array) -> Array | None:
    """`gains` times the spikes that they leave in a spectrum, or None if those are slight."""
    spectrum = np.maximum(spectrum, 0)
    if not spectrum.sum() > 0:
        return None
    seen = spectrum / gains
    seen = np.maximum(seen, _FLOOR * seen.mean())
    width = _SMOOTH * len(seen) / NETWORK_BANDS
    smooth = ndimage.gaussian_filter1d(seen, width, mode="nearest", truncate=2.5)
    spikes = np.maximum(seen / smooth, _LEAST_GAIN)
    if np.average(np.log(spikes) ** 2, weights=spectrum) < _LEAST_SPIKES**2:
        return None
    spiky: Array = gains * spikes
    return spiky
