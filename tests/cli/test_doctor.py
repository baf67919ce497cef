import sys

import pytest

from napari_psr_sci import cli
from napari_psr_sci.models.builtin.predictor import Stage
from napari_psr_sci.physics import device


@pytest.fixture
def doctor(monkeypatch, capsys, real_auto):
    def doctor(*options):
        monkeypatch.setattr(sys, "argv", ["psr-sci", "doctor", *options])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, capsys.readouterr().out

    return doctor


def test_an_unused_card_is_explained_and_is_no_failure(doctor, monkeypatch):
    monkeypatch.setattr(device, "present_gpus", list)
    monkeypatch.setattr(device.nvidia, "unseen", lambda: "The card is unused.")
    status, said = doctor()
    assert not status
    assert "Runs on CPU.\nThe card is unused.\nA small reconstruction succeeded" in said


def test_a_wrong_cube_is_a_failure(doctor, monkeypatch):
    monkeypatch.setattr(Stage, "cube", lambda stage: stage.estimate.flip(1))
    assert "came out wrong on CPU" in doctor("--device", "cpu")[0]


def test_a_torch_that_does_not_load_is_a_failure(doctor, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "torch does not load" in doctor()[0]
