"""The space that diffusion runs in, and the loss that guides it there."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from napari_psr_sci.method.problem import Problem

PREDICTION_WEIGHT = 0.02


@dataclass(frozen=True)
class Timestep:
    """A step of the schedule."""

    t: int
    alpha_bar: float
    next_alpha_bar: float
    """1 at the last step."""


def timesteps_of(scheduler: Any, steps: int) -> list[Timestep]:
    timesteps = scheduler.timesteps[:steps].tolist()
    levels = [*scheduler.alphas_cumprod[timesteps].tolist(), 1.0]
    return list(map(Timestep, timesteps, levels, levels[1:]))


@dataclass(frozen=True)
class Misfit:
    """The guidance loss of a latent, with its subspace image and its change to the cube."""

    loss: Tensor
    gradient: Callable[[], Tensor]
    image: Tensor
    change: Tensor


class Subspace(ABC):
    """A predicted cube's embedding, and the change to the cube that a latent stands for."""

    image: Tensor
    """The prediction's subspace image."""

    def __init__(self, problem: Problem, prediction: Tensor) -> None:
        self.problem, self.residual = problem, problem.residual(prediction)

    @abstractmethod
    def schedule(self, steps: int) -> tuple[Any, list[Timestep]]:
        """A diffusers scheduler that leads from each of these timesteps to the next."""

    @abstractmethod
    def begin(self, step: Timestep, generator: torch.Generator) -> Tensor:
        """The first noisy latent."""

    @abstractmethod
    def denoise(self, noisy: Tensor, step: Timestep) -> Tensor:
        """The clean latent."""

    @abstractmethod
    def guide(self, latent: Tensor, scale: float, step: Timestep) -> Tensor:
        """The clean latent, moved against the gradient of its `misfit`."""

    @abstractmethod
    def decode(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """The subspace image of a finished sample, and what to add to the prediction."""

    @abstractmethod
    def image_of(self, latent: Tensor) -> Tensor: ...

    @abstractmethod
    def change_of(self, image: Tensor) -> Tensor: ...

    @abstractmethod
    def distance(self, image: Tensor, change: Tensor) -> Tensor:
        """The squared distance from the prediction."""

    def unfolded(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """A latent's subspace image and its change to the cube, before any data step."""
        image = self.image_of(latent)
        return image, self.change_of(image)

    def misfit(self, latent: Tensor) -> Misfit:
        """``|y - Φx|² + weight * distance``, of the cube x that a latent decodes to."""
        operator = self.problem.operator
        with torch.enable_grad():
            leaf = latent.detach().requires_grad_()
            image, change = self.unfolded(leaf)
            penalty = PREDICTION_WEIGHT * self.distance(image, change)
        residual = self.residual - operator.forward(change.detach()) * self.problem.valid

        def gradient() -> Tensor:
            slopes = -2 * operator.adjoint(residual), torch.ones_like(penalty)
            return torch.autograd.grad((change, penalty), leaf, slopes)[0]

        loss = residual.square().sum() + penalty.detach()
        return Misfit(loss, gradient, image.detach(), change.detach())
