from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import napari_psr_sci as psr
from napari_psr_sci.analysis.error_bars import RegionError, region_error
from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.datasets.synthetic import stained_tissue
from napari_psr_sci.training.error_bars import fit_powers, squares


@pytest.fixture
def interval():
    return np.random.default_rng(0).uniform(0.5, 1.5, (28, 64, 80)).astype(np.float32)


def test_a_lone_pixel_has_about_its_own_band(interval):
    band = region_error(interval, psr.Region(5, 7, 6, 8)).spectrum
    assert np.median(band / interval[:, 5, 7]) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("bands", [8, 28, 64])
def test_bands_narrow_with_size_but_slower_than_for_independent_errors(bands):
    sides = np.array([1, 4, 16, 48, 300])
    interval = np.ones((bands, 300, 300))
    widths = [region_error(interval, psr.Region(0, 0, n, n)).spectrum.mean() for n in sides]
    assert (np.diff(widths) < 0).all()
    assert (np.diff(widths * sides) > 0).all()


def test_scattered_pixels_average_more_error_away_than_neighbours(interval):
    scattered = np.zeros((64, 80), bool)
    scattered[::8, :64:8] = True
    apart, together = (region_error(interval, w) for w in (scattered, psr.Region(0, 0, 8, 8)))
    assert (apart.spectrum < 0.8 * together.spectrum).all()


def test_a_mask_a_rectangle_and_a_crop_agree(interval):
    where = np.zeros((64, 80), np.uint8)
    where[:20, 31:] = 7
    expected = region_error(interval, where).covariance
    for other in (interval, psr.Region(-3, 31, 20, 99)), (interval[:, :25, 30:], where[:25, 30:]):
        np.testing.assert_allclose(region_error(*other).covariance, expected)
    assert np.linalg.eigvalsh(expected).min() > 0


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_bands_follow_the_unit_of_each_band(interval, unit):
    gains, where = unit * np.linspace(1, 3, 28), psr.Region(3, 3, 30, 20)
    scaled = region_error(interval * gains[:, None, None], where).spectrum
    np.testing.assert_allclose(scaled, gains * region_error(interval, where).spectrum, 1e-4)


def test_missing_values_spoil_only_what_draws_on_them(interval):
    expected = region_error(interval, psr.Region(0, 0, 10, 20))
    interval[3] = interval[:, 10:] = np.nan
    error = region_error(interval, psr.Region(0, 0, 20, 20))
    assert np.flatnonzero(np.isnan(error.spectrum)).tolist() == [3]
    assert error.ratio(np.full(28, 9), 0, 9) == pytest.approx(
        expected.ratio(np.full(28, 9), 0, 9), 1e-4
    )
    assert np.isnan(error.weighted(np.ones(28)))
    assert np.isfinite(error.abundances([np.ones(28), np.arange(28)])).all()


@pytest.mark.parametrize("where", [np.zeros((64, 80)), psr.Region(70, 0, 90, 9)])
def test_an_empty_region_has_no_band(interval, where):
    error = region_error(interval, where)
    assert np.isnan([*error.spectrum, *error.abundances(np.ones(28))]).all()


def test_wrong_shapes_are_refused(interval):
    with pytest.raises(psr.InputError, match="region is 80 x 64"):
        region_error(interval, np.ones((80, 64)))
    with pytest.raises(psr.InputError, match="band, y, x"):
        region_error(interval[None], np.ones((64, 80)))
    with pytest.raises(psr.InputError, match="28 bands"):
        region_error(interval, np.ones((64, 80))).weighted([1, 2])


def test_ratios_and_abundances_hold_nine_in_ten_of_normal_errors():
    rng = np.random.default_rng(0)
    mixing, mean, dyes = 0.01 * rng.normal(size=(8, 8)), np.linspace(1, 2, 8), rng.random((3, 8))
    error = RegionError(1.645**2 * mixing.T @ mixing)
    true = mean + rng.normal(size=(20_000, 8)) @ mixing
    ratios = true[:, 5:].sum(1) / true[:, 0] - mean[5:].sum() / mean[0]
    amounts = np.linalg.lstsq(dyes.T, (true - mean).T, rcond=None)[0].T
    assert np.mean(abs(ratios) < error.ratio(mean, slice(5, 8), 0)) == pytest.approx(0.9, abs=0.01)
    assert np.mean(abs(amounts) < error.abundances(dyes), 0) == pytest.approx(0.9, abs=0.01)


def test_a_ratio_over_what_may_be_zero_is_unbounded():
    assert RegionError(np.eye(2)).ratio([5, 0.5], 0, 1) == np.inf


def test_fitted_samples_hold_nine_in_ten_of_errors_like_themselves(interval):
    rng = np.random.default_rng(0)
    true, *drawn = gaussian_filter(rng.normal(size=(17, *interval.shape)), (0, 1, 1, 1))
    samples, truth = ErrorSamples(np.float16(drawn) / 3, ()), 1 + true * interval
    fitting, testing = (
        [s for side in (1, 4, 16, 64) for s in squares(0 * truth + 1, truth, side, 40, rng)]
        for _ in range(2)
    )
    terms = [each.sample_terms(interval, samples)[:, :4] for each in fitting]
    samples = replace(samples, variances=[*fit_powers(terms, [s.misses for s in fitting]), 0])
    held = [
        abs(each.misses) < region_error(interval, each.region, samples).weighted(each.weights)
        for each in testing
    ]
    assert np.mean(held) == pytest.approx(0.9, abs=0.03)
    with pytest.raises(psr.InputError, match="samples are of a cube of 28 x 64 x 80"):
        region_error(interval[:, 1:], psr.Region(0, 0, 4, 4), samples)


def test_the_bands_hold_most_true_values_of_a_reconstruction():
    capture, rng = psr.simulate(stained_tissue(96)), np.random.default_rng(0)
    result = psr.reconstruct(capture, calibrate=False, noise=0)
    for side in (4, 16):
        held = [
            abs(each.misses) < region_error(result.interval, each.region).weighted(each.weights)
            for each in squares(result.cube, capture.truth.data, side, 40, rng)
        ]
        assert 0.7 < np.mean(held) < 0.995


def test_a_guided_cube_has_wider_bands_for_regions_but_not_for_pixels():
    interval, labels = np.full((4, 32, 32), 0.1, np.float32), np.zeros((32, 32), int)
    labels[0, 0], labels[8:24, 8:24] = 1, 2
    plain, guided = (
        psr.region_spectra(psr.Cube(interval, provenance=record, interval=interval), labels)
        for record in ({"guide": None}, {"guide": {"gain_db": 5}})
    )
    np.testing.assert_allclose(guided[0].interval, plain[0].interval)
    np.testing.assert_allclose(guided[1].interval, 1.4 * plain[1].interval, rtol=0.01)
