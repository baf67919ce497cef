"""The spectra that a user knows, from a file or a plot to a capture's bands."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.known_spectrum import SpectrumLike
from napari_psr_sci.core.wavelengths import resampling_matrix
from napari_psr_sci.errors import InputError
from napari_psr_sci.settings import Settings

_MOST = 16
_FADED = 0.1
"""Of its peak: a spectrum that ends below this is taken to be dark beyond."""


def with_spectra_read(settings: Settings) -> Settings:
    """With the spectra themselves in place of their file."""
    if isinstance(settings.spectra, str | os.PathLike):
        return replace(settings, spectra=io.read_spectra(settings.spectra))
    return settings


def at_bands(settings: Settings, wavelengths: Floats | None, bands: int) -> Floats | None:
    """``(K, B)``, each of length 1. Those that are dark in all the bands are left out."""
    spectra = with_spectra_read(settings).spectra
    if spectra is None:
        return None
    assert isinstance(spectra, Sequence)
    assert not isinstance(spectra, str)
    if len(spectra) > _MOST:
        raise InputError(f"Give at most {_MOST} known spectra; got {len(spectra)}.")
    values = np.array([_resampled(each, wavelengths, bands) for each in spectra])
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    if not (lit := lengths[:, 0] > 0).any():
        raise InputError("None of the known spectra has any light in the capture's bands.")
    unit: Floats = (values[lit] / lengths[lit]).astype(np.float32)
    return unit


def _resampled(spectrum: SpectrumLike, wavelengths: Floats | None, bands: int) -> Floats:
    name, values = spectrum.name, np.array(spectrum.values) / np.abs(spectrum.values).max()
    if spectrum.wavelengths is None:
        if len(values) != bands:
            raise InputError(
                f"The known spectrum {name} has {len(values)} values and no wavelengths, "
                f"but the capture has {bands} bands."
            )
        return np.asarray(values)
    if wavelengths is None:
        raise InputError("To use known spectra, give the capture's wavelengths.")
    nm, slack = np.array(spectrum.wavelengths), np.ptp(wavelengths) / (bands - 1) / 2
    below, above = wavelengths < nm.min() - slack, wavelengths > nm.max() + slack
    for beyond, end in (below, nm.argmin()), (above, nm.argmax()):
        if beyond.any() and values[end] > _FADED:
            raise InputError(
                f"The known spectrum {name} covers {nm.min():g} to {nm.max():g} nm and does not "
                f"fade there, but the capture covers {wavelengths.min():g} to "
                f"{wavelengths.max():g} nm."
            )
    return np.where(below | above, 0, resampling_matrix(nm, wavelengths) @ values)
