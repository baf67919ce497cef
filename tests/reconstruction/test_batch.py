import errno
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import batch
from napari_psr_sci.reconstruction.inputs import Inputs
from napari_psr_sci.settings import Overrides

FAST = Inputs(settings=Overrides(quality="fast"))


@pytest.fixture
def cubes(tmp_path):
    return tmp_path / "cubes"


@pytest.fixture
def run(shots, cubes):
    def run(inputs=FAST, **options):
        return finish(batch.run([str(shots)], cubes, batch.BatchOptions(inputs, **options)))

    return run


@pytest.fixture
def stray(scene, capture):
    """The same mask and width, but 19 bands at step 3, and brighter than any other."""
    return 9 * psr.simulate(scene.data[:19], capture.instrument.mask, step=3).snapshot


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def band_counts(folder):
    return {len(io.read_cube(path).data) for path in folder.iterdir()}


def test_a_rerun_after_a_kill_finishes_what_is_missing_and_leaves_no_draft(shots, cubes, run):
    command = [sys.executable, "-m", "napari_psr_sci", "reconstruct", shots, "-o", cubes]
    with subprocess.Popen([*command, "--quality", "fast"]) as process:
        while process.poll() is None and not (cubes / "shot 1.ome.tif").exists():
            time.sleep(0.01)
        process.kill()
    done = {path: path.stat().st_mtime_ns for path in cubes.glob("*.tif")}
    (cubes / ".shot 3.ome.tif.0a1b2c3d.partial").write_text("cut off")
    summary = run()
    assert 0 < len(done) == len(summary.skipped) == 3 - len(summary.written) < 3
    assert {path: path.stat().st_mtime_ns for path in done} == done
    assert names(cubes) == [f"shot {number}.ome.tif" for number in (1, 2, 3)]


def test_cubes_are_not_written_among_or_over_the_snapshots(shots):
    options = batch.BatchOptions(FAST, suffix=".mat", overwrite=True)
    with pytest.raises(psr.InputError, match="another folder"):
        finish(batch.run([str(shots)], shots, options))
    with pytest.raises(psr.InputError, match="is an input"):
        finish(batch.run([str(shots / "shot 1.mat")], shots, options))


def test_blank_broken_and_stray_files_do_not_decide_the_geometry(shots, cubes, run, stray):
    savemat(shots / "a stray.mat", {"meas": stray})
    savemat(shots / "blank.mat", {"meas": 0 * stray})
    (shots / "broken.mat").write_text("no")
    assert len(psr.calibrate(shots / "a stray.mat").shifts) == 19
    summary = run()
    assert {"blank.mat", "broken.mat"} <= {Path(name).name for name in summary.failed}
    assert band_counts(cubes) == {28}
    assert set(summary.warnings) <= {"a stray.mat"}
    alone = psr.reconstruct(shots / "shot 2.mat", quality="fast")
    np.testing.assert_array_equal(io.read_cube(cubes / "shot 2.ome.tif").data, alone.cube)


def test_a_dual_dispersers_folder_gives_the_cubes_of_its_files_alone(shots, cubes, run, scene):
    masks = np.random.default_rng(0).integers(0, 2, (28, 96, 96)).astype(float)
    savemat(shots / "mask.mat", {"mask": np.moveaxis(masks, 0, -1)})
    for number in (1, 2, 3):
        savemat(shots / f"shot {number}.mat", {"meas": number * (masks * scene.data).sum(0)})
    assert len(run().written) == 3
    alone = psr.reconstruct(shots / "shot 1.mat", quality="fast")
    np.testing.assert_array_equal(io.read_cube(cubes / "shot 1.ome.tif").data, alone.cube)


def test_files_that_are_added_get_the_geometry_of_the_first(shots, cubes, run, stray):
    run()
    for number in (4, 5):
        savemat(shots / f"shot {number}.mat", {"meas": number * stray})
    assert len(run().skipped) == 3
    assert band_counts(cubes) == {28}


def test_two_snapshots_that_disagree_leave_both_in_doubt(shots, run, stray):
    (shots / "shot 3.mat").unlink()
    savemat(shots / "shot 2.mat", {"meas": stray})
    assert "snapshots disagree" in run().warnings["shot 1.mat"][0]


def test_a_doubt_of_the_geometry_goes_with_every_cube_but_a_files_own_does_not(
    shots, cubes, run, warn, capture
):
    warn(
        lambda each: (
            ["The step is open."] * (each.instrument.geometry is None)
            + [f"{each.snapshot_name} is dim."]
        )
    )
    run()
    savemat(shots / "later.mat", {"meas": capture.snapshot})
    summary = run()
    assert summary.lines() == ["1 written, 3 already there, 0 failed. 8 warnings in 4 files."]
    for name, (doubt, own) in summary.warnings.items():
        assert doubt.endswith("comes from shot 3.mat, where it is in doubt. The step is open.")
        assert own == f"{name} is dim."
    saved = io.read_cube(cubes / "later.ome.tif").provenance["warnings"]
    assert saved == summary.warnings["later.mat"]


