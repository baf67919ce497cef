"""Fitting a cube to a snapshot, out of a guide's detail and the unguided cube's colours."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.method.least_squares import fit_spectra
from napari_psr_sci.method.problem import mix
from napari_psr_sci.physics.operator import Cassi
from napari_psr_sci.reconstruction.guide.filters import blur
from napari_psr_sci.reconstruction.guide.scene import (
    Unguided,
    mean_square,
    principal_maps,
    principal_spectra,
    regression,
    spread,
    unit_scale,
)

_COLOURS = 5
_SOFTNESS = {True: 2.6, False: 4.0}
"""The blur of the cube's colours, by whether the guide is grey and so has none of its own."""
_DARK = 0.02
_PIXELS_PER_UNKNOWN = 35
_GLOBAL_ROUNDS, _LOCAL_ROUNDS = 5, 6
_EVEN, _LOOSE = 0.01, 1000.0
"""Of the refit: the unguided variance's share that evens its weights, and its prior's width."""
_CELL, _SPECTRA = 4, 8
_LOCAL_SHARE, _FLAT, _ALONE = 0.8, 0.01, 1.0
"""Of the local fit: its share of the error, the contrast² that is no edge, a pixel's own part."""
_BRIGHTENED, _DIM = 0.8, 0.05
"""The share of a miss in brightness that is made up, and the level of a spectrum with no shape."""


class GlobalFit:
    """One spectrum for each of some maps. A guide's channels are maps like any other, so its
    camera's spectral response is never needed. What is not trusted stays as it was.
    """

    def __init__(self, scene: Unguided, trust: Tensor, grey: bool) -> None:
        self._scene, self._trust, self._softness = scene, trust, _SOFTNESS[grey]
        colours = blur(scene.maps[:, :_COLOURS], self._softness)
        self._colours = colours * (colours.square().mean((2, 3), keepdim=True) + 1e-12).rsqrt()
        rest = scene.problem.snapshot - scene.problem.operator.forward(scene.cube * (1 - trust))
        self._rest = replace(scene.problem, snapshot=rest)

    def maps(self, guide: Tensor) -> Tensor:
        grey = guide.mean(1, keepdim=True)
        # The finest detail is a map of its own, for a guide that is sharper, softer or noisy.
        maps = [self._plain_maps(guide), grey - blur(grey, 0.7)]
        if guide.shape[1] == 1:
            maps.append(self._colours[:, :4])
        return torch.cat(maps, 1)

    def _plain_maps(self, guide: Tensor) -> Tensor:
        soft = blur(guide, self._softness)
        grey, soft_grey = guide.mean(1, keepdim=True), soft.mean(1, keepdim=True)
        contrast = (grey - soft_grey) / (soft_grey.clamp(min=0) + _DARK)
        return torch.cat([self._colours * (1 + contrast), guide - soft, soft], 1)

    def spectra(self, maps: Tensor) -> Tensor:
        maps, weights = maps * self._trust, self._scene.weights
        return fit_spectra(self._rest, maps, weights, None, _PIXELS_PER_UNKNOWN)

    def cube(self, maps: Tensor, spectra: Tensor, trust: Tensor) -> Tensor:
        return mix(spectra, maps).lerp_(self._scene.cube, 1 - trust)

    def miss(self, guide: Tensor) -> float:
        """How far from the snapshot the fit stays, with the guide's detail taken as it is."""
        maps = self._plain_maps(guide * unit_scale(guide, self._trust))
        cube = self.cube(maps, self.spectra(maps), self._trust)
        return float(
            mask_pattern(self._scene.problem.residual(cube) * self._scene.weights).abs().sum()
        )


def mask_pattern(residual: Tensor) -> Tensor:
    """What a residual holds of the mask's fine pattern, which alone tells the bands apart."""
    return residual - 0.97 * blur(residual[None], 2)[0]


def _weights(scene: Unguided, residual: Tensor) -> Tensor:
    """One over the local deviation of a residual's fine pattern."""
    valid = scene.problem.valid
    power, count = blur(torch.stack([mask_pattern(residual).square() * valid, valid], 1), 4)[0]
    return valid * (power / (count + 1e-6) + _EVEN * scene.variance + 1e-5).rsqrt()


def _pull(operator: Cassi, weights: Tensor, residual: Tensor) -> Tensor:
    """Which way a residual draws each value of the cube."""
    return operator.adjoint(weights * mask_pattern(weights * residual))


def _descend(
    gradient: Tensor,
    prior: Callable[[Tensor], Tensor],
    curvature: Callable[[Tensor], Tensor],
    rounds: int,
) -> Tensor:
    """Solve ``(prior⁻¹ + curvature) x = gradient`` by conjugate gradients, with no inverse."""
    total, direction, dual = (torch.zeros_like(gradient) for _ in range(3))
    previous = gradient.new_ones(())
    for _ in range(rounds):
        smoothed = prior(gradient)
        energy = (gradient * smoothed).sum()
        turn = energy / (previous + 1e-30)
        direction, dual = smoothed.addcmul_(direction, turn), gradient.addcmul(dual, turn)
        image = curvature(direction).add_(dual)
        length = energy / ((direction * image).sum() + 1e-30)
        total.addcmul_(direction, length)
        gradient, previous = gradient.addcmul_(image, -length), energy
    return total


