import numpy as np
import pytest

from napari_psr_sci.core.crop import Crop


@pytest.mark.parametrize("direction", ["right", "left", "down", "up"])
def test_levelling_is_the_reverse_of_unshearing(direction):
    crop = Crop((200, 200), direction, (30, 30), (60, 90), 54, tilt=-2.5)
    places = np.indices(crop.shape, np.float32)
    level, inside = crop.level(places), np.s_[:, 12:-12, 12:-12]
    np.testing.assert_allclose(crop.unshear(level)[inside], places[inside], atol=0.05)
    back = np.linalg.inv(crop.levelling)[:2]
    wanted = np.tensordot(back[:, :2], np.indices(level.shape[1:]), 1) + back[:, 2, None, None]
    np.testing.assert_allclose(level[inside], wanted[inside], atol=0.05)
