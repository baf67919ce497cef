import pickle

import numpy as np
import pytest

import napari_psr_sci as psr
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.physics.simulation import random_mask


def coverage(result, truth):
    return np.mean(np.abs(result.cube - truth) <= result.interval)


@pytest.mark.parametrize("noise", [0, 0.03, 0.2])
@pytest.mark.parametrize("calibrate", [True, False])
def test_a_clean_capture_has_no_warning(prepare, scene, mask, noise, calibrate):
    snapshot = psr.simulate(scene, mask, shot_noise=noise).snapshot
    assert prepare(snapshot, calibrate=calibrate).warnings == []


@pytest.mark.parametrize("shift", [(1, 0), (0, 1), (0, 2), (40, 7)], ids=str)
def test_a_moved_mask_is_warned_of_without_calibration(scene, mask, shift):
    snapshot = psr.simulate(scene, np.roll(mask, shift, (0, 1))).snapshot
    result = psr.reconstruct(snapshot, mask, step=2, calibrate=False)
    assert "does not explain this snapshot" in result.warnings[0]
    assert result.as_cube().provenance["warnings"] == result.warnings
    assert coverage(result, scene.data) >= 0.8


@pytest.mark.parametrize("profiled", [False, True])
def test_an_uneven_dispersion_is_named(prepare, scene, mask, profiled):
    shifts = np.round(54 * np.linspace(0, 1, 28) ** 0.8)
    rig = prepare(psr.simulate(scene, mask).snapshot).instrument if profiled else mask
    found = prepare(psr.simulate(scene, mask, shifts=shifts).snapshot, rig, bands=28)
    assert "give each band's shift" in found.warnings[-1]


def test_a_mask_that_repeats_is_named_and_widens_the_band(scene):
    tiled = np.tile(random_mask((8, 8)), (12, 12))
    result = psr.reconstruct(psr.simulate(scene, tiled).snapshot, tiled)
    assert ["The mask repeats" in warning for warning in result.warnings] == [True]
    assert coverage(result, scene.data) >= 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_mask_that_repeats_is_not_moved(prepare, seed):
    tiled = np.tile(random_mask((96, 6), seed=seed), (1, 16))
    found = prepare(psr.simulate(synthetic.fluorescent_cells(96, 4), tiled).snapshot, tiled)
    assert found.instrument.calibration.shift == (0, 0)


@pytest.mark.parametrize("calibrate", [True, False])
def test_a_sparse_scene_tells_its_own_mask_from_another(prepare, beads, mask, calibrate):
    snapshot = psr.simulate(beads, mask).snapshot
    assert prepare(snapshot, step=2, calibrate=calibrate).warnings == []
    wrong = prepare(snapshot, random_mask(mask.shape, seed=5), step=2, calibrate=calibrate)
    assert "mask" in wrong.warnings[0]


def test_a_laser_line_keeps_its_light_and_has_an_honest_band(laser, mask):
    result = psr.reconstruct(psr.simulate(laser, mask).snapshot, mask, step=2)
    assert result.warnings == []
    assert np.linalg.norm(result.cube - laser) < 0.35 * np.linalg.norm(laser)
    assert np.mean((np.abs(result.cube - laser) <= result.interval)[14]) >= 0.8


def test_the_held_out_error_is_the_snapshots_own(scene, mask):
    rig = psr.calibrate(psr.simulate(scene, np.roll(mask, 2, 0)).snapshot, mask)
    noisy = psr.simulate(scene, np.roll(mask, 2, 0), shot_noise=0.3).snapshot
    result = pickle.loads(pickle.dumps(psr.reconstruct(noisy, rig, quality="fast")))
    assert result.held_out_error == pytest.approx(0.31, abs=0.06)
    assert not any("Held-out" in line for line in result.report)
