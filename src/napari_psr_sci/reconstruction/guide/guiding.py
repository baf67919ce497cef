"""From an unguided solution and a picture to the guided solution, as a `Job`."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from napari_psr_sci import io
from napari_psr_sci.calibration.prepared import Prepared
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.guide import GuidePlacement
from napari_psr_sci.method.mosaic import Mosaic
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.solution import BAND_FACTOR, Solution
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction.guide.fusion import fuse
from napari_psr_sci.reconstruction.guide.picture import Picture, read_guide
from napari_psr_sci.reconstruction.guide.placing import Canvas, place
from napari_psr_sci.reconstruction.guide.scene import Unguided, mean_square
from napari_psr_sci.reconstruction.strips import cut
from napari_psr_sci.reconstruction.window import Window

FUSING = "Adding the guide's detail"
_STRIP_VALUES = 7.5e6
"""Arrays past 32 MB are mapped afresh each time, which costs more than the strips' overlap."""
_ALIGNING_SHARE = 0.7
_LEAST_GAIN = 0.4
"""In dB. A guide that promises less is left out."""


@dataclass(frozen=True, eq=False)
class Guided:
    """What came of a guide."""

    solution: Solution
    """With a new cube, error map, band and residual; the one given, if the guide was left out."""
    report: list[str]
    warnings: list[str]
    placement: GuidePlacement | None = None
    """None if the guide was left out, as are the next two."""
    aligned: Floats | None = None
    """``(channel, y, x)``: its light on the exported cube's pixels; NaN if unknown or saturated."""
    share: Floats | None = None
    """``(y, x)``: its part in each of them. At 0 the unguided cube stands."""
    gain: float = 0.0
    """The fall of the expected error, in dB."""


def with_guide(
    guide: io.PathLike | Array | Picture,
    prepared: Prepared,
    window: Window,
    problem: Problem,
    solution: Solution,
    placement: GuidePlacement | None = None,
    guess: Array | None = None,
) -> Job[Guided]:
    """Improve the `solution` of a window's `problem`, which is on the CPU and is not changed.

    A stored `placement` spares the registration, if it still fits. Without one, the search starts
    from a `guess`: a matrix that takes the guide's ``(y, x, 1)`` to the whole cube's ``(y, x)``.
    """
    picture, problem = read_guide(guide), problem.with_mask(_mask(solution, problem))
    canvas = Canvas(prepared, window, problem, solution)
    placing = place(canvas, picture, placement, guess)
    placed = yield from relay(placing, lambda event: event.within(0, _ALIGNING_SHARE))
    if placed is None:
        return _left_out(
            solution,
            picture,
            "it could not be aligned with the snapshot. Check that it shows the same scene, "
            "with 0.5 to 4 of its pixels to the cube's one",
        )
    found, light, usable = placed.placement, placed.light, placed.usable
    fusing = _in_strips(problem, solution, light, usable)
    guided, share, blur = yield from relay(fusing, lambda event: event.within(_ALIGNING_SHARE, 1))

    def export(tensor: Tensor | None) -> Floats:
        assert tensor is not None
        return window.export(tensor[0].numpy())

    before, after = (np.square(export(each.uncertainty)).mean() for each in (solution, guided))
    gain = 10 * math.log10((before + 1e-30) / (after + 1e-30))
    if not gain >= _LEAST_GAIN:
        return _left_out(
            solution,
            picture,
            "it explains the snapshot no better than the unguided cube does. "
            "Check that it is sharp, not saturated, and of the same moment",
        )
    shares = export(share)[0]
    power = export(mean_square(guided.cube)).mean() + 1e-30
    report = [
        f"{'Placed the guide as stored' if found is placement else 'Aligned the guide'}: {found}.",
        f"The guide sharpened {np.mean(shares > 0.5):.0%} of the scene. By held-out pixels, the "
        f"expected error fell from {(before / power) ** 0.5:.1%} to {(after / power) ** 0.5:.1%} "
        f"of the cube's RMS, a gain of {gain:.1f} dB.",
    ]
    if blur:
        sharpness = "blurred" if blur > 0 else "sharper"
        report.insert(1, f"Allowed for a guide that is {sharpness} by about {abs(blur):.1f} px.")
    if placement and found is not placement:
        report.insert(0, "The guide's stored placement does not fit this snapshot.")
    aligned = export(torch.where(usable > 0, light, torch.nan))
    return Guided(guided, report, [], found, aligned, shares, gain)


def _mask(solution: Solution, problem: Problem) -> Tensor | None:
    return None if solution.mask is None else solution.mask.to(problem.planes.device)


def _left_out(solution: Solution, picture: Picture, why: str) -> Guided:
    name = "" if picture.name == "guide" else f" {picture.name}"
    return Guided(solution, [], [f"The guide{name} was left out: {why}."])


def _in_strips(
    problem: Problem, solution: Solution, light: Tensor, usable: Tensor
) -> Job[tuple[Solution, Tensor, float]]:
    """The guided solution, the guide's share in each pixel, and its relative blur."""
    assert solution.interval is not None
    assert solution.uncertainty is not None
    bands, height, width = solution.cube.shape[1:]
    strips, mosaic = cut(height, width, int(_STRIP_VALUES / (bands * width))), Mosaic(height, width)
    whole = solution.cube, solution.interval, solution.uncertainty, light, usable
    blurs = []
    for index, strip in enumerate(strips):
        yield Progress(index / len(strips), FUSING)
        part = problem.rows(strip.rows)
        cube, interval, error, guide, known = (
            each[:, :, strip.rows].to(problem.planes.device).contiguous() for each in whole
        )
        scene = Unguided(part, cube, interval / BAND_FACTOR)
        fused = fuse(scene, guide, known)
        blurs.append(fused.blur)
        # The error map keeps its relation to the band.
        error = error * (mean_square(fused.std).sqrt() + 1e-12) / (scene.error + 1e-12)
        residual = part.residual(fused.cube)[None]
        # The shares ride in the prediction's place.
        piece = Solution(fused.cube, fused.share, error, BAND_FACTOR * fused.std, residual)
        piece = piece.map(Tensor.cpu)
        if len(strips) > 1:
            mosaic.add(strip, piece)
    joined = mosaic.solution if len(strips) > 1 else piece
    guided = replace(
        solution,
        cube=joined.cube,
        uncertainty=joined.uncertainty,
        interval=joined.interval,
        residual=joined.residual,
    )
    return guided, joined.prediction, float(np.median(blurs))
