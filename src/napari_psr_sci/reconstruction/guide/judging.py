"""Letting the snapshot judge a guided cube, place by place."""

from __future__ import annotations

import torch
from torch import Tensor

from napari_psr_sci.reconstruction.guide.filters import blur
from napari_psr_sci.reconstruction.guide.fitting import mask_pattern
from napari_psr_sci.reconstruction.guide.scene import Unguided, mean_square, spread

_HIDDEN_ROWS = 7
"""One row in so many is held out."""
_WINDOW = 2.5
_UNSEEN = 1.3
"""The squared error over what held-out pixels show of it: they miss what hangs together."""
_INHERITED = {True: 0.1, False: 0.008}
"""The unguided squared error's share that comes with its colours, by whether the guide is grey."""
_BORROWED = 1.2
"""The same for a blurred guide, over the square of the share that it has lost."""


def shown_pixels(scene: Unguided) -> Tensor:
    """0 at the pixels of the snapshot that are held out.

    They are whole rows, since neighbours in a row sum nearly the same light through the same mask.
    """
    snapshot = scene.problem.snapshot
    rows = torch.arange(snapshot.shape[1], device=snapshot.device) % _HIDDEN_ROWS
    return (rows != _HIDDEN_ROWS // 2).to(snapshot)[:, None].expand_as(snapshot)


def held_out_residual(scene: Unguided, cube: Tensor, shown: Tensor) -> Tensor:
    """A cube's residual, with that of the pixels it was fitted to enlarged to match the others'."""
    residual, valid = scene.problem.residual(cube), scene.problem.valid
    miss = (residual * scene.weights).abs()
    held, fitted = ((miss * each).sum() / ((valid * each).sum() + 1) for each in (1 - shown, shown))
    return residual * (1 + shown * ((held / (fitted + 1e-30)).clamp(1, 3) - 1))


def refuted(scene: Unguided, cube: Tensor, residual: Tensor) -> Tensor:
    """``(1, 1, H, W)``: the share of the cube's change from the unguided one that is false.

    The unguided cube fits the snapshot, so a true change leaves no trace in it, while a false one
    shows in the residual, printed with the mask's pattern. This regresses the residual on the
    change in each window. The slope is also the unguided cube's share in the best blend of the two.
    """
    problem, operator = scene.problem, scene.problem.operator
    power = blur(residual.square()[None], 4)[0] + problem.noise_variance
    weights = problem.valid * (power + 0.1 * scene.variance).rsqrt()
    change = scene.cube - cube
    # Only the mask's pattern is asked: any smooth fit can cancel what its mean lets through.
    pattern = operator.mask - blur(operator.mask, 2)
    contrast = problem.unpadded(pattern).square().mean()
    heard = spread(operator, weights * mask_pattern(weights * residual))
    found = (change * pattern * heard).mean(1, True)
    possible = contrast * (spread(operator, weights.square()) * change.square()).mean(1, True)
    # The unguided cube has followed the noise, which is no evidence for it.
    followed = spread(operator, (weights * scene.weights).square() * problem.noise_variance)
    found = found - contrast * (followed * scene.std.square()).mean(1, True)
    found, possible = blur(torch.cat([found, possible], 1), _WINDOW).split(1, 1)
    return (found / (possible + 1e-12)).clamp(0, 1)


def error_variance(
    scene: Unguided, cube: Tensor, residual: Tensor, grey: bool, lost: float
) -> Tensor:
    """The variance of each value of a guided cube, at the level of its held-out `residual`.

    The `lost` share of a blurred guide came from the unguided cube, and leaves no residual.
    """
    problem, operator = scene.problem, scene.problem.operator
    apart = blur(mean_square(scene.cube - cube), 1.5) + 1e-12
    pattern = scene.std * apart.sqrt()
    expected = operator.variance(pattern.sqrt())
    weights = problem.valid / (expected + problem.noise_variance * 10 + 1e-4)
    noise = problem.noise_variance
    sums = blur(torch.cat([residual.square(), noise, expected])[None] * weights, 3)[0]
    seen, noise, expected = spread(operator, sums).mean(1)[:, None, None]
    level = torch.maximum(seen - noise, 0.05 * seen) / (expected + 1e-12)
    inherited = _INHERITED[grey] + _BORROWED * lost**2
    return (pattern * (_UNSEEN * level)).addcmul_(scene.std, scene.std, value=inherited)
