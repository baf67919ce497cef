"""How quickly a saved result reopens, and the Spectrum widget answers. It needs a screen.

python benchmarks/interaction.py
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import napari
import numpy as np
from qtpy.QtWidgets import QApplication
from timing import dock, times
from validation import heading, row

from napari_psr_sci import Cube, analysis, io
from napari_psr_sci.plugin.display import remove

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


def reopen(path):
    began = time.perf_counter()
    viewer.open(path, plugin="napari-psr-sci")
    seconds = time.perf_counter() - began
    for layer in list(viewer.layers):
        remove(viewer, layer)
    return seconds


rng, viewer = np.random.default_rng(0), napari.Viewer()
values, labels = rng.random((BANDS, 660, 660), np.float32), np.indices((660, 660))[0] // 200
saved = Cube(values, np.linspace(450, 650, BANDS), interval=values / 10, uncertainty=values[0])
dyes = analysis.region_spectra(saved, labels)
work = io.Work(saved, analysis.label_regions(labels), dyes, analysis.abundance_maps(saved, dyes))
heading("seconds to reopen 660 x 660", ("first", "later"))
with TemporaryDirectory() as folder:
    io.write_cube(alone := Path(folder, "cube.ome.tif"), saved)
    io.write_work(worked := Path(folder, "work.ome.tif"), work)
    for name, path in (("a result", alone), ("with regions and three abundances", worked)):
        first, *later = (reopen(path) for _ in range(4))
        row(name, [first, np.median(later)], ".2f", mean=False)

cube = rng.random((BANDS, SIDE, SIDE), np.float32)
viewer.add_image(cube, metadata={"wavelengths": np.linspace(450, 650, BANDS)})
widget = dock(viewer, "Spectrum")
QApplication.processEvents()

hover()
assert widget.plot.hover_curves[0].line.isVisible()
heading(f"milliseconds at {SIDE} x {SIDE}", ("median", "worst"))
row("hover", milliseconds(hover, 300), ".2f", mean=False)
row("hover, with the plot's repaint", milliseconds(hover_and_paint, 300), ".2f", mean=False)
y, x = np.indices((SIDE, SIDE))
viewer.add_labels(1 + y * 25 // SIDE * 40 + x * 40 // SIDE)
row("spectra of 1,000 labels that fill the image", milliseconds(measure, 5), ".0f", mean=False)
row("hover with those plotted, with repaint", milliseconds(hover_and_paint, 99), ".2f", mean=False)
