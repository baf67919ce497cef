"""Telling apart the geometries that give a snapshot the same width."""

from __future__ import annotations

from dataclasses import replace

from napari_psr_sci.calibration.mask_fit import fit_mask
from napari_psr_sci.calibration.placement import Placement
from napari_psr_sci.calibration.search import comb_strength, dispersion_profile
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.physics.measurement import Measurement

_COMB = 0.9
_CLEAR = 0.4


def choose_step(
    measurement: Measurement, options: list[Geometry], start: Placement | None
) -> tuple[Geometry, list[str]]:
    """Choose among geometries of one span. Separate bands lay the mask down as a comb.

    With no clear comb, the step that explains the snapshot best is taken. But a real prism's
    light is continuous, so step 1 always suits it a little better. There the commonest is kept.
    """
    if len(options) == 1:
        return options[0], []
    steps = {int(option.step or 0): option for option in options}
    placed = replace(measurement, mask=(start or Placement()).apply(measurement.mask, order=1))
    profile = dispersion_profile(placed)
    # A single spectral line looks like a comb of any period; a real comb fits only its own.
    for step in sorted(steps.keys() - {1}, reverse=True):
        if comb_strength(profile, step) - comb_strength(profile, 1.22 * step) > _COMB:
            return steps[step], []
    if start is not None:
        fits = {s: fit_mask(replace(measurement, shifts=g.shifts), start) for s, g in steps.items()}
        best = min(fits, key=lambda step: fits[step].misfit - 0.012 * step**2)
        first, second = sorted(fit.misfit for fit in fits.values())[:2]
        exact = fits[best].blur is None and fits[best].placement.whole
        if best > 1 or exact or second - first > _CLEAR:
            return steps[best], []
    others = " or ".join(f"{option.bands} at step {option.step:g}" for option in options[1:])
    return options[0], [f"The data does not settle the step; the shapes also fit {others}."]
