"""The step between predicting and refining: the prediction takes on the scene's own spectra."""

from __future__ import annotations

import math
from dataclasses import replace

import torch
from torch import Tensor

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.method.missed_light import MissedLight
from napari_psr_sci.method.problem import BandMap, Problem
from napari_psr_sci.method.scene_spectra import SceneSpectra
from napari_psr_sci.method.solution import Solution
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.method.spikes import lamp_gains, sharpened, spiky_gains
from napari_psr_sci.progress import Job, relay

FITTING = "Fitting spectra"
"""The message of steps that `Solver.count_steps` cannot foresee."""
STRIP = 32
"""A sample of a frame is made of strips of so many rows."""
_MOST_PASSES = 2
_FIRST_ALLOWANCE = 1.1
"""A cube that hides a lamp's lines in false texture may fit as well, and be several dB worse."""
_SAMPLE_PIXELS, _LEAST_STRIPS = 40_000, 2
"""So much of a frame shows its spikes as well as the whole does."""
_MOST_SHARE = 1 / 6
"""Of a frame's rows. Smooth light pays for its sample too, and gains nothing."""


def rows_for_spikes(problem: Problem) -> int:
    """The rows of a large frame in which its spikes are sought before it is predicted, or 0."""
    height, width = problem.size
    rows = STRIP * max(math.ceil(_SAMPLE_PIXELS / (STRIP * width)), _LEAST_STRIPS)
    return rows if rows <= _MOST_SHARE * height else 0


def with_scene_spectra(
    solver: Solver, problem: Problem, prediction: Solution, find_spikes: bool = True
) -> Job[tuple[Problem, Solution]]:
    """The problem with the spikes of its light, and the prediction redrawn with its spectra.

    A strip takes those of its frame. Training on the scene has found its spikes already, and so
    has the sample of a large frame, unless it showed none.
    """
    spectra = problem.spectra
    found = solver.preset.training_steps or (problem.band_map.spiky and rows_for_spikes(problem))
    if spectra is None and find_spikes and not found:
        problem, prediction, spectra, _ = yield from _with_spikes(solver, problem, prediction)
    masked, missed = problem.with_mask(prediction.mask), None
    if problem.band_map.spiky:
        missed, spectra = MissedLight.of(masked, prediction, solver.preset.quick), problem.spectra
        prediction = missed.added_to(masked, prediction)
    spectra = spectra or _fitted(solver, problem, prediction)
    if problem.known_spectra is not None and not problem.spectra:
        spectra = spectra.drawn_to_known(masked, prediction)
        lamp = lamp_gains(_light(problem, prediction, spectra)[0], problem.known_spectra)
        spectra = replace(spectra, lamp=spectra.spiky and lamp is not None)
    cube = spectra.redraw(masked, prediction, _thorough(solver, problem))
    redrawn = missed.kept_in(masked, prediction, cube) if missed else replace(prediction, cube=cube)
    return problem, replace(redrawn, prediction=redrawn.cube, std=None, spectra=spectra)


def spikes_of(solver: Solver, sample: Problem) -> Job[BandMap]:
    """The band map for the frame that these rows are of.

    One pass over a few rows finds spikes a little too low, and its prediction shows by how much.
    """
    prediction = yield from solver.predict(sample, None)
    sample, prediction, spectra, passes = yield from _with_spikes(solver, sample, prediction)
    light, used = _light(sample, prediction, spectra)
    if passes != 1 or sample.known_spectra is not None or spiky_gains(light, used) is not None:
        return sample.band_map
    return BandMap(len(used), sample.planes.device, sharpened(light, used))


def _with_spikes(
    solver: Solver, problem: Problem, prediction: Solution
) -> Job[tuple[Problem, Solution, SceneSpectra, int]]:
    """Spiky light is predicted again, and kept if as many spectra then explain it as well.

    The last result is the number of passes that were kept.
    """
    spectra, passes = _fitted(solver, problem, prediction), 0
    while passes < _MOST_PASSES:
        light, used = _light(problem, prediction, spectra)
        if (gains := spiky_gains(light, used)) is None:
            break
        lamp = None if problem.band_map.spiky else lamp_gains(light, problem.known_spectra)
        gains = gains if lamp is None else lamp
        evened = replace(problem, band_map=BandMap(len(gains), problem.planes.device, gains))
        job = solver.predict(evened, None)
        again = yield from relay(job, lambda event: replace(event, message=FITTING))
        assert prediction.std is not None
        weights, count = problem.weights(prediction.std), len(spectra.powers)
        before, after = (
            _misfit(problem, each, _fitted(solver, evened, each, count), weights)
            for each in (prediction, again)
        )
        if after >= before * (1 if passes else _FIRST_ALLOWANCE):
            break
        problem, prediction, spectra = evened, again, _fitted(solver, evened, again)
        passes += 1
    return problem, prediction, spectra, passes


def _fitted(
    solver: Solver, problem: Problem, prediction: Solution, count: int | None = None
) -> SceneSpectra:
    masked = problem.with_mask(prediction.mask)
    return SceneSpectra.fitted(masked, prediction, _thorough(solver, problem), count)


def _light(problem: Problem, prediction: Solution, spectra: SceneSpectra) -> Floats:
    """The scene's mean spectrum, and the gains that it was predicted with."""
    mean = spectra.applied_to(problem.unpadded(prediction.cube).mean((2, 3), keepdim=True))
    return torch.cat([mean, problem.band_map.gains]).flatten(1).cpu().numpy()


def _misfit(
    problem: Problem, prediction: Solution, spectra: SceneSpectra, weights: Tensor
) -> float:
    residual = problem.with_mask(prediction.mask).residual(spectra.applied_to(prediction.cube))
    return float((residual * weights).norm())


def _thorough(solver: Solver, problem: Problem) -> bool:
    """The quickest preset spends time only where there is much to gain."""
    return problem.band_map.spiky or not solver.preset.quick
