"""Whether the instrument, as it now stands, explains the snapshot and can resolve its bands."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import linalg

from napari_psr_sci.calibration import spectrum
from napari_psr_sci.calibration.light import Light
from napari_psr_sci.calibration.orientation import NOT_FOUND
from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.calibration.repeats import count_twins, self_correlation
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.physics.measurement import Measurement

_LEAST_SHARE = 0.7
"""Of the mask's contrast. Real captures show 0.8 to 1 of it once they are calibrated."""
_MOST_STRAY = 0.025
"""Of the snapshot's brightness, unless half its noise is more."""
_BLURRED_END, _LINE_REACH = 0.95, 2.5
"""Pixels."""
_FEW_SATURATED = 1e-3
_GUESSED = 1.3
"""The distrust of a spectrum that is all guessed: one band may hold the light of all its twins."""


def check_fit(given: Given, state: Prepared) -> Prepared:
    """Light may fall where no band is, or show less of the mask's pattern than it should."""
    light, measurement = state.light, state.measurement
    if light is None or NOT_FOUND in state.warnings:
        return replace(state, distrust=1.0)
    confined = light.confined(np.array(measurement.shifts)) if len(measurement.mask) == 1 else light
    # Where the bands miss much of the finest detail, their own shares come out too low.
    share, error = (confined if confined.explained() > 0.75 * light.explained() else light).total()
    # Under a mask that repeats, each band's light seems to fall in several places.
    placed = len(measurement.mask) == 1 and not count_twins(measurement).any()
    stray = _stray(light, measurement) if placed else 0.0
    moved = "The mask may have moved, or be another's: reconstruct with calibration on."
    unchecked = not given.settings.calibrate
    if stray > max(_MOST_STRAY, 0.5 * state.noise) or (
        placed and _overflows(light, state.geometry)
    ):
        state = state.warning(
            f"The geometry ({state.geometry}) does not explain this snapshot: more light than the "
            "noise allows falls where it has no band, so the cube may be false. Check the step, "
            "or give each band's shift if the dispersion is uneven." + f" {moved}" * unchecked
        )
    elif share + 2 * error < _LEAST_SHARE:
        linear = "Check that the mask is this snapshot's, and that its values are linear in light."
        state = state.warning(
            f"The mask does not explain this snapshot, which shows only {max(share, 0):.0%} of its "
            f"contrast, so the cube may be false. {moved if unchecked else linear}"
        )
    else:
        return state
    return replace(state, distrust=float(np.clip(np.hypot(1 - min(share, 1), 8 * stray), 0.4, 1)))


def check_code(given: Given, state: Prepared) -> Prepared:
    """Bands that see the same pattern cannot be told apart, however well the cube fits."""
    twins = count_twins(state.measurement)
    if not twins.any():
        return state
    guessed = float(np.mean(twins / (twins + 1)))
    state = replace(state, distrust=max(state.distrust, _GUESSED * guessed))
    return state.warning(
        f"The mask repeats along the dispersion, so {np.count_nonzero(twins)} of the {len(twins)} "
        "bands share their code with another, and their spectra are partly guessed. "
        "Use a mask that does not repeat within the dispersion's length."
    )


def check_saturation(given: Given, state: Prepared) -> Prepared:
    saturated = state.measurement.saturated
    lit = np.count_nonzero(state.measurement.snapshot > 0.1 * state.measurement.rms)
    if saturated is None or saturated.sum() < _FEW_SATURATED * lit:
        return state
    return state.warning(
        f"The snapshot is saturated in {saturated.sum()} pixels ({saturated.mean():.1%}). There "
        "the cube is only known to be at least that bright. Shorten the exposure or dim the light."
    )


def _overflows(light: Light, geometry: Geometry) -> bool:
    """Whether light surely falls past the first or the last band."""
    shifts = geometry.shifts
    step = max(shifts[1], 1.0)
    ends = spectrum.ends(light, step, spectrum.comb_phase(light, step) if geometry.step else None)
    found = light.total()[0] > 0.5
    return (
        found and ends is not None and max(-ends[0], ends[1] - shifts[-1]) > step / 2 + _BLURRED_END
    )


def _stray(light: Light, measurement: Measurement) -> float:
    """The RMS, over the brightness, that surely lies in light which the bands cannot imitate."""
    mask = measurement.mask[0]
    covariance = (
        linalg.toeplitz(self_correlation(mask, len(light.offsets))) * mask.var() / mask.mean() ** 2
    )
    strengths, modes = np.linalg.eigh(covariance)
    root = modes * np.sqrt(strengths.clip(0))
    shifts = np.array(measurement.shifts)
    if measurement.spectrum is not None:
        # A line may lie anywhere between two bands, and be sharper or softer than the mask's file.
        beside = np.abs(light.offsets[:, None] - spectrum.lines(light)) < _LINE_REACH
        shifts = np.r_[shifts, light.offsets[beside.any(1)]]
    bands = linalg.orth(root.T @ light.mixing(shifts))
    values, errors = light.sums(root.T - bands @ (bands.T @ root.T))
    return float(np.sqrt(max(values @ values - 3 * errors @ errors, 0)))
