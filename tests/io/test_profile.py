import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.instrument import Calibration, Instrument


def test_a_calibration_and_its_doubts_round_trip(tmp_path):
    calibration = Calibration(shift=(0.5, -1.0), doubts=("The step is not settled.",))
    io.write_profile(tmp_path / "a.psrsci", Instrument(np.eye(16), calibration=calibration))
    assert io.read_profile(tmp_path / "a.psrsci")[0].calibration == calibration
