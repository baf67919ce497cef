from dataclasses import replace

import drawn_rig
import numpy as np
import pytest
import tifffile
from drawn_rig import frames, instrument

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import batch
from napari_psr_sci.reconstruction.inputs import Inputs
from napari_psr_sci.reconstruction.reflectance import under_lamp
from napari_psr_sci.settings import Overrides


def reflectance(frame, rig, **options):
    return psr.reconstruct(frame, rig, **{"quality": "fast", "reflectance": True} | options)


@pytest.fixture(scope="module")
def chart():
    return reflectance(frames()["scene"], instrument())


def test_a_whole_frame_gives_the_scenes_reflectance_with_an_honest_band(chart):
    truth = drawn_rig.truth(chart.wavelengths)
    assert chart.cube.mean() == pytest.approx(truth.mean(), rel=0.04)
    assert psr.compare(chart.cube, truth, peak=1).psnr > 14
    assert 0.75 < np.mean(np.abs(chart.cube - truth) < chart.interval) < 0.99
    assert (chart.provenance["quantity"], chart.warnings) == ("reflectance", [])


def test_the_white_is_one_everywhere_and_a_plain_cube_names_no_quantity():
    white = reflectance(frames()["white"], instrument(), reflectance=False, transmittance=True)
    assert white.provenance["quantity"] == "transmittance"
    quarters = white.cube.reshape(-1, 2, 48, 2, 48).mean((0, 2, 4))
    np.testing.assert_allclose(quarters, 1, atol=0.03)
    plain = reflectance(frames()["white"], instrument(), reflectance=False)
    assert "quantity" not in plain.provenance
    assert plain.cube.mean() > 50


@pytest.mark.parametrize("direction", ["right", "up"])
def test_a_region_of_a_tilted_rig_is_that_part_of_the_scene(direction):
    design = {"direction": direction, "tilt": 1.0}
    frame, rig = frames(**design)["scene"], instrument(**design)
    whole = reflectance(frame, rig)
    assert psr.compare(whole.cube, drawn_rig.truth(whole.wavelengths), peak=1).psnr > 14
    part = reflectance(frame, rig, region=psr.Region(30, 20, 90, 70))
    assert (
        np.corrcoef(part.cube.mean(0).flat, whole.cube[:, 30:90, 20:70].mean(0).flat)[0, 1] > 0.95
    )


def test_a_band_that_the_lamp_leaves_dark_is_missing():
    found = drawn_rig.calibrate(frames(), wavelengths="435-648")
    result = reflectance(frames()["scene"], found)
    missing = np.isnan(result.cube).all((1, 2))
    assert missing[result.wavelengths < 447].all()
    assert np.isfinite(result.cube[result.wavelengths > 456]).all()
    assert np.isfinite(result.uncertainty).all()
    assert "leaves these bands dark" in result.report[-1]


def test_reflectance_needs_a_white_for_its_own_bands():
    with pytest.raises(psr.InputError, match="calibrated with a white frame"):
        reflectance(frames()["scene"], replace(instrument(), white=None))
    with pytest.raises(psr.InputError, match="calibrate again"):
        reflectance(frames()["scene"], instrument(), bands=14)


def test_a_stack_of_whole_frames(chart):
    result = reflectance(np.stack([frames()["scene"], frames()["white"]]), instrument())
    assert result.cube.mean((1, 2, 3)) == pytest.approx([chart.cube.mean(), 1], rel=0.04)


def test_a_batch_takes_whole_frames_and_names_one_of_another_size(tmp_path, chart):
    (shots := tmp_path / "shots").mkdir()
    tifffile.imwrite(shots / "chart.tif", frames()["scene"])
    tifffile.imwrite(shots / "binned.tif", frames()["scene"][::2, ::2])
    io.write_profile(tmp_path / "rig.psrsci", replace(instrument(), pixel_size=(5.5, 5.5)))
    inputs = Inputs(
        profile=tmp_path / "rig.psrsci", ratio="reflectance", settings=Overrides(quality="fast")
    )

    def run(inputs):
        return finish(batch.run([str(shots)], tmp_path / "cubes", batch.BatchOptions(inputs)))

    [refusal] = run(inputs).failed.values()
    assert refusal.startswith("binned.tif is 80 x 123, but this profile is for whole frames of 160")
    cube = io.read_cube(tmp_path / "cubes" / "chart.ome.tif")
    np.testing.assert_allclose(cube.data, chart.cube, atol=1e-5)
    assert (cube.provenance["quantity"], cube.pixel_size) == ("reflectance", (5.5, 5.5))
    assert len(run(inputs).skipped) == 1
    assert "(quantity)" in run(replace(inputs, ratio=None)).failed[str(shots / "chart.tif")]


def test_a_model_adapts_to_whole_frames(tmp_path):
    done = psr.adapt(tmp_path / "m", instrument(), snapshots=[frames()["scene"]], minutes=0.001)
    assert done.before > 15


def test_the_black_level_is_read_beside_the_image():
    rig = drawn_rig.calibrate(frames(), dark=None)
    result = reflectance(frames()["white"] + 40, rig)
    assert result.provenance["black_level"] == pytest.approx(140, abs=0.5)
    plain = reflectance(frames()["white"], rig).cube.mean()
    assert result.cube.mean() == pytest.approx(plain, abs=0.003)
    assert plain == pytest.approx(1, rel=0.04)


def test_the_scenes_spectra_are_reflectances_too():
    result = reflectance(frames()["white"], instrument(), quality="balanced", steps=0)
    assert result.spectra[0].std() < 0.3 * abs(result.spectra[0].mean())


def test_a_tilted_rigs_cube_is_refined():
    plain = reflectance(frames()["scene"], instrument(), reflectance=False)
    refined = reflectance(frames()["scene"], instrument(), reflectance=False, refine=plain.cube)
    assert psr.compare(refined.prediction, plain.cube).psnr > 30


def test_known_reflectances_are_put_under_the_lamp():
    rig = instrument()
    flat = psr.Spectrum("tile", np.array([400.0, 700.0]), np.ones(2))
    [seen] = under_lamp(psr.Settings(spectra=[flat]), rig.white, rig).spectra
    lamp = np.nan_to_num(rig.white.spectrum)
    np.testing.assert_allclose(seen.values / np.max(seen.values), lamp / lamp.max(), atol=1e-5)
    result = reflectance(frames()["white"], rig, spectra=[flat])
    assert result.provenance["settings"]["spectra"][0]["name"] == "tile"
