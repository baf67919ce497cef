import sys
from types import SimpleNamespace

import pytest

import napari_psr_sci as psr
from napari_psr_sci import cli
from napari_psr_sci.reconstruction import memory
from napari_psr_sci.reconstruction.batch import cluster
from napari_psr_sci.reconstruction.batch.task import Task
from napari_psr_sci.reconstruction.inputs import Inputs


@pytest.fixture
def retunings(monkeypatch):
    calls = []
    libc = SimpleNamespace(mallopt=lambda *given: calls.append(given), malloc_trim=lambda _: 0)
    monkeypatch.setattr(memory._HEAP, "_libc", libc)
    return calls


def test_the_library_leaves_malloc_alone(retunings, capture):
    psr.reconstruct(capture, quality="fast", calibrate=False)
    assert not retunings


def test_our_own_command_retunes_it(retunings, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["psr-sci", "doctor"])
    with pytest.raises(SystemExit):
        cli.main()
    assert retunings


def test_the_demo_counts_as_napari(monkeypatch):
    owned = []
    monkeypatch.setattr("napari_psr_sci.plugin.demo.open_demo", lambda _: None)
    monkeypatch.setattr("napari.run", lambda: owned.append(memory.owns_process()))
    monkeypatch.setattr(sys, "argv", ["psr-sci", "demo"])
    with pytest.raises(SystemExit):
        cli.main()
    assert owned == [False]


@pytest.mark.parametrize("ours", [True, False])
def test_a_batch_worker_is_ours_only_if_its_client_is(tmp_path, ours):
    memory.own_process(not ours)
    task = Task(str(tmp_path / "absent.mat"), tmp_path / "cube.npy", Inputs(), None)
    with pytest.raises((psr.InputError, OSError)):
        cluster._make(task, None, ours)
    assert memory.owns_process() == ours
