import imagecodecs
import numpy as np
import pytest

import napari_psr_sci as psr
from napari_psr_sci.training.sources import read_photos

RAMP = np.arange(256).reshape(16, 16)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 257)])
def test_a_photograph_reads_the_same_at_any_depth(tmp_path, dtype, scale, channels):
    image = np.dstack([RAMP * scale] * channels).astype(dtype).squeeze()
    (tmp_path / "ramp.png").write_bytes(imagecodecs.png_encode(image))
    assert read_photos(tmp_path)[0].tolist() == [RAMP.tolist()] * 3


def test_a_damaged_photograph_is_named(tmp_path):
    (tmp_path / "half.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.raises(psr.InputError, match=r"half\.jpg"):
        read_photos(tmp_path)
