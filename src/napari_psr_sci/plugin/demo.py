"""A viewer with a sample open and the widgets docked."""

from __future__ import annotations

import napari
from qtpy.QtCore import Qt

from napari_psr_sci.datasets.examples import example_path
from napari_psr_sci.plugin.docking import PLUGIN, dock_spectrum

_LAYERS_WIDTH = 284
"""In pixels: the least in which napari's layer controls can be read."""


def open_demo(sample: str, viewer: napari.Viewer | None = None) -> napari.Viewer:
    # A wrong name or a failed download is reported before any window opens.
    example_path(sample)
    viewer = viewer or napari.Viewer()
    viewer.open_sample(PLUGIN, sample)
    viewer.window.add_plugin_dock_widget(PLUGIN, "Reconstruct")
    dock_spectrum(viewer, raised=False)
    _narrow_layer_docks(viewer)
    return viewer


def run_demo(sample: str) -> None:
    """Until the window is closed."""
    open_demo(sample)
    napari.run()


def _narrow_layer_docks(viewer: napari.Viewer) -> None:
    """At their own width, they leave the picture less than half of a small window."""
    docks = [viewer.window._qt_viewer.dockLayerControls, viewer.window._qt_viewer.dockLayerList]
    if (main := docks[0].parent()).width() < 5 * docks[0].width():
        docks[0].widget().setMinimumWidth(_LAYERS_WIDTH)
        main.resizeDocks(docks, [_LAYERS_WIDTH] * 2, Qt.Orientation.Horizontal)
