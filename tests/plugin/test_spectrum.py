from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from qtpy.QtCore import Qt
from scipy import ndimage

import napari_psr_sci as psr
from napari_psr_sci import io

NM = np.linspace(450, 650, 11)
DYES = np.exp(-0.5 * ((NM - np.array([[470], [540], [620]])) / 25) ** 2)
AMOUNTS = np.zeros((3, 30, 40))
AMOUNTS[0, :10], AMOUNTS[1, 10:20], AMOUNTS[2, 20:] = 1, 2, 3
AMOUNTS[:, :, 30:] = 0.5
CUBE = np.tensordot(DYES, AMOUNTS, (0, 0))


@pytest.fixture
def widget(viewer, dock):
    """The Spectrum widget on somebody else's cube."""
    viewer.add_image(CUBE, name="cube", metadata={"wavelengths": NM})
    return dock("Spectrum")


def box(top, left, bottom, right):
    return np.array([[top, left], [top, right], [bottom, right], [bottom, left]])


def spectra(widget):
    widget.refresh()
    return [trace.spectrum for trace in widget.table.traces]


def pin_each_dye(widget):
    for row in (5, 15, 25):
        widget.pin((0, row, 5))
    widget.refresh()


def test_hover_reads_every_visible_cube(viewer, widget):
    viewer.add_image(2 * CUBE, metadata={"wavelengths": NM}, translate=(0, 10, 0))
    viewer.add_image(3 * CUBE, metadata={"wavelengths": NM}, visible=False)
    widget.refresh()
    widget.hover((0, 15, 5))
    curves = [each.line.getData()[1] for each in widget.plot.hover_curves if each.line.isVisible()]
    np.testing.assert_allclose(curves, [2 * DYES[0], 2 * DYES[1]])


def test_the_marker_and_the_band_slider_move_each_other(viewer, widget):
    viewer.dims.set_point(0, 3)
    assert widget.plot.marker.value() == 510
    widget.plot.marker.setValue(608)
    widget.plot.marker.sigDragged.emit(widget.plot.marker)
    assert viewer.dims.current_step[0] == 8


def test_points_shapes_and_labels_in_their_own_colours(viewer, widget):
    viewer.add_points([[5, 5]], size=3, face_color="red")
    viewer.add_shapes([box(8, 0, 11, 9)], face_color="blue")
    labels = viewer.add_labels(np.where(AMOUNTS[2] == 3, 7, 0))
    point, shape, label = spectra(widget)
    np.testing.assert_allclose(point.values, DYES[0])
    np.testing.assert_allclose(shape.values, CUBE[:, 8:12, :10].mean((1, 2)))
    np.testing.assert_allclose(shape.spread, CUBE[:, 8:12, :10].std((1, 2)))
    np.testing.assert_allclose(label.values, 3 * DYES[2])
    colours = [trace.colour for trace in widget.table.traces]
    np.testing.assert_allclose(colours, [(1, 0, 0), (0, 0, 1), labels.get_color(7)[:3]], atol=1e-6)


def test_spectra_follow_edits_by_themselves(viewer, widget, qtbot):
    def shows(*expected):
        found = [trace.spectrum.values for trace in widget.table.traces]
        return len(found) == len(expected) and np.allclose(found, expected)

    labels = viewer.add_labels(np.zeros((30, 40), int))
    labels.brush_size = 3
    labels.paint((5, 5), 1)
    qtbot.waitUntil(lambda: shows(DYES[0]))
    shapes = widget.regions.draw(widget.choice.cube)
    shapes.add_rectangles(box(12, 2, 16, 8))
    qtbot.waitUntil(lambda: shows(DYES[0], 2 * DYES[1]))
    shapes.data = [box(22, 2, 26, 8)]
    labels.undo()
    qtbot.waitUntil(lambda: shows(3 * DYES[2]))


