from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

import napari_psr_sci as psr
from napari_psr_sci.calibration import aligning, levels, mask_fit
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.physics.simulation import random_mask
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import stack

SCENE = synthetic.colour_chart(160).data
MASK = ndimage.gaussian_filter(random_mask((160, 160), seed=3).astype(np.float32), 0.5)


@pytest.fixture(scope="module")
def snapshot():
    return psr.simulate(SCENE, MASK).snapshot


def prepare(snapshot, mask=MASK, **known):
    capture = psr.Capture(snapshot, psr.Instrument(mask, **known))
    return finish(stack.calibrate(capture, psr.Settings()))


def test_an_aligned_clean_capture_is_left_alone(snapshot):
    prepared = prepare(snapshot)
    np.testing.assert_array_equal(prepared.instrument.mask, MASK)
    assert (prepared.black_level, prepared.noise) == (0, 0)
    assert prepared.measurement.valid.all()


@pytest.mark.parametrize(
    ("shift", "turn"), [((1, -2), 0), ((-7, 5), 0), ((0.5, 0.5), 0), ((0, 0), 0.8)], ids=str
)
def test_a_moved_mask_is_found(shift, turn):
    moved = ndimage.shift(MASK, shift, mode="reflect")
    moved = ndimage.rotate(moved, -turn, reshape=False, mode="reflect")
    found = psr.calibrate(psr.simulate(SCENE, moved).snapshot, MASK).calibration
    assert found.shift == pytest.approx(shift, abs=0.1)
    assert found.rotation == pytest.approx(turn, abs=0.08)
    assert found.error_after < 0.8 * found.error_before


def test_a_sharp_mask_is_found_an_odd_number_of_pixels_along():
    whole = random_mask((160, 163))
    found = psr.calibrate(psr.simulate(SCENE, whole[:, :160]).snapshot, whole[:, 3:])
    assert found.calibration.shift == (0, 3)


def test_the_edge_that_a_shifted_mask_leaves_bare_costs_little():
    whole, scene = random_mask((129, 130)), synthetic.stained_tissue(128).data
    snapshot = psr.simulate(scene, whole[1:, :128]).snapshot
    aligned, shifted = (psr.reconstruct(snapshot, m) for m in (whole[1:, :128], whole[:128, 2:]))
    assert psr.compare(shifted.cube, scene).psnr > psr.compare(aligned.cube, scene).psnr - 1
    assert np.isnan(shifted.instrument.mask).sum() == 128 + 2 * 127
    again = psr.reconstruct(snapshot, shifted.instrument)
    assert psr.compare(again.cube, shifted.cube).psnr > 40


def test_blur_is_found():
    found = psr.calibrate(psr.simulate(SCENE, ndimage.gaussian_filter(MASK, 0.8)).snapshot, MASK)
    assert found.calibration.blur == pytest.approx(0.8, abs=0.25)
    assert not found.calibration.linearised


@pytest.mark.parametrize(
    ("spoil", "left"),
    [
        (lambda mask: mask**0.45, 0.3),
        (lambda mask: mask**1.25, 0.5),
        (lambda mask: (2 * mask).clip(0, 1), 0.8),
    ],
    ids=["gamma", "slight gamma", "half clipped"],
)
def test_a_mask_file_that_is_not_linear_in_light_is_put_right(spoil, left):
    true = ndimage.gaussian_filter(random_mask((256, 256), seed=3).astype(np.float32), 0.6)
    snapshot = psr.simulate(synthetic.stained_tissue(256), true, shot_noise=0.01).snapshot
    state = torch.get_rng_state()
    found = psr.calibrate(snapshot, spoil(true), bands=28)
    before, after = (np.std(m / m.mean() - true / true.mean()) for m in (spoil(true), found.mask))
    assert after < left * before
    assert "overexposure" in found.calibration.describe()[0]
    assert torch.equal(state, torch.get_rng_state())


def test_an_interpolated_file_is_not_taken_for_an_overexposed_one():
    true = ndimage.gaussian_filter(random_mask((256, 256), seed=3).astype(np.float32), 0.6)
    true = (2 * true - 0.4).clip(0, 1) ** 2
    snapshot = psr.simulate(synthetic.stained_tissue(256), true).snapshot
    found = psr.calibrate(snapshot, ndimage.shift(true, 0.5, order=1, mode="reflect"), bands=28)
    assert not found.calibration.linearised


