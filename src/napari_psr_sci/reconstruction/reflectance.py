"""A cube over the white reference, with its errors carried through."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.instrument import Instrument, White
from napari_psr_sci.core.known_spectrum import KnownSpectrum
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.core.wavelengths import resolve_wavelengths
from napari_psr_sci.errors import InputError
from napari_psr_sci.method.solution import BAND_FACTOR
from napari_psr_sci.reconstruction.known_spectra import at_bands
from napari_psr_sci.settings import Settings


def reference(capture: Capture, region: Region | None) -> White | None:
    """The white reference of a region, if the capture asks for a ratio."""
    if capture.ratio is None:
        return None
    instrument, white = capture.instrument, capture.instrument.white
    if white is None:
        raise InputError(
            f"{capture.ratio.capitalize()} needs a profile that was calibrated with a white frame "
            "(psr-sci calibrate --white, or the Calibrate widget)."
        )
    if instrument.geometry is None or instrument.geometry.bands != len(white.spectrum):
        raise InputError(
            f"The profile's white reference is for its own {len(white.spectrum)} bands. "
            f"For {capture.ratio} with others, calibrate again with those."
        )
    if region is None:
        return white
    top, left, bottom, right = (max(edge, 0) for edge in vars(region).values())
    return replace(white, shading=white.shading[top:bottom, left:right])


def under_lamp(settings: Settings, white: White, instrument: Instrument) -> Settings:
    """With known spectra, which are fractions of the white, as the camera sees them."""
    bands, nm = len(white.spectrum), instrument.wavelengths
    known = at_bands(settings, None if nm is None else resolve_wavelengths(nm, bands), bands)
    if known is None:
        return settings
    seen = [each for each in known * np.nan_to_num(white.spectrum) if each.max() > 0]
    if not seen:
        raise InputError("None of the known spectra has any light in the lamp's bands.")
    return replace(settings, spectra=[KnownSpectrum("", None, each.tolist()) for each in seen])


def ratio(cube: Floats, white: White | None) -> Floats:
    return cube if white is None else cube / white.spectrum[:, None, None] / white.shading


def divided(result: Reconstruction, white: White, quantity: str) -> Reconstruction:
    """Every array that was in the cube's units becomes a fraction of the white."""
    cube, lit = ratio(result.cube, white), np.isfinite(white.spectrum)
    interval = np.hypot(
        ratio(result.interval, white), BAND_FACTOR * white.error[:, None, None] * cube
    )
    # The maps are means over the bands, in which each band's share is that of its interval.
    before = np.einsum("byx,byx->yx", result.interval, result.interval) / len(lit)
    growth = np.sqrt(np.mean(interval[lit] ** 2, 0) / np.maximum(before, 1e-30))
    report = [f"The cube is {quantity}: 1 is the white frame, at the same exposure."]
    if not lit.all():
        names = np.arange(len(lit)) if result.wavelengths is None else result.wavelengths
        listed = ", ".join(f"{each:.0f}" for each in names[~lit])
        unit = "" if result.wavelengths is None else " nm"
        report.append(f"The lamp leaves these bands dark, and they are missing: {listed}{unit}.")
    if (spectra := result.spectra) is not None:
        spectra = spectra / white.spectrum
        spectra /= np.linalg.norm(spectra[:, lit], axis=1, keepdims=True)
    return replace(
        result,
        spectra=spectra,
        cube=cube,
        prediction=ratio(result.prediction, white),
        interval=interval,
        uncertainty=result.uncertainty * growth,
        spread=None if result.spread is None else result.spread * growth,
        report=[*result.report, *report],
        provenance=result.provenance | {"quantity": quantity},
    )
