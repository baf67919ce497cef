"""A rig whose mask has a pixel-fine gain that the mask's file lacks."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.io import savemat

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import batch
from napari_psr_sci.reconstruction.inputs import Inputs
from napari_psr_sci.settings import Overrides

SHAPE = 64, 128
RNG = np.random.default_rng(0)
MASK = RNG.integers(0, 2, SHAPE).astype(np.float32)
GAIN = RNG.uniform(0.6, 1.4, SHAPE)
LAMP = np.linspace(0.6, 1, 28)[:, None, None]


def scene(seed, grain=0.0):
    rng = np.random.default_rng(seed)
    blobs = ndimage.gaussian_filter(rng.standard_normal(SHAPE), 5)
    return LAMP * np.exp(0.25 * blobs / blobs.std() + grain * rng.standard_normal(SHAPE))


def shot(cube, gain=GAIN):
    return psr.simulate(cube, MASK * gain, shot_noise=0.01).snapshot


def calibrate(*snapshots, **more):
    return psr.calibrate(snapshots, MASK, step=2, **more)


def blank_variation(instrument):
    grey = psr.reconstruct(shot(LAMP * np.ones(SHAPE)), instrument, steps=0).cube.sum(0)
    return (grey / ndimage.gaussian_filter(grey, 6))[6:-6, 16:-16].std()


@pytest.mark.parametrize("white", [None, LAMP * np.ones(SHAPE)], ids=["scenes", "white"])
def test_the_pattern_is_learnt_and_leaves_a_blank_field_blank(white):
    shots = shot(scene(1)), shot(scene(2))
    learnt = calibrate(*shots) if white is None else calibrate(shots[0], white=shot(white))
    assert learnt.calibration.fixed_pattern
    assert blank_variation(learnt) < 0.5 * blank_variation(calibrate(shots[0]))


def test_the_detail_of_scenes_is_not_taken_for_a_pattern():
    grainy, other = scene(1, grain=0.3), scene(2, grain=0.3)
    for second in (other, 0.5 * grainy):
        assert not calibrate(shot(grainy, 1), shot(second, 1)).calibration.fixed_pattern


def test_a_part_that_stays_in_every_scene_keeps_its_texture():
    first, second = scene(1), scene(2)
    second[..., :48] = first[..., :48]
    rigs = calibrate(shot(first), shot(second)), calibrate(shot(first))
    change = np.abs(rigs[0].mask - rigs[1].mask)
    assert change[:, :16].mean() < 0.2 * change[:, 80:].mean()


def test_a_batch_learns_it_despite_a_blank_file_and_can_be_resumed(tmp_path):
    (shots := tmp_path / "shots").mkdir()
    savemat(shots / "mask.mat", {"mask": MASK})
    for seed in range(4):
        savemat(shots / f"{seed}.mat", {"meas": shot(scene(seed)) * bool(seed)})

    def run(folder, **settings):
        options = batch.BatchOptions(Inputs(settings=Overrides(quality="fast", **settings)))
        summary = finish(batch.run([str(shots)], tmp_path / folder, options))
        return summary, io.read_cube(tmp_path / folder / "1.ome.tif")

    summary, cube = run("cubes")
    assert "fixed pattern is learnt" in summary.lines()[0]
    assert cube.provenance["calibration"]["fixed_pattern"]
    assert np.std(cube.data - scene(1)) < np.std(run("plain", calibrate=False)[1].data - scene(1))
    (tmp_path / "cubes" / "1.ome.tif").unlink()
    summary, again = run("cubes")
    assert len(summary.skipped) == 2
    assert np.std(again.data - cube.data) < 0.01


def test_it_is_learnt_on_a_gpu(stand_in_gpu):
    assert calibrate(shot(scene(1)), shot(scene(2)), device="stand-in").calibration.fixed_pattern