def test_a_calibrated_instrument_is_fitted_again_only_if_it_has_moved(snapshot):
    instrument = psr.calibrate(snapshot, np.roll(MASK, 1, 0))
    same = psr.reconstruct(snapshot, instrument, quality="fast")
    assert same.instrument.calibration == instrument.calibration
    knocked = psr.simulate(SCENE, np.roll(MASK, 3, 0)).snapshot
    assert psr.calibrate(knocked, instrument).calibration.shift == pytest.approx((3, 0), abs=0.1)


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (np.flipud, "flipped up-down"),
        (np.fliplr, "flipped left-right"),
        (np.transpose, "transposed"),
        (lambda mask: mask.max() + mask.min() - mask, "inverted"),
    ],
)
def test_a_mask_saved_the_wrong_way_is_put_right(snapshot, spoil, named):
    instrument = psr.calibrate(snapshot, spoil(MASK))
    assert instrument.calibration.orientation == named
    np.testing.assert_allclose(instrument.mask, MASK, atol=1e-6)


@pytest.mark.parametrize("level", [0.01, 0.03, 0.1])
def test_noise_is_estimated(level):
    noisy = psr.simulate(SCENE, MASK, shot_noise=level).snapshot
    assert prepare(noisy).noise == pytest.approx(level, rel=0.25)


def test_the_black_level_is_estimated(snapshot):
    assert prepare(snapshot + 0.3).black_level == pytest.approx(0.3, rel=0.1)


def test_bad_pixels_are_left_out_and_counted(snapshot):
    ceiling = np.quantile(snapshot, 0.99)
    spoiled = np.minimum(snapshot, ceiling)
    spoiled[5, 100:107], spoiled[138:148:2, 70] = np.nan, 0
    prepared = prepare(spoiled)
    assert f"7 NaN, 5 dead, {(spoiled == ceiling).sum()} saturated" in prepared.report[-1]
    np.testing.assert_array_equal(
        prepared.measurement.valid, (spoiled > 0) & (spoiled < ceiling) | (snapshot == 0)
    )


def test_dark_and_flat_frames_are_applied(snapshot):
    rng = np.random.default_rng(0)
    dark, gain = rng.uniform(1, 2, snapshot.shape), rng.uniform(0.7, 1.3, snapshot.shape)
    prepared = prepare(snapshot * gain + dark, dark=dark, flat=50 * gain + dark)
    np.testing.assert_allclose(prepared.measurement.snapshot * prepared.unit, snapshot, 0.01, 1e-4)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (lambda y: (y, random_mask(MASK.shape, seed=9)), "does not belong to this snapshot"),
        (lambda y: (MASK, y), "swapped"),
        (lambda y: (0 * y, MASK), "snapshot is empty"),
        (lambda y: (np.nan * y, MASK), "snapshot is empty"),
        (lambda y: (y, np.ones_like(MASK)), "mask is constant"),
        (lambda y: (y[:-3], MASK), "fits no geometry"),
        (lambda y: (y[:, :163], MASK), "fits no 8 to 64 bands"),
        (lambda y: (y[:, :160], MASK), "no room for dispersion"),
        (lambda y: (y + 1j, MASK), "real numbers"),
        (lambda y: (y[0], MASK), "2-D image"),
        (lambda y: (np.broadcast_to(0, (9000, 9054)), MASK), "past the limit"),
    ],
)
def test_nonsense_is_refused_with_its_cause(snapshot, inputs, cause):
    with pytest.raises(psr.InputError, match=cause):
        psr.reconstruct(*inputs(snapshot))


def test_a_fit_that_is_dropped_leaves_no_black_level_behind(capture, monkeypatch):
    def oversharpened(measurement, start, anchored):
        mask = measurement.mask + 2 * (measurement.mask - measurement.mask.mean())
        return mask_fit.Fitted(mask, replace(start, x=0.3), None, None, 0.0)

    monkeypatch.setattr(aligning, "fit_mask", oversharpened)
    monkeypatch.setattr(levels, "estimate_black_level", lambda each: -0.2 * each.mask.min())
    result = psr.reconstruct(capture, quality="fast")
    assert result.instrument.calibration.shift == (0, 0)
    assert result.provenance["black_level"] == 0
