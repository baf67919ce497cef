import numpy as np
import pytest
import torch

import napari_psr_sci as psr
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.models import store
from napari_psr_sci.models.families import BuiltinFamily
from napari_psr_sci.progress import finish
from napari_psr_sci.settings import Preset
from napari_psr_sci.training import adapt


@pytest.fixture
def novice(tmp_path):
    """A small untrained model, which has much to gain in a few steps."""
    torch.manual_seed(0)
    store.save_model(store.untrained([8, 8]), tmp_path / "novice", {})
    return tmp_path / "novice"


def after_steps(count, *inputs, model):
    """Adapt until Stop is pressed at a given step, well inside the time allowed."""
    steps, settings = iter(range(1, count + 1)), psr.Settings(model=str(model), calibrate=False)
    return finish(adapt.adapt(*inputs, 1, settings, stop=lambda: next(steps) == count))


@pytest.mark.parametrize("with_cubes", [True, False])
def test_a_better_model_is_kept(capture, scene, novice, tmp_path, monkeypatch, with_cubes):
    monkeypatch.setattr(adapt, "_RATE", 5e-3)
    cubes = [synthetic.colour_chart(96, seed) for seed in (1, 2)] if with_cubes else []
    captures = [] if with_cubes else [capture]
    found = after_steps(25, capture.instrument, captures, cubes, tmp_path / "new", model=novice)
    assert found.after > found.before
    assert found.report[0].startswith("25 steps")
    # Least squares would do most of an untrained network's work.
    monkeypatch.setitem(BuiltinFamily.presets, "balanced", Preset(steps=0))
    old, new = (psr.reconstruct(capture, model=m, steps=0) for m in (novice, found.folder))
    assert psr.compare(new.cube, scene.data).psnr > psr.compare(old.cube, scene.data).psnr


def test_a_model_that_is_no_better_is_not_kept(capture, novice, tmp_path, monkeypatch):
    monkeypatch.setattr(adapt, "_RATE", 0.0)
    found = after_steps(2, capture.instrument, [capture], [], tmp_path / "new", model=novice)
    assert found.folder is None
    assert not (tmp_path / "new").exists()


def test_refusals(capture, novice, tmp_path):
    with pytest.raises(psr.InputError, match="not empty"):
        psr.adapt(novice, snapshots=[capture])
    with pytest.raises(psr.InputError, match="Give snapshots"):
        psr.adapt(tmp_path / "new", capture.instrument)
    with pytest.raises(psr.InputError, match="NaN"):
        psr.adapt(tmp_path / "new", capture.instrument, cubes=[np.full((28, 64, 64), np.nan)])
    with pytest.raises(psr.InputError, match="not a model folder"):
        psr.reconstruct(capture, model=tmp_path)
