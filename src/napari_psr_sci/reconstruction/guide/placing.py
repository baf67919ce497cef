"""Registration: putting a guide on the cube's pixels."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.calibration.prepared import Prepared
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.guide import GuidePlacement, as_affine
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.solution import BAND_FACTOR, Solution
from napari_psr_sci.progress import Job, relay
from napari_psr_sci.reconstruction.guide.picture import Picture
from napari_psr_sci.reconstruction.guide.polishing import (
    is_linear,
    plain_curve,
    polish,
    telling_rows,
)
from napari_psr_sci.reconstruction.guide.resampling import Resampler, moved, scale_of, within
from napari_psr_sci.reconstruction.guide.scene import Unguided, principal_maps
from napari_psr_sci.reconstruction.guide.search import AGREED, Matcher
from napari_psr_sci.reconstruction.window import Window

_MAPS = 3
_STILL = 0.3
"""In the cube's pixels: a stored placement that seems to be further off is found anew."""


@dataclass(frozen=True, eq=False)
class Placed:
    placement: GuidePlacement
    light: Tensor
    """``(1, C, H, W)``, padded as the cube is."""
    usable: Tensor
    """1 where that is known and not saturated."""


class Canvas:
    """The pixels of an unguided solution. A transform here takes them to a guide's."""

    def __init__(
        self, prepared: Prepared, window: Window, problem: Problem, solution: Solution
    ) -> None:
        self._measurement, self._noise = window.measurement, prepared.noise
        self._problem, self._solution = problem, solution
        shape = prepared.geometry.from_canonical(prepared.measurement.mask).shape[1:]
        places = window.admit(np.indices(shape, np.float32))
        corner = places[:, 0, 0]
        down, across = places[:, 1, 0] - corner, places[:, 0, 1] - corner
        self.to_scene = as_affine(np.column_stack([down, across, corner]))
        """Takes them to the pixels of the user's whole scene."""
        self.maps: Floats = principal_maps(problem.unpadded(solution.cube), _MAPS)[0].numpy()

    def transform(self, guide_to_scene: Array) -> Floats:
        return np.linalg.inv(as_affine(guide_to_scene)) @ self.to_scene

    def apart(self, transform: Floats, other: Floats) -> float:
        """The mean distance between two, in the cube's pixels."""
        points = np.indices(self._problem.size)[:, ::8, ::8]
        return float(np.hypot(*moved(np.linalg.inv(other) @ transform, points) - points).mean())

    def sample(self, picture: Picture, transform: Floats) -> tuple[Unguided, Floats]:
        """Some bright rows that the guide covers, on the CPU, and their pixels' places."""
        assert self._solution.interval is not None
        covered = within(moved(transform, np.indices(self._problem.size)), picture.known.shape)
        rows = np.flatnonzero(telling_rows((np.abs(self.maps[0]) * covered).sum(1)))
        part = Problem.from_measurement(
            self._measurement.rows(rows), self._noise, torch.device("cpu")
        )
        cube, interval = (
            part.admit(self._problem.restore(each[:, :, rows]))
            for each in (self._solution.cube, self._solution.interval)
        )
        height, width = cube.shape[2:]
        points = np.meshgrid(
            np.pad(rows, (0, height - len(rows)), "edge"), range(width), indexing="ij"
        )
        return Unguided(part, cube, interval / BAND_FACTOR), np.array(points, float)

    def placed(self, picture: Picture, placement: GuidePlacement) -> Placed:
        transform = self.transform(placement.affine)
        points = moved(transform, np.indices(self._problem.size))
        resampler = Resampler(picture, points, scale_of(transform), placement.tone)
        height, width = np.subtract(self._solution.cube.shape[2:], self._problem.size).tolist()
        light, usable = resampler.values(points), resampler.usable(points)[None]
        return Placed(
            placement,
            F.pad(torch.tensor(light)[None], (0, width, 0, height), mode="replicate"),
            F.pad(torch.tensor(usable)[None].float(), (0, width, 0, height)),
        )


def place(
    canvas: Canvas, picture: Picture, stored: GuidePlacement | None, guess: Array | None
) -> Job[Placed | None]:
    """The `stored` placement if it still fits, or a new one. None if the guide fits nowhere."""
    matcher = Matcher(canvas.maps, picture.values)
    known = stored.affine if stored else guess
    transform = None if known is None else canvas.transform(known)
    if stored and transform is not None and matcher.fits(transform, _STILL):
        if placed := _with_tone_checked(canvas, picture, stored):
            return placed
        stored = None
    else:
        pose = yield from relay(matcher.find(transform), lambda event: event.within(0, 0.5))
        if pose.agreement < AGREED:
            return None
        transform = pose.transform
    polishing = polish(*canvas.sample(picture, transform), picture, transform)
    transform, tone = yield from relay(polishing, lambda event: event.within(0.5, 1))
    # The match is the rougher of the two, and may have doubted a placement that is right.
    if (
        stored
        and canvas.apart(transform, canvas.transform(stored.affine)) < _STILL / 2
        and (placed := _with_tone_checked(canvas, picture, stored))
    ):
        return placed
    found = GuidePlacement.of(canvas.to_scene @ np.linalg.inv(transform), tone)
    return canvas.placed(picture, found)


def _with_tone_checked(canvas: Canvas, picture: Picture, stored: GuidePlacement) -> Placed | None:
    """None if the stored curve is wrong, as one from a scene of little contrast may be."""
    placed = canvas.placed(picture, stored)
    tensors = [placed.usable, placed.light]
    if (plain := plain_curve(stored.tone)) != stored.tone:
        tensors.append(canvas.placed(picture, replace(stored, tone=plain)).light)
    scene, points = canvas.sample(picture, canvas.transform(stored.affine))
    rows = torch.tensor(points[0, :, 0]).long()
    return placed if is_linear(scene, *(each[:, :, rows] for each in tensors)) else None
