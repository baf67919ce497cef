import numpy as np
import pytest

from napari_psr_sci import Cube, InputError
from napari_psr_sci.analysis import region_spectra
from napari_psr_sci.analysis.spectra import Spectrum, resample, similarity

NM = np.linspace(450, 650, 21)
CUBE = np.random.default_rng(0).random((21, 24, 30), np.float32)
HOLED = CUBE.copy()
HOLED[0] = HOLED[:, :4] = np.nan


def test_label_spectra_leave_out_nan():
    labels, cube = np.random.default_rng(1).integers(0, 4, (24, 30)) * 1000, CUBE.copy()
    cube[3, :5] = np.nan
    found = region_spectra(Cube(cube), labels)
    assert [each.name for each in found] == ["label 1000", "label 2000", "label 3000"]
    np.testing.assert_allclose(found[1].values, np.nanmean(cube[:, labels == 2000], 1), 1e-5)
    np.testing.assert_allclose(found[1].spread, np.nanstd(cube[:, labels == 2000], 1), 1e-5)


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


def test_resampled_spectra_are_missing_only_where_their_sources_are():
    data = resample(Cube(HOLED, NM), np.array([455.0, 465])).data
    assert np.isnan(data[0]).all()
    np.testing.assert_allclose(data[1], HOLED[1:3].mean(0), 1e-5)
    with pytest.raises(InputError, match="covers 450 to 650 nm"):
        resample(Cube(CUBE, NM), np.array([400.0, 500]))
