"""A mask's file that is not linear in light, as a tone curve or overexposure leaves it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from napari_psr_sci.calibration.clipping import unclipped
from napari_psr_sci.calibration.mask_fit import Fitted
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.physics.measurement import Measurement

_FEWEST_TILES, _ROUNDS, _RIDGE = 30, 2, 100
_LEAST_GAIN = 0.005
"""In the tiles' misfit, of the curve's square term. A linear file reads up to half of it."""


def linearised(measurement: Measurement, fitted: Fitted) -> Floats | None:
    """The measurement's mask, put right by a curve and then where it was clipped.

    None if it is linear already, or is no 2-D mask.
    """
    mask, file, tiles = fitted.mask, fitted.sharp, fitted.tiles
    if file is None or tiles is None or len(mask) > 1 or len(tiles.top) < _FEWEST_TILES:
        return None
    opening = float(np.quantile(file[0, ::3, ::3], 0.99))
    values = (file / opening).clip(0, 1)
    # Each term is 0 where the mask is closed, and where it is open.
    bend = values * (1 - values)
    terms = opening * np.stack([bend, bend * (1 - 2 * values), values**8 - values])
    terms = np.stack([fitted.blur.apply(each) for each in terms]) if fitted.blur else terms
    # A blur that was fitted roughly leaves the contrast wrong, which is no sign of a curve.
    # The contrast serves only that test: if it were fitted, clipping would pass for a pedestal.
    terms = np.stack([mask - mask.mean(), *terms])
    for done in range(_ROUNDS):
        fit = tiles.fit(mask)
        light = [torch.einsum("tb,tbyx->tyx", fit.spectra, tiles.bands(each)) for each in terms]
        changes = tiles.observe(torch.stack(light, 1))
        gram, pull = (each.sum(0) for each in fit.normal_equations(changes))
        gram += _RIDGE * torch.eye(len(pull))
        straight, bent = (pull[:n] @ torch.linalg.solve(gram[:n, :n], pull[:n]) for n in (1, 2))
        if not done and bent - straight <= _LEAST_GAIN * tiles.pixels:
            return None
        weights = torch.linalg.solve(gram[1:, 1:], pull[1:])
        mask = mask + np.tensordot(weights.float().numpy(), terms[1:], 1)
    restored = unclipped(replace(measurement, mask=mask), file / opening, opening)
    return mask if restored is None else restored
