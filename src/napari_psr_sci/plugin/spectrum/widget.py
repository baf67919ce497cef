"""Spectra under the cursor and of regions, beside the tools that work on a cube."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QSizePolicy, QSplitter, QTabWidget, QVBoxLayout, QWidget

from napari_psr_sci import io
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin import controls
from napari_psr_sci.plugin.controls import Message, row, scrolling
from napari_psr_sci.plugin.cube_layer import CubeLayer, visible_cubes
from napari_psr_sci.plugin.display import attach
from napari_psr_sci.plugin.spectrum.compare import Compare
from napari_psr_sci.plugin.spectrum.cube_choice import CubeChoice
from napari_psr_sci.plugin.spectrum.fill import Fill
from napari_psr_sci.plugin.spectrum.plot import SpectrumPlot
from napari_psr_sci.plugin.spectrum.regions import Regions
from napari_psr_sci.plugin.spectrum.table import SpectraTable
from napari_psr_sci.plugin.spectrum.trace import Trace, palette
from napari_psr_sci.plugin.spectrum.unmix import Unmix
from napari_psr_sci.plugin.spectrum.views import Views

if TYPE_CHECKING:
    from napari.components import ViewerModel

_EDITS = {
    "inserted", "removed", "reordered", "name", "visible", "metadata", "data", "scale",
    "translate", "rotate", "affine", "size", "face_color", "edge_color", "border_color", "paint",
    "labels_update",
}  # fmt: skip
_REGION_EDITS = {"set_data", "colormap"}
_SETTLE_MS = 40
_CLICK_PIXELS = 4


class SpectrumWidget(QSplitter):  # type: ignore[misc]
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self._viewer = viewer = attach(napari_viewer)
        self._hovered: list[CubeLayer] = []
        self._imported: list[Trace] = []
        self._file_numbers = count()
        self._scale: Callable[[Spectrum], Spectrum] = lambda spectrum: spectrum
        self._position: object = None
        self._asleep = False
        self.message = Message()
        self.choice, self.regions = CubeChoice(viewer, self.message), Regions(viewer)
        self.plot, self.table = SpectrumPlot(viewer), SpectraTable(self._draw)
        self.views, self.unmix = Views(self.choice, self.table), Unmix(self.choice, self.table)
        self.compare, self.fill = Compare(viewer, self.choice), Fill(viewer, self.choice)
        self._lay_out()

        self._timer = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._timer.timeout.connect(self.refresh)
        self.choice.layer.changed.connect(self._refresh_soon)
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
        self.table.show(traces + [_within(trace, cube) for trace in self._imported])
        self.views.follow()
        self._draw(self.message.value)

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
        spectra, file = io.read_spectra(path), -1 - next(self._file_numbers)
        self._imported += [
            Trace(
                (file, number), spectrum, palette(-1 - len(self._imported) - number), imported=True
            )
            for number, spectrum in enumerate(spectra)
        ]
        self.refresh()
        self.table.reference.value = file, 0
        cube, peak = self.choice.cube, np.fmax.reduce(spectra[0].values)
        if cube and self.table.scaling.value == "as measured" and not 0.1 < peak / _top(cube) < 3:
            self.table.scaling.value = "peak = 1"

    def export(self, path: io.PathLike) -> None:
        """Write the table, scaled as it is plotted, as CSV; or the plot as PNG or SVG."""
        if str(path).lower().endswith(".csv"):
            traces = self.table.scaled(self.table.traces)
            io.write_spectra(path, [each for t in traces for each in (t.spectrum, *t.others)])
        else:
            self.plot.show_traces(self.table.scaled(self._plotted()), [])
            self.plot.marker.hide()
            try:
                self.plot.export(path)
            finally:
                self._draw()
        self.message.say(f"Saved {path}")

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
        self._buttons = row(
            button(
                "Draw", lambda: self.regions.draw(self.choice.needed()), "Draw regions to measure."
            ),
            button("Import", self._ask_to_import, "Overlay the spectra of a CSV file."),
            button("Export", self._ask_to_export, "The table as CSV, or the plot as PNG or SVG."),
            button("Clear", self._clear, "Remove the pins and the imported spectra."),
        )
        self.tabs = QTabWidget()
        self.tabs.addTab(
            _column(self.table.tree, self.table.controls.native, self._buttons.native), "Spectra"
        )
        for title, tool in (
            ("Views", self.views),
            ("Unmix", self.unmix),
            ("Compare", self.compare),
            ("Fill", self.fill),
        ):
            self.tabs.addTab(scrolling(tool.widget.native), title)
        self.addWidget(_column(self.plot, self.message.native))
        self.addWidget(_column(self.choice.widget.native, self.tabs, stretch=1))
        self.setSizes([550, 450])
        self.setChildrenCollapsible(False)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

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
        cube, in_nm, scaling = self.choice.cube, self._in_nm(), self.table.scaling.value
        cubes = sorted(
            visible_cubes(self._viewer), key=lambda c: c.layer is not self.choice.layer.value
        )
        self._hovered = [each for each in cubes if (each.wavelengths is not None) == in_nm]
        traces = self._plotted()
        self.message.say(fault or self._hint(cube, len(traces)), error=bool(fault))
        with self.message.catching():
            self._scale, shown, scaling = (lambda spectrum: spectrum), scaling, "as measured"
            traces, self._scale, scaling = self.table.scaled(traces), self.table.scaler(), shown
            self.table.show_similarity()
        self.plot.label_axes(in_nm, "value" if scaling == "as measured" else scaling)
        self.plot.show_traces(traces, [each.layer.name for each in self._hovered])
        spans = [Spectrum("", each.wavelengths, np.zeros(each.bands)) for each in self._hovered]
        top = _top(cube) if cube and scaling == "as measured" else 1.0
        self.plot.fit([*spans, *(trace.spectrum for trace in traces)], 0.0 if traces else top)
        self._place_marker()

    def _hint(self, cube: CubeLayer | None, plotted: int) -> str:
        if cube is None:
            return (
                "Open or reconstruct a cube."
                if self.choice.layer.value is None
                else "Choose the axis of the bands."
            )
        if plotted < len(self.table.ticked()):
            return "Give the cube's wavelengths to plot it beside spectra in nm."
        return "" if self.table.traces else "Hover to read a spectrum; click to pin it."

    def _place_marker(self) -> None:
        cube = self.choice.cube
        self.plot.marker.setVisible(cube is not None)
        if cube:
            self.plot.marker.setValue(
                cube.band if cube.wavelengths is None else cube.wavelengths[cube.band]
            )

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
        self._imported.clear()
        self.regions.clear_pins()
        self.refresh()

    def _ask_to_import(self) -> None:
        if path := controls.ask_to_open(
            self, "Import spectra", "Tables (*.csv *.tsv *.txt);;All files (*)"
        ):
            self.import_spectra(path)

    def _ask_to_export(self) -> None:
        if path := controls.ask_to_save(
            self, "Export", {".csv": "Table", ".png": "Plot", ".svg": "Plot"}
        ):
            self.export(path)


def _top(cube: CubeLayer) -> float:
    return float(cube.layer.contrast_limits[1]) or 1.0


def _within(trace: Trace, cube: CubeLayer | None) -> Trace:
    """An imported spectrum without the part that lies far outside the cube's range."""
    spectrum = trace.spectrum
    if cube is None or cube.wavelengths is None or spectrum.wavelengths is None:
        return trace
    inside = (spectrum.axis >= cube.wavelengths.min()) & (spectrum.axis <= cube.wavelengths.max())
    kept = np.convolve(inside, [1, 1, 1])[1:-1] > 0
    if not kept.any():
        return trace
    return replace(
        trace, spectrum=Spectrum(spectrum.name, spectrum.axis[kept], spectrum.values[kept])
    )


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
