import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from napari_psr_sci import Cube, InputError, compare
from napari_psr_sci.analysis import colour
from napari_psr_sci.analysis.metrics import compare_cubes
from napari_psr_sci.analysis.spectra import Spectrum, label_spectra, similarity
from napari_psr_sci.analysis.unmixing import angle_map, unmix

NM = np.linspace(450, 650, 21)
CUBE = np.random.default_rng(0).random((21, 24, 30), np.float32)


def peak(centre):
    return np.exp(-0.5 * ((NM - centre) / 12) ** 2)


def test_psnr_and_ssim_agree_with_scikit_image():
    other = 0.8 * CUBE + 0.2 * CUBE[::-1]
    scores, window = (
        compare(other, CUBE),
        {"gaussian_weights": True, "use_sample_covariance": False},
    )
    for band, (a, b) in enumerate(zip(CUBE, other, strict=True)):
        if band != 10:
            assert scores.band_psnr[band] == pytest.approx(
                peak_signal_noise_ratio(a, b, data_range=1)
            )
        expected = structural_similarity(a, b, data_range=1, **window)
        assert scores.band_ssim[band] == pytest.approx(expected, abs=1e-4)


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


def test_label_spectra_leave_out_nan():
    labels, cube = np.random.default_rng(1).integers(0, 4, (24, 30)) * 1000, CUBE.copy()
    cube[3, :5] = np.nan
    names, means, spreads = label_spectra(cube, labels)
    assert names.tolist() == [1000, 2000, 3000]
    np.testing.assert_allclose(means[1], np.nanmean(cube[:, labels == 2000], 1), 1e-5)
    np.testing.assert_allclose(spreads[1], np.nanstd(cube[:, labels == 2000], 1), 1e-5)


def test_scalings():
    white, grey = Spectrum("white", NM, 10 + NM), Spectrum("grey", NM, 1 + NM / 10)
    np.testing.assert_allclose(grey.scaled("reflectance", white).values, 0.1)
    np.testing.assert_allclose(grey.scaled("absorbance", white).values, 1)
    assert grey.scaled("peak = 1").values.max() == 1
    assert grey.scaled("mean = 1").values.mean() == pytest.approx(1)


def test_a_spectrometers_finer_spectrum_is_compared_on_the_cubes_bands():
    fine = np.arange(500, 800.0)
    correlation, angle = similarity(
        Spectrum("a", NM, NM - 400), Spectrum("b", fine, 3 * fine - 1200)
    )
    assert correlation > 0.999
    assert angle < 0.5


@given(st.integers(1, 8), st.integers(0, 99))
def test_unmixing_agrees_with_scipy(count, seed):
    basis = np.random.default_rng(seed).random((21, count)) ** 3
    cube = CUBE[:, :3, :5] - 0.35
    amounts, left_over = unmix(cube, NM, [Spectrum("", NM, each) for each in basis.T])
    for y, x in np.ndindex(3, 5):
        expected, norm = nnls(basis, cube[:, y, x])
        np.testing.assert_allclose(amounts[:, y, x], expected, atol=1e-5)
        assert left_over[y, x] == pytest.approx(norm / np.sqrt(21), abs=1e-5)


def test_dependent_spectra_are_refused():
    with pytest.raises(InputError, match="mix of the others"):
        unmix(CUBE, NM, [Spectrum("a", NM, peak(500)), Spectrum("b", NM, 2 * peak(500))])


def test_the_angle_map_ignores_brightness():
    cube = np.stack([peak(480), 5 * peak(480), peak(620)], 1)[:, None]
    np.testing.assert_allclose(
        angle_map(cube, NM, Spectrum("", NM, peak(480))), [[0, 0, 90]], atol=0.01
    )


def test_true_colour_has_the_right_hues_and_white():
    cube = np.stack([peak(620), peak(530), peak(455), np.ones(21), NM / 650], 1)[:, None]
    [[red, green, blue, flat, warm]] = colour.colour_picture(cube, NM, exposure=-1).astype(int)
    assert [red.argmax(), green.argmax(), blue.argmax()] == [0, 1, 2]
    assert np.ptp(flat) <= 1 < np.ptp(warm)
    assert np.ptp(colour.colour_picture(cube, NM, white=NM, exposure=-1)[0, 4]) <= 1


def test_the_observer_agrees_with_the_cie_table():
    table = [[0.3362, 0.0380, 1.7721], [0.4334, 0.9950, 0.0087], [1.0622, 0.6310, 0.0008]]
    np.testing.assert_allclose(colour.observer(np.array([450, 550, 600])).T, table, atol=0.02)
