"""Plots against wavelength that follow napari's theme."""

from __future__ import annotations

import html
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyqtgraph as pg
from napari.utils.theme import get_theme
from qtpy.QtCore import QRect, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QPainter
from qtpy.QtSvg import QSvgGenerator

from napari_psr_sci import io
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.spectrum.trace import Colour, Trace

if TYPE_CHECKING:
    from napari.components import ViewerModel

_DASHES = (
    Qt.PenStyle.SolidLine,
    Qt.PenStyle.DashLine,
    Qt.PenStyle.DotLine,
    Qt.PenStyle.DashDotLine,
)
_MOST_NAMED = 8
_PNG_ZOOM = 3


class ThemedPlot(pg.PlotWidget):  # type: ignore[misc]
    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(enableMenu=False)
        self._viewer = viewer
        self.setMinimumSize(200, 140)
        self.hideButtons()
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)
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
        self.setLabels(bottom="wavelength (nm)" if in_nm else "band", left=quantity)

    def export(self, path: io.PathLike) -> None:
        """Write the plot as it stands, as PNG or SVG by the name's ending."""
        path, area = Path(path), self.viewport().rect()
        if path.suffix.lower() not in (".png", ".svg"):
            raise InputError(f"Cannot write {path.name}: end the name in .png or .svg.")
        with io.atomic(path) as draft:
            if path.suffix.lower() == ".svg":
                drawing = QSvgGenerator()
                drawing.setFileName(str(draft))
                drawing.setResolution(self.logicalDpiX())
                drawing.setSize(area.size())
                drawing.setViewBox(area)
                self._paint(drawing, area)
            else:
                picture = QImage(area.size() * _PNG_ZOOM, QImage.Format.Format_RGB32)
                self._paint(picture, picture.rect())
                if not picture.save(str(draft), "PNG"):
                    raise InputError(f"Cannot write {path}.")

    def _paint(self, device: Any, target: QRect) -> None:
        painter = QPainter(device)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(target, self.paper)
        self.render(painter, QRectF(target), self.viewport().rect())
        painter.end()


class _Curve:
    """A spectrum's line, and the band round it."""

    def __init__(self, plot: ThemedPlot) -> None:
        self.line = pg.PlotCurveItem(connect="finite", antialias=True)
        self._band = pg.PlotCurveItem(pen=None, fillLevel="enclosed")
        self._band.setZValue(-1)
        for item in (self._band, self.line):
            plot.getViewBox().addItem(item, ignoreBounds=True)

    def style(self, colour: QColor, dash: int) -> None:
        self.line.setPen(pg.mkPen(colour, width=1.5, style=_DASHES[dash % len(_DASHES)]))
        self._band.setBrush(colour.red(), colour.green(), colour.blue(), 45)

    def draw(self, spectrum: Spectrum | None, band: bool = True) -> None:
        self.line.setVisible(spectrum is not None)
        self._band.setVisible(band and spectrum is not None and spectrum.spread is not None)
        if spectrum is None:
            return
        x, y = spectrum.axis, spectrum.values
        self.line.setData(x, y, connect="finite")
        if band and spectrum.spread is not None:
            known = np.isfinite(y + spectrum.spread)
            x, y, spread = x[known], y[known], spectrum.spread[known]
            self._band.setData(np.r_[x, x[::-1]], np.r_[y + spread, (y - spread)[::-1]])


class SpectrumPlot(ThemedPlot):
    """The ranges stay fixed while hovering, which makes a redraw five times faster."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._traces: Sequence[Trace] = ()
        self._hover_names: Sequence[str] = ()
        self.curves: list[_Curve] = []
        self.hover_curves: list[_Curve] = []
        self._legend: Any = None
        super().__init__(viewer)
        self._legend = self.addLegend(offset=(-5, 5), verticalSpacing=-4, labelTextSize="8pt")
        self.marker = pg.InfiniteLine(movable=True)
        self.marker.setZValue(-2)
        self.addItem(self.marker, ignoreBounds=True)
        self.disableAutoRange()
        self.follow_theme()

    def follow_theme(self, _: Any = None) -> None:
        super().follow_theme()
        if self._legend is not None:
            self.marker.setPen(pg.mkPen(*self.ink.getRgb()[:3], 110))
            self._legend.setLabelTextColor(self.ink)
            self.show_traces(self._traces, self._hover_names)

    def show_traces(self, traces: Sequence[Trace], hover_names: Sequence[str]) -> None:
        """`hover_names` are the cubes that `hover` will be given spectra of."""
        self._traces, self._hover_names = traces, hover_names
        lines = [
            (spectrum, self._legible(trace.colour), 1 if trace.imported else dash)
            for trace in traces
            for dash, spectrum in enumerate((trace.spectrum, *trace.others))
        ]
        self.curves += [_Curve(self) for _ in lines[len(self.curves) :]]
        self.hover_curves += [_Curve(self) for _ in hover_names[len(self.hover_curves) :]]
        self._legend.clear()
        for dash, (curve, name) in enumerate(zip(self.hover_curves, hover_names, strict=False)):
            curve.style(self.ink, dash)
            self._name(curve, name)
        few = len(traces) <= _MOST_NAMED
        named = [trace.spectrum for trace in traces] if few else []
        for curve, (spectrum, colour, dash) in zip(self.curves, lines, strict=False):
            curve.style(colour, dash)
            curve.draw(spectrum, band=few and not dash)
            if spectrum in named:
                self._name(curve, spectrum.name)
        for curve in (*self.curves[len(lines) :], *self.hover_curves):
            curve.draw(None)

    def hover(self, spectra: Sequence[Spectrum | None]) -> None:
        for dash, (curve, spectrum) in enumerate(zip(self.hover_curves, spectra, strict=False)):
            curve.draw(spectrum, band=not dash)
        peaks = [np.fmax.reduce(each.values) for each in spectra if each]
        low, high = self.getViewBox().viewRange()[1]
        if peaks and high < np.fmax.reduce(peaks) < np.inf:
            self.setYRange(low, low + 1.15 * (np.fmax.reduce(peaks) - low), padding=0)

    def fit(self, spectra: Sequence[Spectrum], top: float) -> None:
        """Set the ranges to hold these spectra, and values from 0 to `top`."""
        tops = [each.values + each.spread for each in spectra if each.spread is not None]
        values = np.concatenate([[0.0, top], *(each.values for each in spectra), *tops])
        values = values[np.isfinite(values)]
        self.setYRange(values.min(), values.max() or 1.0, padding=0.06)
        if spectra:
            axis = np.concatenate([each.axis for each in spectra])
            self.setXRange(axis.min(), axis.max(), padding=0.02)

    def _name(self, curve: _Curve, name: str) -> None:
        sample = pg.PlotCurveItem(pen=curve.line.opts["pen"])
        self._legend.addItem(sample, html.escape(name if len(name) < 36 else f"{name[:34]}…"))

    def _legible(self, colour: Colour) -> QColor:
        shade = QColor.fromRgbF(*colour)
        apart = np.abs(np.subtract(shade.getRgb(), self.paper.getRgb())).max()
        return shade if apart > 50 else self.ink
