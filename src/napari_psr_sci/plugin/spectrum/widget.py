"""Spectra under the cursor and of regions, beside the tools that work on a cube."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtWidgets import QSizePolicy, QSplitter, QStackedWidget, QTabWidget, QVBoxLayout, QWidget

from napari_psr_sci import io
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.core.cube import INTENSITY, VIEW
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin import controls
from napari_psr_sci.plugin.controls import Message, form, row, scrolling
from napari_psr_sci.plugin.cube_layer import CubeLayer, visible_cubes
from napari_psr_sci.plugin.display import attach
from napari_psr_sci.plugin.layer_data import REFERENCES
from napari_psr_sci.plugin.pixel_size import out_of_scale
from napari_psr_sci.plugin.spectrum import exports
from napari_psr_sci.plugin.spectrum.compare import Compare
from napari_psr_sci.plugin.spectrum.cube_choice import CubeChoice
from napari_psr_sci.plugin.spectrum.dressing import dress
from napari_psr_sci.plugin.spectrum.fill import Fill
from napari_psr_sci.plugin.spectrum.measure import Measure
from napari_psr_sci.plugin.spectrum.plot import DASH_NAMES, MOST_SHADED, SpectrumPlot
from napari_psr_sci.plugin.spectrum.references import References
from napari_psr_sci.plugin.spectrum.regions import Regions
from napari_psr_sci.plugin.spectrum.sampler import Sampler
from napari_psr_sci.plugin.spectrum.table import SpectraTable
from napari_psr_sci.plugin.spectrum.trace import Trace
from napari_psr_sci.plugin.spectrum.unmix import Unmix
from napari_psr_sci.plugin.spectrum.views import Views

if TYPE_CHECKING:
    from napari.components import ViewerModel

_EDITS = {
    "inserted", "removed", "reordered", "name", "visible", "metadata", "data", "scale",
    "translate", "rotate", "affine", "size", "face_color", "edge_color", "border_color", "paint",
    "labels_update", "units",
}  # fmt: skip
_REGION_EDITS = {"set_data", "colormap"}
_SETTLE_MS = 40
_CLICK_PIXELS = 4


class SpectrumWidget(QSplitter):  # type: ignore[misc]
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self._viewer = viewer = attach(napari_viewer)
        self._hovered: list[CubeLayer] = []
        self._references = References()
        self._restored: set[object] = set()
        self._listed: object = None
        self._chosen: object = None
        self._scale: Callable[[Spectrum], Spectrum] = lambda spectrum: spectrum
        self._position: object = None
        self._asleep = False
        self.message = Message()
        self.choice, self.regions = CubeChoice(viewer, self.message), Regions(viewer)
        self.plot, self.table = SpectrumPlot(viewer), SpectraTable(self._draw, self._rename)
        self.views, self.unmix = Views(self.choice, self.table), Unmix(self.choice, self.table)
        self.compare, self.fill = Compare(viewer, self.choice), Fill(viewer, self.choice)
        self.measure = Measure(viewer, self.choice, self.table)
        self.sampler = Sampler(self._refresh_soon)
        self._lay_out()
        for layer in viewer.layers:
            dress(viewer, layer)

        self._timer = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._timer.timeout.connect(self.refresh)
        self.choice.layer.changed.connect(self._on_choice)
        self._on_choice()
        self.plot.marker.sigDragged.connect(self._on_marker)
        viewer.layers.events.connect(self._on_layers)
        viewer.dims.events.point.connect(self._on_slide)
        for callbacks, method in (
            (viewer.mouse_move_callbacks, self._on_move),
            (viewer.mouse_drag_callbacks, self._on_press),
        ):
            callbacks.append(_weakly(method))
        self.refresh()

    def refresh(self) -> None:
        """Measure the regions again and redraw. Edits to layers do this by themselves."""
        self._timer.stop()
        cube = self.choice.cube
        traces: list[Trace] = []
        self._position = cube and cube.position
        self.message.say("")
        with self.message.catching():
            traces += self.regions.traces(cube) if cube else ()
        if cube:
            self._references.merge(cube.layer.metadata.pop(REFERENCES, ()))
        self.table.show(traces + self._references.traces(cube))
        fault = self.message.value
        self.sampler.follow(cube, traces)
        self.views.follow()
        self.unmix.follow()
        if cube and cube.layer.unique_id not in self._restored:
            self._restored.add(cube.layer.unique_id)
            view = cube.provenance.get(VIEW, {})
            if "table" in view:
                self.table.restore(view["table"])
            if "exposure" in view:
                self.views.restore(view)
        self._drop_stale(cube, traces)
        self._draw(fault)

    def ticked_spectra(self) -> list[Spectrum]:
        """As measured, and up to date even while the widget is out of sight."""
        self.refresh()
        return [trace.spectrum for trace in self.table.ticked()]

    def hover(self, world: tuple[float, ...]) -> None:
        found = (cube.spectrum_at(world) for cube in self._hovered)
        with suppress(InputError):
            self.plot.hover([spectrum and self._scale(spectrum) for spectrum in found])

    def pin(self, world: tuple[float, ...]) -> None:
        cube = self.choice.cube
        if cube and cube.spectrum_at(world):
            self.regions.pin(world, cube)

    def import_spectra(self, path: io.PathLike) -> None:
        """Overlay a CSV file's spectra, and compare the others with its first."""
        spectra = io.read_spectra(path)
        first = self._references.add(spectra)
        self.refresh()
        self.table.reference.value = first
        cube, peak = self.choice.cube, np.fmax.reduce(spectra[0].values)
        if cube and self.table.scaling.value == "as measured" and not 0.1 < peak / _top(cube) < 3:
            self.table.scaling.value = "peak = 1"

    def export(self, path: io.PathLike) -> None:
        """Write the table as CSV, or the ticked spectra as an SVG, PDF or PNG figure."""
        if str(path).lower().endswith(".csv"):
            exports.write_table(path, self.table, self.choice.cube)
        else:
            exports.write_figure(path, self.table, self._plotted())
        self.message.say(f"Saved {path}")

    def save_work(self, path: io.PathLike) -> None:
        """Write the cube, and beside it the regions, imported spectra and abundance maps."""
        cube, references = self.choice.needed(), [*self._references.spectra.values()]
        exports.write_work(path, cube, self.table, [*self.regions.traces(cube, True)], references)
        self.message.say(f"Saved {path}")

    def sizeHint(self) -> QSize:
        """The plot's own would take half of a small window."""
        return QSize(320, super().sizeHint().height())

    def resizeEvent(self, event: Any) -> None:
        wide = self.width() > 1.5 * self.height()
        self.setOrientation(Qt.Orientation.Horizontal if wide else Qt.Orientation.Vertical)
        super().resizeEvent(event)

    def hideEvent(self, event: Any) -> None:
        self._asleep = True

    def showEvent(self, event: Any) -> None:
        self._asleep = False
        self._refresh_soon()

    def _lay_out(self) -> None:
        button = self.message.button
        save = partial(partial, self._ask_to_save)
        self._buttons = form(
            row(
                button("Draw", lambda: self.regions.draw(self.choice.needed()), "Draw regions."),
                button("Import", self._ask_to_import, "Overlay the spectra of a CSV file."),
                button("Clear", self._clear, "Remove the pins and the imported spectra."),
            ),
            row(
                button("Export table", save(self.export, {".csv": "Table"})),
                button("Export figure", save(self.export, exports.FIGURE_KINDS)),
                button(
                    "Save work", save(self.save_work, exports.CUBE_KINDS),
                    "Save the cube with its regions, imported spectra and abundance maps.",
                ),
            ),
            labels=False,
        )  # fmt: skip
        self.tabs = QTabWidget()
        self.tabs.setStyleSheet("QTabBar::tab { padding: 4px 3px; min-width: 0; font-size: 11px; }")
        self.tabs.addTab(
            _column(self.table.tree, self.table.controls.native, self._buttons.native), "Spectra"
        )
        for title, tool in (
            ("Views", self.views),
            ("Unmix", self.unmix),
            ("Measure", self.measure),
            ("Compare", self.compare),
            ("Fill", self.fill),
        ):
            self.tabs.addTab(scrolling(tool.widget.native), title)
        self._plots = QStackedWidget()
        for plot in (_column(self.plot, self.message.native), self.measure.plot):
            self._plots.addWidget(plot)
        self.tabs.currentChanged.connect(self._choose_plot)
        self.measure.plot.shown.connect(self._choose_plot)
        # Its worker stops with this widget.
        self.sampler.runner.widget.native.setParent(self._plots)
        self.sampler.runner.widget.hide()
        self.addWidget(self._plots)
        self.addWidget(_column(self.choice.widget.native, self.tabs, stretch=1))
        controls.pass_wheel_on(self)
        self.setSizes([450, 550])
        self.setChildrenCollapsible(False)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def _choose_plot(self, *_: object) -> None:
        measuring = self.tabs.tabText(self.tabs.currentIndex()) == "Measure"
        self._plots.setCurrentIndex(int(measuring and self.measure.over_time))

    def _rename(self, key: tuple[int, int], name: str) -> None:
        self.regions.rename(key, name)
        self._references.rename(key, name)
        self._timer.start()

    def _drop_stale(self, cube: CubeLayer | None, traces: list[Trace]) -> None:
        """Messages and measurements go when the cube or regions that they were of have changed."""
        rois = [(t.key, t.roi.name, hash(t.roi.pixels.tobytes())) for t in traces if t.roi]
        listed = cube and cube.layer.unique_id, rois, len(self.table.traces)
        if listed != self._listed:
            self.measure.forget()
            for tool in (self.views, self.unmix, self.measure, self.compare, self.fill):
                tool.runner.message.dismiss()
        self._listed = listed

    def _in_nm(self) -> bool:
        cube = self.choice.cube
        return cube is None or cube.wavelengths is not None

    def _plotted(self) -> list[Trace]:
        """The ticked spectra that share the plot's axis: nanometres, or band numbers."""

        def fits(spectrum: Spectrum) -> bool:
            return (spectrum.wavelengths is not None) == in_nm

        in_nm = self._in_nm()
        ticked = (trace for trace in self.table.ticked() if fits(trace.spectrum))
        return [replace(trace, others=tuple(filter(fits, trace.others))) for trace in ticked]

    def _draw(self, fault: str = "") -> None:
        cube, in_nm = self.choice.cube, self._in_nm()
        cubes = sorted(
            visible_cubes(self._viewer), key=lambda c: c.layer is not self.choice.layer.value
        )
        self._hovered = [each for each in cubes if (each.wavelengths is not None) == in_nm]
        traces = self._plotted()
        if len(traces) <= MOST_SHADED:
            traces = [trace.with_interval() for trace in traces]
        self.message.say(fault or self._hint(cube, traces), error=bool(fault))
        bands, nm = (cube.bands, cube.wavelengths) if cube else (1, None)
        plain = probe = Spectrum(
            "", nm, np.ones(bands), quantity=cube.quantity if cube else INTENSITY
        )
        self._scale = lambda spectrum: spectrum
        with self.message.catching():
            scale = self.table.scaler()
            probe, traces, self._scale = scale(plain), self.table.scaled(traces), scale
            self.table.show_similarity()
        self.plot.label_axes(in_nm, probe.quantity)
        self.plot.show_traces(traces, len(self._hovered))
        spans = [Spectrum("", each.wavelengths, np.zeros(each.bands)) for each in self._hovered]
        top = _top(cube) if cube and probe is plain else 1.0
        self.plot.fit([*spans, *(trace.spectrum for trace in traces)], 0.0 if traces else top)
        self._place_marker()

    def _hint(self, cube: CubeLayer | None, plotted: list[Trace]) -> str:
        if cube is None:
            return (
                "Open or reconstruct a cube."
                if self.choice.layer.value is None
                else "Choose the axis of the bands."
            )
        if len(plotted) < len(self.table.ticked()):
            return "Give the cube's wavelengths to plot it beside spectra in nm."
        hints = [out_of_scale(cube)]
        shaded = [t.spectrum for t in plotted if t.spectrum.spread is not None]
        if not self.table.traces:
            hints.append("Hover to read a spectrum; click to pin it.")
        elif shaded and len(plotted) <= MOST_SHADED:
            band = "90% band" + " from samples" * any(trace.sampled for trace in plotted)
            hints.append(f"Shading: {'± 1 SD' if shaded[0].interval is None else band}.")
        if len(self._hovered) > 1:
            styles = zip(DASH_NAMES, self._hovered, strict=False)
            hints += [f"{style.capitalize()}: {each.layer.name}." for style, each in styles]
        return " ".join(filter(None, hints))

    def _place_marker(self) -> None:
        cube = self.choice.cube
        self.plot.marker.setVisible(cube is not None)
        if cube:
            self.plot.marker.setValue(
                cube.band if cube.wavelengths is None else cube.wavelengths[cube.band]
            )

    def _on_choice(self) -> None:
        """What was said of another cube no longer holds."""
        if (chosen := id(self.choice.layer.value)) != self._chosen:
            for tool in (self.unmix, self.compare):
                tool.runner.message.say("")
            self.compare.plot.hide()
        self._chosen = chosen
        self._refresh_soon()

    def _on_marker(self) -> None:
        if cube := self.choice.cube:
            axis = np.arange(cube.bands) if cube.wavelengths is None else cube.wavelengths
            cube.go_to(int(np.abs(axis - self.plot.marker.value()).argmin()))

    def _on_slide(self, _: Any) -> None:
        self._place_marker()
        if (cube := self.choice.cube) and cube.position != self._position:
            self._refresh_soon()

    def _on_layers(self, event: Any) -> None:
        is_image = controls.is_image(event.sources[0])
        if event.type == "inserted":
            dress(self._viewer, event.value)
        elif event.type == "data" and getattr(event, "action", None) == "added":
            dress(self._viewer, event.sources[0], added=True)
        if event.type == "removed" or (is_image and event.type == "data"):
            self.regions.forget()
        if event.type in _EDITS or (event.type in _REGION_EDITS and not is_image):
            self._refresh_soon()

    def _refresh_soon(self) -> None:
        if not self._asleep and not self._timer.isActive():
            self._timer.start()

    def _on_move(self, _: ViewerModel, event: Any) -> None:
        if not self._asleep:
            self.hover(event.position)

    def _on_press(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        """A left click pins; a drag, or a click with a drawing tool, does not."""
        active, start = viewer.layers.selection.active, np.array(event.pos)
        pins = (
            event.button == 1
            and not event.modifiers
            and (active is None or active.mode == "pan_zoom")
        )
        yield
        while event.type == "mouse_move":
            pins = pins and np.abs(event.pos - start).max() < _CLICK_PIXELS
            yield
        if pins and not self._asleep and viewer.dims.ndisplay == 2:
            self.pin(event.position)

    def _clear(self) -> None:
        self._references.spectra.clear()
        self.regions.clear_pins()
        self.refresh()

    def _ask_to_import(self) -> None:
        if path := controls.ask_to_open(self, "Import spectra", controls.TABLES):
            self.import_spectra(path)

    def _ask_to_save(self, save: Callable[[str], None], kinds: dict[str, str]) -> None:
        if path := controls.ask_to_save(self, "Save", kinds):
            save(path)


def _top(cube: CubeLayer) -> float:
    return float(cube.layer.contrast_limits[1]) or 1.0


def _column(*parts: QWidget, stretch: int = 0) -> QWidget:
    """The part at index `stretch` takes the spare height."""
    column = QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(2, 2, 2, 2)
    layout.setSpacing(4)
    for index, part in enumerate(parts):
        layout.addWidget(part, index == stretch)
    return column


def _weakly(method: Callable[..., Any]) -> Callable[..., Any]:
    """The viewer holds its mouse callbacks for good, which would keep a closed widget alive."""
    reference = weakref.WeakMethod(method)
    return lambda *arguments: alive(*arguments) if (alive := reference()) else None
