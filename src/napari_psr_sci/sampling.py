"""Steps 2 to 5 of PSR-SCI: guided diffusion in the URSe subspace (Zeng et al., Algorithm 1)."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from torch import Tensor

from napari_psr_sci.models.problem import Problem
from napari_psr_sci.models.store import Model
from napari_psr_sci.models.urse import split_frequencies

_PREDICTION_WEIGHT = 0.02


class Subspace:
    """A predicted cube's embedding, and the change to the cube that a latent stands for.

    Only the difference between two decodings is added to the prediction. That keeps its low
    frequencies, as the paper does, and also cancels URSe's own round-trip error.
    """

    def __init__(self, model: Model, problem: Problem, prediction: Tensor) -> None:
        self.model, self.problem = model, problem
        high, _ = split_frequencies(problem.band_map.to_network(prediction))
        self.image, self.coefficients = model.urse.encode(high)
        self.condition = model.refiner.condition(problem, prediction, self.image, self.coefficients)
        self._decoded = model.urse.decode(self.image, self.coefficients)
        self._residual = problem.residual(prediction)

    def refined_image(self, latent: Tensor) -> Tensor:
        return self.image + self.model.refiner.LATENT_SCALE * latent

    def change(self, latent: Tensor) -> Tensor:
        decoded = self.model.urse.decode(self.refined_image(latent), self.coefficients)
        return self.problem.band_map.from_network(decoded - self._decoded)

    def guide(self, latent: Tensor, scale: float) -> Tensor:
        """One gradient step on ``|y - Φx|² + weight * |x - prediction|²``, through the decoder.

        Its length is Polyak's, aimed at the loss of the prediction itself: so `scale` has no
        unit, and guidance never fits the noise more closely than the predictor chose to.
        """
        operator = self.problem.operator
        with torch.enable_grad():
            latent = latent.detach().requires_grad_()
            tracked = self.change(latent)
        change = tracked.detach()
        residual = self._residual - operator.forward(change) * self.problem.valid
        loss = residual.square().sum() + _PREDICTION_WEIGHT * change.square().sum()
        slope = 2 * (_PREDICTION_WEIGHT * change - operator.adjoint(residual))
        (gradient,) = torch.autograd.grad(tracked, latent, slope)
        excess = (loss - self._residual.square().sum()).clamp(min=0)
        return latent.detach() - scale * excess / (gradient.square().sum() + 1e-12) * gradient

    def unseen_change(self, latent: Tensor) -> Tensor:
        """`change`, less the part that would show in the snapshot."""
        operator, change = self.problem.operator, self.change(latent)
        size = change.square().mean(1, keepdim=True).sqrt().expand_as(change) + 1e-4
        return change - size * operator.innovation(
            operator.forward(change), size, 1e-9, self.problem.valid
        )


def sample(
    subspace: Subspace, steps: int, guidance: float, generator: torch.Generator
) -> Iterator[Tensor]:
    """Run DDIM from noise, yielding each step's guided clean latent. The last is the sample."""
    scheduler = DDIMScheduler(
        beta_schedule="squaredcos_cap_v2",
        prediction_type="sample",
        clip_sample=False,
        timestep_spacing="trailing",
    )
    scheduler.set_timesteps(steps)
    device = subspace.image.device
    # Drawn on the CPU, so that a seed means the same noise on every device.
    noisy = torch.randn(subspace.image.shape, generator=generator).to(device)
    for timestep in scheduler.timesteps[:steps].tolist():
        alpha_bar = scheduler.alphas_cumprod[timestep].to(device)
        clean = subspace.model.refiner(noisy, alpha_bar, subspace.condition, subspace.coefficients)
        if guidance:
            clean = subspace.guide(clean, guidance)
        noisy = scheduler.step(clean, timestep, noisy, return_dict=False)[0]
        yield clean
