import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.plugin.demo import open_demo
from napari_psr_sci.plugin.display import remove
from napari_psr_sci.plugin.layer_data import contrast_limits
from napari_psr_sci.plugin.reconstruct.outputs import EXTRAS


@pytest.fixture
def widget(viewer, dock, files):
    widget = dock("Reconstruct")
    viewer.open(files.snapshot, plugin=None)
    return widget


@pytest.fixture
def run(wait):
    def run(widget):
        widget.run_button.native.click()
        return wait(widget.runner)

    return run


def names(viewer):
    return [layer.name for layer in viewer.layers]


def test_from_file_to_cube_to_plotted_spectrum(viewer, widget, dock, run, result, qtbot):
    assert (widget.snapshot.value.name, widget.mask.value.name) == ("shot", "mask")
    assert "28 bands at step 2" in widget.inferred.value
    widget.geometry.wavelengths.value = "tsa"
    assert "Ran on" in run(widget)

    assert names(viewer)[2:] == ["shot cube", "shot colour", "shot expected error"]
    cube = viewer.layers["shot cube"]
    np.testing.assert_allclose(cube.data, result.cube, atol=1e-4)
    assert cube.metadata["psr_sci"]["provenance"]["inputs"]["mask"]["name"] == "mask"
    viewer.dims.set_point(0, 27)
    assert viewer.canvas.overlays.text.text == "648 nm"
    assert not viewer.layers["shot colour"].visible

    spectrum, canvas = dock("Spectrum"), viewer.window._qt_viewer.canvas.native
    qtbot.wait(200)
    middle, none = QPointF(canvas.rect().center()), Qt.MouseButton.NoButton
    move = QMouseEvent(QEvent.Type.MouseMove, middle, middle, none, none, Qt.KeyboardModifier(0))
    QApplication.sendEvent(canvas, move)
    qtbot.waitUntil(spectrum.plot.hover_curves[0].line.isVisible)
    y, x = np.rint(viewer.cursor.position[-2:]).astype(int)
    nm, values = spectrum.plot.hover_curves[0].line.getData()
    np.testing.assert_array_equal(nm, result.wavelengths)
    np.testing.assert_array_equal(values, cube.data[:, y, x])

    qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=middle.toPoint())
    qtbot.waitUntil(lambda: len(spectrum.table.traces) == 1)
    pinned = spectrum.table.traces[0].spectrum
    np.testing.assert_array_equal(pinned.values, values)
    np.testing.assert_allclose(pinned.spread, result.interval[:, y, x], atol=1e-4)


def test_cancel_takes_the_preview_away(viewer, widget, run):
    widget.settings.steps.value = 100
    viewer.layers.events.inserted.connect(lambda _: widget.runner.cancel_button.native.click())
    assert run(widget) == "Cancelled."
    assert names(viewer) == ["mask", "shot"]
    assert viewer.layers["shot"].visible
    assert widget.run_button.enabled


def test_a_failing_worker_leaves_a_plain_message_and_a_usable_widget(widget, run, monkeypatch):
    def fail(*_):
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")

    with monkeypatch.context() as patch:
        patch.setattr("napari_psr_sci.method.psr_sci.sample", fail)
        assert run(widget).startswith("Out of memory")
    assert widget.runner.message.is_error
    assert run(widget).startswith("Done")


def test_swapped_layers_are_named_before_any_work(viewer, widget):
    widget.snapshot.value, widget.mask.value = viewer.layers["mask"], viewer.layers["shot"]
    assert "swapped" in widget.inferred.value


def test_extra_layers_come_on_request(viewer, widget, run):
    widget.settings.samples.value = 2
    run(widget)
    for label in list(EXTRAS)[:-1]:
        widget.extra.value = label
        widget.extra_button.native.click()
        assert names(viewer)[-1] == f"shot {label}"
    np.testing.assert_array_equal(viewer.layers["shot prediction"].data, widget.result.prediction)


