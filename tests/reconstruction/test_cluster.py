"""Each test starts a scheduler and workers of its own, on this computer."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.io import savemat

from napari_psr_sci import io
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import batch
from napari_psr_sci.reconstruction.inputs import Inputs
from napari_psr_sci.settings import Overrides

FAST = Inputs(settings=Overrides(quality="fast"))


@pytest.fixture
def cluster(tmp_path, shots, capture, monkeypatch):
    """Six snapshots, a scheduler, and a function that starts a worker which nothing restarts."""
    for number in (4, 5, 6):
        savemat(shots / f"shot {number}.mat", {"meas": number * capture.snapshot})

    # A worker would try for half a minute to reach one that has been killed.
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "10s")

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
        process = stack.enter_context(subprocess.Popen([*command, "--no-dashboard"], cwd=shots))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        file, quiet = tmp_path / "scheduler.json", ["--dashboard-address", "127.0.0.1:0"]
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", file, *quiet)
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        monkeypatch.chdir(tmp_path)
        yield SimpleNamespace(
            scheduler=scheduler,
            address=address,
            add_worker=lambda: start("worker", address, "--nthreads", "1", "--no-nanny", *quiet),
        )


def run_and_kill(cluster, victim):
    """Kill a process once the first cube is done."""
    options = batch.BatchOptions(FAST, scheduler=cluster.address)
    job = batch.run(["shots"], Path("cubes"), options)
    summary = finish(job, lambda event: event.fraction and victim.kill())
    assert victim.wait(5)
    return summary


def test_a_cluster_that_loses_one_worker_makes_the_same_cubes(cluster, shots, tmp_path):
    victim, _ = cluster.add_worker(), cluster.add_worker()
    (shots / "bad.mat").write_text("no")
    serial = finish(batch.run(["shots"], tmp_path / "serial", batch.BatchOptions(FAST)))
    assert run_and_kill(cluster, victim).lines() == serial.lines()
    assert sorted(path.name for path in Path("cubes").iterdir()) == [p.name for p in serial.written]
    for path in serial.written:
        ours, theirs = (io.read_cube(each).data for each in (path, Path("cubes", path.name)))
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_losing_every_worker_names_the_files_that_are_missing(cluster, monkeypatch):
    monkeypatch.setattr(batch.cluster, "_WORKERLESS_SECONDS", 0.5)
    summary = run_and_kill(cluster, cluster.add_worker())
    assert "lost all its workers" in summary.stopped
    assert all(io.read_cube(path).data.shape == (28, 96, 96) for path in summary.written)
    named = [io.stem(path) for path in [*summary.written, *map(Path, summary.failed)]]
    assert sorted(named) == [f"shot {number}" for number in range(1, 7)]
    assert summary.written
    assert summary.failed


def test_losing_the_scheduler_names_the_files_that_are_missing_and_fails(cluster):
    cluster.add_worker()
    command = [sys.executable, "-m", "napari_psr_sci", "reconstruct", "shots", "-o", "cubes"]
    command += ["--quality", "fast", "--scheduler", cluster.address]
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as process:
        while process.poll() is None and not any(Path("cubes").glob("*.tif")):
            time.sleep(0.01)
        cluster.scheduler.kill()
        printed, errors = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "Error: The connection to the dask scheduler was lost" in errors
    assert all(
        f"shot {number}.mat" in printed or Path(f"cubes/shot {number}.ome.tif").exists()
        for number in range(1, 7)
    )
