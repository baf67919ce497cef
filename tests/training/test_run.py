import json
import socket
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.models import store
from napari_psr_sci.models.builtin.predictor import QuickPredictor
from napari_psr_sci.progress import finish
from napari_psr_sci.training import run
from napari_psr_sci.training.checkpoint import Checkpoint
from napari_psr_sci.training.config import read_config
from napari_psr_sci.training.data import Data
from napari_psr_sci.training.loop import Clock, optimise
from napari_psr_sci.training.objectives import OBJECTIVES
from napari_psr_sci.training.optimiser import Optimiser
from napari_psr_sci.training.schedule import scheduled

CPU = torch.device("cpu")
TINY = """
cubes = "cubes"
start = "scratch"
widths = [8, 8]
batch = [2, 16, 32]
scenes = 8
average = 3
"""


@pytest.fixture
def toml(tmp_path):
    """The path of a config for a tiny model, beside three cubes in three formats."""
    (tmp_path / "cubes").mkdir()
    for draw, name in zip(synthetic.SCENES.values(), ("a.mat", "b.hdr", "c.ome.tif"), strict=True):
        io.write_cube(tmp_path / "cubes" / name, draw(64))
    (tmp_path / "config.toml").write_text(TINY)
    return tmp_path / "config.toml"


def command(toml, minutes):
    options = ["--config", toml, "--minutes", minutes, "--device", "cpu", "-o", toml.parent / "out"]
    return ["-m", "napari_psr_sci", "train", *map(str, options)]


def clocks(folder):
    return json.loads((folder / "config.json").read_text())["training"]["clocks"]


def test_each_rig_takes_its_share_of_the_batches(toml):
    config = read_config(toml)
    data = Data(config, CPU, seed=0)
    assert sorted(data.order) == [i for i, rig in enumerate(config.rigs) for _ in range(rig.weight)]
    assert [len(each.batch().truth[0]) for each in data.simulators()] == [
        rig.bands for rig in config.rigs
    ]


@pytest.mark.parametrize("name", OBJECTIVES)
def test_each_network_lowers_its_loss(toml, name):
    batch = Data(read_config(toml), CPU, seed=0).validation[0]
    model = store.copied(replace(store.untrained([8, 8]), quick=QuickPredictor(2, [8, 8])), CPU)
    optimiser = Optimiser(getattr(model, name).requires_grad_(True), torch.float32)

    def loss():
        torch.manual_seed(0)
        return OBJECTIVES[name].loss(model, batch)

    steps = optimise(optimiser, [loss], 3e-3, Clock(budget=1e6, spent=1e5))
    first, *_, last = (next(steps) for _ in range(20))
    assert last < first - 0.05


def test_a_run_writes_curves_and_a_model_that_reconstructs(toml, capture):
    folder = toml.parent / "mine"
    report = finish(run.train(scheduled(read_config(toml), 0.02), folder, "cpu"))
    assert [line.split(":")[0] for line in report] == (names := ["predictor", "urse", "refiner"])
    curves = EventAccumulator(str(folder / "curves")).Reload()
    assert all(len(curves.Scalars(f"{name}/validation_psnr")) > 1 for name in names)
    result = psr.reconstruct(capture, model=folder)
    assert result.provenance["model"]["name"] == "mine"
    assert np.isfinite(result.cube).all()
    assert finish(run.train(scheduled(read_config(toml), 0.02), folder, "cpu")) == report
    with pytest.raises(psr.InputError, match="differs in minutes"):
        finish(run.train(scheduled(read_config(toml), 5), folder, "cpu"))
    with pytest.raises(psr.InputError, match="not empty"):
        finish(run.train(read_config(toml), toml.parent, "cpu"))


@pytest.mark.parametrize(
    ("network", "kept"), [("quick", True), ("urse", True), ("predictor", False)]
)
def test_the_fast_preset_never_ignores_a_training(toml, network, kept):
    steps = scheduled(replace(read_config(toml), start="builtin"), 0.001, network)
    finish(run.train(steps, toml.parent / "mine", "cpu"))
    assert (store.read_model(toml.parent / "mine").quick is not None) == kept