def test_results_sit_beside_microscopy_data(viewer, dock, run, capture):
    place = {"scale": (0.5, 0.5), "translate": (10, 20), "units": ("µm", "µm")}
    viewer.add_image(
        np.zeros((3, 5, 96, 96)), name="tzyx", scale=(1, 2, 0.5, 0.5), units=("s", "µm", "µm", "µm")
    )
    viewer.add_image(capture.instrument.mask, name="mask", **place)
    viewer.add_image(capture.snapshot, name="shot", **place)
    widget = dock("Reconstruct")
    run(widget)
    cube = viewer.layers["shot cube"]
    assert viewer.dims.nsteps[:3] == (28, 3, 5)
    assert (tuple(cube.scale[-2:]), tuple(cube.translate[-2:])) == ((0.5, 0.5), (10, 20))
    assert cube.units[-3:] == viewer.layers["tzyx"].units[-3:]
    viewer.dims.current_step = (4, 2, 3, 0, 0)
    np.testing.assert_array_equal(dock("Spectrum").choice.cube.current().data, widget.result.cube)
    assert viewer.canvas.overlays.text.text == "band 4"
    remove(viewer, viewer.layers["tzyx"])
    assert cube.data.shape == (28, 96, 96)


def test_a_stack_opened_later_does_not_take_the_band_slider(viewer, widget, run):
    run(widget)
    viewer.add_image(np.zeros((3, 5, 96, 96)))
    assert viewer.dims.nsteps[:3] == (28, 3, 5)


def test_a_drawn_region_lands_where_it_was_drawn(viewer, widget, run, result):
    widget.region.value = viewer.add_shapes([[[20, 30], [20, 69], [49, 69], [49, 30]]])
    run(widget)
    cube = viewer.layers["shot region cube"]
    assert tuple(cube.translate[-2:]) == (20, 30)
    assert psr.compare(cube.data, result.cube[:, 20:50, 30:70], peak=1).psnr > 30


def test_a_time_lapse_fills_in_frame_by_frame(viewer, dock, run, capture, tmp_path):
    viewer.add_image(capture.instrument.mask, name="mask")
    viewer.add_image(np.stack([capture.snapshot, 2 * capture.snapshot]), name="film")
    widget, filled = dock("Reconstruct"), []
    viewer.layers.events.inserted.connect(
        lambda e: filled.append(e.value.data.any((1, 2, 3)).tolist()) if not filled else None
    )
    run(widget)
    cube = viewer.layers["film cube"]
    assert filled == [[False, True]]
    assert cube.data.shape == (2, 28, 96, 96)
    np.testing.assert_allclose(2 * cube.data[0], cube.data[1], atol=1e-3)
    cube.save(str(tmp_path / "film.ome.tif"))
    np.testing.assert_array_equal(io.read_cube(tmp_path / "film.ome.tif").data, cube.data)


def test_a_saved_profile_is_loaded_with_its_settings(viewer, widget, run, tmp_path):
    widget.geometry.wavelengths.value, widget.settings.quality.value = "500-770", "fast"
    run(widget)
    widget.save_profile(tmp_path / "rig.psrsci")
    widget.settings.quality.value = "best"
    widget.load_profile(tmp_path / "rig.psrsci")
    assert (widget.mask.value.name, widget.settings.quality.value) == ("rig profile", "fast")
    run(widget)
    assert widget.result.wavelengths[1] == 510


def test_a_lambda_stack_is_simulated_and_recovered(viewer, dock, run, scene):
    wide = np.pad(scene.data, ((1, 2), (0, 0), (0, 0)), "edge")
    viewer.add_image(wide, name="stack", scale=(1, 2, 2))
    simulate, reconstruct = dock("Simulate"), dock("Reconstruct")
    simulate.geometry.wavelengths.value = "tsa"
    assert "wavelengths are unknown" in run(simulate)
    simulate.cube_wavelengths.value, simulate.shot_noise.value = "400-700", 1
    run(simulate)
    run(reconstruct)
    truth = viewer.layers["stack truth"]
    assert (truth.data.shape, tuple(truth.scale[-2:])) == ((28, 96, 96), (2, 2))
    assert reconstruct.result.wavelengths[0] == 453.5
    assert psr.compare(reconstruct.result.cube, truth.data).psnr > 22


def test_a_gap_tv_cube_is_refined_from_its_layer(viewer, widget, run):
    widget.settings.model.value = "gap-tv"
    run(widget)
    baseline = widget.result.cube
    widget.settings.model.value, widget.refine.value = None, viewer.layers["shot cube"]
    assert "Refined the given cube" in run(widget)
    np.testing.assert_allclose(widget.result.prediction, baseline, atol=1e-5)
    assert widget.result.subspace_after is not None


