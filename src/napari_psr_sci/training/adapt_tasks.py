"""What a model is adapted on: strips of the user's cubes, or of their snapshots."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from napari_psr_sci.calibration.held_out import held_out_error
from napari_psr_sci.calibration.prepared import Prepared
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.layouts import mask_planes, sheared_layout
from napari_psr_sci.datasets.folders import checked
from napari_psr_sci.errors import InputError
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.models.store import Model, copied
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.physics.noise import noise_variance
from napari_psr_sci.physics.simulation import Sensor, simulate
from napari_psr_sci.training.batches import Batch
from napari_psr_sci.training.predictor_objective import predictor_loss, predictor_score

T = TypeVar("T")
_ROWS, _COLUMNS = 48, 704
_MOST_HELD_OUT = 4
_HIDDEN_SHARE = 0.08
_ANCHOR = 0.1


class AdaptTask(Protocol):
    def loss(self) -> Tensor: ...

    def score(self) -> float:
        """In dB, on strips that `loss` never sees. Higher is better."""

    def describe(self, before: float, after: float) -> str: ...


class Supervised:
    """Captures of the cubes are simulated through random parts of the instrument's mask."""

    def __init__(
        self,
        model: Model,
        cubes: Sequence[Cube],
        instrument: Instrument,
        noise: float,
        rng: random.Random,
    ) -> None:
        self._model, self._noise, self._rng = model, noise, rng
        scenes = []
        for number, cube in enumerate(cubes, 1):
            capture = simulate(checked(cube, f"Cube {number}"), instrument, Sensor())
            geometry = capture.instrument.geometry
            assert geometry is not None
            assert capture.truth is not None
            # The first cube settles whatever the instrument left open.
            instrument = replace(capture.instrument, mask=instrument.mask)
            scenes.append(geometry.to_canonical(capture.truth.data))
        assert geometry is not None
        mask = mask_planes(instrument.mask, capture.instrument.mask.shape[-2:])
        if len(mask) > 1 and (layout := sheared_layout(mask)):
            mask = layout.mask
        self._mask, self._shifts = geometry.to_canonical(mask), geometry.shifts
        strips = [[(c[:, rows], c[:, rows].std()) for rows in _strips(c.shape[1])] for c in scenes]
        self._training, held_out = _hold_out(strips)
        self._held_out = [self._capture(strip) for strip in held_out]

    def loss(self) -> Tensor:
        axes = tuple(axis for axis in (1, 2) if self._rng.random() < 0.5)
        strip = np.flip(self._rng.choice(self._training), axes)
        return predictor_loss(self._model, self._capture(strip))

    @torch.no_grad()
    def score(self) -> float:
        return fmean(float(predictor_score(self._model, b)) for b in self._held_out)

    def describe(self, before: float, after: float) -> str:
        return f"Validation PSNR {before:.2f} dB before, {after:.2f} dB after."

    def _capture(self, strip: Floats) -> Batch:
        size = strip.shape[1], min(strip.shape[2], _COLUMNS)
        truth, mask = (_part(array, size, self._rng) for array in (strip, self._mask))
        measured = Measurement.of(truth, mask, self._shifts)
        deviation = noise_variance(torch.tensor(measured.snapshot), self._noise).sqrt().numpy()
        noise = np.random.default_rng(self._rng.getrandbits(32)).normal(0, deviation)
        measured = replace(measured, snapshot=(measured.snapshot + noise).astype(np.float32))
        problem = Problem.from_measurement(measured, self._noise, self._model.device)
        return Batch(problem.admit(truth), problem)


class SelfSupervised:
    """The predictor learns to predict hidden pixels.

    That says nothing of what a snapshot cannot see, so the cube is held near the first model's.
    """

    def __init__(self, model: Model, prepared: Sequence[Prepared], rng: random.Random) -> None:
        self._model, self._first, self._rng = model, copied(model, model.device), rng
        self._anchors: dict[int, Tensor] = {}
        strips = []
        for each in prepared:
            whole = replace(each.measurement.without_bare_rows(), gaps=None)
            width = whole.mask.shape[2]
            parts = [
                whole.rows(rows).columns(left, min(left + _COLUMNS, width))
                for rows in _strips(len(whole.snapshot))
                for left in range(0, max(width - _COLUMNS // 2, 1), _COLUMNS)
            ]
            strips.append([((part, each.noise), part.snapshot.std()) for part in parts])
        self._training, self._held_out = _hold_out(strips)

    def loss(self) -> Tensor:
        index = self._rng.randrange(len(self._training))
        problem = Problem.from_measurement(*self._training[index], self._model.device)
        if index not in self._anchors:
            self._anchors[index] = self._first.predictor.last(problem).cube().cpu()
        draws = np.random.default_rng(self._rng.getrandbits(32)).random(problem.valid.shape)
        hidden = problem.valid * problem.valid.new_tensor(draws < _HIDDEN_SHARE)
        stage = self._model.predictor.last(replace(problem, valid=problem.valid - hidden))
        cube, anchor = stage.cube(), self._anchors[index].to(hidden.device)
        missed = (problem.residual(cube).square() * hidden).sum() / hidden.sum().clamp(min=1)
        drift = (cube - anchor).square().sum(1).mean()
        # The error map takes no part, but every weight must have a gradient.
        return torch.log(missed + _ANCHOR * drift + 1e-6) + 0 * stage.error().mean()

    @torch.no_grad()
    def score(self) -> float:
        misses = [held_out_error(self._model, part, noise) ** 2 for part, noise in self._held_out]
        power = sum(float(np.mean(part.snapshot**2)) for part, _ in self._held_out)
        return -10 * math.log10(sum(misses) / power + 1e-12)

    def describe(self, before: float, after: float) -> str:
        return f"Held-out error {10 ** (-before / 20):.2%} before, {10 ** (-after / 20):.2%} after."


def _strips(height: int) -> list[slice]:
    rows = min(_ROWS, max(height // 32 * 16, 16))
    return [slice(top, top + rows) for top in range(0, height - rows + 1, rows)]


def _hold_out(images: list[list[tuple[T, float]]]) -> tuple[list[T], list[T]]:
    """Split strips, given with their contrast, into training and validation; drop the blank ones.

    Whole images are held out where there are several, and otherwise every fourth strip.
    """
    lit = [
        [s for s, contrast in each if contrast > 0.2 * max(c for _, c in each)] for each in images
    ]
    groups = [each for each in lit if each]
    if len(groups) == 1:
        groups = [[strip] for strip in groups[0]]
    if len(groups) < 2:
        raise InputError("There is too little here to learn from and also to validate on.")
    training = [strip for index, group in enumerate(groups) if index % 4 != 1 for strip in group]
    held_out = [strip for group in groups[1::4] for strip in group]
    return training, held_out[:: math.ceil(len(held_out) / _MOST_HELD_OUT)]


def _part(array: Floats, size: tuple[int, int], rng: random.Random) -> Floats:
    top, left = (rng.randint(0, n - side) for n, side in zip(array.shape[1:], size, strict=True))
    return np.ascontiguousarray(array[:, top : top + size[0], left : left + size[1]])
