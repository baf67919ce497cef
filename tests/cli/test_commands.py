import errno
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.io import savemat

import napari_psr_sci as psr
from napari_psr_sci import cli, io
from napari_psr_sci.datasets.examples import example_path


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, capture):
    """Runs a command beside shot.mat and mask.mat; gives its output, or its refusal."""
    monkeypatch.chdir(tmp_path)
    savemat("shot.mat", {"meas": capture.snapshot})
    savemat("mask.mat", {"mask": capture.instrument.mask})

    def run(command, fails=False):
        monkeypatch.setattr(sys, "argv", ["psr-sci", *command.split()])
        with pytest.raises(SystemExit) as end:
            cli.main()
        assert bool(end.value.code) == fails, end.value.code
        printed = capsys.readouterr()
        run.stderr = printed.err.splitlines()
        return str(end.value.code) if fails else printed.out

    return run


def test_reconstruct_writes_the_librarys_cube(run, result):
    assert "28 bands at step 2" in run("reconstruct shot.mat -o out.ome.tif")
    cube = io.read_cube("out.ome.tif")
    np.testing.assert_array_equal(cube.data, result.cube)
    assert cube.provenance["inputs"]["mask"]["name"] == "mask.mat"


def test_simulate_reconstruct_evaluate(run, scene, result):
    io.write_cube("scene.hdr", scene)
    run("simulate scene.hdr -o capture.mat")
    run("reconstruct capture.mat -o out.npy")
    expected = psr.compare(result.cube, scene.data)
    assert f"{expected.psnr:.2f}" in run("evaluate out.npy capture.mat --json scores.json")
    scores = json.loads(run("evaluate out.npy capture.mat --json -"))
    assert [scores[key] for key in ("psnr", "ssim", "sam")] == pytest.approx(
        [expected.psnr, expected.ssim, expected.sam]
    )


def test_a_profile_carries_calibration_and_settings(run, capture):
    savemat("moved.mat", {"mask": np.roll(capture.instrument.mask, 2, 0)})
    found = run(
        "calibrate shot.mat --mask moved.mat --wavelengths 450-650 --quality fast -o a.psrsci"
    )
    assert "moved by (-2.00, 0.00)" in found
    run("reconstruct shot.mat --profile a.psrsci -o out.mat")
    cube = io.read_cube("out.mat")
    assert (cube.wavelengths[-1], cube.provenance["settings"]["quality"]) == (650, "fast")


def test_baseline_refinement_filling_and_adaptation(run):
    run("reconstruct shot.mat --model gap-tv -o gap.npy")
    assert "Refined the given cube" in run("reconstruct shot.mat --refine gap.npy -o refined.npy")
    np.save("painted.npy", np.eye(96))
    run("fill refined.npy painted.npy -o filled.npy")
    np.testing.assert_array_equal(
        (np.load("filled.npy") != np.load("refined.npy")).any(0), np.eye(96)
    )
    assert "Held-out error" in run("adapt shot.mat --minutes 0.001 -o model")


def test_a_folder_of_scenes_is_scored_in_the_fields_convention(run, tmp_path, scene, capture):
    (tmp_path / "scenes").mkdir()
    io.write_cube("scenes/scene01.mat", scene)
    scores = json.loads(run("evaluate scenes --quality fast --json -"))
    cube = psr.reconstruct(capture, quality="fast", noise=0, calibrate=False).cube
    squares = ((np.round(256 * cube) - np.round(256 * scene.data)) ** 2).mean((1, 2))
    assert scores["psnr"] == pytest.approx(np.mean(10 * np.log10(255**2 / squares)), abs=1e-3)


def test_benchmark_runs_a_peer_on_the_same_captures(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "rival.py").write_text(
        "import napari_psr_sci as psr\n"
        "def same(y, mask):\n"
        "    return psr.reconstruct(y, mask, quality='fast', noise=0, calibrate=False).cube"
    )
    _, ours, theirs = run("benchmark --size 48 --quality fast --peer rival:same").splitlines()
    assert theirs.startswith("rival:same")
    assert ours.split()[-4:-2] == theirs.split()[-4:-2]


def test_one_bad_file_does_not_stop_the_rest(run, tmp_path):
    (tmp_path / "bad.mat").write_bytes(b"MATLAB")
    message = run("reconstruct bad.mat shot.mat --quality fast -o cubes", fails=True)
    assert "1 of the snapshots failed" in message
    assert [path.name for path in (tmp_path / "cubes").iterdir()] == ["shot.ome.tif"]


@pytest.mark.parametrize(
    ("command", "heading"),
    [
        ("reconstruct shot.mat -o out.npy", []),
        ("calibrate shot.mat -o rig.psrsci", []),
        ("reconstruct shot.mat -o cubes", ["shot.mat:"]),
    ],
)
def test_warnings_go_to_stderr(run, warn, command, heading):
    warn(lambda _: ["Look again.", "And again."])
    assert "again" not in run(f"{command} --quality fast")
    assert run.stderr == [*heading, "Warning: Look again.", "Warning: And again."]


def test_a_batch_that_stops_says_why_and_fails(run, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(io, "write_cube", refuse)
    for output in ("cubes", "out.npy"):
        assert "is full" in run(f"reconstruct shot.mat --quality fast -o {output}", fails=True)


def test_a_dark_frame_that_was_found_is_never_overwritten(run, capture):
    np.save("dark.npy", np.zeros_like(capture.snapshot))
    assert "is an input" in run("reconstruct shot.mat -o dark.npy --overwrite", fails=True)


def test_nothing_is_overwritten_unasked_and_inputs_never(run, tmp_path, scene):
    io.write_cube("cube.hdr", scene)
    (tmp_path / "old.npy").write_text("mine")
    # Windows keeps symbolic links for administrators.
    (os.link if sys.platform == "win32" else os.symlink)("shot.mat", "link.mat")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "--overwrite" in run("reconstruct shot.mat -o old.npy", fails=True)
    for command in (
        "reconstruct shot.mat -o shot.mat",
        "reconstruct shot.mat -o link.mat",
        "reconstruct shot.mat -o mask.mat",
        "convert cube.hdr -o cube.hdr",
        "simulate cube.hdr --mask mask.mat -o mask.mat",
    ):
        assert "is an input" in run(f"{command} --overwrite", fails=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    run("convert cube.hdr -o old.npy --overwrite")
    np.testing.assert_array_equal(np.load("old.npy"), scene.data)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("reconstruct missing.mat -o a.npy", "no file missing.mat"),
        ("reconstruct shot.mat -o a.jpg", "must end in"),
        ("reconstruct shot.mat -o nowhere/a.npy", "no folder nowhere"),
        ("reconstruct mask.mat --mask shot.mat -o a.npy", "swapped"),
        ("reconstruct shot.mat --bands 28 --step 3 -o a.npy", "54 px wider"),
        ("evaluate shot.mat", "ground truth"),
        ("demo nothing", "The samples are"),
    ],
)
def test_refusals_are_one_line(run, command, cause):
    [line] = run(command, fails=True).splitlines()
    assert cause in line


def test_help_and_opening_a_file_import_neither_torch_nor_qt():
    program = f"""
import sys
import napari_psr_sci.cli
from napari_psr_sci.plugin.reader import get_reader
path = {str(example_path("chart"))!r}
print(len(get_reader(path)(path)), *{{"torch", "qtpy", "napari"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["3"]
