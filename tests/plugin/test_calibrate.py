import drawn_rig
import numpy as np
import pytest

from napari_psr_sci import io
from napari_psr_sci.plugin.calibrate.lines import wavelength_in


@pytest.fixture
def calibrate(viewer, dock):
    for name, frame in drawn_rig.frames().items():
        viewer.add_image(frame, name=name)
    return dock("Calibrate")


@pytest.mark.parametrize(
    ("name", "nm"),
    [("laser_532", 532), ("Hg 546.1 nm", 546.1), ("633", 633), ("IMG_0532", None), ("a 512", None)],
)
def test_a_wavelength_is_read_only_from_a_name_that_states_one(name, nm):
    assert wavelength_in(name) == nm


def test_from_raw_frames_to_reflectance(viewer, dock, wait, calibrate, tmp_path):
    reconstruct = dock("Reconstruct")
    for _ in range(2):
        calibrate.run()
        assert "A prism's curve" in wait(calibrate.runner)
    assert [layer.name for layer in viewer.layers[7:]] == ["rig profile", "rig outline"]
    assert viewer.layers["rig outline"].data[0].min(0) == pytest.approx([40, 60], abs=1)
    assert tuple(calibrate.plots.curve.plotItem.items[-1].getData()[0]) == drawn_rig.LINES
    calibrate.save_profile(tmp_path / "rig.psrsci")
    saved = io.read_profile(tmp_path / "rig.psrsci")[0]
    np.testing.assert_array_equal(saved.mask, drawn_rig.instrument().mask)

    assert reconstruct.inferred.value == "A whole frame, with a 96 x 96 scene."
    assert (reconstruct.snapshot.value.name, reconstruct.batch.chosen_mask.value) == ("scene", True)
    reconstruct.ratio.value, reconstruct.settings.quality.value = "reflectance", "fast"
    box = np.array([[49.5, 79.5], [99.5, 139.5]])
    reconstruct.region.value = viewer.add_shapes([box], shape_type="rectangle")
    reconstruct.run()
    assert "The cube is reflectance" in wait(reconstruct.runner)
    cube = viewer.layers["scene region cube"]
    assert (cube.data.shape[1:], tuple(cube.translate[1:])) == ((50, 60), (50, 80))

    reconstruct.snapshot.value = viewer.add_image(np.ones((96, 150)), name="cropped")
    assert reconstruct.inferred.value.startswith("cropped is 96 x 150, but this profile")


def test_a_bad_line_is_named_by_its_layer(wait, calibrate):
    calibrate.lines.rows[1].nm.value = ""
    calibrate.run()
    assert "wavelength of laser_532" in calibrate.runner.message.value
    calibrate.lines.rows[1].nm.value = "523"
    calibrate.run()
    assert "laser_532 is given as 523 nm" in wait(calibrate.runner)
    assert not calibrate.save_button.enabled


def test_scenes_and_a_mask_do_without_lines(viewer, dock, wait, capture):
    shot, mask = viewer.add_image(capture.snapshot), viewer.add_image(capture.instrument.mask)
    calibrate = dock("Calibrate")
    calibrate.snapshots.value, calibrate.mask.value = [shot], mask
    calibrate.run()
    assert "28 bands at step 2" in wait(calibrate.runner)


def test_simulate_makes_the_frames_that_calibrate_takes(viewer, dock, wait, scene):
    viewer.add_image(scene.data, metadata={"wavelengths": scene.wavelengths})
    simulate, calibrate = dock("Simulate"), dock("Calibrate")
    simulate.rig_button.native.click()
    wait(simulate.runner)
    assert [nm for nm, _ in calibrate.lines.value] == list(drawn_rig.LINES)
    np.testing.assert_array_equal(calibrate.white.value.data, drawn_rig.frames()["white"])
