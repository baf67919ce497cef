import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster
from scipy.io import savemat

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import batch
from napari_psr_sci.reconstruction.inputs import Inputs
from napari_psr_sci.settings import Overrides

ORDER = batch.BatchOptions(Inputs(settings=Overrides("fast")))


@pytest.fixture
def shots(tmp_path, capture):
    (folder := tmp_path / "shots").mkdir()
    savemat(folder / "mask.mat", {"mask": capture.instrument.mask})
    for number in range(1, 7):
        savemat(folder / f"shot {number}.mat", {"meas": number * capture.snapshot})
    return folder


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_rerun_after_a_kill_finishes_what_is_missing_and_leaves_no_draft(shots, tmp_path):
    cubes = tmp_path / "cubes"
    command = [sys.executable, "-m", "napari_psr_sci", "reconstruct", shots, "-o", cubes]
    with subprocess.Popen([*command, "--quality", "fast"]) as process:
        while process.poll() is None and not (cubes / "shot 1.ome.tif").exists():
            time.sleep(0.01)
        process.kill()
    done = {path: path.stat().st_mtime_ns for path in cubes.glob("*.tif")}
    (cubes / ".shot 6.ome.tif.0a1b2c3d.partial").write_text("cut off")
    summary = finish(batch.run([str(shots)], cubes, ORDER))
    assert 0 < len(done) == len(summary.skipped) == 6 - len(summary.written) < 6
    assert {path: path.stat().st_mtime_ns for path in done} == done
    assert names(cubes) == [f"shot {number}.ome.tif" for number in range(1, 7)]


def test_a_cluster_that_loses_a_worker_makes_the_same_cubes(shots, tmp_path, monkeypatch):
    (shots / "bad.mat").write_text("no")
    serial = finish(batch.run([str(shots)], tmp_path / "serial", ORDER))
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster:
        monkeypatch.chdir(tmp_path)
        victims = [cluster.workers[0].pid]
        job = batch.run(["shots"], Path("shared"), ORDER, scheduler=cluster.scheduler_address)
        summary = finish(
            job,
            lambda event: (
                event.fraction > 0.2 and victims and os.kill(victims.pop(), signal.SIGKILL)
            ),
        )
    assert not victims
    assert summary.lines() == serial.lines()
    assert names(tmp_path / "shared") == names(tmp_path / "serial")
    for path in serial.written:
        ours, theirs = (io.read_cube(each).data for each in (path, tmp_path / "shared" / path.name))
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_cubes_are_not_written_among_or_over_the_snapshots(shots):
    with pytest.raises(psr.InputError, match="another folder"):
        finish(batch.run([str(shots)], shots, ORDER))
    with pytest.raises(psr.InputError, match="is an input"):
        finish(batch.run([str(shots / "shot 1.mat")], shots, ORDER, ".mat", overwrite=True))
