"""The built-in family diffuses the error of the subspace image."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.subspace import Subspace, Timestep, timesteps_of
from napari_psr_sci.models.store import Model

_LEFT_TO_THE_DATA_STEP = 0.02
"""The misfit, over the snapshot's RMS, that guidance need not correct in the last step."""


class ResidualSubspace(Subspace):
    """Only the difference between two decodings is added to the prediction.

    That keeps its low frequencies, as the paper does, and also cancels URSe's round-trip error.
    """

    def __init__(self, model: Model, problem: Problem, prediction: Tensor, high: Tensor) -> None:
        super().__init__(problem, prediction)
        self._urse, self._refiner = model.urse, model.refiner
        self.image, self._coefficients = model.urse.encode(high)
        self._condition = model.refiner.condition(
            problem, prediction, self.image, self._coefficients
        )
        self._decoded = model.urse.decode(self.image, self._coefficients)
        self._known: tuple[Tensor, Tensor] | None = None

    def schedule(self, steps: int) -> tuple[Any, list[Timestep]]:
        # diffusers takes over a second to import, and a lone step from pure noise does without it.
        if steps == 1:
            return None, [Timestep(999, 0.0, 1.0)]
        from diffusers.schedulers.scheduling_ddim import DDIMScheduler

        scheduler = DDIMScheduler(
            beta_schedule="squaredcos_cap_v2",
            prediction_type="sample",
            clip_sample=False,
            timestep_spacing="trailing",
        )
        scheduler.set_timesteps(steps)
        return scheduler, timesteps_of(scheduler, steps)

    def begin(self, step: Timestep, generator: torch.Generator) -> Tensor:
        return torch.randn(self.image.shape, generator=generator).to(self.image.device)

    def denoise(self, noisy: Tensor, step: Timestep) -> Tensor:
        alpha_bar = noisy.new_full((1,), step.alpha_bar)
        return self._refiner(noisy, alpha_bar, self._condition, self._coefficients)

    def guide(self, latent: Tensor, scale: float, step: Timestep) -> Tensor:
        """The step's length is Polyak's, aimed at the loss of the prediction itself.

        So `scale` has no unit, and guidance never fits the noise more closely than the predictor.
        """
        misfit = self.misfit(latent)
        excess = misfit.loss - self.residual.square().sum()
        tolerance = _LEFT_TO_THE_DATA_STEP * (step.next_alpha_bar == 1)
        if excess <= tolerance**2 * self.problem.snapshot.square().sum():
            self._known = latent, misfit.change
            return latent
        gradient = misfit.gradient()
        return latent - scale * excess / (gradient.square().sum() + 1e-12) * gradient

    def decode(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """A data step takes out the part of the change that would show in the snapshot."""
        operator, image = self.problem.operator, self.image_of(latent)
        change = (
            self._known[1] if self._known and self._known[0] is latent else self.change_of(image)
        )
        size = (change.square().mean(1, keepdim=True).sqrt() + 1e-4).expand_as(change)
        seen = operator.innovation(operator.forward(change), size, 1e-9, self.problem.binding)
        return image, change - size * seen

    def image_of(self, latent: Tensor) -> Tensor:
        return self.image + self._refiner.LATENT_SCALE * latent

    def change_of(self, image: Tensor) -> Tensor:
        decoded = self._urse.decode(image, self._coefficients)
        return self.problem.band_map.from_network(decoded - self._decoded)

    def distance(self, image: Tensor, change: Tensor) -> Tensor:
        return change.square().sum()
