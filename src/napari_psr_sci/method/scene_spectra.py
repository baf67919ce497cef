"""A scene's own few spectra, fitted to its snapshot.

A cube is a few maps times a few spectra. The networks find the maps, but smooth spectra that they
have not seen. With the maps fixed, the spectra are some 150 unknowns against thousands of the
snapshot's pixels, so least squares finds them almost exactly.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.method.frequencies import local_mean
from napari_psr_sci.method.least_squares import fit_spectra
from napari_psr_sci.method.problem import Problem, mix
from napari_psr_sci.method.solution import Solution

_MOST, _MOST_UNKNOWNS = 8, 512
_ERROR_SHARE, _POWER_SHARE = 0.6, 0.02
"""A component counts above this share of the expected squared error, or of the cube's power."""
_CLIFF = 3
"""One that is half as strong counts too, if it is this many times the next: errors fall slowly."""
_PIXELS_PER_UNKNOWN = {False: 60, True: 300}
"""By whether the fit is thorough."""
_FOREIGN = 0.5
"""Of the expected squared error: light this far from the spectra is kept. Most has 0.03."""
_SMOOTH_SHARE = 0.6
"""The fit's weight against the prediction's in light without spikes, which the networks know."""
_ROUNDS, _SLACK = 4, 0.1
_FIT_ERROR, _LEAST_TRUST = 0.05, 0.2
"""About this share of the expected squared error is left in fitted spectra."""


