"""Step 4 of PSR-SCI: the denoiser that diffusion runs on the subspace image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_psr_sci.method.problem import NETWORK_BANDS, Problem
from napari_psr_sci.models.builtin.predictor import asinh
from napari_psr_sci.models.builtin.unet import UNet


class Refiner(nn.Module):
    """Denoises the latent ``(true subspace image - predicted subspace image) / LATENT_SCALE``."""

    LATENT_SCALE = 0.5

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.unet = UNet(88, 96, widths)
        self.embed = nn.Sequential(
            nn.Linear(16 + NETWORK_BANDS, 128), nn.SiLU(), nn.Linear(128, self.unet.code_size)
        )

    def config(self) -> dict[str, Any]:
        """The arguments that make a refiner of this shape."""
        return {"widths": self.unet.widths}

    @staticmethod
    def condition(
        problem: Problem, cube: Tensor, image: Tensor, coefficients: Tensor
    ) -> list[Tensor]:
        """What the denoiser is shown of the predicted cube, its embedding and the capture."""
        bands = problem.band_map
        misfit = problem.operator.innovation(
            problem.residual(cube), torch.ones_like(cube), 1e-2, problem.valid
        )
        return [
            F.pixel_unshuffle(image, 2),
            0.5 * bands.to_network(cube),
            asinh(bands.to_network(misfit) * (20 / coefficients)),
            problem.planes,
        ]

    def forward(
        self, noisy: Tensor, alpha_bar: Tensor, condition: list[Tensor], coefficients: Tensor
    ) -> Tensor:
        """Return the clean latent, given ``sqrt(ᾱ) * latent + sqrt(1 - ᾱ) * noise``.

        The U-Net gives each value a Gaussian prior; the result is the posterior mean under it.
        """
        alpha, sigma = alpha_bar.sqrt().view(-1, 1), (1 - alpha_bar).sqrt().view(-1, 1)
        phase = torch.log(sigma + 0.01) * torch.arange(1, 8, device=noisy.device) / 2
        spectrum = coefficients.flatten(1).log() / 2 + 1
        code = self.embed(torch.cat([alpha, sigma, phase.sin(), phase.cos(), spectrum], 1))
        output, _ = self.unet([F.pixel_unshuffle(noisy, 2), *condition], code)
        mean, log_std = F.pixel_shuffle(F.pixel_shuffle(output, 2), 2).chunk(2, 1)
        variance = (16 * torch.sigmoid((log_std - 1) / 2) - 8).exp()
        alpha, sigma = alpha[:, :, None, None], sigma[:, :, None, None]
        return mean + alpha * variance / (alpha**2 * variance + sigma**2) * (noisy - alpha * mean)
