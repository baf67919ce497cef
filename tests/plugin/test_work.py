"""From a cube to a figure, and back to the same numbers the next day."""

import numpy as np
import pytest
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication, QScrollArea

from napari_psr_sci import Cube, analysis, io
from napari_psr_sci.plugin import controls
from napari_psr_sci.plugin.cube_layer import CubeLayer
from napari_psr_sci.plugin.demo import open_demo
from napari_psr_sci.plugin.display import remove

NM = np.array([450, 460, 475, 495, 520, 550, 585, 625.0])
DATA = np.random.default_rng(0).random((8, 30, 40), np.float32)
CUBE = Cube(DATA, NM, None, {"quantity": "reflectance"}, None, None, 0.1 * DATA, DATA[0])
BOX = np.array([[2, 3], [2, 12], [9, 12], [9, 3]])


@pytest.fixture
def opened(viewer, tmp_path):
    def opened(cube, name="a.mat"):
        io.write_cube(tmp_path / name, cube)
        return viewer.open(tmp_path / name, plugin="napari" if ".npy" in name else None)[0]

    return opened


def press(button, runner, wait):
    button.native.click()
    assert not (wait(runner) and runner.message.is_error), runner.message.value


def type_in(box, text):
    box.value = text
    box.native.editingFinished.emit()


def test_the_work_reopens_as_it_was(viewer, dock, opened, wait, tmp_path):
    cube, widget = opened(CUBE), dock("Spectrum")
    assert [each.name for each in viewer.layers] == ["a", "a expected error", "a colour"]
    assert viewer.layers.selection.active is cube
    shapes = viewer.add_shapes()
    shapes.add_rectangles(BOX)
    shapes.add_ellipses(BOX + 4.3)
    viewer.add_points([[20, 20], [25, 8]], size=5)
    viewer.add_labels(np.eye(30, 40, dtype=int) * 7)
    widget.pin((0, 5, 30))
    type_in(widget.choice.pixel_size, "300 nm")
    assert viewer.canvas.overlays.scale_bar.visible
    (tmp_path / "dye.csv").write_text("nm,dye\n400,1\n700,0.2\n")
    widget.import_spectra(tmp_path / "dye.csv")
    np.testing.assert_allclose(
        widget.table.traces[0].spectrum.values, DATA[:, 2:10, 3:13].mean((1, 2)), 1e-6
    )
    for row, name in ((1, "nucleus"), (4, "vein"), (6, "GFP")):
        widget.table.tree.topLevelItem(row).setText(0, name)
    widget.table.tree.topLevelItem(2).setCheckState(0, Qt.CheckState.Unchecked)
    widget.refresh()
    assert len({trace.colour for trace in widget.table.traces}) == 7
    widget.table.scaling.value = "absorbance"
    assert widget.plot.getAxis("left").labelText == "absorbance"
    widget.views.exposure.value = -1
    wait(widget.views.runner)
    press(widget.unmix.unmix_button, widget.unmix.runner, wait)
    assert viewer.layers.selection.active.name == "GFP abundance"

    def state(name):
        widget.refresh()
        widget.export(tmp_path / name)
        images = [each for each in viewer.layers if controls.is_image(each)]
        return (
            (tmp_path / name).read_text("utf-8").splitlines(),
            [(t.spectrum.name, np.round(t.colour, 3).tolist()) for t in widget.table.ticked()],
            {
                e.name: (hash(e.data.tobytes()), e.colormap.name, e.scale[-1], e.visible)
                for e in images
            },
        )

    before = state("before.csv")
    assert '"nucleus (90% band)"' in before[0][0]
    widget.save_work(tmp_path / "a.ome.tif")
    for layer in list(viewer.layers):
        remove(viewer, layer)
    viewer.window.remove_dock_widget(widget)
    widget.hide()
    viewer.open(tmp_path / "a.ome.tif", plugin="napari-psr-sci")
    widget = dock("Spectrum")
    for found, expected in zip(state("after.csv"), before, strict=True):
        assert found == expected
    assert widget.views.exposure.value == -1

    saved = io.read_work(tmp_path / "a.ome.tif")
    spectra = analysis.region_spectra(saved.cube, saved.regions)
    for spectrum, trace in zip(spectra, widget.table.traces, strict=False):
        np.testing.assert_array_equal(spectrum.interval, trace.interval())
    alone = viewer.open(tmp_path / "a.abundances.ome.tif", plugin="napari-psr-sci")
    assert alone[-1].name.startswith("GFP abundance")


