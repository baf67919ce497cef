import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import napari_psr_sci as psr
from napari_psr_sci.datasets.synthetic import colour_chart
from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.models.builtin.rig_codes import traits
from napari_psr_sci.models.families import BuiltinFamily
from napari_psr_sci.models.installed import BUILTIN
from napari_psr_sci.models.store import load_model
from napari_psr_sci.models.trained_mask import TrainedMask
from napari_psr_sci.physics.measurement import Measurement

CPU, DATA = torch.device("cpu"), Path(__file__).parents[1] / "data"


@pytest.fixture
def problem(capture):
    snapshot, mask = capture.snapshot[:45], capture.instrument.mask[None, :45]
    measurement = Measurement(
        snapshot, np.ones(snapshot.shape, bool), mask, capture.instrument.shifts
    )
    return Problem.from_measurement(measurement, 0.02, CPU)


def assert_close(ours, theirs, tolerance=1e-4):
    assert (ours - theirs).norm() / theirs.norm() < tolerance


def outputs(problem):
    """Every 97th value of what each network gives, as `data/builtin.npz` holds them."""
    model = load_model(CPU, torch.float32)
    stage = model.predictor.last(problem)
    image, coefficients = model.urse.encode(split_frequencies(stage.cube())[0])
    tensors = {
        "cube": stage.cube(),
        "error": stage.error(),
        "quick": model.quick.last(problem).cube(),
        "image": image,
        "decoded": model.urse.decode(image, coefficients),
    }
    return {name: tensor.flatten()[::97] for name, tensor in tensors.items()}


def test_the_networks_give_their_recorded_outputs(problem):
    recorded = np.load(DATA / "builtin.npz")
    for name, tensor in outputs(problem).items():
        assert_close(tensor, torch.tensor(recorded[name]), 1e-3)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_gives_nearly_the_same_cube(problem, dtype):
    *_, full = load_model(CPU, torch.float32).predictor(problem)
    *_, half = load_model(CPU, dtype).predictor(problem)
    assert_close(half.cube(), full.cube(), 0.01)


def test_a_model_of_the_first_release_gives_the_cubes_that_it_gave(monkeypatch):
    """That release did not fit the scene's spectra."""
    folder, capture = DATA / "model-1", psr.simulate(colour_chart(48))
    for quality, then in np.load(folder / "cubes.npz").items():
        preset = replace(BuiltinFamily.presets[quality], scene_spectra=False, detail=0.25)
        monkeypatch.setitem(BuiltinFamily.presets, quality, preset)
        cube = psr.reconstruct(capture, model=folder, quality=quality, calibrate=False).cube
        assert_close(torch.tensor(cube[::4, ::4, ::4]), torch.tensor(then), 0.01)


@pytest.mark.parametrize("open_share", [0.3, 0.5, 0.7])
def test_a_model_tells_its_binary_mask_from_others(open_share):
    own, *others = np.random.default_rng(0).random((12, 64, 80)) < open_share
    trained = TrainedMask.read(TrainedMask.of("mine", own).stated())
    sheared = np.stack([np.roll(np.pad(own, ((0, 0), (0, 14))), 2 * b, 1) for b in range(8)], -1)
    assert trained.matches(255 * own)
    assert trained.matches(sheared)
    assert not trained.matches(*others)


def test_a_model_from_a_later_release_is_refused(tmp_path):
    folder = shutil.copytree(BUILTIN, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"version": 99}))
    with pytest.raises(psr.InputError, match="newer release"):
        load_model(CPU, torch.float32, folder)


def test_the_usual_instrument_has_no_traits_and_others_have_their_own():
    assert traits(range(0, 56, 2)) == (0, 0, 0, 0)
    assert traits(range(28)) == (0, 1, 0, 0)
    assert traits([0] * 14) == (0, 0, 2, -1)
    assert traits(np.linspace(0, 1000, 56)) == (2, 0, 0, 1)


@pytest.mark.parametrize("quality", ["fast", "balanced"])
def test_being_told_of_a_dual_disperser_helps(monkeypatch, quality):
    mask = np.random.default_rng(0).random((28, 48, 256)) < 0.5
    scene = colour_chart(256).data[:, 100:148]
    capture = psr.simulate(scene, mask, step=0)

    def psnr():
        result = psr.reconstruct(capture, quality=quality, calibrate=False, steps=0)
        return psr.compare(result.cube, capture.truth.data).psnr

    told = psnr()
    monkeypatch.setattr("napari_psr_sci.models.builtin.rig_codes.traits", lambda _: (0,) * 4)
    assert told > psnr() + 0.1
