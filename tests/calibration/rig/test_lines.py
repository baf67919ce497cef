import drawn_rig
import numpy as np
import pytest
import tifffile
from drawn_rig import LINES, calibrate, frames, lines

import napari_psr_sci as psr
from napari_psr_sci.datasets.rig import DrawnRig


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"direction": "left", "tilt": 0},
        {"direction": "down", "tilt": -1, "disperser": "grating"},
        {"direction": "up", "tilt": 1, "speckle": 0.15, "span": 90},
    ],
    ids=str,
)
def test_four_lines_give_the_place_the_tilt_and_the_wavelengths(design):
    rig, found = DrawnRig(**design), drawn_rig.instrument(**design)
    assert (found.direction, found.crop.scene) == (rig.direction, (96, 96))
    assert found.crop.corner[0] == rig.margins[0][0]
    assert found.crop.tilt == pytest.approx(rig.tilt, abs=0.05)
    misses = np.abs(found.wavelengths - drawn_rig.true_wavelengths(found, rig))
    assert misses.max() < 1.5
    assert (misses < 3 * np.array(found.wavelength_errors)).all()
    assert found.wavelengths[[0, -1]] == pytest.approx([453.5, 648], abs=10)
    assert not found.calibration.doubts


def test_the_mask_is_free_of_the_lasers_uneven_light():
    mask = drawn_rig.instrument(direction="left", tilt=0).mask
    tops = np.quantile(mask.reshape(3, 32, 3, 32), 0.97, axis=(1, 3))
    assert np.ptp(tops) < 0.06 * tops.mean()


def test_two_lines_leave_the_disperser_in_doubt_until_it_is_stated():
    two = lines(frames(), (473, 633))
    assert "prism from a grating" in calibrate(frames(), lines=two).calibration.doubts[0]
    found = calibrate(frames(), lines=two, disperser="prism")
    misses = np.abs(found.wavelengths - drawn_rig.true_wavelengths(found, DrawnRig()))
    assert not found.calibration.doubts
    assert (misses < 2 * np.array(found.wavelength_errors)).all()


def test_the_user_may_set_the_bands_and_their_range():
    found = calibrate(frames(), bands=20, wavelengths="455-645")
    assert len(found.shifts) == 20
    assert found.wavelengths[[0, -1]] == pytest.approx([455, 645], abs=3)
    assert "beyond the bands" in calibrate(frames(), wavelengths="470-648").calibration.doubts[0]


def test_with_no_white_the_range_is_called_a_guess():
    [doubt] = psr.calibrate(lines=lines(frames())).calibration.doubts
    assert "range is a guess" in doubt


def saturated(frame):
    return np.minimum(3 * frame, 4095)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (lambda f: {"532": saturated(f["laser_532"])}, "532.tif is saturated"),
        (lambda f: {"589": f["dark"]}, "589.tif is blank"),
        (lambda f: {"589": f["laser_589"][1:]}, "589.tif is 159 x 246"),
        (lambda f: {"473": f["laser_473"][::-1]}, "473.tif is blank, or does not show"),
        (lambda f: {"473": np.roll(f["laser_473"], 4, 0)}, "473.tif is off the track"),
        (lambda f: {"473": f["laser_532"]}, "473.tif and 532.tif show the mask in the same place"),
        (
            lambda f: {"532": f["laser_589"], "589": f["laser_532"]},
            "532.tif and 589.tif look swapped",
        ),
        (
            lambda f: {"473": f["laser_633"], "633": f["laser_473"]},
            "473.tif and 633.tif look swapped",
        ),
        (lambda f: {"532": None, "523": f["laser_532"]}, "523.tif is given as 523 nm, .* 532 nm"),
        (lambda f: {"633": None, "0.633": f["laser_633"]}, "0.633.tif is given as 0.633"),
        (lambda f: dict.fromkeys(["473", "532", "589"]), "633.tif is the only line"),
        (lambda f: {"white": saturated(f["white"])}, "white.tif is saturated"),
        (lambda f: {"white": f["dark"]}, "white.tif is blank"),
        (lambda f: {"white": f["scene"]}, "white.tif is not an even white"),
        (lambda f: {"dark": f["white"]}, "dark.tif is brighter than"),
        (lambda f: {"dark": f["dark"][:, 1:]}, "dark.tif is 160 x 245"),
    ],
)
def test_a_bad_frame_is_named(tmp_path, changes, message):
    recorded = {name.removeprefix("laser_"): frame for name, frame in frames().items()}
    files = {}
    for name, frame in (recorded | changes(frames())).items():
        if frame is not None and name != "scene":
            files[name] = tmp_path / f"{name}.tif"
            tifffile.imwrite(files[name], frame)
    white, dark = files.pop("white"), files.pop("dark")
    with pytest.raises(psr.InputError, match=message):
        psr.calibrate(lines={float(nm): f for nm, f in files.items()}, white=white, dark=dark)


@pytest.mark.parametrize("left_out", LINES[1:3])
def test_a_line_that_was_left_out_peaks_at_its_wavelength(left_out):
    found = calibrate(frames(), lines=lines(frames(), set(LINES) - {left_out}))
    result = psr.reconstruct(frames()[f"laser_{left_out}"], found, quality="fast")
    peak = result.cube.mean((1, 2)).argmax()
    assert abs(result.wavelengths[peak] - left_out) < 0.6 * np.gradient(result.wavelengths)[peak]
