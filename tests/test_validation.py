"""The accuracy that the docs promise, on data that is not part of the project."""

import numpy as np
import pytest
import validation
from scipy import ndimage

import napari_psr_sci as psr

pytestmark = pytest.mark.usefixtures("data")


@pytest.mark.parametrize(
    ("names", "least"), [(validation.CAVE, 32.1), (["bladder"], 23.3), (["cells"], 33.6)]
)
def test_accuracy_of_the_default(names, least):
    scores, mask = [], validation.mask()
    for truth in map(validation.cube, names):
        result = psr.reconstruct(psr.simulate(truth, mask).snapshot, mask)
        after, before = (psr.compare(c, truth, peak=1) for c in (result.cube, result.prediction))
        assert after.psnr >= before.psnr - 0.02
        assert after.ssim >= before.ssim - 0.001
        scores.append(after.psnr)
    assert np.mean(scores) >= least


@pytest.mark.parametrize("noise", [0, 0.03])
def test_the_90_percent_band_covers_85_to_95_percent(noise):
    covered, mask = [], validation.mask()
    for truth in map(validation.cube, validation.SCENES):
        result = psr.reconstruct(psr.simulate(truth, mask, shot_noise=noise).snapshot, mask)
        covered.append(np.mean(np.abs(result.cube - truth) <= result.interval))
    assert 0.85 <= np.mean(covered) <= 0.95
    assert min(covered) >= 0.8


@pytest.mark.parametrize(
    ("name", "bands", "first_nm", "most"),
    [("tsa/scene1", 28, 453.5, 0.04), ("smem/fern_root", 24, 454.4, 0.055)],
)
def test_real_captures_calibrate_with_no_option(data, name, bands, first_nm, most):
    instrument = psr.calibrate(data / "captures" / f"{name}.mat")
    assert (instrument.geometry.bands, instrument.wavelengths[0]) == (bands, first_nm)
    assert instrument.calibration.error_after <= most


def test_the_other_cameras_mask_is_refused(data):
    with pytest.raises(psr.InputError, match="does not belong"):
        psr.calibrate(data / "captures/tsa/scene1.mat", data / "captures/smem/mask.mat")


@pytest.mark.parametrize(("name", "sign", "order"), [("feathers", 1, 1), ("bladder", -1, 3)])
def test_half_a_pixel_is_found_whether_the_camera_or_the_file_is_off(name, sign, order):
    true = validation.mask()
    seen, file = (ndimage.shift(true, 0.5, order=order, mode="reflect"), true)[::sign]
    found = psr.calibrate(psr.simulate(validation.cube(name), seen).snapshot, file)
    assert found.geometry.bands == 28
    assert found.calibration.shift == pytest.approx((sign / 2, sign / 2), abs=0.05)
