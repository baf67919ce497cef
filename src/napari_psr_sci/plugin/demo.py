"""A viewer with a sample open and the widgets docked."""

from __future__ import annotations

import napari

from napari_psr_sci.datasets.examples import example_path
from napari_psr_sci.plugin.docking import PLUGIN, dock_spectrum


def open_demo(sample: str, viewer: napari.Viewer | None = None) -> napari.Viewer:
    # A wrong name or a failed download is reported before any window opens.
    example_path(sample)
    viewer = viewer or napari.Viewer()
    viewer.open_sample(PLUGIN, sample)
    viewer.window.add_plugin_dock_widget(PLUGIN, "Reconstruct")
    dock_spectrum(viewer, raised=False)
    return viewer


def run_demo(sample: str) -> None:
    """Until the window is closed."""
    open_demo(sample)
    napari.run()
