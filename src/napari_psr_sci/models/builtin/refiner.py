"""Step 4 of PSR-SCI: the denoisers that diffusion runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_psr_sci.method.problem import NETWORK_BANDS
from napari_psr_sci.models.builtin.unet import UNet

IMAGE_CHANNELS = 12
"""Of a subspace image that is folded to the size of its cube."""


class Denoiser(nn.Module):
    """A U-Net gives each value a Gaussian prior; the result is the posterior mean under it."""

    def __init__(self, channels: int, inputs: int, widths: Sequence[int], tail: int = 1) -> None:
        super().__init__()
        self.unet = UNet(inputs, 8 * channels, widths, tail)
        self.embed = nn.Sequential(
            nn.Linear(16 + NETWORK_BANDS, 128), nn.SiLU(), nn.Linear(128, self.unet.code_size)
        )

    def forward(
        self,
        noisy: Tensor | None,
        alpha_bar: Tensor,
        level: Tensor,
        planes: Sequence[Tensor],
        coefficients: Tensor,
    ) -> Tensor:
        """Return the clean latent, given ``sqrt(ᾱ) * latent + sqrt(1 - ᾱ) * noise``.

        `planes` are all that the U-Net sees, and `level` is the logarithm of the noise's size.
        None stands for pure noise.
        """
        alpha, sigma = alpha_bar.sqrt().view(-1, 1), (1 - alpha_bar).sqrt().view(-1, 1)
        phase = level.view(-1, 1) * torch.arange(1, 8, device=level.device) / 2
        spectrum = coefficients.flatten(1).log() / 2 + 1
        code = self.embed(torch.cat([alpha, sigma, phase.sin(), phase.cos(), spectrum], 1))
        mean, log_std = self.unet(planes, code)[0].chunk(2, 1)
        mean = F.pixel_shuffle(mean, 2)
        if noisy is None:
            return mean
        variance = (16 * torch.sigmoid((F.pixel_shuffle(log_std, 2) - 1) / 2) - 8).exp()
        alpha, sigma = alpha[:, :, None, None], sigma[:, :, None, None]
        return mean + alpha * variance / (alpha**2 * variance + sigma**2) * (noisy - alpha * mean)


class Refiner(Denoiser):
    """Denoises the error of the subspace image, and with `low` that of the low frequencies.

    Without `low_widths` it is the wide refiner of release 0.2.0. `variances` scale its samples to
    90% bands, and are fitted after training.
    """

    def __init__(
        self,
        widths: Sequence[int],
        low_widths: Sequence[int] | None = None,
        variances: Sequence[float] | None = None,
    ) -> None:
        inputs, tail = (48, 1) if low_widths else (88, 3)
        super().__init__(IMAGE_CHANNELS, inputs, widths, tail)
        self.low = Denoiser(NETWORK_BANDS, 88, low_widths) if low_widths else None
        self.variances = variances

    def config(self) -> dict[str, Any]:
        """The arguments that make a refiner of this shape."""
        low = {"low_widths": self.low.unet.widths, "variances": self.variances} if self.low else {}
        return {"widths": self.unet.widths, **low}


def untrained_refiner() -> Refiner:
    """A narrow refiner whose prior is the standard normal, so that its mean changes nothing."""
    refiner = Refiner((24, 32, 48), (64, 96))
    for unet in (each for each in refiner.modules() if isinstance(each, UNet)):
        assert unet.tail.bias is not None
        mean, log_std = unet.tail.bias.data.chunk(2)
        unet.tail.weight.data[:], mean[:], log_std[:] = 0, 0, 1
    return refiner
