"""Predict-and-subspace-refine diffusion sampling: Algorithm 1 of the PSR-SCI paper."""

from __future__ import annotations

from collections.abc import Iterator

from torch import Generator, Tensor

from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.refitting import with_scene_spectra
from napari_psr_sci.method.solution import SampleMean, Solution
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.method.subspace import Subspace
from napari_psr_sci.progress import Job, last_of


def psr_sci(
    solver: Solver, problem: Problem, generator: Generator, given: Tensor | None = None
) -> Job[Solution]:
    """Reconstruct the cube X of a snapshot Y = ΦX. A `given` cube takes the prediction's place."""
    preset = solver.preset

    # 1. Predict: X_init = φ(Y).
    initial = yield from solver.predict(problem, given)
    if preset.scene_spectra and given is None:
        # Not in the paper: X_init = S M, with its maps M, and the spectra S that best explain Y.
        problem, initial = yield from with_scene_spectra(solver, problem, initial)
    if not preset.steps:
        return initial

    # 2. Split: X_h, X_l = τ(X_init).
    high, _low = split_frequencies(problem.band_map.to_network(initial.cube))

    # 3. Embed: A_h, E = ψ(X_h).
    subspace = solver.embed(problem.with_mask(initial.mask), initial, high)

    mean = SampleMean()
    for _ in range(preset.samples):
        # 4. Sample with guidance: z_T, ..., z_0.
        latents = sample(subspace, preset.steps, preset.guidance, generator)
        latent = yield from last_of(latents, "Refining")

        # 5. Decode: X = ψ⁻¹(D(z_0), E) + X_l, kept as its change from X_init, which holds X_l.
        image, change = subspace.decode(latent)
        mean.add(image, change)
    return mean.added_to(initial, subspace.image, preset.detail)


def sample(
    subspace: Subspace, steps: int, guidance: float, generator: Generator
) -> Iterator[Tensor]:
    """Yield each step's guided clean latent ẑ_0. The last is the sample.

    `generator` is on the CPU, so that a seed means the same noise on every device.
    """
    scheduler, timesteps = subspace.schedule(steps)
    noisy = subspace.begin(timesteps[0], generator)  # z_T
    for step in timesteps:
        clean = subspace.denoise(noisy, step)  # ẑ_0 from z_t
        if guidance:
            clean = subspace.guide(clean, guidance, step)  # ẑ_0 - s ∇L(ẑ_0, X_init, Y)
        if step is not timesteps[-1]:
            noisy = scheduler.step(clean, step.t, noisy, generator=generator).prev_sample  # z_t-1
        yield clean
