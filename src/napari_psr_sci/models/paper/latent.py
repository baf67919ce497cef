"""The paper's family diffuses the VAE's latent of the subspace image.

The constants, and the rules that are not in the paper, follow the authors' released code.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.subspace import Subspace, Timestep, timesteps_of
from napari_psr_sci.models.paper.folder import Paper
from napari_psr_sci.models.paper.hourglass import SIDE, SPAN
from napari_psr_sci.models.paper.refiner import Levels, noise_schedule

_FIRST_GUIDED_TIMESTEP = 398
_MOMENTUM = 0.8
_LEAST_BOOST = 4
# The authors' losses are means over a 256 x 256 scene. Ours are sums, so as to suit any size.
_SNAPSHOT_PIXELS, _IMAGE_VALUES = SIDE * (SIDE + SPAN), 3 * (2 * SIDE) ** 2
_RATE = 2 * 800 / _SNAPSHOT_PIXELS
"""Their scale is 800, on a gradient that leaves out the halving of the VAE's output."""
_MOST_OVERSHOOT = 4
"""Ours: a step may promise at most this many times the whole loss. A fixed rate can diverge."""


class LatentSubspace(Subspace):
    """The problem is a tile's, in the units that the paper's networks know."""

    def __init__(self, paper: Paper, problem: Problem, prediction: Tensor, high: Tensor) -> None:
        super().__init__(problem, prediction)
        self._urse, self._refiner = paper.urse, paper.refiner
        self._high = high
        self.image = paper.urse.encode(self._high)
        self._levels = Levels.of(self.image)
        self._picture = self._levels.to_picture(self.image)
        self._condition = self._refiner.encode(self._picture)
        self._velocity = torch.zeros_like(self._condition)

    def schedule(self, steps: int) -> tuple[Any, list[Timestep]]:
        scheduler = noise_schedule()
        scheduler.set_timesteps(timesteps=np.linspace(999, 0, steps).round().astype(int).tolist())
        return scheduler, timesteps_of(scheduler, steps)

    def begin(self, step: Timestep, generator: torch.Generator) -> Tensor:
        """The noised latent of a blurred copy, which the VAE is given from 0 to 1."""
        _, blurred = split_frequencies((self._picture + 1) / 2, passes=2)
        self._velocity.zero_()
        latent = self._refiner.encode(blurred, generator)
        noise = torch.randn(latent.shape, generator=generator).to(latent)
        return step.alpha_bar**0.5 * latent + (1 - step.alpha_bar) ** 0.5 * noise

    def denoise(self, noisy: Tensor, step: Timestep) -> Tensor:
        timestep = torch.tensor([step.t], device=noisy.device)
        noise = self._refiner(noisy, timestep, self._condition)
        return (noisy - (1 - step.alpha_bar) ** 0.5 * noise) / step.alpha_bar**0.5

    def guide(self, latent: Tensor, scale: float, step: Timestep) -> Tensor:
        """The step makes up for the small share that the clean latent has in the next noisy one."""
        if step.t > _FIRST_GUIDED_TIMESTEP:
            return latent
        now, then = step.alpha_bar, step.next_alpha_bar
        share = (1 - now / then) * then**0.5 / (1 - now)
        misfit = self.misfit(latent)
        gradient = misfit.gradient()
        longest = _MOST_OVERSHOOT * misfit.loss / (gradient.square().sum() + 1e-30)
        rate = longest.clamp(max=scale * _RATE * max(1 / share, _LEAST_BOOST))
        self._velocity.lerp_(-rate * gradient, 1 - _MOMENTUM)
        return latent + self._velocity

    def decode(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        image = self._levels.clipped(self.image_of(latent))
        return image, self.change_of(image)

    def image_of(self, latent: Tensor) -> Tensor:
        return self._levels.to_image(self._refiner.decode(latent))

    def change_of(self, image: Tensor) -> Tensor:
        return self._urse.decode(image) - self._high

    def distance(self, image: Tensor, change: Tensor) -> Tensor:
        squares = ((image - self.image) / self._levels.span).square().sum()
        return squares * _SNAPSHOT_PIXELS / _IMAGE_VALUES
