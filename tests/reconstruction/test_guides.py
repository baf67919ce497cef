from collections import Counter
from dataclasses import replace

import drawn_rig
import numpy as np
import pytest
import tifffile
from drawn_rig import frames, instrument

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.core.guide import Guide
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import batch, stack
from napari_psr_sci.reconstruction.guide import simulate_guide
from napari_psr_sci.reconstruction.inputs import Inputs, gather
from napari_psr_sci.settings import Overrides

TRUTH = synthetic.stained_tissue(256).data[:, 40:136, 60:156]
CORNERS = np.array([[10, 10, 86, 86], [10, 86, 10, 86], [1, 1, 1, 1]])


def psnr(cube, truth=TRUTH):
    return psr.compare(cube, truth, peak=1).psnr


@pytest.fixture(scope="module")
def pair():
    return psr.simulate(TRUTH, guide="rgb")


@pytest.fixture(scope="module")
def guided(pair):
    return psr.reconstruct(pair, guide=pair.guide, quality="fast")


def test_a_guide_sharpens_the_cube_and_is_recorded(pair, guided):
    assert psnr(guided.cube) > psnr(guided.prediction) + 4
    assert (guided.aligned_guide.shape, guided.guide_share.shape) == ((3, 96, 96), (96, 96))
    np.testing.assert_allclose(guided.guide_placement.affine @ CORNERS, CORNERS, atol=0.5)
    assert guided.provenance["inputs"]["guide"]["shape"] == [3, 96, 96]
    assert guided.provenance["guide"]["gain_db"] > 3
    assert guided.warnings == []
    made = psr.simulate(guided.cube, pair.instrument.mask).snapshot
    np.testing.assert_allclose(guided.residual, pair.snapshot - made, atol=0.02)
    with pytest.raises(psr.InputError, match="without a guide"):
        psr.sample_errors(guided)


def test_a_profile_keeps_the_placement(pair, guided, tmp_path):
    io.write_profile(profile := tmp_path / "rig.psrsci", guided.instrument, psr.Settings("fast"))
    again = psr.reconstruct(pair.snapshot, profile=profile, guide=pair.guide)
    assert again.guide_placement == guided.guide_placement
    assert any(line.startswith("Placed the guide as stored") for line in again.report)


def test_a_bad_guide_is_refused_before_any_work(pair, tmp_path):
    (text := tmp_path / "notes.png").write_text("no picture")
    with pytest.raises(psr.InputError, match=r"notes\.png"):
        psr.reconstruct(pair, guide=text, progress=pytest.fail)


def test_another_scenes_picture_changes_nothing(pair, scene):
    wrong = psr.reconstruct(pair, guide=simulate_guide(scene.data), quality="fast")
    plain = psr.reconstruct(pair, quality="fast")
    np.testing.assert_array_equal(wrong.cube, plain.cube)
    assert wrong.warnings[0].startswith("The guide was left out")
    assert (wrong.guide_placement, wrong.guide_share) == (None, None)
    assert wrong.sample_errors


@pytest.mark.parametrize("direction", ["right", "up"])
def test_a_guide_lies_on_the_upright_cube_of_a_tilted_rig(direction):
    design = {"direction": direction, "tilt": 1.0}
    guide = Guide(simulate_guide(drawn_rig.SCENE.data), guess=np.eye(3))
    inputs = Inputs(instrument(**design), ratio="reflectance", guide=guide)
    inputs = replace(inputs, settings=Overrides(quality="fast"))
    result = finish(stack.run(*gather(frames(**design)["scene"], inputs)))
    truth = drawn_rig.truth(result.wavelengths)
    assert psnr(result.cube, truth) > psnr(result.prediction, truth) + 1
    assert result.guide_share.shape == result.aligned_guide.shape[1:] == truth.shape[1:]
    np.testing.assert_allclose(result.guide_placement.affine @ CORNERS, CORNERS, atol=0.5)
    inputs = replace(inputs, mask=result.instrument)
    again = finish(stack.run(*gather(frames(**design)["scene"], inputs)))
    assert any(line.startswith("Placed the guide as stored") for line in again.report)


def test_calibrate_keeps_the_placement(pair):
    rig = psr.calibrate(pair, guide=pair.guide[:, ::-1])
    mirrored = CORNERS * [[1], [-1], [1]] + [[0], [95], [0]]
    np.testing.assert_allclose(rig.guide_placement.affine @ mirrored, CORNERS, atol=0.5)


def test_a_saved_captures_guide_is_used_on_request(pair, guided, tmp_path):
    io.write_capture(file := tmp_path / "pair.mat", pair)
    np.testing.assert_array_equal(io.read_capture(file).guide, pair.guide)
    plain = psr.reconstruct(file, quality="fast")
    assert plain.guide_share is None
    assert "holds a guide" in plain.report[-1]
    np.testing.assert_array_equal(
        psr.reconstruct(file, guide=file, quality="fast").cube, guided.cube
    )


def test_a_stack_hands_the_placement_on_and_does_without_a_blank_guide(pair, guided, tmp_path):
    pictures = np.stack([0 * pair.guide, pair.guide, pair.guide])
    tifffile.imwrite(file := tmp_path / "film.tif", pictures, photometric="rgb")
    film, events = np.stack([pair.snapshot] * 3), []
    result = psr.reconstruct(
        film, pair.instrument, guide=file, quality="fast", progress=events.append
    )
    assert [psnr(each) > psnr(guided.cube) - 1 for each in result.cube] == [False, True, True]
    assert (result.guide_share.mean((1, 2)) > 0).tolist() == [False, True, True]
    assert np.isnan(result.aligned_guide[0]).all()
    [warning] = result.warnings
    assert warning.startswith("Frame 0 (counted from 0): The guide was left out")
    assert result.provenance["guide"]["gain_db"][0] is None
    steps = Counter(event.message.partition(":")[0] for event in events)
    assert steps["Frame 3 of 3"] < steps["Frame 2 of 3"]


def test_a_batch_pairs_guides_by_name_and_records_them(pair, guided, tmp_path):
    (shots := tmp_path / "shots").mkdir()
    for name in "ab":
        io.write_capture(shots / f"{name}.mat", pair)
    for name in "A_guide", "c_guide":
        tifffile.imwrite(shots / f"{name}.tif", pair.guide, photometric="rgb")

    def run(guide):
        options = batch.BatchOptions(Inputs(guide=guide, settings=Overrides(quality="fast")))
        return finish(batch.run([str(shots)], tmp_path / "cubes", options))

    summary = run(shots)
    [cube], [failure] = summary.written, summary.failed.values()
    np.testing.assert_array_equal(io.read_cube(cube).data, guided.cube)
    assert failure.startswith("There is no guide for b.mat")
    assert "These guides pair with no snapshot: c_guide.tif." in summary.lines()
    assert run(shots).skipped == [cube]
    tifffile.imwrite(shots / "A_guide.tif", pair.guide[::-1], photometric="rgb")
    assert "(guide)" in run(shots).failed[str(shots / "a.mat")]
    with pytest.raises(psr.InputError, match="a folder of guides"):
        run(shots / "c_guide.tif")
