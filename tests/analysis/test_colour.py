import numpy as np
from small_cube import CUBE, HOLED, NM, peak

from napari_psr_sci.analysis import colour


def test_true_colour_has_the_right_hues_and_white():
    cube = np.stack([peak(620), peak(530), peak(455), np.ones(21), NM / 650], 1)[:, None]
    [[red, green, blue, flat, warm]] = colour.colour_picture(cube, NM, exposure=-1).astype(int)
    assert [red.argmax(), green.argmax(), blue.argmax()] == [0, 1, 2]
    assert np.ptp(flat) <= 1 < np.ptp(warm)
    assert np.ptp(colour.colour_picture(cube, NM, white=NM, exposure=-1)[0, 4]) <= 1


def test_the_observer_agrees_with_the_cie_table():
    table = [[0.3362, 0.0380, 1.7721], [0.4334, 0.9950, 0.0087], [1.0622, 0.6310, 0.0008]]
    np.testing.assert_allclose(colour.observer(np.array([450, 550, 600])).T, table, atol=0.02)


def test_colour_leaves_out_bad_bands_and_shows_holes_black():
    picture = colour.colour_picture(HOLED, NM)
    assert not picture[:4].any()
    np.testing.assert_allclose(picture[4:], colour.colour_picture(CUBE[1:, 4:], NM[1:]), atol=1)


def test_colour_does_not_count_an_overlap_twice():
    twice = np.r_[0:12, 8:21]
    expected = colour.colour_picture(CUBE, NM).astype(int)
    np.testing.assert_allclose(colour.colour_picture(CUBE[twice], NM[twice]), expected, atol=1)