def test_the_folders_dark_and_flat_frames_are_used_alone_and_in_a_batch(shots, cubes, run, capture):
    rng, shape = np.random.default_rng(0), capture.snapshot.shape
    dark, gain = rng.uniform(0, 3, shape), rng.uniform(0.7, 1.3, shape)
    np.save(shots / "dark.npy", dark)
    savemat(shots / "Flat.mat", {"flat": dark + 5 * gain})
    for number in (1, 2, 3):
        savemat(shots / f"shot {number}.mat", {"meas": dark + gain * capture.snapshot})
    assert run().lines() == [
        f"The dark frame is {shots / 'dark.npy'}.",
        f"The flat frame is {shots / 'Flat.mat'}.",
        "3 written, 0 already there, 0 failed.",
    ]
    alone = psr.reconstruct(shots / "shot 1.mat", quality="fast")
    assert alone.report[0] == f"The dark frame is {shots / 'dark.npy'}."
    np.testing.assert_array_equal(io.read_cube(cubes / "shot 1.ome.tif").data, alone.cube)
    plain = psr.reconstruct(capture.snapshot, capture.instrument.mask, quality="fast")
    assert psr.compare(alone.cube, plain.cube).psnr > 40


def test_a_given_dark_frame_comes_before_the_folders(shots, capture):
    np.save(shots / "dark.npy", np.zeros((20, 20)))
    with pytest.raises(psr.InputError, match=r"dark\.npy would be the dark frame"):
        psr.calibrate(shots / "shot 1.mat")
    given = np.zeros_like(capture.snapshot)
    assert psr.calibrate(shots / "shot 1.mat", dark=given).dark.shape == given.shape


@pytest.mark.parametrize("suffix", [".ome.tif", ".mat", ".hdr", ".npy"])
def test_already_there_means_the_same_input_and_settings(shots, cubes, run, capture, suffix):
    fast = replace(FAST, settings=Overrides(quality="fast", calibrate=False), step=2)
    run(fast, suffix=suffix)
    before = {path: path.read_bytes() for path in cubes.iterdir()}
    assert run(fast, suffix=suffix).lines() == ["0 written, 3 already there, 0 failed."]
    for cause, other in {
        "seed": replace(fast, settings=replace(fast.settings, seed=1)),
        "model": replace(fast, settings=replace(fast.settings, model="gap-tv")),
        "wavelengths": replace(fast, wavelengths="tsa"),
        "mask": replace(fast, mask=1 - capture.instrument.mask),
        "dark": replace(fast, dark=np.zeros_like(capture.snapshot)),
    }.items():
        failed = run(other, suffix=suffix).failed
        assert [f"({cause})" in why for why in failed.values()] == [True] * 3
    savemat(shots / "shot 1.mat", {"meas": 7 * capture.snapshot})
    assert "shot 1" + suffix + " was made from other" in run(fast, suffix=suffix).lines()[0]
    assert {path: path.read_bytes() for path in cubes.iterdir()} == before
    assert len(run(fast, suffix=suffix, overwrite=True).written) == 3
    assert len(run(fast, suffix=suffix).skipped) == 3


def test_files_of_unknown_origin_are_left_and_named(cubes, run, result):
    cubes.mkdir()
    io.write_cube(cubes / "shot 1.ome.tif", result.as_cube())
    (cubes / "shot 2.ome.tif").write_text("mine")
    summary = run()
    assert "does not record" in summary.warnings["shot 1.mat"][0]
    failure, counts = summary.lines()
    assert failure.startswith("shot 2.mat: shot 2.ome.tif exists but is no cube of ours")
    assert counts.startswith("1 written, 0 already there, 1 left unchecked, 1 failed.")
    assert (cubes / "shot 2.ome.tif").read_text() == "mine"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "is full"),
        (OSError("258048 requested and 1024 written"), "is full"),
        (OSError(errno.EROFS, "Read-only file system"), "is read-only"),
        (PermissionError(errno.EACCES, "Permission denied"), "is read-only"),
    ],
)
def test_a_disk_that_takes_no_more_stops_the_batch(run, monkeypatch, error, cause):
    def refuse(path, cube):
        tried.append(path)
        raise error

    tried = []
    monkeypatch.setattr(io, "write_cube", refuse)
    summary = run(replace(FAST, step=2, bands=28))
    assert cause in summary.stopped
    assert (len(tried), len(summary.failed), summary.written) == (1, 3, [])


def test_a_read_only_folder_is_refused_before_any_work(run, warn, monkeypatch):
    def deny(path):
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    calibrated = []
    warn(lambda capture: calibrated.append(capture) or [])
    monkeypatch.setattr(Path, "touch", deny)
    with pytest.raises(psr.InputError, match="cubes is read-only"):
        run()
    assert not calibrated