def refit(scene: Unguided, cube: Tensor, maps: Tensor) -> Tensor:
    """Correct the maps' spectra by all of the snapshot, now that its misses can be weighed."""
    operator, residual = scene.problem.operator, scene.problem.residual(cube)
    weights, flat = _weights(scene, residual), maps[0].flatten(1)
    reach = spread(operator, weights.square()).mean(1)[0].flatten()
    gram = ((flat * reach) @ flat.T).cpu().double()
    gram.diagonal().mul_(1 + 1e-5).add_(1e-12)
    inverse = (_LOOSE * torch.linalg.inv(gram)).float().to(cube.device)

    def pull(miss: Tensor) -> Tensor:
        return _pull(operator, weights, miss)[0].flatten(1) @ flat.T

    change = _descend(
        pull(residual),
        lambda gradient: gradient @ inverse,
        lambda spectra: pull(operator.forward(mix(spectra, maps))),
        _GLOBAL_ROUNDS,
    )
    return mix(change, maps).add_(cube)


def fit_locally(
    scene: Unguided, cube: Tensor, guide: Tensor, trust: Tensor, shown: Tensor
) -> Tensor:
    """Correct a cube by what the `shown` pixels of the snapshot say of it.

    The correction is the likeliest of those that are, in each small window, nearly a linear
    function of the guide. Its prior covariance is the guided filter of He, Sun and Tang (2010).
    """
    problem, operator = scene.problem, scene.problem.operator
    residual, spectra = problem.residual(cube), _unseen_spectra(scene.cube, guide)
    power = blur(mean_square(scene.cube - cube), 2) + 1e-6
    variance = operator.variance(power.sqrt().expand_as(cube)) + 1e-6
    counted = problem.valid / (variance + variance.mean())
    excess = ((residual.square() - problem.noise_variance) * counted).sum()
    level = (excess / ((counted * variance).sum() + 1e-30)).clamp(min=0.01)
    weights = problem.valid * shown * (problem.noise_variance + level * variance + 1e-4).rsqrt()
    scale = (_LOCAL_SHARE * level * power).sqrt() * trust

    def pull(miss: Tensor) -> Tensor:
        return scale * mix(spectra.T, _pull(operator, weights, miss))

    change = _descend(
        pull(residual),
        _GuidedFilter(guide),
        lambda maps: pull(operator.forward(mix(spectra, scale * maps))),
        _LOCAL_ROUNDS,
    )
    return mix(spectra, scale * change).add_(cube)


def brightened(cube: Tensor, guide: Tensor, trust: Tensor) -> Tensor:
    """Scale each spectrum toward the guide's brightness, where that differs by more than noise.

    The fits heed the snapshot alone, and so stray in what the guide has measured directly.
    """
    maps, grey = principal_maps(cube, _SPECTRA), guide.mean(1, keepdim=True)
    response = regression(*((each * trust)[0, :, ::3, ::3].flatten(1) for each in (grey, maps)))
    seen, shape = mix(response, maps), cube.clamp(min=0).add_(_DIM)
    miss = (grey - seen) * trust
    power = blur(miss.square(), 2)
    noise = (power.pow(0.25).sum() / (trust.sum() + 1e-6)) ** 4
    miss *= (1 - noise / (power + 1e-30)).clamp(min=0)
    scale = _BRIGHTENED * (cube.mean() / (seen.mean() + 1e-30)).clamp(min=0)
    return cube.addcmul(shape, scale * miss / shape.mean(1, keepdim=True))


def _unseen_spectra(cube: Tensor, guide: Tensor) -> Tensor:
    """``(B, K)``: the ways in which the scene's spectra vary that the guide does not follow."""
    values, seen = (F.avg_pool2d(each, _CELL)[0].flatten(1) for each in (cube, guide))
    evening = (values.square().mean(0) + 0.05).rsqrt()
    values, seen = values * evening, seen * evening
    powers, spectra = principal_spectra(values - regression(values, seen) @ seen, _SPECTRA)
    spectra = spectra * powers**0.25
    return spectra * (len(spectra) / (spectra.square().sum() + 1e-30)).sqrt()


class _GuidedFilter:
    """Scaled so that, as a covariance, it gives each pixel a variance near 1."""

    def __init__(self, guide: Tensor) -> None:
        self._terms = torch.cat([torch.ones_like(guide[:, :1]), guide], 1)
        moments = self._windowed(self._terms).permute(2, 3, 0, 1).cpu()
        flat = _FLAT * (0.05 + moments[..., 0, 1:].mean(-1, keepdim=True).square())
        moments.diagonal(dim1=-2, dim2=-1)[..., 1:] += flat
        inverse = torch.linalg.inv(moments).permute(2, 3, 0, 1).contiguous()
        self._inverse = (2 * math.pi * _CELL**2 * inverse).to(guide.device)

    def _windowed(self, maps: Tensor) -> Tensor:
        """``(K, terms, h, w)``: the local mean of each map times each term."""
        products = maps.transpose(0, 1) * self._terms
        rows = products.unflatten(2, (-1, _CELL)).sum(3)
        return blur(F.avg_pool2d(rows, (1, _CELL)), 1) / _CELL

    def __call__(self, maps: Tensor) -> Tensor:
        slopes = blur((self._inverse * self._windowed(maps)[:, None]).sum(2), 1)
        slopes = slopes.repeat_interleave(_CELL, 3)[:, :, :, None]
        result = _ALONE * maps[0].unflatten(1, (-1, _CELL))
        for slope, term in zip(slopes.unbind(1), self._terms[0], strict=True):
            result.addcmul_(slope, term.unflatten(0, (-1, _CELL)))
        return result.view(maps.shape)
