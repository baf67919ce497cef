"""Settling a guide's place and tone curve by how well it then explains the snapshot."""

from __future__ import annotations

from itertools import product
from operator import itemgetter

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.guide import ToneCurve
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.reconstruction.guide.fitting import GlobalFit, mask_pattern
from napari_psr_sci.reconstruction.guide.picture import Picture
from napari_psr_sci.reconstruction.guide.resampling import Resampler, moved, scale_of, within
from napari_psr_sci.reconstruction.guide.scene import Unguided, regression
from napari_psr_sci.reconstruction.guide.screening import screened
from napari_psr_sci.reconstruction.guide.search import ALIGNING

_BANDS, _BAND_ROWS = 4, 24
_GAMMAS = (0.7, 1.0, 1.3, 1.7, 2.2, 2.8)
_ROUNDS = 4
_RIM = 2
"""Pixels so near the guide's edge may move off it, and would hold a wrong pose in place."""
_BLUR, _IN_STEP = 0.6, 2
"""In the guide's pixels. Its noise is least between them, which draws a pose there if its grid
keeps in step with the cube's. A blur evens that out."""
_GEOMETRY = 6
_PROBES = np.array([0.05] * _GEOMETRY + [0.03, 0.05, 0.05, 0.003])
"""Steps for the derivatives: of the place in pixels, and of log gamma, the bend and black."""
_SPREADS = np.array([1.0] * _GEOMETRY + [0.5, 0.15, 0.15, 0.02])
"""How far each is expected to go."""
_EVIDENCE = 10_000
"""Misses hang together, so the snapshot counts as only this many independent pixels."""
_ACROSS = 5
"""The shift along the dispersion, which the spectra partly follow."""
_SETTLED = 0.03
_REBENT = 0.1
"""A smaller step of the tone keeps the derivatives that need a fit of their own."""
_USUAL = (1.0, 2.2)
"""The gammas that most cameras have. A scene of little contrast cannot tell others from them."""
_PLAINER = (1.13, 1.06)
"""A bent curve also hides a guide's noise, so a usual gamma, or any, may miss so much more."""
_POWERS, _STRAIGHTER = (0.75, 1.33), 0.95
"""A stored tone curve is wrong if another leaves under this share of its miss."""


