import sys
from types import SimpleNamespace

import pytest

import napari_psr_sci as psr
from napari_psr_sci import cli
from napari_psr_sci.reconstruction import memory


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
