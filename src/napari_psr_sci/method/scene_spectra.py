"""A scene's own few spectra, fitted to its snapshot.

A cube is a few maps times a few spectra. The networks find the maps, but smooth spectra that they
have not seen. With the maps fixed, the spectra are some 150 unknowns against every pixel of the
snapshot, so least squares finds them almost exactly.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.method.problem import Problem, mix
from napari_psr_sci.method.solution import Solution
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.physics.operator import Cassi
from napari_psr_sci.progress import Job, Progress, relay

_MOST = 8
_ERROR_SHARE, _POWER_SHARE = 0.6, 0.02
"""A component counts above this share of the expected squared error, or of the cube's power."""
_CLIFF = 3
"""One that is half as strong counts too, if it is this many times the next: errors fall slowly."""
_RIDGE = 2500
"""Holds each value of a unit spectrum to about 0.02 of the prediction's, failing other evidence."""
_PIXELS_PER_UNKNOWN, _BLOCK = 300, 2**21
"""No more of the snapshot is fitted to, and no more values of the design are held at once."""
_FOREIGN = 2.0
"""Of the expected squared error: light this far from the spectra is kept as predicted."""
_SMOOTH_SHARE = 0.5
"""The fit's weight against the prediction's in light without spikes, which the networks know."""
_ROUNDS, _SLACK = 4, 0.1


def with_scene_spectra(problem: Problem, prediction: Solution) -> Solution:
    """The prediction, redrawn with its own spectra, or with the frame's if it is of a strip."""
    problem = problem.with_mask(prediction.mask)
    spectra = problem.spectra or SceneSpectra.fitted(problem, prediction)
    cube = spectra.redraw(problem, prediction)
    return replace(prediction, cube=cube, prediction=cube, std=None, spectra=spectra)


def predict_sample(solver: Solver, sample: Problem) -> Job[Solution]:
    """Predict some of a frame's rows, which make no preview of it."""
    job = solver.predict(sample, None)
    return (yield from relay(job, lambda _: Progress(0.0, "Fitting spectra")))


@dataclass(frozen=True)
class SceneSpectra:
    probes: Tensor
    """``(B, K)``: the prediction's principal spectra, strongest first, which give its maps."""
    spectra: Tensor
    """``(B, K)``: the spectrum that the snapshot gives each map."""
    powers: Tensor
    """``(K,)``: each map's mean square."""

    @classmethod
    def fitted(cls, problem: Problem, prediction: Solution, most: int = _MOST) -> SceneSpectra:
        """As many spectra as stand out of the prediction's expected error, and at least one.

        Held-out pixels cannot count them: a spurious map makes up for the errors of the true
        ones, at those pixels too.
        """
        cube, std = prediction.cube, prediction.std
        assert std is not None
        powers, probes = _principal(problem.unpadded(cube), _faintest(problem, prediction), 1, most)
        spectra = _least_squares(problem, mix(probes.T, cube), problem.weights(std), probes)
        return cls(probes, spectra, powers)

    def unit_spectra(self) -> Floats:
        """``(K, B)``, each of length 1."""
        return F.normalize(self.spectra.T).cpu().numpy()

    def redraw(self, problem: Problem, prediction: Solution) -> Tensor:
        """The prediction's maps with these spectra, drawn to the snapshot again."""
        cube, std, error = prediction.cube, prediction.std, prediction.uncertainty
        assert std is not None
        assert error is not None
        maps = mix(self.probes.T, cube)
        redrawn, rest = mix(self.spectra, maps), cube - mix(self.probes, maps)
        # A strip can hold light that the frame's sample lacks,
        others = _principal(problem.unpadded(rest), _faintest(problem, prediction), 0, _MOST)[1]
        if others.numel():
            kept = mix(others @ others.T, rest)
            redrawn, rest = redrawn.add_(kept), rest.sub_(kept)
        # and one rare object can be too faint in the whole to be counted.
        foreign = _local_mean(rest.square_().mean(1, keepdim=True)) / _local_mean(error.square())
        share = (1 if problem.band_map.spiky else _SMOOTH_SHARE) / (1 + (foreign / _FOREIGN) ** 2)
        redrawn = self._with_maps_corrected(problem, redrawn, std)
        redrawn = torch.lerp(cube, redrawn, share)
        return redrawn.addcmul_(std, problem.innovation(redrawn, std))

    def _with_maps_corrected(self, problem: Problem, cube: Tensor, std: Tensor) -> Tensor:
        """A Wiener data step for errors that are mixes of the spectra, by conjugate gradients."""
        operator, power = problem.operator, std.square().mean(1, keepdim=True)
        mixes = self.spectra * self.powers.clamp(min=1e-12) ** (1 / 8)
        mixes = mixes * (operator.bands / mixes.square().sum()).sqrt()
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


def _faintest(problem: Problem, prediction: Solution) -> float:
    """The power below which a component of the prediction is taken for error."""
    assert prediction.uncertainty is not None
    error, cube = (problem.unpadded(each) for each in (prediction.uncertainty, prediction.cube))
    power = float(cube.square().sum(1).mean())
    return min(_ERROR_SHARE * float(error.square().mean()), _POWER_SHARE * power)


def _principal(cube: Tensor, faintest: float, least: int, most: int) -> tuple[Tensor, Tensor]:
    """The powers and unit spectra of the components that stand out, strongest first."""
    values = cube[0].flatten(1)
    powers, spectra = torch.linalg.eigh((values @ values.T).cpu().double() / values.shape[1])
    powers, spectra = powers.flip(0).float(), spectra.flip(1).float()
    above_cliff = (powers > faintest / 2) & (powers > _CLIFF * powers.roll(-1))
    count = min(max(int(((powers > faintest) | above_cliff).sum()), least), most)
    spectra = torch.where(spectra.sum(0) < 0, -spectra, spectra)
    return powers[:count].to(cube.device), spectra[:, :count].to(cube.device)


def _least_squares(problem: Problem, maps: Tensor, weights: Tensor, start: Tensor) -> Tensor:
    """The ``(B, K)`` spectra of the maps that best explain the snapshot."""
    unknowns, operator = start.numel(), problem.operator
    height, width = problem.size[0], operator.snapshot_width
    stride = max(height * width // (_PIXELS_PER_UNKNOWN * unknowns), 1)
    block = stride * math.ceil(_BLOCK / (unknowns * width))
    # The sums are kept in float64, and so on the CPU.
    gram, target = _RIDGE * torch.eye(unknowns).double(), _RIDGE * start.cpu().double().flatten()
    for top in range(0, height, block):
        rows = slice(top, min(top + block, height), stride)
        part = Cassi(operator.mask[..., rows, :], operator.shifts)
        design = part.band_by_band(maps[0, :, rows]).mul_(weights[0, rows]).view(unknowns, -1)
        gram += (design @ design.T).cpu()
        target += (design @ (problem.snapshot[0, rows] * weights[0, rows]).flatten()).cpu()
    spectra: Tensor = torch.linalg.solve(gram, target)
    return spectra.view(start.shape).float().to(start.device)


def _local_mean(image: Tensor) -> Tensor:
    return F.avg_pool2d(image, 5, stride=1, padding=2)
