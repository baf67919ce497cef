"""A day's work with the mouse: raw frames to a figure, and the same numbers the next day."""

from contextlib import contextmanager
from dataclasses import replace

import napari
import numpy as np
import tifffile
from PIL import Image
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QPushButton

from napari_psr_sci import io
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.datasets.rig import DrawnRig
from napari_psr_sci.plugin import controls
from napari_psr_sci.plugin.docking import spectrum_widget
from napari_psr_sci.reconstruction.guide import simulate_guide

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
TISSUE = synthetic.stained_tissue(256)
SCENE = replace(TISSUE, data=TISSUE.data[:, 40:136, 60:156])
CORNER = np.array([40, 61])
PATCHES = (34, 27), (50, 68), (70, 20)


@contextmanager
def window():
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    try:
        yield viewer
    finally:
        viewer.window._qt_viewer.canvas.native.makeCurrent()
        viewer.close()


def docked(viewer, name):
    widget = viewer.window.add_plugin_dock_widget("napari-psr-sci", name)[1]
    QTest.qWait(50)
    return widget


def click(panel, text):
    """The button that shows this text, which must be in sight."""
    buttons = getattr(panel, "native", panel).findChildren(QPushButton)
    [button] = [b for b in buttons if b.text() == text and not b.visibleRegion().isEmpty()]
    QTest.mouseClick(button, LEFT)


def choose(menu, text):
    QTest.mouseClick(menu.native, LEFT)
    QTest.keyClicks(menu.native.view(), text)
    QTest.keyClick(menu.native.view(), Qt.Key.Key_Return)
    assert menu.native.currentText() == text


def open_tab(spectrum, index):
    bar = spectrum.tabs.tabBar()
    QTest.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())


def drag(viewer, start, end):
    """Between two of the viewer's (y, x)."""
    canvas, camera = viewer.window._qt_viewer.canvas.native, viewer.window._qt_viewer.canvas.view
    for kind, share, button, held in (
        (QEvent.Type.MouseButtonPress, 0, LEFT, LEFT),
        (QEvent.Type.MouseMove, 0.5, NONE, LEFT),
        (QEvent.Type.MouseMove, 1, NONE, LEFT),
        (QEvent.Type.MouseButtonRelease, 1, LEFT, NONE),
    ):
        y, x = start + share * (end - start)
        place = QPointF(*camera.scene.transform.map([x, y])[:2].tolist())
        event = QMouseEvent(kind, place, place, button, held, Qt.KeyboardModifier(0))
        QApplication.sendEvent(canvas, event)
        QTest.qWait(30)


def test_from_raw_frames_to_a_figure_and_back(qtbot, wait, tmp_path, monkeypatch):
    def save(panel, text, name):
        monkeypatch.setattr(controls, "ask_to_save", lambda *_: str(tmp_path / name))
        click(panel, text)
        return (tmp_path / name).read_bytes()

    def measured(spectrum, name):
        open_tab(spectrum, 3)
        choose(spectrum.measure.kind, "abundances")
        click(spectrum, "Measure regions")
        wait(spectrum.measure.runner)
        return save(spectrum, "Export table", name)

    monkeypatch.setenv("NAPARI_CONFIG", str(tmp_path / "napari.yaml"))
    frames = DrawnRig().record(SCENE)
    for name, frame in frames.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", frame)
    light = simulate_guide(SCENE.data, noise=0).clip(0, 1)
    photo = Image.fromarray((250 * light ** (1 / 2.2)).astype(np.uint8)).resize((144, 144))
    photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "photo.png")

    with window() as viewer:
        for name in frames:
            viewer.open(tmp_path / f"{name}.tif", plugin="napari")
        calibrate = docked(viewer, "Calibrate")
        click(calibrate, "Calibrate")
        assert "A prism's curve" in wait(calibrate.runner)
        viewer.window.remove_dock_widget(calibrate.native)

        reconstruct = docked(viewer, "Reconstruct")
        [guide] = viewer.open(tmp_path / "photo.png", plugin="napari")
        choose(reconstruct.guide, "photo")
        choose(reconstruct.ratio, "reflectance")
        choose(reconstruct.settings.quality, "fast")
        click(reconstruct, "Reconstruct")
        assert "mirrored" in wait(reconstruct.runner)
        expected = CORNER + np.array([47.5, 71.5])
        np.testing.assert_allclose(guide.data_to_world((71.5, 35.5)), expected, atol=1)
        QTest.qWait(200)

        spectrum = spectrum_widget(viewer)
        click(spectrum, "Draw")
        for centre in PATCHES:
            drag(viewer, CORNER + centre - 3, CORNER + centre + 3)
        qtbot.waitUntil(lambda: len(spectrum.table.traces) == len(PATCHES))
        for trace in spectrum.table.traces:
            inside = SCENE.data.reshape(len(SCENE.data), -1)[:, trace.roi.pixels].mean(1)
            true = np.interp(trace.spectrum.wavelengths, SCENE.wavelengths, inside)
            assert np.abs(trace.spectrum.values - true).mean() < 0.05
        open_tab(spectrum, 2)
        click(spectrum, "Unmix the ticked spectra")
        assert wait(spectrum.unmix.runner).startswith("Unmixed into 3")
        amounts = measured(spectrum, "amounts.csv")
        open_tab(spectrum, 0)
        table = save(spectrum, "Export table", "spectra.csv")
        assert b"reflectance" in save(spectrum, "Export figure", "figure.svg")
        save(spectrum, "Save work", "tissue.ome.tif")
        maps = spectrum.choice.cube.abundances().data

    with window() as viewer:
        viewer.open(tmp_path / "tissue.ome.tif", plugin="napari-psr-sci")
        spectrum = docked(viewer, "Spectrum")
        assert save(spectrum, "Export table", "spectra again.csv") == table
        assert measured(spectrum, "amounts again.csv") == amounts
        np.testing.assert_array_equal(spectrum.choice.cube.abundances().data, maps)
    assert io.read_cube(tmp_path / "tissue.ome.tif").provenance["guide"]["gain_db"] > 1
