import json
import os
import shutil
from dataclasses import replace

import numpy as np
import published
import pytest
import torch
from safetensors.torch import load_file, save_file
from typer.testing import CliRunner

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.cli import app
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.method.mosaic import Mosaic
from napari_psr_sci.method.problem import BandMap, Problem
from napari_psr_sci.method.psr_sci import sample
from napari_psr_sci.method.solution import Solution
from napari_psr_sci.models import installed
from napari_psr_sci.models.families import family_of
from napari_psr_sci.models.paper import stable_diffusion, tiles
from napari_psr_sci.models.paper.checkpoints import read_weights, renamed, under
from napari_psr_sci.models.paper.folder import load_paper
from napari_psr_sci.models.paper.latent import LatentSubspace
from napari_psr_sci.models.paper.prompt import _FROM_OPEN_CLIP
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.physics.operator import Cassi
from napari_psr_sci.progress import finish
from napari_psr_sci.training import run
from napari_psr_sci.training.config import TrainConfig
from napari_psr_sci.training.data import Data
from napari_psr_sci.training.loop import Clock, optimise
from napari_psr_sci.training.paper_task import PaperTask
from napari_psr_sci.training.schedule import scheduled

CPU, SHIFTS = torch.device("cpu"), tuple(range(0, 56, 2))


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output


def paper_of(folder):
    return load_paper(CPU, torch.float32, folder)


def problem_of(cube, mask):
    operator = Cassi(mask, SHIFTS)
    snapshot = operator.forward(cube)
    valid, noise = torch.ones_like(snapshot), torch.zeros(1, 1, 1)
    return Problem.of(operator, snapshot, valid, noise, BandMap(28, CPU))


def subspace_of(paper, problem, cube):
    return LatentSubspace(paper, problem, cube, split_frequencies(cube)[0])


def refined(paper, side, steps, guidance):
    cube, mask = published.scene(side)
    subspace = subspace_of(paper, problem_of(cube, mask), 0.9 * cube)
    *_, latent = sample(subspace, steps, guidance, torch.Generator().manual_seed(0))
    return 0.9 * cube + subspace.decode(latent)[1]


