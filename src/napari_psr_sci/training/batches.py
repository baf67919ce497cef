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
from napari_psr_sci.training.config import Rig
from napari_psr_sci.training.optics import (
    SUB_BANDS,
    count_photons,
    disperse,
    fibre_bundle,
    smear,
)
from napari_psr_sci.training.sources import GRID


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
        edge = 1 + (SUB_BANDS - 1) / SUB_BANDS / (rig.bands - 1)
        self._position = torch.linspace(-edge, edge, SUB_BANDS * rig.bands, device=scenes.device)
        """Of each simulated wavelength; the first band's centre is at -1, and the last's at 1."""

    def batch(self) -> Batch:
        spectra, mask = self._spectra(), self._mask()
        cube = _bands(spectra)
        # The other captures are ideal, as in the field's benchmark.
        real = self._rand(3) < 0.48
        blurred, patterned = (real * (self._rand(3) < share) for share in (0.5, 0.4))
        continuous = real * (self._rand(3) < 0.35) * (not self._rig.per_band)

        mask, gain = self._patterns(mask, patterned)
        mask = mask / (2 * mask.mean((1, 2, 3), keepdim=True) + 1e-6)
        # Imperfect optics blur the mask and leak light round it.
        haze, spill = 0.3 * blurred * self._rand(3), 0.25 * blurred * ~continuous * self._rand(3)
        true_mask = mask
        for axis in (-1, -2):
            true_mask = smear(true_mask, haze * self._rand(3), haze * self._rand(3), axis)
        true_mask = gain * (true_mask + haze * self._rand(3) * (0.5 - true_mask))
        snapshot = Cassi(true_mask, self._shifts).forward(cube)
        if not self._rig.per_band:
            dispersed = disperse(spectra, true_mask, self._shifts)
            snapshot = torch.where(continuous[:, 0], dispersed, snapshot)
        snapshot = self._sensed(smear(snapshot, spill[:, 0], spill[:, 0], -1), real[:, 0])
        # Calibration may have found the blur along the dispersion.
        known = (spill + continuous * min(self._rig.step / 9, 1 / 3)) * (self._rand(3) < 0.5)
        operator = Cassi(smear(mask, known, known, -1), self._shifts)

        # All that the mask file does not explain is noise. Its level is only roughly known, and
        # is read too low where a fixed pattern passes for the scene's texture.
        noise = real[:, 0] * rms(snapshot - operator.forward(cube)) / rms(snapshot)
        noise = noise * torch.exp(
            0.7 * self._rand(2) - 0.35 - 0.9 * (patterned * self._rand(3))[:, 0]
        )
        valid = torch.rand_like(snapshot) >= (self._rand(2) < 0.15) * 0.08 * self._rand(2)
        # A crop may be darker or brighter than the whole, which sets the scale.
        scale = self._rig.bands / 2 / rms(snapshot) * torch.exp(1.6 * self._rand(2) - 1)
        problem = Problem.of(operator, snapshot * scale, valid.float(), noise, self._band_map)
        return Batch(cube * scale[:, None], problem)

    def _mask(self) -> Tensor:
        """A dual disperser's planes are unrelated, or one mask moved by 1 or 2 px a band."""
        (count, height, width), bands = self._shape, self._rig.bands
        if not self._rig.per_band:
            return crop(self._masks, self._shape)[:, None]
        unrelated = crop(self._masks, (count * bands, height, width)).unflatten(0, (count, bands))
        one = unrelated[:, 0]
        near, far = (torch.stack([one.roll(k * b, -1) for b in range(bands)], 1) for k in (1, 2))
        moved = torch.where(self._rand(3) < 0.5, near, far)
        return torch.where(self._rand(3) < 0.6, moved, unrelated)

    def _patterns(self, mask: Tensor, patterned: Tensor) -> tuple[Tensor, Tensor]:
        """The mask file, and the gain by which each pixel of the true mask differs from it.

        The gain has a grain of one or two pixels. Behind a fibre bundle it also holds the cores,
        or what is left of them if the file shows them too.
        """
        grain, soft = torch.randn_like(mask[:, :1]), self._rand(3) / 3
        grain = smear(smear(grain, soft, soft, -1), soft, soft, -2)
        gain = torch.exp(patterned * (0.03 + 0.22 * self._rand(3)) * grain / rms(grain))
        cores = patterned * (self._rand(3) < 0.5) * 0.7 * self._rand(3) * fibre_bundle(mask)
        filed = 1 + cores * (self._rand(3) < 0.6) * (0.4 + self._rand(3))
        gain = gain * (1 + cores) / filed
        return mask * filed, gain / gain.mean((2, 3), keepdim=True)

    def _sensed(self, snapshot: Tensor, real: Tensor) -> Tensor:
        """With 0.3 to 15% of noise; now and then, with only 2 to 100 photons a pixel as well."""
        photon = snapshot.mean((1, 2), keepdim=True) / (2 * 50 ** self._rand(2)) + 1e-12
        starved = real * (self._rand(2) < 0.1)
        snapshot = torch.where(starved, photon * count_photons(snapshot / photon), snapshot)
        level = real * 0.003 * torch.exp(3.9 * self._rand(2))
        deviation = noise_variance(snapshot, level, 0.3 + 0.7 * self._rand(2).sqrt()).sqrt()
        return snapshot + deviation * torch.randn_like(snapshot)

    def _spectra(self) -> Tensor:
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
        """Scenes at the wavelengths of some instrument, under some lamp."""
        position, r = self._position, partial(self._rand, 1)
        # A prism's bands crowd toward the blue.
        nm = 551 + 97 * position + 24 * (r() > 0.12) * (position**2 - 1)
        nm = nm + (r() < 0.5) * (70 * (r() - 0.5) + 60 * (r() - 0.5) * position)
        nm = torch.where(r() < 0.1, nm.flip(1), nm)
        lamp = self._lamp()
        index = ((nm - GRID[0]) / (GRID[1] - GRID[0])).clamp(0, len(GRID) - 1)
        tents = 1 - (index[..., None] - torch.arange(len(GRID), device=nm.device)).abs()
        scenes = crop(self._scenes, self._shape, turn=True).float()
        return torch.einsum(
            "nbg,nyxg->nbyx", tents.clamp(min=0) * lamp[..., None], scenes
        ).contiguous()

    def _lamp(self) -> Tensor:
        """Smooth, as a rule. Some have a discharge lamp's spikes, and some are nearly all lines."""
        position, r = self._position, partial(self._rand, 1)
        waves = [torch.cos(1.6 * k * position + 2 * math.pi * r()) * r() / k for k in (1, 2, 3, 5)]
        ripple = (r() < 0.15) * 0.1 * (torch.rand_like(waves[0]) - 0.5)
        smooth = torch.exp(0.8 * (r() < 0.6) * r() * torch.stack(waves).sum(0) + ripple)
        # A line is 0.5 to 8 nm wide. Its share of the light does not depend on that.
        lines = [
            torch.softmax(-0.5 * ((position + 1 - 2 * r()) / (0.002 * 16 ** r())) ** 2, 1)
            * (r() < chance) * (0.2 + r())
            for chance in (1, 0.8, 0.6, 0.4, 0.3)
        ]  # fmt: skip
        spikes, kind = torch.stack(lines).sum(0), r()
        share = torch.where(kind < 0.035, 1 - 0.1 * r() ** 2, (kind < 0.11) * (0.1 + 0.6 * r()))
        return torch.lerp(smooth, spikes / spikes.mean(1, keepdim=True), share)

    def _rand(self, axes: int) -> Tensor:
        """One number from 0 to 1 for each crop, to broadcast over this many more axes."""
        return torch.rand(self._shape[0], *[1] * axes, device=self._scenes.device)


class IdealSimulator(Simulator):
    """Clean captures through one mask, of cubes that peak below 1, as in the field's benchmark."""

    def batch(self) -> Batch:
        count, height, width = self._shape
        cube = _bands(self._spectra())
        cube = cube / cube.amax((1, 2, 3), keepdim=True) * (1 - 0.4 * self._rand(3))
        operator = Cassi(self._masks[0, :height, :width].expand(count, 1, -1, -1), self._shifts)
        snapshot, noise = operator.forward(cube), cube.new_zeros(count, 1, 1)
        valid = torch.ones_like(snapshot)
        return Batch(cube, Problem.of(operator, snapshot, valid, noise, self._band_map))


def _bands(spectra: Tensor) -> Tensor:
    return spectra.unflatten(1, (-1, SUB_BANDS)).mean(2)
