"""These tests drive a real viewer. On Linux, pytest-xvfb gives it a screen."""

from types import SimpleNamespace

import napari
import pytest
from qtpy.QtCore import QEventLoop, QTimer
from scipy.io import savemat


@pytest.fixture
def viewer(qtbot, tmp_path, monkeypatch):
    monkeypatch.setenv("NAPARI_CONFIG", str(tmp_path / "napari.yaml"))
    viewer = napari.Viewer()
    yield viewer
    viewer.window._qt_viewer.canvas.native.makeCurrent()
    viewer.close()


@pytest.fixture
def dock(viewer):
    return lambda name: viewer.window.add_plugin_dock_widget("napari-psr-sci", name)[1]


@pytest.fixture
def wait(qtbot):
    """Wait for a runner to finish, and give its message."""

    def wait(runner):
        while runner.busy:
            # Unlike qtbot.waitUntil, an event loop lets go of the GIL, which the worker needs.
            loop = QEventLoop()
            QTimer.singleShot(20, loop.quit)
            loop.exec()
        return runner.message.value

    return wait


@pytest.fixture
def files(tmp_path, capture):
    savemat(tmp_path / "shot.mat", {"meas_real": capture.snapshot})
    savemat(tmp_path / "mask.mat", {"mask": capture.instrument.mask})
    return SimpleNamespace(snapshot=tmp_path / "shot.mat", mask=tmp_path / "mask.mat")
