"""Make the pictures of the README and the tutorial. It needs a screen of 1400 x 1000 or more.

python docs/screenshots.py
"""

import re
from pathlib import Path

import napari
import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from qtpy.QtCore import QEventLoop, QTimer
from scipy import ndimage

import napari_psr_sci as psr
from napari_psr_sci.analysis.colour import colour_picture
from napari_psr_sci.plugin.demo import open_demo

FOLDER, QUALITY = Path(__file__).parent / "images", 80
DYES = {"nucleus": 465, "cytoplasm": 520, "membrane": 625}


def settle(runner=None):
    while True:
        loop = QEventLoop()
        QTimer.singleShot(500, loop.quit)
        loop.exec()
        if not (runner and runner.busy):
            return


def press(button, runner):
    """The time that it took is left out of the report, as it is this computer's."""
    button.native.click()
    settle(runner)
    assert not runner.message.is_error, runner.message.value
    runner.message.say(re.sub(r"^Done in \S+ s", "Done", runner.message.value))


def new_viewer(height=800):
    viewer = napari.Viewer()
    viewer.window.resize(1400, height)
    settle()
    return viewer


def shoot(viewer, name):
    settle()
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    picture.save(FOLDER / f"{name}.webp", quality=QUALITY)


def mark(spectrum, places, radius):
    """Draw a named circle round each (y, x)."""
    cube = spectrum.choice.cube
    shapes = spectrum.regions.draw(cube)
    for centre in places.values():
        shapes.add_ellipses(np.array([centre, (radius, radius)]))
    shapes.selected_data = set()
    cube.viewer.layers.selection.active = cube.layer
    spectrum.refresh()
    for row, name in enumerate(places):
        spectrum.table.tree.topLevelItem(row).setText(0, name)
    spectrum.refresh()


def purest(cube, nm):
    """The place where the light is most nearly all at one wavelength, and bright."""
    data = ndimage.gaussian_filter(np.asarray(cube.current().data, float), (0, 2, 2))
    band = data[np.abs(cube.wavelengths - nm).argmin()]
    purity = band / (np.linalg.norm(data, axis=0) + 0.25 * band.max())
    return np.array(np.unravel_index(purity[8:-8, 8:-8].argmax(), np.subtract(band.shape, 16))) + 8


def cells():
    viewer = open_demo("cells", new_viewer())
    reconstruct, spectrum = viewer.window.dock_widgets.values()
    shoot(viewer, "snapshot")
    press(reconstruct.run_button, reconstruct.runner)
    mark(spectrum, {name: purest(spectrum.choice.cube, nm) for name, nm in DYES.items()}, 4)
    shoot(viewer, "regions")
    spectrum.tabs.setCurrentIndex(2)
    press(spectrum.unmix.unmix_button, spectrum.unmix.runner)
    shoot(viewer, "unmixed")


def stain():
    viewer = open_demo("stain", new_viewer())
    reconstruct, _ = viewer.window.dock_widgets.values()
    truth, cubes = viewer.layers["stain truth"].data, {}
    for title, guide in (("Snapshot alone", None), ("With guide", viewer.layers["stain guide"])):
        reconstruct.guide.value = guide
        press(reconstruct.run_button, reconstruct.runner)
        cube = reconstruct.result.cube
        cubes[f"{title}: {psr.compare(cube, truth).psnr:.1f} dB"] = cube
    cubes["Truth"] = truth
    # As one stack, they have one exposure.
    pictures = colour_picture(np.stack([*cubes.values()]), reconstruct.result.wavelengths)
    figure = Figure(figsize=(12, 4.3), dpi=100, layout="constrained")
    for axes, title, picture in zip(figure.subplots(1, 3), cubes, pictures, strict=True):
        axes.imshow(picture)
        axes.set_title(title, size=15)
        axes.set_axis_off()
    figure.savefig(FOLDER / "guided.webp", pil_kwargs={"quality": QUALITY})


if __name__ == "__main__":
    cells()
    stain()
