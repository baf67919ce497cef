import numpy as np
import pytest
import torch

from napari_psr_sci.datasets.synthetic import colour_chart
from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.psr_sci import psr_sci
from napari_psr_sci.method.solution import SampleMean, Solution
from napari_psr_sci.method.subspace import Timestep
from napari_psr_sci.models.builtin.solver import BuiltinSolver
from napari_psr_sci.models.store import load_model
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.physics.simulation import random_mask
from napari_psr_sci.progress import finish
from napari_psr_sci.settings import Preset

CPU = torch.device("cpu")


@pytest.fixture
def problem():
    mask = random_mask((1, 32, 96)).astype(np.float32)
    measurement = Measurement.of(colour_chart(96).data[:, :32], mask, tuple(range(0, 56, 2)))
    return Problem.from_measurement(measurement, 0, CPU)


def solver_of(**preset):
    return BuiltinSolver(load_model(CPU, torch.float32), Preset(**preset))


def test_the_split_loses_nothing_and_sends_each_frequency_its_way():
    checks = torch.tensor([[1.0, -1], [-1, 1]]).tile(1, 1, 16, 16)
    high, low = split_frequencies(3 + checks)
    torch.testing.assert_close(high + low, 3 + checks)
    torch.testing.assert_close(high[..., 7:-7, 7:-7], checks[..., 7:-7, 7:-7])


def test_guidance_lowers_the_snapshot_misfit(problem):
    solver = solver_of(steps=1)
    prediction = finish(solver.predict(problem, None))
    cube = prediction.cube
    subspace = solver.embed(problem, prediction, split_frequencies(cube)[0])
    latent = subspace.begin(Timestep(999, 0.0, 0.5), torch.manual_seed(0))
    before, after = (
        problem.residual(cube + subspace.misfit(each).change).norm()
        for each in (latent, subspace.guide(latent, 1.0, Timestep(500, 0.5, 1.0)))
    )
    assert after < 0.95 * before


def test_diffusion_changes_only_what_the_snapshot_does_not_see(problem):
    solver, events = solver_of(quick=True, views=2, steps=1, samples=2), []
    solution = finish(psr_sci(solver, problem, torch.manual_seed(0)), events.append)
    change = solution.cube - solution.prediction
    assert problem.operator.forward(change).norm() < 0.01 * change.norm()
    assert len(events) == solver.count_steps(problem)


def test_samples_give_their_mean_and_their_unbiased_spread():
    changes = torch.randn(3, 1, 5, 4, 4, generator=torch.manual_seed(0))
    mean, cube, image = SampleMean(), torch.ones(1, 5, 4, 4), torch.zeros(1, 3, 8, 8)
    for change in changes:
        mean.add(image, change)
    solution = mean.added_to(Solution(cube, cube), image, detail=0.5)
    torch.testing.assert_close(solution.cube, 1 + 0.5 * changes.mean(0))
    torch.testing.assert_close(solution.spread, changes.var(0).mean(1, keepdim=True).sqrt())