def telling_rows(light: Array) -> Array:
    """Flags a few bands of rows that share the `light` of each row evenly."""
    rows = np.full(len(light), len(light) <= _BANDS * _BAND_ROWS)
    marks = np.searchsorted(light.cumsum(), (np.arange(_BANDS) + 0.5) / _BANDS * light.sum())
    for top in np.clip(marks - _BAND_ROWS // 2, 0, max(len(rows) - _BAND_ROWS, 0)):
        rows[top : top + _BAND_ROWS] = True
    return rows


def polish(
    scene: Unguided, points: Floats, picture: Picture, transform: Floats
) -> Job[tuple[Floats, ToneCurve]]:
    """Gauss-Newton steps on an affine `transform` from the cube to the guide, and on the tone.

    `scene` is on the CPU, and `points` are its pixels' ``(2, H, W)`` places in the whole cube.
    """
    slip = np.abs(transform[:2, :2] - transform[:2, :2].round()).max() * points.max()
    least_blur = _BLUR if slip < _IN_STEP else 0.0
    resampler = Resampler(picture, moved(transform, points), scale_of(transform), None, least_blur)
    usable = torch.zeros_like(scene.error)
    scene.problem.unpadded(usable).fill_(1)
    for offset in product((-_RIM, _RIM), repeat=2):
        near = moved(transform, points + np.reshape(offset, (2, 1, 1)))
        usable *= torch.tensor(within(near, picture.known.shape))
    usable *= torch.tensor(resampler.usable(moved(transform, points)))
    white, centre = float(np.abs(picture.values).max()), points.mean((1, 2))
    radius = points.std((1, 2)).max()

    def place(by: Floats) -> Floats:
        change = np.eye(3)
        change[:2, :2] += by[:4].reshape(2, 2) / radius
        change[:2, 2] = centre + by[4:6] - change[:2, :2] @ centre
        return transform @ change

    def tone(by: Floats) -> ToneCurve:
        gamma, first, second, black = map(float, by[_GEOMETRY:])
        return ToneCurve(white, float(np.exp(gamma)), (first, second), black)

    def light(values: Floats, by: Floats) -> Tensor:
        return torch.tensor(tone(by).light(values))[None]

    values = resampler.values(moved(transform, points))

    def misses(values: Floats, by: Floats, spectra: Tensor | None = None) -> tuple[Floats, Tensor]:
        maps = fit.maps(torch.lerp(seen.expected, seen.gain * light(values, by), usable))
        spectra = fit.spectra(maps) if spectra is None else spectra
        residual = scene.problem.residual(fit.cube(maps, spectra, trust)) * scene.weights
        return mask_pattern(residual).flatten().double().numpy(), spectra

    start = np.zeros(len(_PROBES))
    start[_GEOMETRY] = np.log(_first_gamma(scene, values / white, usable))
    seen = screened(scene, light(values, start), usable)
    trust = usable * (1 - seen.doubt)
    fit = GlobalFit(scene, trust, len(values) == 1)
    by = start
    miss, spectra = misses(values, by)
    slopes, step = np.empty((len(_PROBES), len(miss))), np.ones_like(by)
    for done in range(_ROUNDS):
        count = len(_PROBES) if np.abs(step[_GEOMETRY:]).max() > _REBENT else _ACROSS
        for index, probe in enumerate(np.diag(_PROBES)[:count]):
            yield Progress((done + index / len(_PROBES)) / _ROUNDS, ALIGNING)
            if index < _GEOMETRY:
                near = resampler.values(moved(place(by + probe), points))
                slopes[index] = misses(near, by, None if index == _ACROSS else spectra)[0] - miss
            else:
                slopes[index] = misses(values, by + probe)[0] - miss
        jacobian, power = slopes / _PROBES[:, None], np.square(miss).mean() + 1e-20
        weighted = jacobian / (1 + np.square(miss) / (4 * power))
        prior = power * len(miss) / _EVIDENCE / _SPREADS**2
        step = np.linalg.solve(
            weighted @ jacobian.T + np.diag(prior), -weighted @ miss - prior * (by - start)
        )
        tried = resampler.values(moved(place(by + step), points))
        new_miss, new_spectra = misses(tried, by + step)
        if not np.abs(new_miss).sum() < np.abs(miss).sum():
            break
        by, values, miss, spectra = by + step, tried, new_miss, new_spectra
        if np.abs(step).max() < _SETTLED:
            break

    def with_gamma(gamma: float) -> tuple[float, Floats]:
        plain = np.r_[by[:_GEOMETRY], np.log(max(gamma, 0.1)), 0, 0, 0]
        return np.abs(misses(values, plain)[0]).sum(), plain

    usual = min(map(with_gamma, _USUAL), key=itemgetter(0))
    for leeway, (total, plain) in zip(
        _PLAINER, (usual, with_gamma(tone(by).mid_gamma)), strict=True
    ):
        if total <= leeway * np.abs(miss).sum():
            return place(plain), tone(plain)
    return place(by), tone(by)


def plain_curve(tone: ToneCurve) -> ToneCurve:
    """The nearer of the two that most cameras have."""
    return ToneCurve(tone.white, min(_USUAL, key=lambda gamma: abs(gamma - tone.mid_gamma)))


def is_linear(scene: Unguided, usable: Tensor, light: Tensor, *rivals: Tensor) -> bool:
    """Whether a guide's `light` explains the snapshot about as well as its powers and `rivals`."""
    trust = usable * (1 - screened(scene, light, usable).doubt)
    fit = GlobalFit(scene, trust, light.shape[1] == 1)
    powers = (light.abs().pow(power).copysign(light) for power in _POWERS)
    return min(map(fit.miss, (*powers, *rivals))) >= _STRAIGHTER * fit.miss(light)


def _first_gamma(scene: Unguided, values: Floats, usable: Tensor) -> float:
    """The one that makes the guide most nearly a linear function of the unguided cube."""
    whole = F.avg_pool2d(usable, 4).flatten() == 1
    maps = F.avg_pool2d(torch.cat([scene.maps, usable], 1), 4)[0].flatten(1)[:, whole]
    if not whole.any():
        return 1.0

    def miss(gamma: float) -> float:
        light = F.avg_pool2d(torch.tensor(ToneCurve(1, gamma).light(values)), 4).flatten(1)[
            :, whole
        ]
        scatter = (light - light.mean(1, keepdim=True)).abs().sum()
        return float((light - regression(light, maps) @ maps).abs().sum() / (scatter + 1e-30))

    return min(_GAMMAS, key=miss)
