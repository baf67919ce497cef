"""How quickly the Spectrum widget answers on a 2048 x 2048 x 28 cube. It needs a screen.

python benchmarks/interaction.py
"""

import napari
import numpy as np
from qtpy.QtWidgets import QApplication
from timing import dock, times
from validation import heading, row

SIDE, BANDS = 2048, 28


def milliseconds(action, repeats):
    return 1000 * np.quantile(times(action, repeats), [0.5, 1])


def hover():
    widget.hover((0, *rng.uniform(0, SIDE - 1, 2)))


def hover_and_paint():
    hover()
    widget.plot.grab()


def measure():
    widget.regions.forget()
    widget.refresh()


rng, viewer = np.random.default_rng(0), napari.Viewer()
cube = rng.random((BANDS, SIDE, SIDE), np.float32)
viewer.add_image(cube, metadata={"wavelengths": np.linspace(450, 650, BANDS)})
widget = dock(viewer, "Spectrum")
QApplication.processEvents()

hover()
assert widget.plot.hover_curves[0].line.isVisible()
heading("milliseconds", ("median", "worst"))
row("hover", milliseconds(hover, 300), ".2f", mean=False)
row("hover, with the plot's repaint", milliseconds(hover_and_paint, 300), ".2f", mean=False)
y, x = np.indices((SIDE, SIDE))
viewer.add_labels(1 + y * 25 // SIDE * 40 + x * 40 // SIDE)
row("spectra of 1,000 labels that fill the image", milliseconds(measure, 5), ".0f", mean=False)
row("hover with those plotted, with repaint", milliseconds(hover_and_paint, 99), ".2f", mean=False)
