import json
import socket
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.models import store
from napari_psr_sci.models.builtin.predictor import QuickPredictor
from napari_psr_sci.progress import finish
from napari_psr_sci.training import run
from napari_psr_sci.training.data import Data
from napari_psr_sci.training.loop import Clock, optimise
from napari_psr_sci.training.muon import Muon
from napari_psr_sci.training.objectives import OBJECTIVES
from napari_psr_sci.training.plan import read_plan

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
def plan(tmp_path):
    """The path of a plan for a tiny model, beside three cubes in three formats."""
    (tmp_path / "cubes").mkdir()
    for draw, name in zip(synthetic.SCENES.values(), ("a.mat", "b.hdr", "c.ome.tif"), strict=True):
        io.write_cube(tmp_path / "cubes" / name, draw(64))
    (tmp_path / "plan.toml").write_text(TINY)
    return tmp_path / "plan.toml"


def command(plan, minutes):
    options = ["--config", plan, "--minutes", minutes, "--device", "cpu", "-o", plan.parent / "out"]
    return ["-m", "napari_psr_sci", "train", *map(str, options)]


def clocks(folder):
    return json.loads((folder / "config.json").read_text())["training"]["clocks"]


def test_each_rig_takes_its_share_of_the_batches(plan):
    plan = read_plan(plan)
    data = Data(plan, CPU, seed=0)
    assert sorted(data.order) == [i for i, rig in enumerate(plan.rigs) for _ in range(rig.weight)]
    assert [len(draw().truth[0]) for draw in data.draws] == [rig.bands for rig in plan.rigs]


@pytest.mark.parametrize("name", OBJECTIVES)
def test_each_network_lowers_its_loss(plan, name):
    batch = Data(read_plan(plan), CPU, seed=0).validation[0]
    model = store.copied(replace(store.untrained([8, 8]), quick=QuickPredictor(2, [8, 8])), CPU)
    optimiser = Muon(getattr(model, name).requires_grad_(True), torch.float32)

    def loss():
        torch.manual_seed(0)
        return OBJECTIVES[name][0](model, batch)

    steps = optimise(optimiser, [loss], 3e-3, Clock(budget=1e6, spent=1e5))
    first, *_, last = (next(steps) for _ in range(20))
    assert last < first - 0.05


def test_a_run_writes_curves_and_a_model_that_reconstructs(plan, capture):
    folder = plan.parent / "mine"
    report = finish(run.train(read_plan(plan).lasting(0.02), folder, "cpu"))
    assert [line.split(":")[0] for line in report] == (names := ["predictor", "urse", "refiner"])
    curves = EventAccumulator(str(folder / "curves")).Reload()
    assert all(len(curves.Scalars(f"{name}/validation_psnr")) > 1 for name in names)
    result = psr.reconstruct(capture, model=folder)
    assert result.provenance["model"]["name"] == "mine"
    assert np.isfinite(result.cube).all()
    assert finish(run.train(read_plan(plan).lasting(0.02), folder, "cpu")) == report
    with pytest.raises(psr.InputError, match="differs in minutes"):
        finish(run.train(read_plan(plan).lasting(5), folder, "cpu"))
    with pytest.raises(psr.InputError, match="not empty"):
        finish(run.train(read_plan(plan), plan.parent, "cpu"))


@pytest.mark.parametrize(
    ("network", "kept"), [("quick", True), ("urse", True), ("predictor", False)]
)
def test_the_fast_preset_never_ignores_a_training(plan, network, kept):
    steps = replace(read_plan(plan), start="builtin").lasting(0.001, network)
    finish(run.train(steps, plan.parent / "mine", "cpu"))
    assert (store.read_model(plan.parent / "mine").quick is not None) == kept


def test_a_killed_run_goes_on_where_it_was(plan):
    folder, arguments = plan.parent / "out", [sys.executable, *command(plan, 0.05)]
    with subprocess.Popen(arguments) as process:
        while process.poll() is None and not (
            (folder / "config.json").exists() and "urse" in clocks(folder)
        ):
            time.sleep(0.02)
        process.kill()
    before, weights = clocks(folder), (folder / "predictor.safetensors").read_bytes()
    assert "refiner" not in before or before["refiner"]["spent"] < before["refiner"]["budget"]
    subprocess.run(arguments, check=True)
    after = clocks(folder)
    assert after["predictor"] == before["predictor"]
    assert (folder / "predictor.safetensors").read_bytes() == weights
    assert all(clock["spent"] >= clock["budget"] for clock in after.values())


def test_two_processes_keep_the_same_weights(plan):
    script = plan.with_name("rank.py")
    script.write_text(f"""
import os, pathlib, sys, torch
from napari_psr_sci.progress import finish
from napari_psr_sci.training import muon, plan, run
seen, step = [], muon.Muon.step
def watched(self):
    step(self)
    seen.append(float(self.state["master"].double().sum()))
muon.Muon.step = watched
path = pathlib.Path({str(plan)!r})
finish(run.train(plan.read_plan(path).lasting(0.03), path.with_name("out"), "cpu"))
assert not {{"napari", "qtpy"}} & set(sys.modules)
path.with_name("rank" + os.environ["RANK"]).write_text(repr([seen, torch.initial_seed()]))
""")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    subprocess.run([sys.executable, *launch.split(), script], check=True, timeout=300)
    first, second = (json.loads(plan.with_name(f"rank{n}").read_text()) for n in (0, 1))
    assert first[0] == second[0]
    assert len(set(first[0])) >= 3
    assert first[1] != second[1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("minute = 3", "unknown keys: minute"),
        ("minutes = 3", "wrong kind"),
        ("minutes = {unet = 3}", "minutes takes"),
        ("batch = [2, 20, 32]", "multiples of 16"),
        ("cubes = ", "not TOML"),
    ],
)
def test_a_bad_plan_is_refused_with_its_cause(plan, text, cause):
    plan.write_text(text)
    with pytest.raises(psr.InputError, match=cause):
        read_plan(plan)
