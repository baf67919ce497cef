"""Step 1 of PSR-SCI: the network that makes the first cube."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from napari_psr_sci.method.problem import NETWORK_BANDS, Problem, mix
from napari_psr_sci.models.builtin.rig_codes import TRAITS, steered
from napari_psr_sci.models.builtin.row_blocks import by_rows
from napari_psr_sci.models.builtin.unet import UNet
from napari_psr_sci.physics.device import planar


@dataclass
class Stage:
    """The predictor's state after one stage, in the instrument's bands."""

    estimate: Tensor
    std: Tensor
    innovation: Tensor
    log_error: Tensor
    """Trained only at the predictor's exits."""
    interval_factor: float
    gains: Tensor
    mask: Tensor | None
    """The mask with its gaps filled, if it has any."""

    def cube(self) -> Tensor:
        """The estimate after its data step, ``(N, B, H, W)``."""
        return torch.addcmul(self.estimate, self.std, self.innovation)

    def error(self) -> Tensor:
        """The expected RMS error over the bands of each pixel, ``(N, 1, H, W)``."""
        return (F.pixel_shuffle(self.log_error, 2) - 2.5).exp() * self._typical_gain()

    def interval(self) -> Tensor:
        """Half the width of the 90% band of each value: `error`, partly shared as `std` is."""
        typical = self.std.square().mean(1, keepdim=True).sqrt() * self._typical_gain()
        size = self.interval_factor * self.error() * typical.rsqrt()
        return (self.std * self.gains).sqrt_() * size

    def _typical_gain(self) -> Tensor:
        return self.gains.square().mean().sqrt()


class _State(NamedTuple):
    """What one stage hands to the next, in the network's own channels."""

    estimate: Tensor
    reach: Tensor
    """At half size."""
    memory: list[Tensor]


