"""The same work on the stand-in, and on each real GPU that passes its trial."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import published
import pytest
import stand_in
import torch
import torch.nn.functional as F

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.models import store
from napari_psr_sci.models.builtin.predictor import QuickPredictor
from napari_psr_sci.models.paper import importing
from napari_psr_sci.models.trained_mask import TrainedMask
from napari_psr_sci.physics.device import Device
from napari_psr_sci.progress import finish
from napari_psr_sci.training import run, scenes
from napari_psr_sci.training.config import Rig, TrainConfig
from napari_psr_sci.training.data import Data
from napari_psr_sci.training.loop import Clock, optimise
from napari_psr_sci.training.objectives import OBJECTIVES
from napari_psr_sci.training.optimiser import Optimiser
from napari_psr_sci.training.schedule import scheduled
from napari_psr_sci.training.textures import Textures


def real_gpu(name):
    try:
        return Device.find(name)
    except psr.InputError as error:
        pytest.skip(str(error))


@pytest.fixture(params=["stand-in", "cuda", "mps"])
def gpu(request):
    """The name to give as ``device``."""
    if request.param == "stand-in":
        request.getfixturevalue("stand_in_gpu")
    else:
        real_gpu(request.param)
    return request.param


@pytest.fixture(scope="module")
def small():
    return psr.simulate(synthetic.colour_chart(48), shot_noise=0.02)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "cubes").mkdir()
    io.write_cube(tmp_path / "cubes" / "chart.npy", synthetic.colour_chart(64))
    np.save(tmp_path / "mask.npy", np.random.default_rng(0).random((32, 32)))
    return TrainConfig(
        tmp_path / "cubes", masks=(tmp_path / "mask.npy",),
        start="scratch", widths=(8, 8), batch=(2, 16, 32), scenes=2, average=2,
    )  # fmt: skip


def agree(found, expected):
    return np.linalg.norm(found - expected) < 0.03 * np.linalg.norm(expected)


def on_both(gpu, *inputs, **options):
    ours = psr.reconstruct(*inputs, device=gpu, **options)
    with stand_in.paused():
        return ours, psr.reconstruct(*inputs, device="cpu", **options)


@pytest.mark.parametrize(
    "options",
    [*({"quality": each} for each in ("fast", "balanced", "best")), {"model": "gap-tv"}],
    ids=str,
)
def test_every_preset_gives_the_cpus_cube(gpu, small, options):
    ours, cpus = on_both(gpu, small, calibrate=False, **options)
    assert agree(ours.cube, cpus.cube)
    assert agree(ours.interval, cpus.interval)


@pytest.mark.parametrize("index", [0, 1], ids=["mst", "dauhst"])
def test_the_papers_models_give_the_cpus_cube(gpu, small, paper_models, index):
    ours, cpus = on_both(gpu, small, model=paper_models[index], steps=2, calibrate=False)
    assert agree(ours.cube, cpus.cube)


def test_calibration_finds_a_moved_mask_and_fills_its_gaps(gpu, capture, scene):
    moved = np.roll(capture.instrument.mask, (1, 2), (0, 1))
    ours, cpus = on_both(gpu, capture.snapshot, moved, quality="fast")
    assert psr.compare(ours.cube, scene.data).psnr > psr.compare(cpus.cube, scene.data).psnr - 0.3
    assert not np.array_equal(ours.instrument.mask, moved)


def test_another_methods_cube_is_refined_through_fractional_shifts(gpu):
    capture = psr.simulate(synthetic.colour_chart(48), bands=20, step=1.5)
    ours, cpus = on_both(gpu, capture, refine=0.9 * capture.truth.data, calibrate=False)
    assert agree(ours.cube, cpus.cube)


def test_a_seed_gives_the_same_cube_up_to_rounding(gpu, small):
    first, again = (psr.reconstruct(small, device=gpu, seed=3, calibrate=False) for _ in range(2))
    np.testing.assert_allclose(first.cube, again.cube, atol=0.01 * first.cube.max())


@pytest.mark.parametrize("source", ["cubes", "snapshots"])
def test_adaptation_scores_as_on_the_cpu(gpu, small, tmp_path, source):
    given = {"cubes": [small.truth], "snapshots": [small]}[source]
    ours, cpus = (
        psr.adapt(tmp_path / name, small.instrument, minutes=1e-6, device=name, **{source: given})
        for name in (gpu, "cpu")
    )
    assert ours.before == pytest.approx(cpus.before, abs=0.2)


def test_a_training_run_writes_a_model_that_a_cpu_can_use(
    gpu, config, small, tmp_path, monkeypatch
):
    minutes = dict.fromkeys(OBJECTIVES, 1e-6)
    monkeypatch.setattr("napari_psr_sci.training.data._VALIDATION_BATCHES", 1)
    report = finish(run.train(replace(config, minutes=minutes), tmp_path / "mine", gpu))
    assert [line.split(";")[0] for line in report] == [f"{name}: 1 steps" for name in minutes]
    with stand_in.paused():
        result = psr.reconstruct(small, model=tmp_path / "mine", device="cpu", calibrate=False)
    assert np.isfinite(result.cube).all()


@pytest.mark.filterwarnings("ignore:.*to a meta parameter")
def test_the_papers_phases_each_take_a_step(gpu, config, paper_files, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_psr_sci.training.data._VALIDATION_BATCHES", 1)
    files = {part: paper_files / name for part, name in published.FILES.items()}
    mask = TrainedMask.of("mask.npy", np.load(config.masks[0]))
    start = finish(importing.convert(files | {"predictor": files["mst"]}, mask, tmp_path / "start"))
    config = scheduled(replace(config, start=str(start), batch=(1, 32, 32)), 1e-6)
    report = finish(run.train(config, tmp_path / "mine", gpu))
    assert [": 1 steps" in line and "nan" not in line for line in report] == [True] * 4


def test_every_kind_of_scene_can_be_drawn_on_a_gpu(stand_in_gpu):
    textures = Textures(32, stand_in.DEVICE, 0)
    cubes, photos = [torch.rand(31, 32, 32)], [torch.randint(256, (3, 32, 32), dtype=torch.uint8)]
    generator = scenes.SceneGenerator(textures, cubes, photos, torch.rand(2, 31))
    for kind in [*scenes._MIX] * 2:
        assert getattr(generator, kind)().isfinite().all()


def tiny(name, device):
    torch.manual_seed(0)
    model = replace(store.untrained([8, 8]), quick=QuickPredictor(2, [8, 8]))
    model = store.copied(model, device)
    return model, Optimiser(getattr(model, name).requires_grad_(True), torch.float32, average=2)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_training_step_never_waits_for_the_host(stand_in_gpu, config, monkeypatch, name):
    monkeypatch.setattr("napari_psr_sci.training.data._VALIDATION_BATCHES", 0)
    # torch's Adam can be captured, but agrees to that only on a real GPU.
    monkeypatch.setattr(torch.optim.Adam, "step", lambda _: None)
    rigs = [Rig(8, curve=0.4), Rig(8, 0, per_band=True)] if name == "quick" else [Rig()]
    simulators = Data(replace(config, rigs=rigs), stand_in.DEVICE, 0).simulators()
    model, optimiser = tiny(name, stand_in.DEVICE)
    with stand_in_gpu.capturing():
        for simulator in simulators:
            optimiser.backward(OBJECTIVES[name].loss(model, simulator.batch()))
        optimiser.step()
    assert optimiser.gradient.norm() > 0


def test_graphs_train_as_plain_steps_do(config):
    device, runs = real_gpu("cuda").torch_device, []
    batches = Data(config, device, 0).validation[:3]
    for capturable in (True, False):
        model, optimiser = tiny("predictor", device)
        losses = [partial(OBJECTIVES["predictor"].loss, model, batch) for batch in batches]
        steps = optimise(optimiser, losses, 1e-3, Clock(1e6, 1e5), None, capturable, accumulate=2)
        runs.append([next(steps) for _ in range(6)])
        assert optimiser.state["count"] == 6
    assert runs[0] == pytest.approx(runs[1], abs=0.02)


@pytest.mark.parametrize(
    ("fault", "work"),
    [
        ("mixed devices", lambda x: x + torch.ones(2)),
        ("float64", lambda x: x.double().cpu()),
        ("the CPU's generator", lambda x: x.normal_(generator=torch.Generator())),
        ("weights that are not contiguous", lambda x: F.conv2d(x, x.transpose(0, 1))),
        ("a wait for the host", lambda x: float(x.sum())),
        ("a wait for the host", lambda x: x[x > 0]),
        ("a wait for the host", lambda x: x.new_tensor([1, 2])),
    ],
)
def test_the_stand_in_notices(fault, work):
    with stand_in.StandIn().running() as device:
        ones = torch.ones(2, 2, 2, 2, device=stand_in.DEVICE)
        with device.capturing() if "wait" in fault else nullcontext():
            work(ones)
    assert device.faults == {fault}