def test_reflectance_against_a_white_region(widget):
    widget.pin((0, 5, 35))
    widget.pin((0, 5, 5))
    widget.refresh()
    widget.table.scaling.value = "reflectance"
    assert "choose it as the white" in widget.message.value
    widget.table.white.value = widget.table.traces[0].key
    np.testing.assert_allclose(widget.plot.curves[1].line.getData()[1], DYES[0] / CUBE[:, 5, 35])


def test_a_spectrometers_table_is_overlaid_and_scored(widget, tmp_path):
    rows = [
        f"{nm / 1000};{500 * value}".replace(".", ",")
        for nm, value in zip(NM, DYES[1], strict=True)
    ]
    (tmp_path / "dye.csv").write_text("\n".join(["Run 4", "µm;<b>dye</b>", *rows]), "utf-8")
    widget.pin((0, 15, 5))
    widget.import_spectra(tmp_path / "dye.csv")
    row = widget.table.tree.topLevelItem(0)
    assert (row.text(1), row.text(2)) == ("1.000", "0.0°")
    assert widget.table.tree.topLevelItem(1).text(0) == "<b>dye</b>"


def test_table_and_plot_are_exported(viewer, widget, tmp_path):
    viewer.add_shapes([box(0, 0, 5, 5)], name="=cmd<&>")
    widget.refresh()
    for suffix in ("csv", "png", "svg"):
        widget.export(tmp_path / f"out.{suffix}")
    assert '"\'=cmd<&> 1"' in (tmp_path / "out.csv").read_text("utf-8")
    np.testing.assert_allclose(io.read_spectra(tmp_path / "out.csv")[0].values, DYES[0])
    assert np.asarray(Image.open(tmp_path / "out.png")).std() > 5
    text = "".join(ElementTree.parse(tmp_path / "out.svg").getroot().itertext())
    assert "wavelength (nm)" in text
    assert "=cmd<&> 1" in text


def test_the_plot_follows_the_theme(viewer, widget):
    for theme, is_light in (("light", True), ("dark", False)):
        viewer.theme = theme
        assert (widget.plot.backgroundBrush().color().lightness() > 128) == is_light


def test_true_and_false_colour(viewer, widget, wait):
    views = widget.views
    views.show_button.native.click()
    wait(views.runner)
    picture = viewer.layers["cube colour"].data
    assert picture[[5, 15, 25], 5].argmax(1).tolist() == [2, 1, 0]
    views.exposure.value = -1
    wait(views.runner)
    assert viewer.layers["cube colour"].data.mean() < 0.9 * picture.mean()

    widget.pin((0, 5, 35))
    widget.refresh()
    views.white.value = widget.table.traces[0].key
    wait(views.runner)
    assert np.ptp(viewer.layers["cube colour"].data[5, 35]) <= 1

    views.kind.value = "three bands"
    for choice, band in zip(views.bands, (1, 4, 9), strict=True):
        choice.value = band
    wait(views.runner)
    assert viewer.layers["cube three bands"].data[[5, 15, 25], 5].argmax(1).tolist() == [0, 1, 2]


def test_tint_and_split(viewer, widget):
    widget.views.tinted.value = True
    for band, channel in ((0, 2), (10, 0)):
        viewer.dims.set_point(0, band)
        assert viewer.layers["cube"].colormap.colors[-1, :3].argmax() == channel
    widget.views.split_button.native.click()
    assert len(viewer.layers) == 12
    np.testing.assert_array_equal(viewer.layers["cube 510 nm"].data, CUBE[3])


def test_unmixing_and_the_angle_map(viewer, widget, wait):
    pin_each_dye(widget)
    widget.unmix.unmix_button.native.click()
    wait(widget.unmix.runner)
    for number, amounts in enumerate(AMOUNTS, 1):
        found = viewer.layers[f"pin {number} abundance"].data
        np.testing.assert_allclose(number * found, amounts, atol=1e-5)
    assert viewer.layers[-1].name == "pins"

    widget.unmix.reference.value = widget.table.traces[1].key
    widget.unmix.angle_button.native.click()
    wait(widget.unmix.runner)
    np.testing.assert_array_equal(viewer.layers["angle to pin 2 (°)"].data < 1, AMOUNTS[1] == 2)


