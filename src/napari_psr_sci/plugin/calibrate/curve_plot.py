"""The dispersion curve with its lines, above how far they miss it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyqtgraph as pg

from napari_psr_sci.plugin.spectrum.plot import ThemedPlot

if TYPE_CHECKING:
    from napari.components import ViewerModel

    from napari_psr_sci.calibration.rig.curve import Curve

_CURVE, _LINES, _BAND = "#56b4e9", "#e69f00", "#56b4e950"


class CurvePlots:
    def __init__(self, viewer: ViewerModel) -> None:
        self.curve, self.residuals = self.plots = ThemedPlot(viewer), ThemedPlot(viewer)
        self.curve.setLabels(left="shift (px)")
        self.residuals.setLabels(left="residual (nm)", bottom="wavelength (nm)")
        self.residuals.setToolTip("The shaded band is the wavelengths' standard error.")
        for plot in self.plots:
            plot.setFixedHeight(140)
            plot.getAxis("left").setWidth(48)
        self.clear()

    def clear(self) -> None:
        for plot in self.plots:
            plot.clear()
            plot.hide()

    def draw(self, curve: Curve, span: float) -> None:
        """Over the bands, which are at shifts from 0 to `span`, and any line beyond them."""
        self.clear()
        ends = 0, span, *curve.positions
        shifts = np.linspace(min(ends), max(ends), 100)
        nm, error = curve.wavelengths(shifts), curve.uncertainty(shifts)
        self.curve.plot(nm, shifts, pen=pg.mkPen(_CURVE, width=2), antialias=True)
        limits = (pg.PlotDataItem(nm, sign * error) for sign in (-1, 1))
        self.residuals.addItem(pg.FillBetweenItem(*limits, brush=_BAND))
        for plot, values in zip(self.plots, (curve.positions, curve.residuals), strict=True):
            plot.addItem(pg.ScatterPlotItem(curve.lines, values, size=8, pen=None, brush=_LINES))
            plot.setXRange(nm[0], nm[-1])
            plot.show()
