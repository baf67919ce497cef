from pathlib import Path

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.crop import Crop
from napari_psr_sci.core.instrument import Calibration, Instrument, White


def test_a_calibration_and_its_doubts_round_trip(tmp_path):
    calibration = Calibration(shift=(0.5, -1.0), doubts=("The step is not settled.",))
    io.write_profile(tmp_path / "a.psrsci", Instrument(np.eye(16), calibration=calibration))
    assert io.read_profile(tmp_path / "a.psrsci")[0].calibration == calibration


def test_a_rigs_crop_white_and_pixel_size_round_trip(tmp_path):
    spectrum = np.array([np.nan, 2, 3], np.float32)
    rig = Instrument(
        np.eye(16), crop=Crop((64, 80), "up", (3, 4), (16, 16), 7, 0.4), pixel_size=(5.5, 5.5),
        wavelength_errors=[0.5, 0.4, 0.7], white=White(spectrum, np.zeros(3), np.ones((16, 16))),
    )  # fmt: skip
    io.write_profile(tmp_path / "a.psrsci", rig)
    read = io.read_profile(tmp_path / "a.psrsci")[0]
    for name in ("crop", "pixel_size", "wavelength_errors"):
        assert getattr(read, name) == getattr(rig, name)
    np.testing.assert_equal(vars(read.white), vars(rig.white))


def test_a_profile_of_version_1_has_no_crop_and_no_white():
    read = io.read_profile(Path(__file__).parents[1] / "data" / "version-1.psrsci")[0]
    assert (read.crop, read.white, read.pixel_size, read.wavelength_errors) == (None,) * 4


def test_a_profile_of_version_2_opens_whole():
    read = io.read_profile(Path(__file__).parents[1] / "data" / "version-2.psrsci")[0]
    assert read.calibration == Calibration(blur=0.5, fixed_pattern=True)
    assert (read.pixel_size, read.white.spectrum.tolist()) == ((5.5, 5.5), [1, 1, 1])
