import numpy as np
import pytest
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio

from napari_psr_sci import Cube, InputError, compare
from napari_psr_sci.analysis.metrics import compare_cubes

NM = np.linspace(450, 650, 21)
CUBE = np.random.default_rng(0).random((21, 24, 30), np.float32)
HOLED = CUBE.copy()
HOLED[0] = HOLED[:, :4] = np.nan


def test_psnr_agrees_with_scikit_image_and_ssim_with_its_definition():
    other = 0.8 * CUBE + 0.2 * CUBE[:, ::-1]
    scores = compare(other, CUBE)
    a, b = CUBE[3].astype(float), other[3].astype(float)
    assert scores.band_psnr[3] == pytest.approx(peak_signal_noise_ratio(a, b, data_range=1))
    mean_a, mean_b, squares, product = (
        ndimage.gaussian_filter(image, 1.5, radius=5)[5:-5, 5:-5]
        for image in (a, b, a * a + b * b, a * b)
    )
    joint, separate = 2 * mean_a * mean_b, mean_a**2 + mean_b**2
    luminance = (joint + 0.01**2) / (separate + 0.01**2)
    structure = (2 * product - joint + 0.03**2) / (squares - separate + 0.03**2)
    assert scores.band_ssim[3] == pytest.approx((luminance * structure).mean(), abs=1e-6)


def test_sam_is_in_degrees_and_scores_have_no_unit():
    first, second = np.ones((2, 2, 4, 4))
    second[1] = 0
    assert compare(first, second).sam == pytest.approx(45)
    top = CUBE / CUBE.max()
    assert compare(900 * top, 1000 * top).psnr == pytest.approx(compare(0.9 * top, top).psnr)


def test_unlike_cubes_are_not_compared():
    with pytest.raises(InputError, match="21 x 24 x 30 with one of 20 x 24 x 30"):
        compare(CUBE, CUBE[1:])
    with pytest.raises(InputError, match="wavelengths differ"):
        compare_cubes(Cube(CUBE, NM), Cube(CUBE, NM + 20))


def test_missing_values_are_left_out_of_the_scores():
    other = 0.8 * CUBE + 0.2 * CUBE[:, ::-1]
    holed, whole = compare(other, HOLED), compare(other[1:, 4:], CUBE[1:, 4:])
    for name in ("psnr", "ssim", "sam"):
        assert getattr(holed, name) == pytest.approx(getattr(whole, name))
    assert holed.missing == pytest.approx(np.isnan(HOLED).mean())
    assert np.isnan(holed.error[:4]).all()
    with pytest.raises(InputError, match="every value is missing"):
        compare(np.nan * CUBE, CUBE)


def test_a_missing_frame_is_not_compared():
    stack = Cube(np.stack([np.nan * CUBE, 0.9 * CUBE]))
    first, second = compare_cubes(stack, Cube(np.stack([CUBE, CUBE])))
    assert np.isnan(first.psnr)
    assert second.psnr == compare(0.9 * CUBE, CUBE).psnr
