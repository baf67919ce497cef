import numpy as np
import pytest

from napari_psr_sci import InputError
from napari_psr_sci.core.wavelengths import resampling_matrix, resolve_wavelengths


@pytest.mark.parametrize(
    "text",
    [
        "450.5,500,549.5",
        "450,5; 500; 549,5;",
        "450,5\r\n500\r\n549,5\r\n",
        '\ufeff"450.5 nm", "500 nm", "549.5 nm"',
        "{4.505e2,5e2,549.5}",
        "450,5 - 549,5 nm",
    ],
)
def test_lists_as_people_type_and_paste_them(text):
    assert resolve_wavelengths(text, 3).tolist() == [450.5, 500, 549.5]


def test_only_an_instruments_wavelengths_must_be_in_order():
    assert resolve_wavelengths("450 500 480", 3, ordered=False).tolist() == [450, 500, 480]
    with pytest.raises(InputError, match="rise, or fall"):
        resolve_wavelengths("450 500 480", 3)


def test_resampling_averages_bands_that_repeat():
    matrix = resampling_matrix(np.array([400, 500, 600, 500.0]), np.array([600, 400, 500.0]))
    np.testing.assert_allclose(matrix @ [1, 2, 7, 4], [7, 1, 3])
