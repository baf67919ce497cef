"""Finding a guide on the unguided cube, at any scale, turn and mirroring.

The unguided cube is too soft, and often of too few features, for keypoints. So every pose is
tried on thumbnails by cross-correlation, and the best are refined on ever finer images.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy  # Its slow subpackages load on first use.
import skimage  # Likewise.
from scipy import fft, ndimage

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.reconstruction.guide.resampling import (
    binned,
    from_cells,
    moved,
    scale_of,
    within,
)

ALIGNING = "Aligning the guide"
AGREED = 0.5
"""The least correlation of fine detail that a picture of the same scene has."""
_SURE = 0.8
_SCALES = 0.5 * 2 ** (np.arange(-1, 23) / 7)
_TURNS = np.radians(np.arange(0, 360, 10))
_THUMBNAIL, _WIDEST, _FINEST = 30, 420, 300
"""Sides in pixels: of the fields' overlap at first, of the larger field, and the overlap's last."""
_STARTS, _FINALISTS = 16, 8
"""How many of the poses that were found go into the first refinement, and the second."""
_TIE = 0.15
"""Poses that agree within this much of the best are told apart by their colours."""
_MOST_POINTS, _LEAST_POINTS = 12_000, 100


@dataclass(frozen=True)
class Pose:
    transform: Floats
    """Takes the cube's pixels to the guide's."""
    agreement: float
    """The correlation of their detail."""


class Pyramid:
    """The detail of ``(channel, y, x)`` images at any size, with its contrast evened out."""

    def __init__(self, images: Floats) -> None:
        self.shape, self._halved = images.shape[1:], [images]
        self._details: dict[int, tuple[Floats, Floats]] = {}

    def detail(self, cell: float) -> tuple[Floats, Floats]:
        """With pixels about `cell` times as large, and the transform from them to the images'."""
        step = round(14 * math.log2(cell))
        if step not in self._details:
            self._details[step] = self._detail(2 ** (step / 14))
        return self._details[step]

    def _detail(self, cell: float) -> tuple[Floats, Floats]:
        level = int(np.clip(math.log2(cell), 0, max(math.log2(min(self.shape)) - 1, 0)))
        while len(self._halved) <= level:
            self._halved.append(binned(self._halved[-1], 2))
        images, rest = self._halved[level], cell / 2**level
        shape = tuple(max(int(side / cell), 1) for side in self.shape)
        soft = ndimage.gaussian_filter(images, 0.7 * rest, axes=(1, 2))
        soft = np.stack(
            [
                ndimage.affine_transform(each, from_cells(rest), 0, shape, order=1, mode="nearest")
                for each in soft
            ]
        )
        detail = soft - ndimage.gaussian_filter(soft, 2.5, axes=(1, 2))
        power = ndimage.gaussian_filter(np.square(detail).sum(0), 3)
        return detail / np.sqrt(power + 0.3 * power.mean() + 1e-20), from_cells(cell)