def outputs(paper, other, side, steps):
    """What `published.RECORD` samples. `other` is a model with a DAUHST predictor."""
    problem, refiner = problem_of(*published.scene(256)), paper.refiner
    image = published.noise("image", 1, 3, 2 * side, 2 * side)
    latent = published.noise("latent", 1, 4, side // 4, side // 4)
    return {
        "mst": lambda: paper.predictor(problem.snapshot, problem.operator.mask),
        "dauhst": lambda: other.predictor(problem.snapshot, problem.operator.mask),
        "encoded": lambda: paper.urse.encode(published.scene(side)[0] - 0.5),
        "decoded": lambda: paper.urse.decode(image),
        "prompt": lambda: refiner.prompt,
        "latent": lambda: refiner.encode(image / 2),
        "picture": lambda: refiner.decode(latent),
        "noise": lambda: refiner(latent, torch.tensor([321]), latent.flip(1)),
        "guided": lambda: refined(paper, side, steps, published.STRONG),
        "unguided": lambda: refined(paper, side, steps, 0),
    }


@pytest.fixture(scope="module")
def small():
    return psr.simulate(synthetic.colour_chart(64).data[:, :40, :50])


@pytest.mark.parametrize("name", sorted(set(np.load(published.RECORD)) - {"shapes"}))
def test_an_imported_model_gives_what_the_authors_networks_give(paper_models, name):
    ours = outputs(*map(paper_of, paper_models), side=32, steps=6)[name]()
    theirs = np.load(published.RECORD)[name]
    assert np.linalg.norm(published.sampled(ours) - theirs) < 1e-4 * np.linalg.norm(theirs)


def test_guidance_lowers_the_snapshot_misfit(paper_models):
    problem = problem_of(*published.scene(32))
    free, half, guided = (
        problem.residual(
            refined(paper_of(paper_models[0]), 32, 10, scale * published.STRONG)
        ).norm()
        for scale in (0, 0.5, 1)
    )
    assert guided < half < free


def test_guidance_that_is_far_too_strong_does_not_diverge(paper_models):
    paper, (cube, mask) = paper_of(paper_models[0]), published.scene(32)
    goal = published.noise("latent", 1, 4, 8, 8) / 5
    blank = subspace_of(paper, problem_of(cube, mask), cube)
    subspace = subspace_of(paper, problem_of(cube + blank.misfit(goal).change, mask), cube)
    latent = goal + goal.flip(1) / 10
    before = subspace.misfit(latent).loss
    for step in subspace.schedule(50)[1][-8:]:
        latent = subspace.guide(latent, 1e6, step)
    assert subspace.misfit(latent).loss < 2 * before


def test_a_diffusers_folder_imports_as_the_single_file_does(paper_files, paper_models, tmp_path):
    single, folder = paper_files / published.FILES["stable_diffusion"], tmp_path / "base"
    base, text = stable_diffusion.read(single), {}
    encoder = renamed(under(read_weights(single), "cond_stage_model.model."), _FROM_OPEN_CLIP)
    for key, tensor in encoder.items():
        parts = zip("qkv", tensor.chunk(3), strict=True) if "in_proj" in key else [("", tensor)]
        if "layers.2." not in key:
            text |= {"text_model." + key.replace("in_proj_", f"{n}_proj."): t for n, t in parts}
    for name, tensors in {"unet": base.unet, "vae": base.vae, "text_encoder": text}.items():
        (folder / name).mkdir(parents=True)
        save_file({k: t.clone() for k, t in tensors.items()}, folder / name / "model.safetensors")
    words = ["models", "import", paper_files, "--predictor", paper_files / "mst_l.pth"]
    command(*words, "--stable-diffusion", folder, "-o", tmp_path / "model")
    first, second = (
        load_file(f / "refiner.safetensors") for f in (paper_models[0], tmp_path / "model")
    )
    torch.testing.assert_close(first, second)

    (folder / "scheduler").mkdir()
    (folder / "scheduler/scheduler_config.json").write_text('{"prediction_type": "v_prediction"}')
    with pytest.raises(psr.InputError, match="768-pixel model"):
        command(*words, "--stable-diffusion", folder)


def test_every_missing_file_is_named_with_its_source(paper_files, tmp_path):
    shutil.copy(paper_files / "mst_l.pth", tmp_path)
    with pytest.raises(psr.InputError) as refusal:
        command("models", "import", tmp_path)
    _, *lines = str(refusal.value).splitlines()
    options = ["--urse", "--vae", "--controlnet", "--stable-diffusion"]
    assert [line.split(":")[0] for line in lines] == options
    assert all("https://" in line for line in lines[:-1])
    assert "v2-1_512-ema-pruned.ckpt" in lines[-1]
    with pytest.raises(psr.InputError, match="--predictor: choose one of"):
        command("models", "import", paper_files)


@pytest.mark.parametrize("part", ["predictor", "urse", "vae", "controlnet", "stable-diffusion"])
@pytest.mark.parametrize("fault", ["another", "truncated"])
def test_a_wrong_file_is_named_and_nothing_is_installed(paper_files, tmp_path, part, fault):
    content = (paper_files / published.FILES["urse" if part == "vae" else "vae"]).read_bytes()
    (tmp_path / "wrong.pt").write_bytes(content[: 5000 if fault == "truncated" else None])
    given = {"--predictor": paper_files / "mst_l.pth", f"--{part}": tmp_path / "wrong.pt"}
    with pytest.raises(psr.InputError, match=r"wrong\.pt.*You need .*\.(pt|ckpt)"):
        command("models", "import", paper_files, *(word for pair in given.items() for word in pair))
    assert not installed.installed()


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("function", [os.mkdir, os.makedirs])
def test_code_in_a_pickle_is_never_run(paper_files, tmp_path, function, zipped):
    class Trap:
        def __reduce__(self):
            return function, (str(tmp_path / "ran"),)

    torch.save(Trap(), tmp_path / "trap.pt", _use_new_zipfile_serialization=zipped)
    words = "--predictor", paper_files / "mst_l.pth", "--urse", tmp_path / "trap.pt"
    with pytest.raises(psr.InputError, match=r"trap\.pt is not"):
        command("models", "import", paper_files, *words)
    assert not (tmp_path / "ran").exists()


def test_an_installed_model_is_listed_and_runs_by_its_name(paper_files, small, tmp_path):
    np.save(tmp_path / "mask.npy", small.instrument.mask)
    words = "models", "import", paper_files, "--predictor", paper_files / "mst_l.pth"
    assert "--model psr-sci-t-1" in command(*words)
    command(*words, "--mask", tmp_path / "mask.npy")
    _, other, own, _ = command("models", "list", "--mask", tmp_path / "mask.npy").splitlines()
    assert "trained for another mask (the benchmark mask)" in other
    assert own.endswith("trained for mask.npy")

    first, second = (psr.reconstruct(small, model=f"psr-sci-t-{n}", steps=3) for n in (1, 2))
    assert "trained for another mask" in first.warnings[-1]
    assert "another mask" not in " ".join(second.warnings)
    assert first.provenance["model"]["name"] == "psr-sci-t-1"
    np.testing.assert_array_equal(first.cube, second.cube)
    assert first.subspace_after.shape == (3, 80, 100)
    assert np.abs(first.cube - first.prediction).max() > 0.01
    assert [family_of("psr-sci-t-1").presets[q].steps for q in ("fast", "best")] == [0, 100]


def test_the_prediction_is_the_published_networks_and_scales_with_the_snapshot(paper_models):
    cube, mask = published.scene(64)
    snapshot = problem_of(cube, mask).snapshot

    def predict(factor, mask_factor=1):
        arrays = factor * snapshot[0].numpy(), mask_factor * mask[0, 0].numpy()
        options = {"quality": "fast", "calibrate": False, "bands": 28}
        return (
            psr.reconstruct(*arrays, model=paper_models[0], **options).cube * mask_factor / factor
        )

    direct = paper_of(paper_models[0]).predictor(snapshot, mask)[0].numpy()
    np.testing.assert_allclose(predict(1), direct, atol=1e-4 * np.abs(direct).max())
    np.testing.assert_allclose(
        predict(4095, 255), predict(1e-6, 16), atol=1e-4 * np.abs(direct).max()
    )


def test_tiles_are_whole_captures_and_join_without_a_seam():
    cube, mask = (each[0, :, :270, :].numpy() for each in published.scene(500))
    whole = Problem.from_measurement(Measurement.of(cube, mask, SHIFTS), 0, CPU)
    units, truth = tiles.Units.of(whole, 1), whole.admit(cube)
    places, mosaic = tiles.cover(*truth.shape[2:]), Mosaic(*truth.shape[2:])
    assert len(places) == 6
    for tile in places:
        part = tile.problem(whole, truth, units)
        assert part.residual(units.cube * tile.cut(truth)).abs().max() < 1e-4
        mosaic.add(tile, Solution(tile.cut(truth), tile.cut(truth)))
    torch.testing.assert_close(mosaic.solution.cube, truth)


def test_a_frame_of_several_tiles_runs(paper_models):
    capture = psr.simulate(np.tile(synthetic.colour_chart(64).data[:, :32], 5))
    result = psr.reconstruct(capture, model=paper_models[0], steps=2, samples=2, calibrate=False)
    assert result.cube.shape == (28, 32, 320)
    assert result.spread.min() > 0
    assert np.isfinite(result.interval).all()


def test_what_the_papers_models_cannot_do_is_refused(paper_models, scene, small, tmp_path):
    with pytest.raises(psr.InputError, match="28 bands at step 2"):
        psr.reconstruct(psr.simulate(scene, step=1), model=paper_models[0], calibrate=False)
    with pytest.raises(psr.InputError, match="cannot be adapted"):
        psr.adapt(tmp_path / "new", snapshots=[small], model=paper_models[0])
    with pytest.raises(psr.InputError, match="has no refiner to train"):
        scheduled(TrainConfig(start=str(paper_models[0])), 1, "refiner")


def test_too_little_memory_is_refused_before_the_work(paper_models, small, monkeypatch):
    monkeypatch.setattr("napari_psr_sci.models.paper.folder._GUIDANCE_VALUES", 1e15)
    with pytest.raises(psr.InputError, match="Not enough memory: mst needs"):
        psr.reconstruct(small, model=paper_models[0])


@pytest.fixture(scope="module")
def config(paper_files, tmp_path_factory):
    """For a model that was imported without the authors' own three files."""
    folder = tmp_path_factory.mktemp("training")
    (folder / "cubes").mkdir()
    for name, draw in synthetic.SCENES.items():
        io.write_cube(folder / "cubes" / f"{name}.mat", draw(64))
    np.save(folder / "mask.npy", published.scene(32)[1][0, 0].numpy())
    base = paper_files / published.FILES["stable_diffusion"]
    command(
        *("models", "import", "--for-training", "--predictor", paper_files / "mst_l.pth"),
        *("--stable-diffusion", base, "--mask", folder / "mask.npy", "-o", folder / "start"),
    )
    start, masks = str(folder / "start"), (folder / "mask.npy",)
    return TrainConfig(folder / "cubes", masks=masks, start=start, batch=(1, 32, 32), scenes=4)


@pytest.mark.parametrize("name", PaperTask.minutes)
def test_each_phase_lowers_its_loss(config, name):
    config = PaperTask.sized(scheduled(config, 1), CPU)
    batch, clock = Data(config, CPU, seed=0, ideal=True).validation[0], Clock(1e6, spent=4e5)
    phase = PaperTask(config, "", None).begin(name, clock, CPU, torch.float32)

    def loss():
        torch.manual_seed(0)
        return phase.loss(batch)

    steps = optimise(phase.optimiser, [loss], 2e-4, clock, capturable=False)
    first, *_, last = (next(steps) for _ in range(10))
    assert last < 0.97 * first


def test_the_four_phases_make_a_model_and_go_on_after_a_cut(config, small, tmp_path):
    with pytest.raises(psr.InputError, match="until psr-sci train has trained its urse and"):
        psr.reconstruct(small, model=config.start)
    with pytest.raises(psr.InputError, match="Give the mask"):
        finish(run.train(replace(config, masks=()), tmp_path, "cpu"))
    config, folder = scheduled(config, 0.005), tmp_path / "mine"
    job = run.train(config, folder, "cpu")
    next(event for event in job if event.message.startswith("joint"))
    job.close()
    encoder = under(load_file(folder / "urse.safetensors"), "encode.")
    report = finish(run.train(config, folder, "cpu"))
    assert [line.split(":")[0] for line in report] == list(PaperTask.minutes)
    torch.testing.assert_close(under(load_file(folder / "urse.safetensors"), "encode."), encoder)

    before, after = (load_file(f"{each}/refiner.safetensors") for each in (config.start, folder))
    changed = {key.split(".")[0] for key in before if not before[key].equal(after[key])}
    assert changed == {"vae", "controlnet"}
    assert json.loads((folder / "config.json").read_text())["untrained"] == []
    assert np.isfinite(psr.reconstruct(small, model=folder, steps=3).cube).all()


def test_training_cannot_start_from_a_family_without_networks(config, tmp_path):
    with pytest.raises(psr.InputError, match="gap-tv is not a model folder"):
        finish(run.train(replace(config, start="gap-tv"), tmp_path, "cpu"))
