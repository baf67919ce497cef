import sys
import types
from argparse import Namespace
from collections import defaultdict

import pytest
import torch

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.models import store
from napari_psr_sci.models.paper.checkpoints import read_weights


@pytest.fixture
def their_dict(monkeypatch):
    """Like Lightning's, in a module that is gone when the file is read."""
    module = types.ModuleType("their_trainer")
    module.AttributeDict = type("AttributeDict", (dict,), {"__module__": module.__name__})
    monkeypatch.setitem(sys.modules, module.__name__, module)
    return module.AttributeDict


@pytest.mark.parametrize("zipped", [True, False])
def test_a_trainers_checkpoint_gives_its_weights(tmp_path, their_dict, zipped):
    weights = torch.nn.Linear(2, 3).state_dict()
    content = {
        "state_dict": their_dict(weights),
        "hyper_parameters": their_dict(rate=0.1, arguments=Namespace(epochs=3)),
        "optimizer": defaultdict(dict, {0: {"step": torch.ones(())}}),
        "losses": defaultdict(list, train=[0.5, 0.25]),
    }
    torch.save(content, tmp_path / "last.ckpt", _use_new_zipfile_serialization=zipped)
    del sys.modules["their_trainer"]
    torch.testing.assert_close(read_weights(tmp_path / "last.ckpt"), dict(weights))


@pytest.mark.parametrize("zipped", [True, False])
def test_no_function_is_called_for_a_defaultdict(tmp_path, zipped):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    content = defaultdict(list, trap=Trap(), weight=torch.ones(2))
    torch.save(content, tmp_path / "trap.pt", _use_new_zipfile_serialization=zipped)
    assert list(read_weights(tmp_path / "trap.pt")) == ["weight"]
    assert not (tmp_path / "ran").exists()


def test_a_whole_module_with_a_module_dict_gives_its_weights(tmp_path):
    module = torch.nn.Sequential(torch.nn.ModuleDict({"head": torch.nn.Linear(2, 3)}))
    torch.save(module, tmp_path / "whole.pt")
    torch.testing.assert_close(read_weights(tmp_path / "whole.pt"), dict(module.state_dict()))


def test_models_of_both_families_have_the_permissions_of_any_new_file(paper_models, tmp_path):
    store.save_model(store.read_model(None), tmp_path / "own", {})
    (tmp_path / "plain").touch()
    modes = {f.stat().st_mode for f in [*paper_models[0].iterdir(), *tmp_path.glob("own/*")]}
    assert modes == {(tmp_path / "plain").stat().st_mode}


def test_a_profile_finds_its_model_from_another_folder(paper_models, tmp_path, monkeypatch):
    instrument, profile = psr.Instrument(torch.eye(32).numpy()), tmp_path / "rig.psrsci"
    monkeypatch.chdir(paper_models[0].parent)
    for given, stored in {"mst": str(paper_models[0].resolve()), "gap-tv": "gap-tv"}.items():
        io.write_profile(profile, instrument, psr.Settings(model=given))
        assert io.read_profile(profile)[1].model == stored
