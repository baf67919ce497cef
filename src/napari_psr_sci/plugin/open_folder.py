"""File > IO Utilities > Open a folder of bands.

A reader that took folders would make napari ask which reader to use for every folder.
"""

from __future__ import annotations

import napari
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_psr_sci.plugin.reader import read


def open_folder() -> None:
    viewer = napari.current_viewer()
    folder = QFileDialog.getExistingDirectory(QApplication.activeWindow(), "Open a folder of bands")
    if viewer and folder:
        for data, options, _ in read(folder):
            viewer.add_image(data, **options)
