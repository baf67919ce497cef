from dataclasses import replace

import numpy as np
import pytest
import torch

from napari_psr_sci.datasets.synthetic import colour_chart, fluorescent_cells
from napari_psr_sci.method.least_squares import fit_spectra
from napari_psr_sci.method.problem import Problem, mix
from napari_psr_sci.method.psr_sci import psr_sci
from napari_psr_sci.method.refitting import FITTING
from napari_psr_sci.method.spikes import spiky_gains
from napari_psr_sci.models.builtin.solver import BuiltinSolver
from napari_psr_sci.models.store import load_model
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.physics.simulation import random_mask
from napari_psr_sci.progress import finish
from napari_psr_sci.settings import Preset

CPU = torch.device("cpu")
EVEN = tuple(range(0, 56, 2))
LAMP = np.where(np.isin(np.arange(28), [6, 15, 23]), 1, 0.25).astype(np.float32)


def problem_of(cube, shifts=EVEN):
    mask = random_mask((1, *cube.shape[1:])).astype(np.float32)
    return Problem.from_measurement(Measurement.of(cube, mask, shifts), 0, CPU)


def solved(cube, **preset):
    """The error over the cube's norm, the solution and the progress messages."""
    problem, events = problem_of(cube), []
    solver = BuiltinSolver(load_model(CPU, torch.float32), Preset(quick=True, steps=0, **preset))
    solution = finish(psr_sci(solver, problem, torch.manual_seed(0)), events.append)
    error = np.linalg.norm(problem.restore(solution.cube) - cube) / np.linalg.norm(cube)
    return error, solution, {event.message for event in events}


@pytest.mark.parametrize("shifts", [EVEN, tuple(np.geomspace(20, 50, 11) - 20)])
def test_true_maps_give_the_true_spectra_whatever_the_invalid_pixels_hold(shifts):
    rng = np.random.default_rng(0)
    spectra, maps = (rng.random(s, np.float32) for s in [(len(shifts), 3), (3, 40, 70)])
    problem = problem_of(np.tensordot(spectra, maps, 1), shifts)
    problem.valid[..., 30:34] = 0
    problem = replace(problem, snapshot=torch.where(problem.valid > 0, problem.snapshot, 99))
    fitted = fit_spectra(problem, problem.admit(maps), problem.valid)
    np.testing.assert_allclose(fitted, spectra, atol=0.02)
    assert problem.residual(mix(fitted, problem.admit(maps))).abs().max() < 0.05


def test_only_spikes_become_gains():
    ones = np.ones(28)
    assert spiky_gains(np.linspace(0.2, 1, 28), ones) is None
    assert spiky_gains(0 * ones, ones) is None
    assert set(np.argsort(spiky_gains(LAMP, ones))[-3:]) == {6, 15, 23}


def test_a_dip_is_not_deepened_until_it_could_hide_a_dye():
    notched = np.where(np.arange(28) == 20, 0.0, 1.0) * LAMP
    gains = spiky_gains(notched, np.ones(28))
    assert gains.min() > 0.6
    assert spiky_gains(notched * LAMP, gains).min() > 0.6


def test_a_lamps_lines_come_back_sharp():
    cube = colour_chart(96).data[:, :48] * LAMP[:, None, None]
    error, solution, _ = solved(cube, scene_spectra=True)
    assert error < 0.7 * solved(cube)[0]
    assert solution.spectra.spiky


def test_a_lamps_lines_are_kept_though_a_cube_without_them_fits_as_well(monkeypatch):
    monkeypatch.setattr("napari_psr_sci.method.refitting._misfit", lambda *_: 1.0)
    cube = colour_chart(96).data[:, :48] * LAMP[:, None, None]
    assert solved(cube, scene_spectra=True)[1].spectra.spiky


def test_smooth_light_is_predicted_once_and_loses_nothing():
    cube = colour_chart(96).data[:, :48]
    error, _, messages = solved(cube, scene_spectra=True)
    assert error < 1.01 * solved(cube)[0]
    assert FITTING not in messages


def dye(band):
    return np.exp(-0.5 * ((np.arange(28) - band) / 1.8) ** 2).astype(np.float32)[:, None, None]


def with_rare_dye(kind):
    """A scene of two or three common dyes, and the light of one more."""
    cells = fluorescent_cells(256, 1).data[:, 112:192]
    y, x = np.indices(cells.shape[1:])
    common = dye(3) * cells[2] + dye(12) * cells[13]
    if kind == "vesicles":
        return cells, dye(19) * cells[19]
    if kind == "bead":
        rare = 0.8 * dye(22) * np.exp(-((y - 40) ** 2 + (x - 140) ** 2) / 18)
    else:
        rare = dye(22) * np.exp(-((y - 40) ** 2 + (x % 100 - 50) ** 2) / 72)
        rare *= 0.01 * common.sum() / rare.sum()
    return (common + rare).astype(np.float32), rare


@pytest.mark.parametrize("kind", ["vesicles", "bead", "faint"])
def test_a_rare_dye_is_no_worse_than_predicted_and_its_band_holds(kind):
    cube, rare = with_rare_dye(kind)
    problem, peak = problem_of(cube), rare > rare.max() / 2

    def judged(**preset):
        solution = solved(cube, **preset)[1]
        miss = problem.restore(solution.cube) - cube
        held = np.abs(miss) <= problem.restore(solution.interval)
        return np.linalg.norm(miss[peak]) / np.linalg.norm(cube[peak]), held[peak].mean()

    (error, held), (plain_error, plain_held) = judged(scene_spectra=True), judged()
    assert error < plain_error
    assert held >= min(plain_held, 0.8)


def test_diffusion_does_not_spoil_a_laser_line():
    cube = colour_chart(96).data[:, :48] * np.where(np.arange(28) == 14, 1, 0.002)[:, None, None]
    measurement = Measurement.of(cube, random_mask((1, 48, 96)).astype(np.float32), EVEN)
    shares = np.maximum(np.arange(28) == 14, 0.03)
    measurement = replace(measurement, spectrum=shares / shares.mean())
    problem = Problem.from_measurement(measurement, 0, CPU)
    preset = Preset(quick=True, scene_spectra=True, steps=1, detail=0.25)
    solver = BuiltinSolver(load_model(CPU, torch.float32), preset)
    solution = finish(psr_sci(solver, problem, torch.manual_seed(0)))
    after, before = (
        np.linalg.norm(problem.restore(each) - cube)
        for each in (solution.cube, solution.prediction)
    )
    assert after != before
    assert after < 1.01 * before