def test_a_killed_run_goes_on_where_it_was(toml):
    folder, arguments = toml.parent / "out", [sys.executable, *command(toml, 0.05)]
    config, read_at = folder / "config.json", None
    with subprocess.Popen(arguments) as process:
        while process.poll() is None:
            # Each version is read only once, since Windows cannot replace a file that is open.
            written_at = config.stat().st_mtime_ns if config.exists() else None
            if written_at != read_at and "urse" in clocks(folder):
                break
            read_at = written_at
            time.sleep(0.02)
        process.kill()
    before, weights = clocks(folder), (folder / "predictor.safetensors").read_bytes()
    assert "refiner" not in before or before["refiner"]["spent"] < before["refiner"]["budget"]
    subprocess.run(arguments, check=True)
    after = clocks(folder)
    assert after["predictor"] == before["predictor"]
    assert (folder / "predictor.safetensors").read_bytes() == weights
    assert all(clock["spent"] >= clock["budget"] for clock in after.values())


def test_a_resumed_run_holds_no_file_open_and_takes_up_its_optimiser(toml):
    config, folder = scheduled(read_config(toml), 1, "urse"), toml.parent / "out"
    counts = []
    for _ in range(2):
        job = run.train(config, folder, "cpu")
        next(event for event in job if "step" in event.message)
        job.close()
        resumed = Checkpoint.open(folder, config)
        counts.append([float(resumed.optimiser[key]) for key in ("count", "step")])
        # macOS cannot list them.
        mapped = getattr(psutil.Process(), "memory_maps", list)()
        assert not [each.path for each in mapped if str(folder) in each.path]
    assert counts == [[1, 1], [2, 2]]


def test_a_run_of_another_release_is_refused_with_a_way_on(toml):
    (folder := toml.parent / "out").mkdir()
    save_file({"master": torch.ones(1)}, folder / "checkpoint.safetensors", {"run": '{"plan": {}}'})
    with pytest.raises(psr.InputError, match="give that folder as --start"):
        finish(run.train(read_config(toml), folder, "cpu"))


@pytest.mark.parametrize("room", [32, 16])
def test_a_batch_that_does_not_fit_shrinks_and_the_step_keeps_its_size(toml, monkeypatch, room):
    seen, usual = [], OBJECTIVES["urse"]

    def loss(model, batch):
        if len(batch.truth) * batch.truth.shape[2] > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        seen.append((len(batch.truth), batch.truth.shape[2]))
        return usual.loss(model, batch)

    monkeypatch.setitem(OBJECTIVES, "urse", usual._replace(loss=loss))
    config = scheduled(replace(read_config(toml), batch=(3, 64, 32)), 1e-6, "urse")
    refused = pytest.raises(torch.OutOfMemoryError) if room < 32 else nullcontext()
    with pytest.warns(UserWarning, match="the batch is now"), refused:
        finish(run.train(config, toml.parent / "out", "cpu"))
    assert seen == [(1, 32)] * 6 * (room == 32)


@pytest.mark.skipif(sys.platform == "win32", reason="torch's launcher needs libuv")
def test_two_processes_keep_the_same_weights(toml):
    script = toml.with_name("rank.py")
    script.write_text(f"""
import os, pathlib, sys, torch
from napari_psr_sci.progress import finish
from napari_psr_sci.training import optimiser, run, schedule
from napari_psr_sci.training.config import read_config
seen, step = [], optimiser.Optimiser.step
def watched(self):
    step(self)
    seen.append(float(self.state["master"].double().sum()))
optimiser.Optimiser.step = watched
path = pathlib.Path({str(toml)!r})
finish(run.train(schedule.scheduled(read_config(path), 0.03), path.with_name("out"), "cpu"))
assert not {{"napari", "qtpy"}} & set(sys.modules)
path.with_name("rank" + os.environ["RANK"]).write_text(repr([seen, torch.initial_seed()]))
""")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    subprocess.run([sys.executable, *launch.split(), script], check=True, timeout=300)
    first, second = (json.loads(toml.with_name(f"rank{n}").read_text()) for n in (0, 1))
    assert first[0] == second[0]
    assert len(set(first[0])) >= 3
    assert first[1] != second[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("minute = 3", "unknown keys: minute"),
        ("minutes = 3", "wrong kind"),
        ("minutes = {unet = 3}", "has no unet to train"),
        ("minutes = {urse = -1}", "minutes takes"),
        ("accumulate = 0", "whole numbers"),
        ("batch = [2, 20, 32]", "multiples of 16"),
        ("cubes = ", "not TOML"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(toml, text, cause):
    toml.write_text(text)
    with pytest.raises(psr.InputError, match=cause):
        scheduled(read_config(toml))
