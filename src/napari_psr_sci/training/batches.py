"""Simulated captures. Drawing one never waits for the host, so a step fits in a CUDA graph."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.method.problem import BandMap, Problem
from napari_psr_sci.physics.noise import noise_variance
from napari_psr_sci.physics.operator import Cassi
from napari_psr_sci.training.material import GRID
from napari_psr_sci.training.plan import Rig


@dataclass(frozen=True)
class Batch:
    truth: Tensor
    problem: Problem


def crop(bank: Tensor, shape: tuple[int, ...], turn: bool = False) -> Tensor:
    """Random ``(n, h, w, ...)`` parts of a bank; with `turn`, in any of eight orientations."""
    count, height, width = shape

    def below(top: int) -> Tensor:
        return torch.randint(top, (count, 1, 1), device=bank.device)

    rows = below(bank.shape[1] - height + 1) + torch.arange(height, device=bank.device)[:, None]
    columns = below(bank.shape[2] - width + 1) + torch.arange(width, device=bank.device)
    if turn:
        rows = torch.where(below(2) > 0, rows, bank.shape[1] - 1 - rows)
        columns = torch.where(below(2) > 0, columns, bank.shape[2] - 1 - columns)
        swap = below(2) > 0
        rows, columns = torch.where(swap, columns, rows), torch.where(swap, rows, columns)
    return bank[below(len(bank)), rows, columns]


def rms(images: Tensor) -> Tensor:
    return images.square().mean((-2, -1), keepdim=True).sqrt() + 1e-12


class Simulator:
    """Captures of random scenes, under random light, through random masks, optics and noise."""

    def __init__(self, scenes: Tensor, masks: Tensor, shape: tuple[int, ...], rig: Rig) -> None:
        self._scenes, self._masks, self._shape, self._rig = scenes, masks, shape, rig
        self._shifts, self._band_map = rig.shifts, BandMap(rig.bands, scenes.device)
        self._position = torch.linspace(-1, 1, rig.bands, device=scenes.device)

    def batch(self) -> Batch:
        count, height, width = self._shape
        cube, planes = self.cubes(), self._rig.bands if self._rig.per_band else 1
        mask = crop(self._masks, (count * planes, height, width)).unflatten(0, (count, planes))
        mask = mask / (2 * mask.mean((1, 2, 3), keepdim=True) + 1e-6)
        noisy = self._rand(2) < 0.42
        # Imperfect optics blur the mask and leak light round it. The networks see that as noise.
        optics = noisy * (self._rand(2) < 0.55)
        haze, spill = 0.3 * (optics * self._rand(2))[:, None], 0.25 * optics * self._rand(2)
        true_mask = mask
        for axis in (-1, -2):
            true_mask = _smear(true_mask, haze * self._rand(3), haze * self._rand(3), axis)
        true_mask = true_mask + haze * self._rand(3) * (0.5 - true_mask)
        snapshot = _smear(Cassi(true_mask, self._shifts).forward(cube), spill, spill, -1)
        known = spill[:, None] * (self._rand(3) < 0.5)
        operator = Cassi(_smear(mask, known, known, -1), self._shifts)

        level = noisy * 0.003 * torch.exp(3.9 * self._rand(2))
        deviation = noise_variance(snapshot, level, 0.3 + 0.7 * self._rand(2).sqrt()).sqrt()
        snapshot = snapshot + deviation * torch.randn_like(snapshot)
        noise = noisy * rms(snapshot - operator.forward(cube)) / rms(snapshot)
        noise = noise * torch.exp(0.7 * self._rand(2) - 0.35)
        valid = torch.rand_like(snapshot) >= (self._rand(2) < 0.15) * 0.08 * self._rand(2)
        # A part of a frame may be darker or brighter than the whole, which sets the scale.
        gain = self._rig.bands / 2 / rms(snapshot) * torch.exp(1.6 * self._rand(2) - 1)
        problem = Problem.of(operator, snapshot * gain, valid.float(), noise, self._band_map)
        return Batch(cube * gain[:, None], problem)

    def cubes(self) -> Tensor:
        """Two scenes side by side now and then, and sometimes behind a blocking filter."""
        (count, height, width), device = self._shape, self._scenes.device
        blobs = F.interpolate(
            torch.randn(count, 1, 3, 5, device=device), (height, width), mode="bicubic"
        )
        y, x = (torch.linspace(0, 1, size, device=device) for size in (height, width))
        boxes = (y[:, None] < self._rand(3)) ^ (x < self._rand(3))
        second = torch.where(self._rand(3) < 0.5, torch.sigmoid(150 * blobs), boxes.float())
        second = second * (self._rand(3) < 0.4)
        cube = torch.lerp(self._lit(), self._lit() * torch.exp(-2.5 * self._rand(3) ** 2), second)
        position = self._position[:, None, None]
        outside = (position < 1.2 * self._rand(3) - 1.6) | (position > 1 - 0.9 * self._rand(3))
        return (cube + 1e-4) * ~(outside & (self._rand(3) < 0.07))

    def _lit(self) -> Tensor:
        """Scenes at the bands of some instrument, under some lamp."""
        position, r = self._position, partial(self._rand, 1)
        # A prism's bands crowd toward the blue.
        nm = 551 + 97 * position + 24 * (r() > 0.12) * (position**2 - 1)
        nm = nm + (r() < 0.5) * (70 * (r() - 0.5) + 60 * (r() - 0.5) * position)
        nm = torch.where(r() < 0.1, nm.flip(1), nm)
        waves = [torch.cos(1.6 * k * position + 2 * math.pi * r()) * r() / k for k in (1, 2, 3, 5)]
        ripple = (r() < 0.15) * 0.06 * (torch.rand_like(nm) - 0.5)
        lamp = torch.exp(0.8 * (r() < 0.6) * r() * torch.stack(waves).sum(0) + ripple)
        lamp = lamp * (1 + 3 * (r() < 0.04) * torch.rand_like(nm) ** 8)
        index = ((nm - GRID[0]) / (GRID[1] - GRID[0])).clamp(0, len(GRID) - 1)
        tents = 1 - (index[..., None] - torch.arange(len(GRID), device=nm.device)).abs()
        scenes = crop(self._scenes, self._shape, turn=True).float()
        return torch.einsum(
            "nbg,nyxg->nbyx", tents.clamp(min=0) * lamp[..., None], scenes
        ).contiguous()

    def _rand(self, axes: int) -> Tensor:
        """One number from 0 to 1 for each crop, to broadcast over this many more axes."""
        return torch.rand(self._shape[0], *[1] * axes, device=self._scenes.device)


class PlainSimulator(Simulator):
    """Clean captures through one mask, of cubes that peak below 1, as in the field's benchmark."""

    def batch(self) -> Batch:
        count, height, width = self._shape
        cube = self.cubes()
        cube = cube / cube.amax((1, 2, 3), keepdim=True) * (1 - 0.4 * self._rand(3))
        operator = Cassi(self._masks[0, :height, :width].expand(count, 1, -1, -1), self._shifts)
        snapshot, noise = operator.forward(cube), cube.new_zeros(count, 1, 1)
        valid = torch.ones_like(snapshot)
        return Batch(cube, Problem.of(operator, snapshot, valid, noise, self._band_map))


def _smear(image: Tensor, before: Tensor, after: Tensor, axis: int) -> Tensor:
    return image + before * (image.roll(1, axis) - image) + after * (image.roll(-1, axis) - image)
