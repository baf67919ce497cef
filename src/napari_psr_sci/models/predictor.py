"""Step 1 of PSR-SCI: the network that makes the first cube."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_psr_sci.models.problem import NETWORK_BANDS, Problem
from napari_psr_sci.models.unet import UNet


@dataclass(frozen=True)
class ErrorScale:
    """Two factors that are fitted on training scenes."""

    interval: float = 1.75
    """From the expected error to half the width of the 90% band."""
    early: float = 0.63
    """From `Stage.std` to the expected error, before the last stage has learnt to tell that."""


@dataclass
class Stage:
    """The predictor's state after one stage, in the instrument's bands."""

    estimate: Tensor
    std: Tensor
    innovation: Tensor
    log_error: Tensor | None
    """Only the last stage has it."""
    scale: ErrorScale

    def cube(self) -> Tensor:
        """The estimate after its data step, ``(N, B, H, W)``."""
        return torch.addcmul(self.estimate, self.std, self.innovation)

    def error(self) -> Tensor:
        """The expected RMS error over the bands of each pixel, ``(N, 1, H, W)``."""
        if self.log_error is None:
            return self.scale.early * self._rms_std()
        return (F.pixel_shuffle(self.log_error, 2) - 2.5).exp()

    def interval(self) -> Tensor:
        """Half the width of the 90% band of each value: `error`, partly shared as `std` is."""
        return self.scale.interval * self.error() * (self.std / self._rms_std()).sqrt()

    def _rms_std(self) -> Tensor:
        return self.std.square().mean(1, keepdim=True).sqrt()


class Predictor(nn.Module):
    """One U-Net, applied again and again with a Wiener data step between the calls."""

    def __init__(self, stages: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.unet = UNet(64, 5 * NETWORK_BANDS + 4, widths)
        self.error_scale = ErrorScale()
        self.codes = nn.Parameter(torch.zeros(stages, self.unet.code_size))
        self.log_std = nn.Parameter(torch.zeros(stages))
        self.log_gain = nn.Parameter(torch.zeros(stages, 2))

    def forward(self, problem: Problem) -> Iterator[Stage]:
        bands, planes = problem.band_map, problem.planes
        estimate = planes.new_zeros(len(planes), NETWORK_BANDS, *planes.shape[2:])
        std = torch.ones_like(estimate)
        innovation = problem.innovation(bands.from_network(estimate), bands.from_network(std))
        memory: list[Tensor] = []
        stages = zip(self.codes, self.log_std, self.log_gain.exp(), strict=True)
        for number, (code, log_std, gain) in enumerate(stages, 1):
            evidence = _asinh(2 * gain[0] * bands.to_network(innovation))
            output, memory = self.unet([0.5 * estimate, evidence, planes], code[None], memory)
            update, spread, log_error = output.split([4 * NETWORK_BANDS, NETWORK_BANDS, 4], 1)
            estimate = torch.addcmul(
                estimate, std, F.pixel_shuffle((gain[1] * update).contiguous(), 2)
            )
            spread = (4 * torch.tanh(spread / 4) + log_std).exp().contiguous()
            std = F.interpolate(spread, scale_factor=2)
            cube, deviation = bands.from_network(estimate), bands.from_network(std)
            problem.learn_mask(cube, deviation, snap=number > 2)
            innovation = problem.innovation(cube, deviation)
            told = log_error.contiguous() if number == len(self.codes) else None
            yield Stage(cube, deviation, innovation, told, self.error_scale)


def _asinh(x: Tensor) -> Tensor:
    """`torch.asinh` is not vectorised on the CPU; this is several times faster there."""
    size = x.abs()
    return torch.log(size + torch.sqrt(size * size + 1)).copysign(x)
