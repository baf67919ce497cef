import json

import numpy as np
import pytest

from napari_psr_sci.core.guide import GuidePlacement, ToneCurve
from napari_psr_sci.errors import InputError

PLACEMENT = GuidePlacement.of(np.array([[0.5, 0, 3], [0, -0.5, 9]]), ToneCurve(255, 2.2))


def test_a_placement_is_kept_as_json():
    assert GuidePlacement.from_json(json.loads(json.dumps(PLACEMENT.to_json()))) == PLACEMENT
    assert str(PLACEMENT) == "2.00 of its pixels to the cube's one, mirrored, turned by 0°"


@pytest.mark.parametrize(
    "damage", [{"tone": {}}, {"tone": {"white": 0}}, {"transform": [[0, 0, 0]] * 2}, {"tone": 3}]
)
def test_a_damaged_placement_is_refused(damage):
    with pytest.raises(InputError, match="damaged"):
        GuidePlacement.from_json(PLACEMENT.to_json() | damage)
