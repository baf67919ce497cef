"""Make the pictures of the README and the tutorial. It needs a screen of 1400 x 900 or more.

python docs/screenshots.py
"""

from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import QEventLoop, QTimer
from scipy import ndimage

from napari_psr_sci.plugin.demo import open_demo

FOLDER = Path(__file__).parent / "images"


def settle(runner=None):
    loop = QEventLoop()
    QTimer.singleShot(400, loop.quit)
    loop.exec()
    if runner and runner.busy:
        settle(runner)


def press(button, runner):
    button.native.click()
    settle(runner)


def shoot(name):
    settle()
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    picture.save(FOLDER / f"{name}.webp", quality=88)


def purest(cube, nm):
    """The place where the light is most nearly all at one wavelength, and bright."""
    data = ndimage.gaussian_filter(np.asarray(cube.current().data, float), (0, 2, 2))
    band = data[np.abs(cube.wavelengths - nm).argmin()]
    purity = band / (np.linalg.norm(data, axis=0) + 0.25 * band.max())
    return np.array(np.unravel_index(purity[8:-8, 8:-8].argmax(), np.subtract(band.shape, 16))) + 8


def mark(peaks, radius):
    cube = spectrum.choice.cube
    shapes = spectrum.regions.draw(cube)
    for nm in peaks:
        shapes.add_ellipses(np.array([purest(cube, nm), (radius, radius)]))
    shapes.selected_data = set()
    viewer.layers.selection.active = cube.layer
    settle()


def unmix():
    spectrum.tabs.setCurrentIndex(2)
    press(spectrum.unmix.unmix_button, spectrum.unmix.runner)


FOLDER.mkdir(exist_ok=True)
viewer = napari.Viewer()
viewer.window.resize(1400, 900)
open_demo("cells", viewer)
reconstruct, spectrum = viewer.window.dock_widgets.values()
shoot("snapshot")
press(reconstruct.run_button, reconstruct.runner)
mark((465, 520, 625), radius=4)
shoot("regions")
unmix()
shoot("unmixed")
