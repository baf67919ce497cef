import numpy as np
import pytest
import torch

import napari_psr_sci as psr
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.models.families import find_model
from napari_psr_sci.physics.device import Device
from napari_psr_sci.training.optics import disperse


@pytest.fixture(scope="module")
def snapshot(scene, mask):
    return psr.simulate(scene, mask).snapshot


def test_a_black_level_below_zero_is_found(prepare, snapshot):
    assert prepare(snapshot - 0.3).black_level == pytest.approx(-0.3, rel=0.03)


@pytest.mark.parametrize("offset", [0, 0.02])
def test_light_that_a_continuous_spectrum_spills_is_no_black_level(prepare, offset):
    mask = np.kron(np.random.default_rng(0).random((48, 80)) < 0.5, np.ones((2, 2), np.float32))
    even, shifts = torch.ones(1, 3 * 28, 96, 160), range(0, 56, 2)
    light = disperse(even, torch.tensor(mask)[None, None], shifts)[0].numpy()
    found = prepare(light / light.mean() + offset, mask, step=2)
    assert found.black_level == pytest.approx(offset, abs=0.001)


@pytest.mark.parametrize("offset", [0, 100])
def test_the_offset_under_a_sparse_scene_is_found(prepare, beads, mask, offset):
    rng = np.random.default_rng(0)
    light = rng.poisson(300 * psr.simulate(beads, mask).snapshot)
    found = prepare(light + rng.normal(offset, 2, light.shape))
    assert found.black_level == pytest.approx(offset, abs=0.15)
    assert not found.warnings


def test_the_band_allows_for_noise_in_a_dark_background(beads, mask):
    rng = np.random.default_rng(0)
    light = rng.poisson(300 * psr.simulate(beads, mask).snapshot)
    result = psr.reconstruct(light + rng.normal(100, 2, light.shape), mask)
    assert np.mean(np.abs(result.cube - 300 * beads) <= result.interval) >= 0.8


def test_a_pedestal_is_taken_off_the_mask_but_a_leak_is_not(prepare, scene, snapshot, mask):
    np.testing.assert_allclose(prepare(snapshot, mask + 0.15).instrument.mask, mask, atol=1e-6)
    leaking = prepare(psr.simulate(scene, mask + 0.15).snapshot, mask + 0.15)
    assert leaking.instrument.calibration.pedestal == 0


def test_a_mask_of_0_and_255_is_one_of_0_and_1(prepare, snapshot, mask):
    np.testing.assert_array_equal(prepare(snapshot, np.uint8(255 * mask)).instrument.mask, mask)


def test_five_photons_a_pixel_keep_their_total(scene, snapshot, mask):
    gain = 5 / snapshot.mean()
    result = psr.reconstruct(np.random.default_rng(0).poisson(gain * snapshot), mask)
    assert result.cube.sum() == pytest.approx(gain * scene.data.sum(), rel=0.03)
    assert not result.warnings
    assert not any("dead" in line for line in result.report)


def test_the_masks_shadow_at_another_step_is_no_dead_pixel(prepare, mask):
    found = prepare(psr.simulate(synthetic.stained_tissue(96).data[:16], mask, step=3).snapshot)
    assert (found.geometry.step, found.left_out) == (3, {})


def test_saturated_pixels_are_lower_bounds(scene, snapshot, mask):
    ceiling = np.quantile(snapshot, 0.85)
    result, clean = (psr.reconstruct(y, mask) for y in (snapshot.clip(0, ceiling), snapshot))
    again = psr.simulate(result.cube, mask).snapshot
    assert again[snapshot > ceiling].min() > 0.98 * ceiling
    assert result.cube.sum() == pytest.approx(scene.data.sum(), rel=0.06)
    assert result.uncertainty.mean() > 1.5 * clean.uncertainty.mean()
    assert ["saturated" in warning for warning in result.warnings] == [True]


def test_the_predictor_leaves_its_callers_mask_alone(prepare, snapshot, mask):
    holed = mask.copy()
    holed[:, :2] = np.nan
    model = find_model(None).networks(Device.named("cpu"))
    problem = Problem.from_measurement(prepare(snapshot, holed).measurement, 0, model.device)
    before = problem.operator.mask.clone(), problem.planes.clone()
    stage = model.predictor.last(problem, 3)
    assert problem.operator.mask.equal(before[0])
    assert problem.planes.equal(before[1])
    assert not stage.mask.equal(before[0])
    assert np.isnan(holed[:, :2]).all()