class Matcher:
    """Compares a guide's brightness with a cube's first few principal maps."""

    def __init__(self, maps: Floats, channels: Floats) -> None:
        self._maps, self._channels = maps, channels
        self._cube, self._guide = Pyramid(maps), Pyramid(channels.mean(0)[None])

    def find(self, guess: Floats | None) -> Job[Pose]:
        """The best pose. A `guess` that leads to a sure one spares the search."""
        best = Pose(np.eye(3), 0.0)
        if guess is not None:
            best = self._refined([guess])
        if best.agreement > _SURE:
            return best
        poses: list[Pose] = []
        for index, scale in enumerate(_SCALES):
            yield Progress(index / len(_SCALES), ALIGNING)
            poses += self._correlated(scale)
        starts = [each.transform for each in _best(poses, _STARTS)]
        return _best([best, self._refined([*starts, *self._same_field()])], 1)[0]

    def _same_field(self) -> list[Floats]:
        """The poses of a camera that sees just the same field, upright or in quarter turns."""
        ours, theirs = (np.array(each.shape) for each in (self._cube, self._guide))
        poses = []
        for turn, mirror in product(np.radians([0, 90, 180, 270]), (1, -1)):
            pose = np.array(
                skimage.transform.AffineTransform(rotation=turn, scale=(1, mirror)).params
            )
            pose[:2, :2] *= math.sqrt(theirs.prod() / ours.prod())
            pose[:2, 2] = (theirs - 1) / 2 - pose[:2, :2] @ (ours - 1) / 2
            poses.append(pose)
        return poses

    def fits(self, transform: Floats, leeway: float) -> bool:
        """Whether it matches, and a better match is within so many of the cube's pixels."""
        pose = self._compared(transform, 4 * _THUMBNAIL, moves=2)
        centre = (np.array(self._cube.shape) - 1) / 2
        points = centre + centre * [[0.5, 0.5], [-0.5, -0.5]]
        drift = moved(np.linalg.inv(transform) @ pose.transform, points.T) - points.T
        cell = self._cell(scale_of(transform), 4 * _THUMBNAIL)
        return bool(pose.agreement >= AGREED and np.hypot(*drift).max() < leeway * cell**0.5)

    def _cell(self, scale: float, side: float) -> float:
        """The cube's pixels to one, for the smaller field to have about this side."""
        fields = np.prod(self._cube.shape), np.prod(self._guide.shape) / scale**2
        return max(math.sqrt(min(fields)) / side, 1, 1 / scale)

    def _correlated(self, scale: float) -> list[Pose]:
        """The best poses at one scale. The smaller field is turned, and slid over the larger."""
        widest = max(*self._cube.shape, max(self._guide.shape) / scale)
        cell = max(self._cell(scale, _THUMBNAIL), widest / _WIDEST)
        fields = [self._cube.detail(cell), self._guide.detail(cell * scale)]
        swapped = fields[0][0][0].size > fields[1][0][0].size
        (small, from_small), (large, from_large) = fields[::-1] if swapped else fields
        small, large = small[0], large[0]
        if small.size < _LEAST_POINTS:
            return []
        side = min(math.ceil(math.hypot(*small.shape)), 3 * _THUMBNAIL)
        shape = [fft.next_fast_len(max(each + side // 2, side), real=True) for each in large.shape]
        turns = np.array(
            [
                _about(turn, mirror, (side - 1) / 2, (np.array(small.shape) - 1) / 2)
                for turn, mirror in product(_TURNS, (1, -1))
            ]
        )
        points = np.stack([moved(each, np.indices((side, side))) for each in turns], 1)
        turned = ndimage.map_coordinates(small, points, order=1)
        products = fft.irfft2(fft.rfft2(large, shape) * fft.rfft2(turned, shape).conj(), shape)
        power = np.pad(np.square(large), [(0, n) for n in np.subtract(shape, large.shape)])
        power = ndimage.uniform_filter(power, round(math.sqrt(small.size)), mode="wrap")
        power = np.maximum(np.roll(power, -(side // 2), (0, 1)), 0.7 * np.square(large).mean())
        scores = products / np.sqrt(power * small.size * np.square(small).sum() + 1e-20)
        poses = []
        for index in np.argsort(-scores.max((1, 2)))[:4]:
            corner = np.array(np.unravel_index(scores[index].argmax(), shape))
            corner = (corner + 3 * side // 4) % shape - 3 * side // 4
            to_small = turns[index] @ skimage.transform.AffineTransform(translation=-corner).params
            transform = from_small @ to_small @ np.linalg.inv(from_large)
            transform = transform if swapped else np.linalg.inv(transform)
            poses.append(Pose(transform, float(scores[index].max())))
        return poses

    def _refined(self, starts: list[Floats]) -> Pose:
        poses = [self._compared(each, 1.4 * _THUMBNAIL, moves=8) for each in starts]
        finalists = _best(poses, _FINALISTS)
        poses = [self._compared(each.transform, 3 * _THUMBNAIL, moves=8) for each in finalists]
        # The edges of a chart or a grid match in several poses.
        least = _best(poses, 1)[0].agreement - _TIE
        tied = [each for each in poses if each.agreement >= least]
        best = max(tied, key=lambda each: each.agreement + self._likeness(each.transform))
        return self._compared(best.transform, _FINEST, moves=8)

    def _likeness(self, transform: Floats) -> float:
        """The share of the guide's variance, over all its channels, that the maps explain."""
        points = np.indices(self._maps.shape[1:]).reshape(2, -1)
        points = points[:, :: points.shape[1] // _MOST_POINTS + 1]
        points = points[:, within(moved(transform, points), self._channels.shape[1:])]
        if points.shape[1] < _LEAST_POINTS:
            return 0.0
        at = moved(transform, points)
        seen = np.array([ndimage.map_coordinates(each, at, order=0) for each in self._channels])
        maps = self._maps[:, points[0], points[1]]
        maps, seen = ((each - each.mean(1, keepdims=True)).T for each in (maps, seen))
        explained = np.linalg.qr(maps)[0].T @ seen
        return float(np.square(explained).sum() / (np.square(seen).sum() + 1e-20))

    def _compared(self, transform: Floats, side: float, moves: int) -> Pose:
        """The pose after so many steps toward the best match, on images of about this side."""
        scale = scale_of(transform)
        if not _SCALES[0] / 2 < scale < 4 * _SCALES[-1]:
            return Pose(transform, 0.0)
        cell = self._cell(scale, side)
        (maps, from_maps), (guide, from_guide) = (
            self._cube.detail(cell),
            self._guide.detail(cell * scale),
        )
        start = np.linalg.inv(from_guide) @ transform @ from_maps
        points = np.indices(maps.shape[1:]).reshape(2, -1)
        points = points[:, within(moved(start, points), guide.shape)]
        overlap = points.shape[1] / min(maps[0].size, guide[0].size)
        if points.shape[1] < _LEAST_POINTS:
            return Pose(transform, 0.0)
        points = points[:, :: points.shape[1] // _MOST_POINTS + 1]
        basis = np.linalg.qr(maps[:, points[0], points[1]].T.astype(float))[0]
        centre, radius = points.mean(1), points.std(1).max()

        def changed(by: Floats) -> Floats:
            grown = skimage.transform.SimilarityTransform(
                scale=np.exp(by[0] / radius), rotation=by[1] / radius
            )
            change = np.array(grown.params)
            change[:2, 2] = centre + by[2:] - change[:2, :2] @ centre
            return start @ change

        def unexplained(by: Floats) -> Floats:
            at = moved(changed(by), points)
            seen = ndimage.map_coordinates(guide[0], at, float, order=1, mode="nearest")
            if not seen.any():
                return np.full(len(seen), len(seen) ** -0.5)
            return (seen - basis @ (basis.T @ seen)) / np.linalg.norm(seen)

        by = np.zeros(4)
        if moves:
            by = scipy.optimize.least_squares(unexplained, by, ftol=1e-3, max_nfev=moves).x
        correlation = math.sqrt(max(1 - np.square(unexplained(by)).sum(), 0))
        transform = from_guide @ changed(by) @ np.linalg.inv(from_maps)
        # A corner of one picture is easily found in another.
        return Pose(transform, correlation * min(2 * overlap, 1) ** 0.5)


def _about(turn: float, mirror: int, source: float, target: Floats) -> Floats:
    """Turns and mirrors about the point `source`, which it takes to `target`."""
    transform = np.array(skimage.transform.AffineTransform(rotation=turn, scale=(1, mirror)).params)
    transform[:2, 2] = target - transform[:2, :2].sum(1) * source
    return transform


def _best(poses: list[Pose], count: int) -> list[Pose]:
    return sorted(poses, key=lambda pose: -pose.agreement)[:count]
