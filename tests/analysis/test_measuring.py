from dataclasses import replace

import numpy as np
import pytest

from napari_psr_sci import Cube, InputError
from napari_psr_sci.analysis import Spectrum, abundance_maps, band_map, measure, region_spectra
from napari_psr_sci.analysis.error_bars import region_error
from napari_psr_sci.analysis.unmixing import purest_places

NM = np.linspace(450, 650, 11)
DYES = np.exp(-0.5 * ((NM - np.array([[470], [540], [620]])) / 40) ** 2)
SPECTRA = [Spectrum(name, NM, dye) for name, dye in zip("abc", DYES, strict=True)]
LABELS = np.repeat([1, 2, 3, 0], 8)[:, None] * np.ones(20, int)
AMOUNTS = np.array([np.where(LABELS, (each == LABELS) * each, 0.5) for each in (1, 2, 3)])
DATA = np.tensordot(DYES, AMOUNTS, (0, 0))
CUBE = Cube(DATA, NM, interval=0.01 + 0.02 * DATA)
FILM = Cube(
    np.stack([DATA, np.nan * DATA, 3 * DATA]), NM, None, {"time_unit": "min"}, 90.0,
    interval=np.stack([CUBE.interval, np.nan * DATA, 3 * CUBE.interval]),
)  # fmt: skip


def test_a_regions_band_is_that_of_its_mean():
    spectrum = region_spectra(CUBE, LABELS)[1]
    np.testing.assert_allclose(spectrum.values, 2 * DYES[1])
    expected = region_error(CUBE.interval, LABELS == 2).spectrum
    np.testing.assert_allclose(spectrum.interval, expected)
    assert region_spectra(Cube(DATA), LABELS)[1].interval is None


def test_bands_ratios_and_abundances_against_time():
    band, ratio, *amounts = measure(FILM, LABELS, "531", "450-470/630-700", spectra=SPECTRA)
    assert (band.quantity, ratio.quantity, amounts[1].quantity) == (
        "intensity (a.u.) at 530 nm", "ratio 450–470 nm / 630–650 nm", "b abundance",
    )  # fmt: skip
    assert (band.axis[0], band.axis[1].tolist()) == ("time (min)", [0, 1.5, 3])
    np.testing.assert_allclose(band.values[:, 0], DYES[0, 4] * np.array([1, np.nan, 3]))
    np.testing.assert_allclose(ratio.values[[0, 2], 1], DYES[1, :2].sum() / DYES[1, -2:].sum())
    np.testing.assert_allclose(amounts[1].values[2], [0, 6, 0], atol=1e-5)
    error = region_error(CUBE.interval, LABELS == 2)
    assert band.intervals[0, 1] == pytest.approx(error.spectrum[4])
    assert ratio.intervals[0, 1] == pytest.approx(error.ratio(2 * DYES[1], [0, 1], [9, 10]))
    assert amounts[2].intervals[0, 1] == pytest.approx(error.abundances(DYES)[2])


def test_a_sum_leaves_out_a_missing_band():
    holed = DATA.copy()
    holed[0] = np.nan
    np.testing.assert_allclose(band_map(Cube(holed, NM), "450 to 490 nm"), DATA[1:3].sum(0), 1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [("700", "covers 450–650 nm"), ("455-460", "no band"), ("", "Give"), ("1/2/3", "Give")],
)
def test_bands_that_are_not_there_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        band_map(CUBE, text)


def test_labels_of_another_size_are_refused():
    with pytest.raises(InputError, match="20 x 32 pixels, but the cube has 32 x 20"):
        region_spectra(CUBE, LABELS.T)


def test_abundances_keep_the_cubes_labels():
    maps = abundance_maps(replace(FILM, pixel_size=(0.2, 0.3)), SPECTRA)
    np.testing.assert_allclose(maps.data[2, :3], 3 * AMOUNTS, atol=1e-5)
    assert (maps.pixel_size, maps.times.tolist()) == ((0.2, 0.3), [0, 1.5, 3])


@pytest.mark.parametrize("provenance", [{}, {"scene_spectra": np.linalg.qr(DYES.T)[0].T.tolist()}])
def test_the_purest_places_are_one_of_each_dye(provenance):
    noisy = DATA + np.random.default_rng(0).normal(0, 0.02, DATA.shape)
    places = purest_places(Cube(noisy, NM, provenance=provenance), 3)
    assert sorted(LABELS[place] for place in places) == [1, 2, 3]


def test_absorbance_carries_the_band_and_the_whites():
    film = Spectrum("", None, np.array([0.1]), interval=np.array([0.003]), quantity="reflectance")
    assert film.scaled("absorbance").interval == pytest.approx(0.03 / np.log(10))
    white = Spectrum("", None, np.array([0.5]), interval=np.array([0.02]))
    assert film.scaled("reflectance", white).interval == pytest.approx(0.2 * 0.05)
