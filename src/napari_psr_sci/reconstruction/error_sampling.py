"""Drawing guided diffusion samples of a reconstruction's error, for the bands of regions."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import psutil
import torch
from torch import Tensor

from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.errors import InputError
from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.method.problem import NETWORK_BANDS, Problem
from napari_psr_sci.method.psr_sci import sample
from napari_psr_sci.method.solution import BAND_FACTOR, Solution
from napari_psr_sci.models.builtin.solver import BuiltinSolver
from napari_psr_sci.models.families import BuiltinFamily, find_model
from napari_psr_sci.physics.device import Device
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction.strips import cut
from napari_psr_sci.reconstruction.survey import survey
from napari_psr_sci.reconstruction.window import Window
from napari_psr_sci.settings import Settings

SAMPLES, STEPS = 16, 6
_STRIP_VALUES, _STRIP_BYTES = 8_000_000, 10**9


def sample_errors(window: Window, noise: float, settings: Settings) -> Job[ErrorSamples]:
    """Samples round the usual prediction, with the scene's own spectra and spikes.

    Being in units of its band, they serve any preset.
    """
    family = find_model(settings.model)
    model = family.networks(Device.named(settings.device))
    if not model.refiner.variances:
        raise InputError(
            f"The diffusion samples of {model.name} have no fitted scale, so they give no error "
            "bars. Use the fitted law, which needs no samples."
        )
    solver = BuiltinSolver(model, BuiltinFamily.presets["balanced"])
    posed = partial(Problem.from_measurement, noise=noise, device=model.device)
    problem = posed(window.measurement)
    bands, (height, width) = problem.operator.bands, problem.planes.shape[2:]
    _check_memory(SAMPLES * bands * height * width)
    strips = cut(height, width, _STRIP_VALUES // (width * max(bands, NETWORK_BANDS)))
    done, total = 0, len(strips) * SAMPLES * STEPS

    def progress(_: Progress | None = None) -> Progress:
        return Progress(done / total, "Sampling errors")

    def bright(rows: int) -> Problem:
        return posed(window.measurement.brightest_rows(rows))

    problem = yield from relay(survey(solver, problem, bright, len(strips) > 1), progress)
    errors = np.empty((SAMPLES, bands, height, width), np.float16)
    generator = torch.Generator().manual_seed(settings.seed)
    for strip in strips:
        # Fading two samples into each other would lessen their spread, so each row has one strip.
        own, drawn = strip.shares(1)[:, 0].numpy() > 0.5, iter(errors[:, :, strip.rows])
        part, prediction = yield from relay(solver.estimate(problem.rows(strip.rows)), progress)
        for error in _steps(solver, part, prediction, generator):
            if error is not None:
                np.copyto(next(drawn), error[0].half().cpu().numpy(), where=own[:, None])
            done += 1
            yield progress()
    exported = np.empty((SAMPLES, *window.export(errors[0]).shape), np.float16)
    for place, each in zip(exported, errors, strict=True):
        place[:] = window.export(each)
    return ErrorSamples(exported, model.refiner.variances)


def _steps(
    solver: BuiltinSolver, problem: Problem, prediction: Solution, generator: torch.Generator
) -> Iterator[Tensor | None]:
    """Yield after each step of work: a sample if it ends one, and else None.

    The snapshot guides through its residual, which the refiner sees, and a last data step.
    Following its gradient too doubles the time, and leaves the bands as they are.
    """
    cube, interval = prediction.cube, prediction.interval
    assert interval is not None
    problem = problem.with_mask(prediction.mask)
    high, _ = split_frequencies(problem.band_map.to_network(cube))
    subspace = solver.embed(problem, prediction, high, paired=False)
    operator, std = problem.operator, interval / BAND_FACTOR
    for _ in range(SAMPLES):
        for step, latent in enumerate(sample(subspace, STEPS, 0, generator), 1):  # noqa: B007
            if step < STEPS:
                yield None
        # The data step aims at the snapshot with fresh noise, as the true cube fits it no better.
        change = subspace.unfolded(latent)[1]
        noise = torch.randn(problem.snapshot.shape, generator=generator).to(cube.device)
        miss = noise * problem.noise_variance.sqrt() - operator.forward(change)
        drawn = operator.innovation(miss, std, problem.noise_variance, problem.valid)
        yield torch.addcmul(change, std, drawn) / interval.clamp(min=1e-12)


def _check_memory(values: int) -> None:
    """The samples are held twice for a moment, at two bytes a value."""
    needed, free = 4 * values + min(10 * values, _STRIP_BYTES), psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"Not enough memory: the samples need about {needed / 1e9:.1f} GB and "
            f"{free / 1e9:.1f} GB is free. Reconstruct a smaller region, or use the fitted law."
        )
