"""Make the pictures of the calibration tutorial. It needs a screen of 1400 x 1000 or more.

python docs/calibrating_pictures.py
"""

from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import QEventLoop, QTimer

PLUGIN, FOLDER = "napari-psr-sci", Path(__file__).parent / "images"
PATCHES = (96, 68), (96, 228), (138, 68), (222, 68)
"""(y, x) in the chart: a blue, a yellow-green, a red and a grey."""


def wait(runner=None):
    while True:
        loop = QEventLoop()
        QTimer.singleShot(500, loop.quit)
        loop.exec()
        if not (runner and runner.busy):
            return


def run(widget):
    widget.run_button.native.click()
    wait(widget.runner)


def save(name):
    wait()
    viewer.fit_to_view()
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False))
    picture.convert("RGB").save(FOLDER / f"{name}.webp", quality=88)


viewer = napari.Viewer()
viewer.window.resize(1400, 980)
viewer.open_sample(PLUGIN, "rig")
dock, calibrate = viewer.window.add_plugin_dock_widget(PLUGIN, "Calibrate")
run(calibrate)
save("calibrate")

dock.hide()
reconstruct = viewer.window.add_plugin_dock_widget(PLUGIN, "Reconstruct")[1]
reconstruct.ratio.value = "reflectance"
run(reconstruct)
viewer.layers["rig outline"].visible = False
spectrum = viewer.window.add_plugin_dock_widget(PLUGIN, "Spectrum")[1]
cube = spectrum.choice.cube
shapes = spectrum.regions.draw(cube)
for centre in PATCHES:
    shapes.add_ellipses(np.array([centre, (10, 10)]))
shapes.selected_data = set()
viewer.layers.selection.active = cube.layer
save("calibrated-reflectance")
