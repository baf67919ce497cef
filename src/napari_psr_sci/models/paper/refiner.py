"""The latent refiner: Stable Diffusion's VAE and UNet, and a ControlNet that sees a latent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from diffusers.models.autoencoders.autoencoder_kl import AutoencoderKL
from diffusers.models.controlnets.controlnet import ControlNetModel
from diffusers.models.unets.unet_2d_condition import UNet2DConditionModel
from diffusers.schedulers.scheduling_ddpm import DDPMScheduler
from torch import Tensor, nn

from napari_psr_sci.physics.device import conv_layout

_LATENT_SCALE = 0.18215
_MARGIN = 0.15
_SHARED_WITH_CONTROLNET = (
    "block_out_channels",
    "down_block_types",
    "layers_per_block",
    "attention_head_dim",
    "cross_attention_dim",
    "use_linear_projection",
)


def noise_schedule() -> Any:
    """Stable Diffusion's. Its steps take the clean latent, since guidance changes that."""
    return DDPMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        prediction_type="sample",
        clip_sample=False,
    )


@dataclass(frozen=True)
class Levels:
    """How a subspace image is shown to the VAE: it fills 15 to 85% of a range, about its mean."""

    low: Tensor
    span: Tensor
    mean: Tensor

    @classmethod
    def of(cls, image: Tensor) -> Levels:
        least, most = image.amin((1, 2, 3), keepdim=True), image.amax((1, 2, 3), keepdim=True)
        span = (most - least).clamp(min=1e-8) / (1 - 2 * _MARGIN)
        return cls(least - _MARGIN * span, span, image.mean((1, 2, 3), keepdim=True))

    def to_picture(self, image: Tensor) -> Tensor:
        return 2 * (image - self.mean) / self.span

    def to_image(self, picture: Tensor) -> Tensor:
        return self.mean + picture * self.span / 2

    def clipped(self, image: Tensor) -> Tensor:
        return image.clamp(self.low, self.low + self.span)


class LatentRefiner(nn.Module):
    """It takes and gives float32, whatever precision its networks are in."""

    prompt: Tensor
    """The text encoder's embedding of the empty prompt."""

    def __init__(self, vae: Mapping[str, Any], unet: Mapping[str, Any]) -> None:
        """The arguments are diffusers' configurations."""
        super().__init__()
        self.vae: Any = AutoencoderKL(**vae)
        self.unet: Any = UNet2DConditionModel(**unet)
        # The condition enters as four more channels, and not through diffusers' own embedding.
        shared = {key: unet[key] for key in _SHARED_WITH_CONTROLNET}
        self.controlnet: Any = ControlNetModel(in_channels=8, **shared)
        self.controlnet.controlnet_cond_embedding = nn.Identity()
        self.register_buffer("prompt", torch.zeros(1, 77, unet["cross_attention_dim"]))

    def encode(self, picture: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """The latent's mean, or with a generator on the CPU, a draw of it."""
        posterior = self.vae.encode(_fed(picture, self.vae.dtype)).latent_dist
        latent = posterior.mean.float()
        if generator:
            latent = latent + posterior.std * torch.randn(latent.shape, generator=generator).to(
                latent
            )
        return _LATENT_SCALE * latent

    def decode(self, latent: Tensor) -> Tensor:
        return self.vae.decode(_fed(latent / _LATENT_SCALE, self.vae.dtype)).sample.float()

    def forward(self, noisy: Tensor, timestep: Tensor, condition: Tensor) -> Tensor:
        """The noise in a latent."""
        both = _fed(torch.cat([noisy, condition], 1), self.unet.dtype)
        prompt = self.prompt.to(both.dtype).expand(len(noisy), -1, -1)
        down, middle = self.controlnet(
            both, timestep, prompt, both.new_zeros(()), return_dict=False
        )
        return self.unet(
            _fed(noisy, both.dtype),
            timestep,
            prompt,
            down_block_additional_residuals=down,
            mid_block_additional_residual=middle,
        ).sample.float()


def _fed(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.to(dtype, memory_format=conv_layout(x.device))