def test_cubes_with_different_bands_share_a_slider_in_nm(viewer, dock, opened):
    widget, first = dock("Spectrum"), opened(CUBE, "a.npy")
    assert viewer.layers[-1].name == "a colour"
    np.testing.assert_array_equal(widget.choice.cube.current().interval, CUBE.interval)
    viewer.dims.set_point(0, 4)
    second = opened(Cube(DATA[:6], np.arange(500.0, 701, 40)), "b.mat")
    assert (viewer.dims.range[0], viewer.dims.point[0]) == ((450, 700, 1), 520)
    for nm, bands in ((580, (6, 2)), (622, (7, 3)), (498, (3, 0))):
        viewer.dims.set_point(0, nm)
        for layer, band in zip((first, second), bands, strict=True):
            np.testing.assert_array_equal(layer._slice.image.raw, DATA[band])
    viewer.dims.set_point(0, 700)
    assert not first._slice.image.raw.any()
    CubeLayer.of(first, viewer).go_to(5)
    viewer.add_points()
    assert viewer.canvas.overlays.text.text == "540 nm"
    remove(viewer, second)
    assert (viewer.dims.nsteps[0], viewer.dims.point[0], first.translate[0]) == (8, 5, 0)


def test_a_region_is_followed_over_time(viewer, dock, wait, tmp_path):
    film = np.stack([DATA, 2 * DATA, 4 * DATA])
    viewer.add_image(
        film, name="film", metadata={"wavelengths": NM}, scale=(5, 1, 1, 1),
        units=("min", "pixel", "pixel", "pixel"),
    )  # fmt: skip
    viewer.add_shapes([BOX])
    widget = dock("Spectrum")
    tool = widget.measure
    tool.bands.value = "450-460"
    press(tool.measure_button, tool.runner, wait)
    [course] = tool.measured
    assert (course.axis[0], course.times.tolist()) == ("time (min)", [0, 5, 10])
    expected = film[:, :2, 2:10, 3:13].sum(1).mean((1, 2))
    np.testing.assert_allclose(course.values[:, 0], expected, 1e-6)
    widget.export(tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text("utf-8").splitlines()[-1].startswith("2,10.0,625.0,")

    tool.bands.value = "520/625"
    press(tool.layer_button, tool.runner, wait)
    ratio = viewer.layers["film ratio 520 nm / 625 nm"].data
    np.testing.assert_allclose(ratio, DATA[4] / DATA[7], 1e-6)
    viewer.layers["Shapes"].data = [BOX + 1]
    widget.refresh()
    assert not tool.measured

    press(widget.unmix.unmix_button, widget.unmix.runner, wait)
    widget.save_work(tmp_path / "film.ome.tif")
    assert io.read_work(tmp_path / "film.ome.tif").abundances.data.shape == (3, 2, 30, 40)


def test_typed_wavelengths_redraw_the_colour_view(viewer, dock, opened, wait):
    opened(Cube(DATA))
    widget = dock("Spectrum")
    assert viewer.layers[-1].name == "a false colour"
    type_in(widget.choice.wavelengths, "450-650")
    widget.refresh()
    wait(widget.views.runner)
    assert [each.name for each in viewer.layers] == ["a", "a colour"]


def test_the_wheel_scrolls_a_panel_and_leaves_its_menus(qtbot):
    menus = [controls.Choice(choices=["a", "b"]) for _ in range(30)]
    area: QScrollArea = controls.scrolling(*(each.native for each in menus))
    qtbot.addWidget(area)
    area.setFixedHeight(100)
    area.show()
    place, turn = QPointF(5, 5), QPoint(0, -120)
    rest = Qt.MouseButton.NoButton, Qt.KeyboardModifier(0), Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(menus[0].native, QWheelEvent(place, place, QPoint(), turn, *rest))
    assert menus[0].value == "a"
    assert area.verticalScrollBar().value() > 0


def test_a_report_outlasts_buttons_and_their_errors(qtbot):
    message = controls.Message()
    message.say("Done.")
    message.button("fails", lambda: 1 / 0).native.click()
    assert message.is_error
    message.button("works", lambda: None).native.click()
    assert (message.value, message.is_error) == ("Done.", False)


def test_the_demo_leaves_the_picture_half_of_a_small_window(viewer, qtbot):
    viewer.window.resize(1366, 768)
    open_demo("cells", viewer)
    qtbot.wait(500)
    canvas = viewer.window._qt_viewer.canvas.native
    seen = canvas.visibleRegion().boundingRect()
    assert seen.width() * seen.height() > 0.49 * 1366 * 768
    reconstruct, _ = viewer.window.dock_widgets.values()
    assert not reconstruct.run_button.native.visibleRegion().isEmpty()