class Predictor(nn.Module):
    """A U-Net, applied again and again with a Wiener data step between the calls."""

    channels = NETWORK_BANDS
    _inputs, _tail = 64, 3

    def __init__(
        self,
        stages: int,
        widths: Sequence[int],
        interval: float = 1.75,
        usual: int | None = None,
        early: int = 0,
        tail: int | None = None,
    ) -> None:
        """Of its `stages`, the first `usual` run by default, and the first `early` have a U-Net
        of their own. `interval` takes the expected error to half the width of the 90% band.
        """
        super().__init__()
        self.interval, self.usual, self._early = interval, usual or stages, early
        shape = self._inputs, 4 * self.channels + NETWORK_BANDS + 4, widths, tail or self._tail
        self.unet = UNet(*shape)
        self.early_unet = UNet(*shape) if early else None
        self.opening: UNet | None = None
        self.codes = nn.Parameter(torch.zeros(stages, self.unet.code_size))
        self.rig_codes = nn.Parameter(torch.zeros(TRAITS, *self.codes.shape))
        self.log_std = nn.Parameter(torch.linspace(-1, -2.5, stages))
        self.log_gain = nn.Parameter(torch.zeros(stages, 2))

    def config(self) -> dict[str, Any]:
        """The arguments that make a predictor like this one."""
        return {
            "stages": len(self.codes),
            "widths": self.unet.widths,
            "interval": self.interval,
            "usual": self.usual,
            "early": self._early,
            "tail": self.unet.tail.kernel_size[0],
        }

    def lower(self, dtype: torch.dtype) -> None:
        """Run in this precision from now on.

        The first stage takes by far the largest step, which bfloat16 rounds too coarsely for.
        """
        opening = copy.deepcopy(self._unet(1)) if dtype == torch.bfloat16 else None
        for unet in self.children():
            unet.to(dtype)
        self.opening = opening

    def forward(self, problem: Problem) -> Iterator[Stage]:
        bands, planes = problem.band_map, problem.planes
        # The U-Net's side of the loop is channels-last, and the data step's is band by band.
        estimate = planes.new_zeros(len(planes), *planes.shape[2:], self.channels).movedim(-1, 1)
        state, std = _State(estimate, torch.ones_like(planes[:, :1, ::2, ::2]), []), bands.gains
        innovation = problem.operator.innovation(
            problem.snapshot, std, problem.noise_variance, problem.binding
        )
        codes = steered(self.codes, self.rig_codes, problem.operator.shifts)
        stages = zip(codes, self.log_std, self.log_gain.exp(), strict=True)
        for number, steering in enumerate(stages, 1):
            state, cube, spread, log_error = self.advance(
                self._unet(number), state, bands.to_network(innovation), problem.planes, *steering
            )
            cube = bands.from_network(cube)
            std = F.interpolate(bands.from_network(spread), scale_factor=2)
            problem = problem.with_gaps_filled(cube, std, snap=number > 2)
            innovation = problem.innovation(cube, std)
            filled = None if problem.gaps is None else problem.operator.mask
            yield Stage(cube, std, innovation, log_error, self.interval, bands.gains, filled)

    def advance(
        self,
        unet: UNet,
        state: _State,
        innovation: Tensor,
        planes: Tensor,
        code: Tensor,
        log_std: Tensor,
        gain: Tensor,
    ) -> tuple[_State, Tensor, Tensor, Tensor]:
        """The part of a stage that is the same for every instrument, so it is compiled only once.

        Returns the next state, its cube, and at half size its deviation and log error.
        """

        def shown(estimate: Tensor, innovation: Tensor, planes: Tensor) -> list[Tensor]:
            return [0.5 * estimate, asinh(2 * gain[0] * self._project(innovation)), planes]

        def moved(estimate: Tensor, reach: Tensor, output: Tensor) -> list[Tensor]:
            update, spread, log_error = output.split([4 * self.channels, NETWORK_BANDS, 4], 1)
            reach, update = F.interpolate(reach, scale_factor=2), F.pixel_shuffle(update, 2)
            estimate = torch.addcmul(estimate, reach, gain[1] * update)
            spread = torch.add(log_std - 4, (spread / 2).sigmoid_(), alpha=8).exp_()
            cube = planar(self._expand(estimate))
            return [estimate, self._reach(spread), cube, planar(spread), log_error.contiguous()]

        output, memory = unet([state.estimate, innovation, planes], code[None], state.memory, shown)
        estimate, reach, cube, spread, log_error = by_rows(moved, *state[:2], output)
        return _State(estimate, reach, memory), cube, spread, log_error

    @property
    def halfway(self) -> int:
        """The number of stages that the `fast` preset runs, if there is no quick predictor."""
        return max(self.usual // 2, 1)

    @property
    def exits(self) -> list[int]:
        """The numbers of stages after which it is trained to stop."""
        return sorted({self.halfway, self.usual, len(self.codes)})

    def last(self, problem: Problem, stages: int | None = None) -> Stage:
        return deque(islice(self.forward(problem), stages or self.usual), maxlen=1)[0]

    def _unet(self, number: int) -> UNet:
        if self.opening and number == 1:
            return self.opening
        return self.early_unet if self.early_unet and number <= self._early else self.unet

    def _project(self, cube: Tensor) -> Tensor:
        """From the 28 bands to the estimate's channels; `_expand` goes back."""
        return cube

    def _expand(self, estimate: Tensor) -> Tensor:
        return estimate

    def _reach(self, std: Tensor) -> Tensor:
        """How far the next stage may move each channel of the estimate."""
        return std


class QuickPredictor(Predictor):
    """The `fast` preset's: a narrow U-Net, whose estimate is a mix of ten learnt spectra."""

    channels = 10
    _inputs, _tail = 24, 1

    def __init__(self, *shape: Any, **named: Any) -> None:
        super().__init__(*shape, **named)
        orders, places = torch.arange(self.channels), torch.arange(NETWORK_BANDS) + 0.5
        cosines = torch.cos(places[:, None] * orders * torch.pi / NETWORK_BANDS)
        self.spectra = nn.Parameter(cosines / (1 + orders / 2))
        self.probes = nn.Parameter(F.normalize(cosines, dim=0))

    def _project(self, cube: Tensor) -> Tensor:
        return mix(self.probes.T, cube)

    def _expand(self, estimate: Tensor) -> Tensor:
        return mix(self.spectra, estimate)

    def _reach(self, std: Tensor) -> Tensor:
        return std.mean(1, keepdim=True)


def asinh(x: Tensor) -> Tensor:
    """`torch.asinh` is not vectorised on the CPU; this is several times faster there."""
    return x.abs().add_(torch.addcmul(x.new_ones(()), x, x).sqrt_()).log_().copysign_(x)