@dataclass(frozen=True)
class SceneSpectra:
    probes: Tensor
    """``(B, K)``: the prediction's principal spectra, strongest first, which give its maps."""
    spectra: Tensor
    """``(B, K)``: the spectrum that the snapshot gives each map."""
    powers: Tensor
    """``(K,)``: each map's mean square."""
    spiky: bool
    """Whether the networks saw the light with its spikes divided out."""
    trust: float = 0.0
    """How far, 0 to 1, the spectra are drawn to mixes of the known ones."""
    lamp: bool = False
    """Whether the spikes are those of a known spectrum."""

    @classmethod
    def fitted(
        cls, problem: Problem, prediction: Solution, thorough: bool, count: int | None = None
    ) -> SceneSpectra:
        """Without a `count`, as many as stand out of the prediction's expected error, or one."""
        assert prediction.std is not None
        powers, probes, strong = _components(problem, prediction, prediction.cube)
        count = count or max(min(strong, _MOST_UNKNOWNS // len(probes)), 1)
        maps, weights = mix(probes[:, :count].T, prediction.cube), problem.weights(prediction.std)
        probes = probes[:, :count]
        spectra = fit_spectra(problem, maps, weights, probes, _PIXELS_PER_UNKNOWN[thorough])
        return cls(probes, spectra, powers[:count], problem.band_map.spiky)

    def drawn_to_known(self, problem: Problem, prediction: Solution) -> SceneSpectra:
        """Drawn to mixes of the known spectra, as far as the fit's error explains the distance.

        This is James-Stein shrinkage, so spectra that are a little wrong do next to no harm.
        """
        known = problem.known_spectra
        assert known is not None
        assert prediction.uncertainty is not None
        count = max(len(self.powers), min(len(known), _MOST, _MOST_UNKNOWNS // known.shape[1]))
        free = self.fitted(problem, prediction, thorough=True, count=count)
        projection = np.linalg.pinv(known, 1e-4) @ known
        mixes = free.spectra.new_tensor(projection) @ free.spectra
        distance = ((free.spectra - mixes).square() * free.powers).sum() / len(mixes)
        error = _FIT_ERROR * problem.unpadded(prediction.uncertainty).square().mean()
        trust = float((error / (distance + 1e-30)).clamp(max=1))
        if trust < _LEAST_TRUST:
            return self
        return replace(free, spectra=free.spectra.lerp(mixes, trust), trust=trust)

    def unit_spectra(self) -> Floats:
        """``(K, B)``, each of length 1."""
        return F.normalize(self.spectra.T).cpu().numpy()

    def describe(self, known: Floats | None) -> str:
        fitted = "1 spectrum" if len(self.powers) == 1 else f"{len(self.powers)} spectra"
        text = f"Fitted {fitted} to the snapshot{', in light with narrow peaks' * self.spiky}."
        if known is None:
            return text
        if self.trust:
            return f"{text} The scene is a mix of the known spectra."
        if self.lamp:
            return f"{text} The peaks are those of a known spectrum."
        return f"{text} The known spectra do not explain the scene, and were not used."

    def applied_to(self, cube: Tensor) -> Tensor:
        """The cube's maps with these spectra, and nothing else of it."""
        return mix(self.spectra, mix(self.probes.T, cube))

    def redraw(self, problem: Problem, prediction: Solution, thorough: bool) -> Tensor:
        """As `applied_to`, but keeping light that is no mix of them, and drawn to the snapshot."""
        cube, std, error = prediction.cube, prediction.std, prediction.uncertainty
        assert std is not None
        assert error is not None
        probes, spectra = self.probes, self.spectra
        if problem.spectra or len(probes) * _MOST > _MOST_UNKNOWNS:
            # A strip can hold light that the frame's sample lacks, and many bands leave some out.
            rest = cube - mix(probes @ probes.T, cube)
            _, others, strong = _components(problem, prediction, rest)
            probes, spectra = (torch.cat([m, others[:, :strong]], 1) for m in (probes, spectra))
        maps = mix(probes.T, cube)
        redrawn = mix(spectra, maps)
        if thorough:
            redrawn = self._with_maps_corrected(problem, redrawn, std)
        # One rare object can be too faint in the whole to be counted.
        foreign = (_energy(cube) - _energy(maps)) / cube.shape[1]
        foreign = local_mean(foreign) / local_mean(error.square())
        most = 1 if self.spiky else _SMOOTH_SHARE + (1 - _SMOOTH_SHARE) * self.trust
        share = most / (1 + (foreign / _FOREIGN) ** 2)
        redrawn.lerp_(cube, 1 - share)
        return redrawn.addcmul_(std, problem.innovation(redrawn, std))

    def _with_maps_corrected(self, problem: Problem, cube: Tensor, std: Tensor) -> Tensor:
        """A Wiener data step for errors that are mixes of the spectra, by conjugate gradients."""
        operator, power = problem.operator, _energy(std) / std.shape[1]
        mixes = self.spectra * self.powers.clamp(min=1e-12) ** (1 / 8)
        mixes = mixes * (operator.bands / (mixes.square().sum() + 1e-30)).sqrt()
        diagonal = operator.variance(power.sqrt().expand_as(cube)) + problem.noise_variance
        slack = problem.noise_variance + _SLACK * diagonal
        miss = problem.residual(cube)
        direction, previous = torch.zeros_like(miss), miss.new_ones(())
        for _ in range(_ROUNDS):
            energy = (miss.square() / diagonal).sum()
            direction = miss / diagonal + energy / (previous + 1e-30) * direction
            change = mix(mixes, mix(mixes.T, operator.adjoint(direction)) * power)
            image = (operator.forward(change) + slack * direction) * problem.valid
            length = energy / ((direction * image).sum() + 1e-30)
            cube, miss, previous = cube.addcmul_(change, length), miss - length * image, energy
        return cube


def _components(problem: Problem, prediction: Solution, cube: Tensor) -> tuple[Tensor, Tensor, int]:
    """A cube's principal powers and unit spectra, strongest first, and how many are no error."""
    assert prediction.uncertainty is not None
    values, whole, error = (
        problem.unpadded(each)[0, :, ::3]
        for each in (cube, prediction.cube, prediction.uncertainty)
    )
    values = values.flatten(1)
    faintest = torch.minimum(
        _ERROR_SHARE * error.square().mean(), _POWER_SHARE * len(whole) * whole.square().mean()
    )
    sums = torch.cat([(values @ values.T).flatten() / values.shape[1], faintest[None]]).cpu()
    powers, spectra = torch.linalg.eigh(sums[:-1].view(len(values), -1).double())
    powers, spectra, faintest = powers.flip(0).float(), spectra.flip(1).float(), sums[-1]
    above_cliff = (powers > faintest / 2) & (powers > _CLIFF * powers.roll(-1))
    strong = min(int(((powers > faintest) | above_cliff).sum()), _MOST)
    spectra = torch.where(spectra.sum(0) < 0, -spectra, spectra)
    return powers.to(cube.device), spectra.to(cube.device), strong


def _energy(cube: Tensor) -> Tensor:
    """Each pixel's sum of squares."""
    return cube.square().sum(1, keepdim=True)