def test_the_five_dyes_are_unmixed(viewer, dock, wait, data):
    [cube] = viewer.open(data / "files/five_dyes.lsm", plugin="napari-psr-sci")
    widget, smooth = dock("Spectrum"), ndimage.gaussian_filter(1.0 * cube.data, (0, 3, 3))
    peaks = [np.abs(cube.metadata["wavelengths"] - nm).argmin() for nm in (455, 515, 575, 610, 670)]
    purity = smooth[peaks] / (np.linalg.norm(smooth, axis=0) + 0.25 * smooth.max())
    places = [np.unravel_index(each.argmax(), each.shape) for each in purity]
    viewer.add_points(places, size=9, scale=cube.scale[-2:], units=cube.units[-2:], name="dye")
    widget.refresh()
    widget.unmix.unmix_button.native.click()
    wait(widget.unmix.runner)
    for number, (y, x) in enumerate(places, 1):
        assert (
            viewer.layers[f"dye {number} abundance"]
            .data[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4]
            .mean()
            > 0.5
        )
    left_over = viewer.layers["unmixing residual"].data
    assert np.mean(left_over**2) < 0.25 * np.mean(np.square(1.0 * cube.data))


def test_only_ticked_spectra_are_unmixed(widget, wait):
    pin_each_dye(widget)
    widget.table.tree.topLevelItem(0).setCheckState(0, Qt.CheckState.Unchecked)
    widget.unmix.unmix_button.native.click()
    assert wait(widget.unmix.runner).startswith("Unmixed into 2 layers")


def test_two_cubes_are_compared(viewer, widget, wait):
    viewer.add_image(CUBE + 0.03, name="other", metadata={"wavelengths": NM})
    widget.compare.compare_button.native.click()
    expected = psr.compare(CUBE + 0.03, CUBE)
    assert f"PSNR {expected.psnr:.2f} dB" in wait(widget.compare.runner)
    np.testing.assert_array_equal(viewer.layers["other against cube"].data, expected.error)
    curve = widget.compare.plot.listDataItems()[0].getData()[1]
    np.testing.assert_array_equal(curve, expected.band_psnr)


def test_a_painted_speck_is_filled_in_a_copy(viewer, widget, wait):
    specked = viewer.layers["cube"].data = CUBE.copy()
    specked[:, 15, 10] = 99
    widget.fill.paint_button.native.click()
    viewer.layers["to fill"].brush_size = 3
    viewer.layers["to fill"].paint((15, 10), 1)
    widget.fill.fill_button.native.click()
    wait(widget.fill.runner)
    np.testing.assert_allclose(viewer.layers["cube filled"].data, CUBE, atol=0.1)
    assert specked.max() == 99


def test_a_bare_stack_is_told_its_band_axis_and_wavelengths(viewer, dock):
    viewer.add_image(np.stack([CUBE, 2 * CUBE], 1))
    widget = dock("Spectrum")
    assert widget.message.value == "Choose the axis of the bands."
    widget.choice.axis.value = 0
    widget.choice.wavelengths.value = "450-650"
    widget.choice.wavelengths.native.editingFinished.emit()
    viewer.dims.set_point(1, 1)
    widget.pin((0, 1, 5, 5))
    [spectrum] = spectra(widget)
    np.testing.assert_allclose([spectrum.wavelengths, spectrum.values], [NM, 2 * DYES[0]])


def test_a_closed_widget_leaves_the_viewer_working(viewer, widget, dock, qtbot):
    dock("Reconstruct")
    for each in list(viewer.window.dock_widgets.values()):
        viewer.window.remove_dock_widget(getattr(each, "native", each))
        getattr(each, "native", each).deleteLater()
    qtbot.wait(50)
    viewer.add_image(CUBE, metadata={"wavelengths": NM})
    viewer.dims.set_point(0, 2)
    viewer.theme = "light"
    assert viewer.canvas.overlays.text.text == "490 nm"
