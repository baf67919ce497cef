"""A capture in canonical form, which is all that calibration and the networks see."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage

from napari_psr_sci.core.arrays import Array, Flags, Floats
from napari_psr_sci.physics.operator import Cassi

HIDDEN_SHARE = 0.04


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
    saturated: Flags | None = None
    """The invalid pixels whose true value is at least what they hold."""
    spectrum: Floats | None = None
    """Each band's gain, with a mean near 1, if the light is narrow-band or spiky."""

    @classmethod
    def of(cls, cube: Floats, mask: Floats, shifts: tuple[float, ...]) -> Measurement:
        """The clean capture of a ``(B, H, W)`` cube."""
        snapshot = _simulate(cube, mask, shifts)
        return cls(snapshot, np.ones(snapshot.shape, bool), mask, shifts)

    @property
    def span(self) -> int:
        return self.snapshot.shape[1] - self.mask.shape[2]

    @property
    def rms(self) -> float:
        return float(np.sqrt(np.mean(np.square(self.snapshot, dtype=float))))

    def less(self, level: float) -> Measurement:
        """With a black level taken off."""
        return replace(self, snapshot=self.snapshot - np.float32(level))

    @property
    def gap(self) -> int:
        """The mean step, as a whole number from 1 to 4."""
        return min(max(round(self.shifts[-1] / (len(self.shifts) - 1)), 1), 4)

    def flat_response(self) -> Floats:
        """The snapshot of an even scene with a mean of 1."""
        spectrum = np.ones(len(self.shifts)) if self.spectrum is None else self.spectrum
        return _simulate(spectrum[:, None, None], self.mask, self.shifts)

    def brightness(self) -> Floats:
        """The scene's smoothed brightness at each snapshot pixel, with the mask divided out."""
        flat = _smooth(self.flat_response())
        return _smooth(self.snapshot) / np.maximum(flat, 1e-3 * flat.max())

    def rows(self, rows: Array | slice) -> Measurement:
        """Some of the rows. Dispersion stays within a row, so they are a whole capture."""
        gaps, saturated = (None if a is None else a[rows] for a in (self.gaps, self.saturated))
        cut = self.snapshot[rows], self.valid[rows], self.mask[:, rows]
        return Measurement(*cut, self.shifts, gaps, saturated, self.spectrum)

    def brightest_rows(self, count: int, strip: int = 32) -> Measurement:
        """About `count` rows, in strips that share the light evenly from top to bottom."""
        energy = np.square(self.snapshot * self.valid).sum(1)
        if len(energy) <= count:
            return self
        strips, rows = count // strip, np.zeros(len(energy), bool)
        marks = np.searchsorted(energy.cumsum(), (np.arange(strips) + 0.5) / strips * energy.sum())
        for mark in marks:
            top = max(min(mark - strip // 2, len(rows) - strip), 0)
            rows[top : top + strip] = True
        return self.rows(rows)

    def holding_out(self) -> tuple[Measurement, Flags]:
        """With 4% of the valid pixels hidden, always the same ones, and where they are."""
        hidden = (np.random.default_rng(0).random(self.valid.shape) < HIDDEN_SHARE) & self.valid
        return replace(self, valid=self.valid & ~hidden), hidden

    def without_bare_rows(self) -> Measurement:
        """Rows that the mask does not reach cannot be decoded; they repeat the nearest that can."""
        if self.gaps is None:
            return self
        covered = np.flatnonzero(self.gaps.mean(1) < 0.5)
        every = np.arange(len(self.gaps))
        return self.rows(covered[np.abs(covered - every[:, None]).argmin(1)])

    def columns(self, start: int, stop: int) -> Measurement:
        """The capture of some of the scene's columns. Pixels lit from outside them are invalid."""
        lit, own = slice(start, stop + self.span), np.ones(stop - start + self.span, bool)
        own[: self.span * (start > 0)] = False
        own[stop - start :] &= stop >= self.mask.shape[2]
        return Measurement(
            self.snapshot[:, lit],
            self.valid[:, lit] & own,
            self.mask[..., start:stop],
            self.shifts,
            None if self.gaps is None else self.gaps[:, start:stop],
            None if self.saturated is None else self.saturated[:, lit] & own,
            self.spectrum,
        )


def _simulate(cube: Floats, mask: Floats, shifts: tuple[float, ...]) -> Floats:
    operator = Cassi(torch.tensor(mask)[None], shifts)
    return operator.forward(torch.tensor(cube, dtype=torch.float32)[None])[0].numpy()


def _smooth(image: Floats) -> Floats:
    smoothed: Floats = ndimage.gaussian_filter(image, 3, truncate=3)
    return smoothed
