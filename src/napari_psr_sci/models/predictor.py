"""Step 1 of PSR-SCI: the network that makes the first cube."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_psr_sci.models.problem import NETWORK_BANDS, Problem
from napari_psr_sci.models.unet import UNet


@dataclass
class Stage:
    """The predictor's state after one stage, in the instrument's bands."""

    estimate: Tensor
    std: Tensor
    innovation: Tensor
    log_error: Tensor
    """Trained only halfway and at the last stage."""
    interval_factor: float

    def cube(self) -> Tensor:
        """The estimate after its data step, ``(N, B, H, W)``."""
        return torch.addcmul(self.estimate, self.std, self.innovation)

    def error(self) -> Tensor:
        """The expected RMS error over the bands of each pixel, ``(N, 1, H, W)``."""
        return (F.pixel_shuffle(self.log_error, 2) - 2.5).exp()

    def interval(self) -> Tensor:
        """Half the width of the 90% band of each value: `error`, partly shared as `std` is."""
        share = self.std * self.std.square().mean(1, keepdim=True).rsqrt()
        return self.interval_factor * self.error() * share.sqrt()


class Predictor(nn.Module):
    """One U-Net, applied again and again with a Wiener data step between the calls."""

    def __init__(self, stages: int, widths: Sequence[int], interval: float = 1.75) -> None:
        """`interval` takes the expected error to half the width of the 90% band."""
        super().__init__()
        self.unet = UNet(64, 5 * NETWORK_BANDS + 4, widths)
        self.interval = interval
        self.codes = nn.Parameter(torch.zeros(stages, self.unet.code_size))
        self.log_std = nn.Parameter(torch.linspace(-1, -2.5, stages))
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
            yield Stage(cube, deviation, innovation, log_error.contiguous(), self.interval)

    def last(self, problem: Problem) -> Stage:
        return deque(self.forward(problem), maxlen=1)[0]


def _asinh(x: Tensor) -> Tensor:
    """`torch.asinh` is not vectorised on the CPU; this is several times faster there."""
    size = x.abs()
    return torch.log(size + torch.sqrt(size * size + 1)).copysign(x)
