"""A viewer with a sample open and the widgets docked."""

from __future__ import annotations

import napari
from qtpy.QtCore import Qt, QTimer

from napari_psr_sci.datasets.examples import example_path
from napari_psr_sci.plugin.docking import PLUGIN, dock_spectrum

_SMALL_WINDOW = 1600
_LAYERS_WIDTH = 284
"""In pixels: the least in which napari's layer controls can be read."""


def open_demo(sample: str, viewer: napari.Viewer | None = None) -> napari.Viewer:
    # A wrong name or a failed download is reported before any window opens.
    example_path(sample)
    viewer = viewer or napari.Viewer()
    viewer.open_sample(PLUGIN, sample)
    viewer.window.add_plugin_dock_widget(PLUGIN, "Reconstruct")
    _narrow_layer_docks(viewer)
    dock_spectrum(viewer, raised=False)
    return viewer


def run_demo(sample: str) -> None:
    """Until the window is closed."""
    open_demo(sample)
    napari.run()


def _narrow_layer_docks(viewer: napari.Viewer) -> None:
    """At their own width, they leave the picture less than half of a small window."""
    docks = [viewer.window._qt_viewer.dockLayerControls, viewer.window._qt_viewer.dockLayerList]
    main = docks[0].parent()
    if main.width() < _SMALL_WINDOW:
        docks[0].widget().setMinimumWidth(_LAYERS_WIDTH)
        # The new minimum holds only once the layout has settled.
        settled = QTimer(main, singleShot=True)
        widths = [_LAYERS_WIDTH] * 2
        settled.timeout.connect(lambda: main.resizeDocks(docks, widths, Qt.Orientation.Horizontal))
        settled.start(50)
