"""The spikes of a scene's mean spectrum: a lamp's lines, a dye's peak or a filter's notch.

The networks expect smooth spectra. With the spikes as the measurement's `spectrum`, they see one.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.method.problem import NETWORK_BANDS, Problem, mix
from napari_psr_sci.method.scene_spectra import SceneSpectra, predict_sample
from napari_psr_sci.method.solution import Solution
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.progress import Job

_SMOOTH = 1.9
"""The deviation, in the networks' bands, of the Gaussian whose blur is smooth enough for them."""
_LEAST_SPIKES = 0.08
"""The RMS of the gains' logarithm, weighed by each band's light, below which they do not help."""
_FLOOR, _LEAST_GAIN = 0.01, 0.05
_SPECTRA, _ROUNDS = 3, 2


def find_spikes(
    solver: Solver, sample: Measurement, noise: float, device: torch.device
) -> Job[Array | None]:
    """The sample's `spectrum` with the spikes in it, if they help to predict held-out pixels."""
    shown, hidden = sample.holding_out()
    given = np.ones(len(sample.shifts)) if sample.spectrum is None else sample.spectrum
    spectrum, errors = sample.spectrum, []
    for _ in range(_ROUNDS):
        problem = Problem.from_measurement(replace(shown, spectrum=spectrum), noise, device)
        prediction = yield from predict_sample(solver, problem)
        problem = problem.with_mask(prediction.mask)
        assert prediction.std is not None
        if not errors:
            # Each pixel's miss is weighed alike in every round.
            variance = problem.operator.variance(prediction.std) + problem.noise_variance
            weights = variance[0, : hidden.shape[0], : hidden.shape[1]].cpu().numpy() ** -0.5
        miss = sample.snapshot - problem.simulate(prediction.cube)
        errors.append(np.linalg.norm((miss * weights)[hidden]))
        mean = _mean_spectrum(problem, prediction)
        if not mean.sum() > 0:
            return sample.spectrum
        gains = _spikes_of(mean / given)
        if len(errors) == 1 and np.average(np.log(gains) ** 2, weights=mean) < _LEAST_SPIKES**2:
            return sample.spectrum
        spectrum = given * gains
    return spectrum if errors[-1] < errors[0] else sample.spectrum


def _mean_spectrum(problem: Problem, prediction: Solution) -> Array:
    fit = SceneSpectra.fitted(problem, prediction, _SPECTRA)
    mean = problem.unpadded(prediction.cube).mean((2, 3), keepdim=True)
    return mix(fit.spectra @ fit.probes.T, mean).flatten().clamp(min=0).cpu().numpy()


def _spikes_of(spectrum: Array) -> Array:
    spectrum = np.maximum(spectrum, _FLOOR * spectrum.mean())
    width = _SMOOTH * len(spectrum) / NETWORK_BANDS
    smooth = ndimage.gaussian_filter1d(spectrum, width, mode="nearest", truncate=2.5)
    gains: Array = np.maximum(spectrum / smooth, _LEAST_GAIN)
    return gains
