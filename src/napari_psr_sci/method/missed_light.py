"""Light that the networks put in the wrong band.

They take a rare dye for one of the scene's common ones, a few pixels along the dispersion. To fit
the snapshot there, they then need fine texture that follows the mask. So where a smooth patch of
light in a dark band explains the snapshot with far less such texture, the patch is real.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.method.problem import Problem, mix
from napari_psr_sci.method.solution import BAND_FACTOR, Solution
from napari_psr_sci.physics.operator import Cassi

_BUMPS, _ROUNDS = 10, 10
_REACH, _PEAK_GAIN = 2.5, 28
"""The deviation of a smooth error, over the expected one, and what keeps it so through a blur."""
_SURE, _UNSURE = 0.5, 0.8
"""Shares of the texture's power that remain."""
_LEAST = 0.15
"""Of the expected error: less light than this is chance."""
_WHOLE = 2
"""The regression finds about half of a small patch."""
_ROUGH = 2.5
"""In the quick predictor's cube it sees so much less of a faint patch."""
_LEFT = 0.75
"""The share of the expected squared error that fitting spiky light's spectra leaves."""


@dataclass(frozen=True)
class MissedLight:
    """What a prediction lacks in its dark bands, as cubes of half its size."""

    found: Tensor
    """What the snapshot shows beyond chance. Nearly all of it is zero."""
    possible: Tensor

    @classmethod
    def of(cls, problem: Problem, prediction: Solution, quick: bool = False) -> MissedLight:
        assert prediction.uncertainty is not None
        cube, error = prediction.cube, _blur(_pooled(prediction.uncertainty), 4)
        smooth = _blur(cube)
        texture = _texture(problem, smooth)
        smooth += _smooth_error(problem, problem.residual(smooth), texture, _REACH * error)
        other = _drawn_to_snapshot(problem, prediction, smooth)
        remaining = _texture(problem, _blur(other)) / texture
        sure = ((_UNSURE - remaining) / (_UNSURE - _SURE)).clamp(0, 1)
        sure = Cassi(torch.ones_like(cube[:, :1]), problem.operator.shifts).adjoint(sure)
        light, gained = _halved(cube).relu(), _halved(other - cube).relu()
        # In a band that is bright already, the networks know better.
        gained *= gained.square() / (gained.square() + light.square() / 4 + 1e-12)
        found = _WHOLE * (gained * _pooled(sure) - _LEAST * error).relu()
        return cls(found, _ROUGH * gained if quick else gained)

    def added_to(self, problem: Problem, prediction: Solution) -> Solution:
        """So that a dye which it reveals can be among the scene's spectra."""
        cube = _drawn_to_snapshot(problem, prediction, prediction.cube + _doubled(self.found))
        return replace(prediction, cube=cube)

    def kept_in(self, problem: Problem, prediction: Solution, redrawn: Tensor) -> Solution:
        """The redrawn cube with any found light that it dropped, and bands for what is in doubt."""
        assert prediction.interval is not None
        assert prediction.uncertainty is not None
        dropped = _halved(prediction.cube - redrawn).relu()
        cube = redrawn + _doubled(torch.minimum(dropped, _WHOLE * self.found))
        doubt = _doubled((_WHOLE * self.possible).square() + dropped.square())
        variance = _LEFT * prediction.uncertainty.square() + doubt.mean(1, keepdim=True)
        # The spectra are those of the common dyes, and say nothing of a rare one in a dark band.
        band = prediction.interval.square()
        band = torch.where(redrawn > prediction.interval, _LEFT * band, band)
        return replace(
            prediction,
            cube=_drawn_to_snapshot(problem, prediction, cube),
            uncertainty=variance.sqrt(),
            interval=(band + BAND_FACTOR**2 * doubt).sqrt(),
        )


def _drawn_to_snapshot(problem: Problem, prediction: Solution, cube: Tensor) -> Tensor:
    assert prediction.std is not None
    return cube.addcmul_(prediction.std, problem.innovation(cube, prediction.std))


def _texture(problem: Problem, smooth: Tensor) -> Tensor:
    """The local power of what a blurred cube leaves of the snapshot."""
    return _blur(problem.residual(smooth).square(), 8) + 1e-4


def _pooled(cube: Tensor) -> Tensor:
    """The means of 2 x 2 pixels. On a CPU this is faster than `avg_pool2d`."""
    rows = cube[..., ::2, :] + cube[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).div_(4)


def _halved(cube: Tensor) -> Tensor:
    return _blur(_pooled(cube))


def _doubled(cube: Tensor) -> Tensor:
    return F.interpolate(cube, scale_factor=2, mode="bilinear")


def _blur(images: Tensor, passes: int = 1) -> Tensor:
    """A binomial blur of the last two axes, whose variance is half the number of passes."""
    images = F.pad(images, (passes,) * 4, mode="replicate")
    for _ in range(2 * passes):
        images = images[..., 1:] + images[..., :-1]
        images = images[..., 1:, :] + images[..., :-1, :]
    return images.div_(16**passes)


def _smooth_error(problem: Problem, miss: Tensor, texture: Tensor, reach: Tensor) -> Tensor:
    """The likeliest cube, smooth in space and spectrum, that gives `miss` but for its texture.

    This is Gaussian process regression at half size, by conjugate gradients.
    """
    operator, device = problem.operator, miss.device
    places = torch.linspace(0, 1, operator.bands, device=device)[:, None]
    centres = torch.linspace(0, 1, _BUMPS, device=device)
    bumps = (-(((places - centres) * _BUMPS) ** 2)).exp()
    bumps *= (problem.band_map.gains.view(-1, 1) / bumps.square().sum(1).mean()).sqrt()
    slack = texture + 0.02 * texture.mean() + problem.noise_variance
    spread = F.interpolate(2 * reach, scale_factor=2).expand(-1, operator.bands, -1, -1)
    diagonal = slack + operator.variance(spread)
    total, direction, previous = miss.new_zeros(()), torch.zeros_like(miss), miss.new_ones(())
    for _ in range(_ROUNDS):
        energy = (miss.square() / diagonal).sum()
        direction = miss / diagonal + energy / (previous + 1e-30) * direction
        maps = mix(bumps.T, _pooled(operator.adjoint(direction)))
        maps = _PEAK_GAIN * reach * _blur(reach * maps, 2)
        image = operator.forward(F.interpolate(mix(bumps, maps), scale_factor=2))
        image = (image + slack * direction) * problem.valid
        length = energy / ((direction * image).sum() + 1e-30)
        total, miss, previous = total + length * maps, miss - length * image, energy
    return _doubled(mix(bumps, total))
