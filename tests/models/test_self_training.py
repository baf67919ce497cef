import numpy as np
import pytest
import stand_in
import torch

from napari_psr_sci.datasets.synthetic import stained_tissue
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.views import VIEWS
from napari_psr_sci.models.builtin import self_training
from napari_psr_sci.models.builtin.solver import BuiltinSolver
from napari_psr_sci.models.store import load_model
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.physics.simulation import random_mask
from napari_psr_sci.progress import finish
from napari_psr_sci.settings import Preset

CPU = torch.device("cpu")
CUBE = stained_tissue(100).data[:, :70]


@pytest.fixture(scope="module")
def problem():
    mask = random_mask((1, *CUBE.shape[1:])).astype(np.float32)
    return Problem.from_measurement(Measurement.of(CUBE, mask, tuple(range(0, 56, 2))), 0.01, CPU)


def predicted(problem, views=4, steps=0, seed=0):
    preset = Preset(quick=True, steps=0, views=views, training_steps=steps)
    solver = BuiltinSolver(load_model(problem.planes.device, torch.float32), preset)
    if steps:
        solver, _ = finish(solver.trained_on(problem, torch.Generator().manual_seed(seed)))
    return problem.restore(finish(solver.predict(problem, None)).cube)


def error(cube):
    return np.linalg.norm(cube - CUBE)


@pytest.mark.parametrize("view", VIEWS, ids=str)
def test_a_view_is_a_capture_of_the_same_cube(problem, view):
    seen, truth = view.of(problem), problem.admit(CUBE)
    undone = view.undo(problem, seen.operator.adjoint(seen.snapshot))
    direct = problem.operator.adjoint(problem.operator.forward(truth))
    torch.testing.assert_close(problem.unpadded(undone), problem.unpadded(direct))
    assert float(seen.noise_level) == pytest.approx(0.01)


def test_views_and_training_each_gain_and_leave_the_shared_model_alone(problem):
    viewed, trained = predicted(problem), predicted(problem, steps=12)
    assert error(trained) < error(viewed) < error(predicted(problem, views=1))
    np.testing.assert_array_equal(predicted(problem), viewed)


def test_training_repeats_with_its_seed(problem):
    first, again, other = (predicted(problem, steps=3, seed=seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_training_that_goes_wrong_is_dropped(problem, monkeypatch):
    monkeypatch.setattr(self_training, "_RATE", 3.0)
    np.testing.assert_array_equal(predicted(problem, steps=3), predicted(problem))


def test_training_and_views_run_on_a_gpu(stand_in_gpu):
    device, mask = stand_in.DEVICE, random_mask((1, *CUBE.shape[1:])).astype(np.float32)
    with stand_in.paused():
        measurement = Measurement.of(CUBE, mask, tuple(range(0, 56, 2)))
    problem = Problem.from_measurement(measurement, 0.01, device)
    assert error(predicted(problem, views=2, steps=2)) < 0.3 * np.linalg.norm(CUBE)
