"""Estimating the mask where it is unknown, such as the edge that a shifted mask leaves bare.

Two wrong columns can cost 10 dB over the whole scene, because the ends of a snapshot row anchor
its spectra. Each unknown value shows in one snapshot pixel a band, which is enough to solve for.
"""

from __future__ import annotations

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import lsqr
from torch import Tensor

from napari_psr_sci.physics.operator import Cassi

_ROWS = range(-3, 4)


def fill_gaps(
    operator: Cassi, gaps: Tensor, cube: Tensor, residual: Tensor, weight: Tensor, snap: bool
) -> Tensor:
    """The likeliest values of a 2-D mask at its ``(n, 2)`` `gaps`, given an estimate of the cube.

    `residual` is what that cube leaves of the snapshot, and `weight` one over its deviation.
    With `snap`, a mask that is only open or closed elsewhere is so here too.
    """
    y, x = gaps.T
    mask = operator.mask[0, 0]
    columns = x + torch.tensor(operator.shifts, device=x.device).round().long()[:, None]
    lit, places = np.unique((y * operator.snapshot_width + columns).cpu(), return_inverse=True)
    weights, missed = (each.flatten()[lit].cpu().double().numpy() for each in (weight, residual))

    def design(light: Tensor) -> sparse.csr_array:
        values = light.cpu().numpy().ravel() * weights[places.ravel()]
        unknowns = np.tile(np.arange(len(y)), operator.bands)
        return sparse.csr_array((values, (places.ravel(), unknowns)), (len(lit), len(y)))

    # The cube has taken up some of the mask's error, which averaging down the column undoes.
    rows = [cube[0, :, (y + offset).clamp(0, len(mask) - 1), x] for offset in _ROWS]
    smooth = design(torch.stack(rows).mean(0).clamp(min=0))
    target = missed * weights + design(cube[0, :, y, x]) @ mask[y, x].cpu().numpy()
    prior = np.full(len(y), 0.5)
    change = lsqr(smooth, target - smooth @ prior, damp=1 / float(mask.std()), iter_lim=40)[0]
    values, low, high = mask.new_tensor(prior + change), mask.min(), mask.max()
    if snap and ((mask > low) & (mask < high)).sum() <= len(y):
        return torch.where(values > (low + high) / 2, high, low)
    return values.clamp(low, high)
