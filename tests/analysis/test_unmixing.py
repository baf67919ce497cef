import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from small_cube import CUBE, HOLED, NM, peak

from napari_psr_sci import InputError
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.analysis.unmixing import angle_map, unmix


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


def test_unmixing_leaves_out_bad_bands_and_keeps_holes():
    spectra = [Spectrum("", NM, peak(centre)) for centre in (470, 600)]
    amounts, _ = unmix(HOLED, NM, spectra)
    assert np.isnan(amounts[:, :4]).all()
    np.testing.assert_allclose(amounts[:, 4:], unmix(CUBE[1:, 4:], NM[1:], spectra)[0], 1e-5)
    assert np.isfinite(angle_map(HOLED, NM, spectra[0])).sum() == 20 * 30
    assert np.isnan(unmix(np.nan * CUBE, NM, spectra)[0]).all()