def test_the_batch_panel_reconstructs_a_folder(widget, wait, files, tmp_path_factory):
    files.snapshot.with_name("bad.mat").write_text("no")
    target = widget.batch.target.value = tmp_path_factory.mktemp("cubes")
    widget.batch.source.value, widget.settings.quality.value = files.snapshot.parent, "fast"
    widget.batch.run_button.native.click()
    assert wait(widget.runner).endswith("1 written, 0 already there, 1 failed.")
    assert io.read_cube(target / "shot.ome.tif").provenance["settings"]["quality"] == "fast"


def test_the_demo_is_ready_to_reconstruct(viewer, dock):
    open_demo("chart", viewer)
    assert len(viewer.window.dock_widgets) == 2
    assert dock("Reconstruct").inferred.value.startswith("256 x 256 scene, 28 bands")


def test_one_of_the_papers_models_is_marked_and_runs(viewer, widget, run, paper_models):
    widget.settings.model.choose(str(paper_models[0]))
    assert widget.settings.model.current_choice == "mst (for another mask)"
    assert (widget.settings.steps.value, widget.settings.detail.value) == (50, 1)
    widget.settings.model.check_against(None)
    assert widget.settings.model.current_choice == "mst"
    widget.settings.steps.value = 2
    run(widget)
    assert "trained for another mask (the benchmark mask)" in widget.warnings.toPlainText()
    assert viewer.layers["shot cube"].metadata["psr_sci"]["provenance"]["model"]["name"] == "mst"


def test_warnings_stay_in_view_as_plain_text_while_they_hold(viewer, widget, run, warn, qtbot):
    widget.settings.quality.value, box = "fast", widget.warnings
    viewer.window.resize(900, 600)
    warn(lambda _: ["<b>Look</b> again. " * 10] * 9)
    assert "with the warnings above" in run(widget)
    assert box.toPlainText().startswith("shot cube:\nWarning: <b>Look</b> again.")
    qtbot.wait(300)
    qtbot.waitUntil(lambda: box.visibleRegion().boundingRect().height() > 50)
    qtbot.waitUntil(lambda: box.height() < box.window().height() / 3)
    doubtful = viewer.layers["shot cube"]
    doubtful.name = "doubtful"

    warn(lambda _: [])
    run(widget)
    assert not box.isVisible()
    viewer.layers.selection.active = doubtful
    assert box.toPlainText().startswith("doubtful:\nWarning:")
    viewer.layers.selection.clear()
    remove(viewer, doubtful)
    assert "doubtful" not in box.toPlainText()


def test_the_batch_panel_shows_each_files_warnings(widget, wait, files, warn, tmp_path_factory):
    widget.batch.target.value = tmp_path_factory.mktemp("cubes")
    widget.batch.source.value, widget.settings.quality.value = files.snapshot.parent, "fast"
    warn(lambda _: ["Look again."])
    widget.batch.run_button.native.click()
    assert wait(widget.runner).endswith("1 warning in 1 file.")
    assert widget.warnings.toPlainText() == "shot.mat:\nWarning: Look again."
    warn(lambda _: [])
    widget.batch.overwrite.value = True
    widget.batch.run_button.native.click()
    assert wait(widget.runner) == "1 written, 0 already there, 0 failed."
    assert not widget.warnings.isVisible()


def test_the_dark_frame_beside_the_file_is_used(widget, run, files, capture):
    np.save(files.snapshot.with_name("dark.npy"), np.full_like(capture.snapshot, 0.1))
    widget.settings.quality.value = "fast"
    assert "dark.npy" in run(widget)
    expected = psr.reconstruct(files.snapshot, quality="fast").cube
    np.testing.assert_allclose(widget.result.cube, expected, atol=1e-4)


def test_a_stack_with_a_missing_frame_is_shown(viewer, dock, run, capture):
    viewer.add_image(capture.instrument.mask, name="mask")
    viewer.add_image(np.stack([capture.snapshot, np.nan * capture.snapshot]), name="film")
    widget = dock("Reconstruct")
    assert run(widget).startswith("Done")
    assert "Frame 1" in widget.warnings.toPlainText()
    picture = viewer.layers["film false colour"].data
    assert picture[0].any()
    assert not picture[1].any()


def test_a_frame_marked_missing_while_the_window_reads_it_leaves_the_contrast(monkeypatch):
    stack, isfinite = (
        np.stack([np.full((8, 8), 2), np.zeros((8, 8))], dtype=np.float32),
        np.isfinite,
    )

    def overtaken_by_the_worker(values):
        finite = isfinite(values)
        stack[1] = np.nan
        return finite

    monkeypatch.setattr(np, "isfinite", overtaken_by_the_worker)
    assert contrast_limits(stack) == (0, 2)
