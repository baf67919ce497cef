"""Joining an aligned guide to the unguided cube of one strip."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from napari_psr_sci.reconstruction.guide.filters import blur, grown, ramp
from napari_psr_sci.reconstruction.guide.fitting import GlobalFit, brightened, fit_locally, refit
from napari_psr_sci.reconstruction.guide.focusing import focused
from napari_psr_sci.reconstruction.guide.judging import (
    error_variance,
    held_out_residual,
    refuted,
    shown_pixels,
)
from napari_psr_sci.reconstruction.guide.scene import Unguided
from napari_psr_sci.reconstruction.guide.screening import screened

_FALSE, _REACH = (0.45, 0.65), 3
"""The false shares of a change at which a doubtful part is set aside, and the pixels around it."""
_REFUTED = (0.2, 0.9)
"""The false shares at which the unguided cube starts to come back, and at which it stands."""
_WORSE = (0.6, 1.6)
"""The same for the guided cube's squared error over the unguided one's."""


@dataclass(frozen=True)
class Fused:
    cube: Tensor
    std: Tensor
    share: Tensor
    """``(1, 1, H, W)``: the guide's part in each pixel. At 0 the unguided cube stands."""
    blur: float
    """The guide's, relative to the scene's, as in `Focused`."""


def fuse(scene: Unguided, guide: Tensor, usable: Tensor) -> Fused:
    """`guide` is ``(1, C, H, W)`` light, and `usable` is 1 where that is known."""
    seen, grey = screened(scene, guide, usable), guide.shape[1] == 1
    focus = focused(scene, seen, usable)
    if focus.blur:
        seen = screened(scene, focus.guide, usable)
    fit = GlobalFit(scene, usable * (1 - seen.doubt), grey)
    maps = fit.maps(seen.trusted(usable))
    spectra = fit.spectra(maps)
    cube = fit.cube(maps, spectra, usable)

    # The spectra are too few to follow any one place, so each pixel is as good as held out.
    false = ramp(refuted(scene, cube, scene.problem.residual(cube)), *_FALSE)
    trust = usable * (1 - seen.doubt * blur(grown(false * seen.doubt, _REACH), 1))
    guide, shown = seen.trusted(trust), shown_pixels(scene)
    maps = fit.maps(guide)
    cube = refit(scene, fit.cube(maps, spectra, trust), maps * trust)
    cube = fit_locally(scene, cube, guide, trust, shown)

    residual = held_out_residual(scene, cube, shown)
    variance = error_variance(scene, cube, residual, grey, focus.lost)
    ours, theirs = blur(torch.cat([variance.mean(1, True), scene.error**2], 1), 3).split(1, 1)
    false = ramp(refuted(scene, cube, residual), *_REFUTED)
    kept = 1 - torch.maximum(false, ramp(ours / (theirs + 1e-12), *_WORSE))
    # This comes after the judge, since it undoes some of the fit to the snapshot.
    sure = trust * (1 - torch.maximum(false, seen.oddness))
    cube = brightened(torch.lerp(scene.cube, cube, kept), guide, sure)
    variance = torch.lerp(scene.std.square(), variance, kept * trust)
    return Fused(cube, variance.sqrt_(), kept * trust, focus.blur)
