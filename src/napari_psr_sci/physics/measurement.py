"""A capture in canonical form, which is all that calibration and the networks see."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage

from napari_psr_sci.core.arrays import Array, Flags, Floats
from napari_psr_sci.physics.operator import Cassi


@dataclass(frozen=True)
class Measurement:
    """A snapshot whose bands are dispersed along +x, and the mask that coded it."""

    snapshot: Floats
    """float32 ``(H, W + span)``. Invalid pixels hold a plausible value, never NaN."""
    valid: Flags
    mask: Floats
    """float32 ``(1 or B, H, W)``."""
    shifts: tuple[float, ...]
    gaps: Flags | None = None
    """``(H, W)``: where a 2-D mask is unknown, and holds only a guess."""

    @classmethod
    def of(cls, cube: Floats, mask: Floats, shifts: tuple[float, ...]) -> Measurement:
        """The clean capture of a ``(B, H, W)`` cube."""
        snapshot = _simulate(cube, mask, shifts)
        return cls(snapshot, np.ones(snapshot.shape, bool), mask, shifts)

    @property
    def gap(self) -> int:
        """The mean step, as a whole number from 1 to 4."""
        return min(max(round(self.shifts[-1] / (len(self.shifts) - 1)), 1), 4)

    def flat_response(self) -> Floats:
        """The snapshot of a scene that is 1 everywhere."""
        return _simulate(np.ones((len(self.shifts), 1, 1), np.float32), self.mask, self.shifts)

    def brightness(self) -> Floats:
        """The scene's smoothed brightness at each snapshot pixel, with the mask divided out."""
        flat = _smooth(self.flat_response())
        return _smooth(self.snapshot) / np.maximum(flat, 1e-3 * flat.max())

    def rows(self, rows: Array | slice) -> Measurement:
        """Some of the rows. Dispersion stays within a row, so they are a whole capture."""
        gaps = None if self.gaps is None else self.gaps[rows]
        return Measurement(
            self.snapshot[rows], self.valid[rows], self.mask[:, rows], self.shifts, gaps
        )

    def without_bare_rows(self) -> Measurement:
        """Rows that the mask does not reach cannot be decoded; they repeat the nearest that can."""
        if self.gaps is None:
            return self
        covered = np.flatnonzero(self.gaps.mean(1) < 0.5)
        every = np.arange(len(self.gaps))
        return self.rows(covered[np.abs(covered - every[:, None]).argmin(1)])

    def columns(self, start: int, stop: int) -> Measurement:
        """The capture of some of the scene's columns. Pixels lit from outside them are invalid."""
        span = self.snapshot.shape[1] - self.mask.shape[2]
        part = Measurement(
            self.snapshot[:, start : stop + span],
            self.valid[:, start : stop + span].copy(),
            self.mask[..., start:stop],
            self.shifts,
            None if self.gaps is None else self.gaps[:, start:stop],
        )
        if start > 0:
            part.valid[:, :span] = False
        if stop < self.mask.shape[2]:
            part.valid[:, stop - start :] = False
        return part


def _simulate(cube: Floats, mask: Floats, shifts: tuple[float, ...]) -> Floats:
    operator = Cassi(torch.tensor(mask)[None], shifts)
    return operator.forward(torch.tensor(cube, dtype=torch.float32)[None])[0].numpy()


def _smooth(image: Floats) -> Floats:
    smoothed: Floats = ndimage.gaussian_filter(image, 3, truncate=3)
    return smoothed
