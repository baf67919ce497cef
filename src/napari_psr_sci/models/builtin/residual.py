"""The built-in family diffuses the error of its prediction."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.subspace import Subspace, Timestep, timesteps_of
from napari_psr_sci.models.builtin.latents import ErrorLatents, Latents
from napari_psr_sci.models.builtin.wide_latents import WideLatents
from napari_psr_sci.models.store import Model

_LEFT_TO_THE_DATA_STEP = 0.02
"""The misfit, over the snapshot's RMS, that guidance need not correct in the last step."""


def latents_round(
    model: Model, problem: Problem, prediction: Tensor, high: Tensor, interval: Tensor | None
) -> Latents:
    """Those that the model's refiner works on."""
    if model.refiner.low is None:
        return WideLatents(model, problem, prediction, high)
    return ErrorLatents(model, problem, prediction, high, interval)


class ResidualSubspace(Subspace):
    """Only what a latent changes is added to the prediction, so URSe's round-trip error cancels."""

    def __init__(
        self,
        model: Model,
        problem: Problem,
        prediction: Tensor,
        high: Tensor,
        interval: Tensor | None = None,
        paired: bool = True,
    ) -> None:
        """`interval` is the prediction's 90% band.

        `paired` samples start from opposite noise, so that their mean is near the posterior's.
        """
        super().__init__(problem, prediction)
        self._latents = latents_round(model, problem, prediction, high, interval)
        self.image, self._narrow = self._latents.image, model.refiner.low is not None
        self._paired = paired and self._narrow
        self._opposite: list[Tensor] = []
        self._known: tuple[Tensor, tuple[Tensor, Tensor]] | None = None

    def schedule(self, steps: int) -> tuple[Any, list[Timestep]]:
        # diffusers takes over a second to import, and a lone step from pure noise does without it.
        if steps == 1:
            return None, [Timestep(999, 0.0, 1.0)]
        from diffusers.schedulers.scheduling_ddim import DDIMScheduler

        scheduler = DDIMScheduler(
            **self._latents.noise_schedule(steps),
            prediction_type="sample",
            clip_sample=False,
            timestep_spacing="trailing",
        )
        scheduler.set_timesteps(steps)
        return scheduler, timesteps_of(scheduler, steps)

    def begin(self, step: Timestep, generator: torch.Generator) -> Tensor:
        if self._narrow and (step.alpha_bar, step.next_alpha_bar) == (0, 1):
            # In a lone step this refiner never looks at the noise, which is slow to draw.
            return self.image.new_zeros(self._latents.shape)
        if self._opposite:
            return -self._opposite.pop()
        noise = torch.randn(self._latents.shape, generator=generator).to(self.image.device)
        self._opposite = [noise] if self._paired else []
        return noise

    def denoise(self, noisy: Tensor, step: Timestep) -> Tensor:
        alpha_bar = noisy.new_full((1,), step.alpha_bar) if step.alpha_bar else None
        return self._latents.denoise(noisy, alpha_bar)

    def guide(self, latent: Tensor, scale: float, step: Timestep) -> Tensor:
        """The step's length is Polyak's, aimed at the loss of the prediction itself.

        So `scale` has no unit, and guidance never fits the noise more closely than the predictor.
        """
        misfit = self.misfit(latent)
        excess = misfit.loss - self.residual.square().sum()
        tolerance = _LEFT_TO_THE_DATA_STEP * (step.next_alpha_bar == 1)
        if excess <= tolerance**2 * self.problem.snapshot.square().sum():
            self._known = latent, (misfit.image, misfit.change)
            return latent
        gradient = misfit.gradient()
        return latent - scale * excess / (gradient.square().sum() + 1e-12) * gradient

    def decode(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        """A data step takes out the part of the change that would show in the snapshot."""
        operator, (image, change) = self.problem.operator, self.unfolded(latent)
        size = (change.square().mean(1, keepdim=True).sqrt() + 1e-4).expand_as(change)
        seen = operator.innovation(operator.forward(change), size, 1e-9, self.problem.binding)
        return image, torch.addcmul(change, size, seen, value=-1)

    def unfolded(self, latent: Tensor) -> tuple[Tensor, Tensor]:
        if self._known and self._known[0] is latent:
            return self._known[1]
        return self._latents.decode(latent)

    def image_of(self, latent: Tensor) -> Tensor:
        return self._latents.image_of(latent)

    def change_of(self, image: Tensor) -> Tensor:
        return self._latents.change_of(image)

    def distance(self, image: Tensor, change: Tensor) -> Tensor:
        return change.square().sum()
