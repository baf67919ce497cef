"""Plots against wavelength that follow napari's theme."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyqtgraph as pg
from napari.utils.theme import get_theme
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor

from napari_psr_sci.analysis.measuring import Measured
from napari_psr_sci.analysis.regions import Colour
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.plugin.spectrum.trace import Trace

if TYPE_CHECKING:
    from napari.components import ViewerModel

_DASHES = (
    Qt.PenStyle.SolidLine,
    Qt.PenStyle.DashLine,
    Qt.PenStyle.DotLine,
    Qt.PenStyle.DashDotLine,
)
DASH_NAMES = "solid", "dashed", "dotted", "dash-dotted"
MOST_SHADED = 8


class ThemedPlot(pg.PlotWidget):  # type: ignore[misc]
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(enableMenu=False)
        self._viewer = viewer
        self.setMinimumSize(200, 120)
        self.hideButtons()
        self.getPlotItem().layout.setContentsMargins(1, 4, 4, 5)
        for axis in map(self.getAxis, ("left", "bottom")):
            axis.enableAutoSIPrefix(False)
        self.follow_theme()
        viewer.events.theme.connect(self.follow_theme)

    def follow_theme(self, _: Any = None) -> None:
        theme = get_theme(self._viewer.theme)
        self.paper, self.ink = (
            QColor(*c.as_rgb_tuple()[:3]) for c in (theme.background, theme.text)
        )
        self.setBackground(self.paper)
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(self.ink)
            self.getAxis(side).setTextPen(self.ink)

    def label_axes(self, in_nm: bool, quantity: str) -> None:
        self.setLabels(bottom="wavelength (nm)" if in_nm else "band", left=html.escape(quantity))

    def fit(self, spectra: Sequence[Spectrum], top: float) -> None:
        """Set the ranges to hold these spectra, and values from 0 to `top`."""
        tops = [each.values + shade for each in spectra if (shade := _shade(each)) is not None]
        values = np.concatenate([[0.0, top], *(each.values for each in spectra), *tops])
        values = values[np.isfinite(values)]
        self.setYRange(values.min(), values.max() or 1.0, padding=0.06)
        if spectra:
            axis = np.concatenate([each.axis for each in spectra])
            self.setXRange(axis.min(), axis.max(), padding=0.02)

    def legible(self, colour: Colour) -> QColor:
        shade = QColor.fromRgbF(*colour)
        apart = np.abs(np.subtract(shade.getRgb(), self.paper.getRgb())).max()
        return shade if apart > 50 else self.ink


class _Curve:
    """A spectrum's line, and the band round it."""

    def __init__(self, plot: ThemedPlot, still: bool = True) -> None:
        """A `still` one is kept as a picture, so that hovering does not draw it again."""
        self.line = pg.PlotCurveItem(connect="finite", antialias=True)
        self._band = pg.PlotCurveItem(pen=None, fillLevel="enclosed")
        self._band.setZValue(-1)
        for item in (self._band, self.line):
            plot.getViewBox().addItem(item, ignoreBounds=True)
            if still:
                item.setCacheMode(item.CacheMode.DeviceCoordinateCache)

    def style(self, colour: QColor, dash: int) -> None:
        self.line.setPen(pg.mkPen(colour, width=1.5, style=_DASHES[dash % len(_DASHES)]))
        self._band.setBrush(colour.red(), colour.green(), colour.blue(), 45)

    def draw(self, spectrum: Spectrum | None, band: bool = True) -> None:
        self.line.setVisible(spectrum is not None)
        shade = _shade(spectrum) if band and spectrum else None
        self._band.setVisible(shade is not None)
        if spectrum is None:
            return
        x, y = spectrum.axis, spectrum.values
        self.line.setData(x, y, connect="finite")
        if shade is not None:
            known = np.isfinite(y + shade)
            x, y, spread = x[known], y[known], shade[known]
            self._band.setData(np.r_[x, x[::-1]], np.r_[y + spread, (y - spread)[::-1]])


class CoursePlot(ThemedPlot):
    """One quantity against time, in the regions' colours."""

    shown = Signal()

    def show_course(self, measured: Measured | None) -> None:
        self.getViewBox().clear()
        if measured:
            label, times = measured.axis
            self.setLabels(bottom=label, left=html.escape(measured.quantity))
            spans = measured.intervals
            courses = [
                Spectrum("", times, values, None if spans is None else spans[:, index])
                for index, values in enumerate(measured.values.T)
            ]
            for course, colour in zip(courses, measured.colours, strict=True):
                curve = _Curve(self)
                curve.style(self.legible(colour) if colour else self.ink, 0)
                curve.draw(course)
            self.fit(courses, 0.0)
        self.shown.emit()


class SpectrumPlot(ThemedPlot):
    """The table is its legend. The ranges stay fixed while hovering, which is five times faster."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._traces: Sequence[Trace] = ()
        self._hovered = 0
        self.curves: list[_Curve] = []
        self.hover_curves: list[_Curve] = []
        self.marker: Any = None
        super().__init__(viewer)
        self.marker = pg.InfiniteLine(movable=True)
        self.marker.setZValue(-2)
        self.addItem(self.marker, ignoreBounds=True)
        self.disableAutoRange()
        self.follow_theme()

    def follow_theme(self, _: Any = None) -> None:
        super().follow_theme()
        if self.marker is not None:
            self.marker.setPen(pg.mkPen(*self.ink.getRgb()[:3], 110))
            self.show_traces(self._traces, self._hovered)

    def show_traces(self, traces: Sequence[Trace], hovered: int) -> None:
        """`hovered` is the number of cubes that `hover` will be given spectra of."""
        self._traces, self._hovered = traces, hovered
        lines = [
            (spectrum, self.legible(trace.colour), 1 if trace.imported else dash)
            for trace in traces
            for dash, spectrum in enumerate((trace.spectrum, *trace.others))
        ]
        self.curves += [_Curve(self) for _ in lines[len(self.curves) :]]
        self.hover_curves += [_Curve(self, False) for _ in range(len(self.hover_curves), hovered)]
        for dash, curve in enumerate(self.hover_curves):
            curve.style(self.ink, dash)
        for curve, (spectrum, colour, dash) in zip(self.curves, lines, strict=False):
            curve.style(colour, dash)
            curve.draw(spectrum, band=len(traces) <= MOST_SHADED and not dash)
        for curve in (*self.curves[len(lines) :], *self.hover_curves):
            curve.draw(None)

    def hover(self, spectra: Sequence[Spectrum | None]) -> None:
        for dash, (curve, spectrum) in enumerate(zip(self.hover_curves, spectra, strict=False)):
            curve.draw(spectrum, band=not dash)
        peaks = [np.fmax.reduce(each.values) for each in spectra if each]
        low, high = self.getViewBox().viewRange()[1]
        if peaks and high < np.fmax.reduce(peaks) < np.inf:
            self.setYRange(low, low + 1.15 * (np.fmax.reduce(peaks) - low), padding=0)


def _shade(spectrum: Spectrum) -> Floats | None:
    return spectrum.spread if spectrum.interval is None else spectrum.interval
