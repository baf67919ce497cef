"""Placing the Spectrum widget so that the picture keeps half the window."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QDockWidget

if TYPE_CHECKING:
    from napari.components import ViewerModel

PLUGIN = "napari-psr-sci"
_LAYOUT_MS = 100
_STACKED_FROM = 950
"""The window's height from which two widgets fit above each other."""
_SHARE = 0.215
"""Of the window's width."""


def dock_spectrum(viewer: ViewerModel, raised: bool = True) -> None:
    """Open the Spectrum widget at the right: under what is there, or in a low window as a tab.

    It comes to the front only once, so that the next run's report stays in sight.
    """
    if not hasattr(viewer, "window"):
        return
    widget = spectrum_widget(viewer)
    dock = _add(viewer) if widget is None else widget.parent()
    if raised and not dock.property("raised"):
        dock.setProperty("raised", True)
        QTimer.singleShot(0, dock.raise_)


def spectrum_widget(viewer: ViewerModel) -> Any:
    """The open one, or None."""
    widgets = viewer.window.dock_widgets.values() if hasattr(viewer, "window") else ()
    return next((each for each in widgets if type(each).__name__ == "SpectrumWidget"), None)


def _add(viewer: Any) -> QDockWidget:
    dock, _ = viewer.window.add_plugin_dock_widget(PLUGIN, "Spectrum")
    main, right = dock.parent(), Qt.DockWidgetArea.RightDockWidgetArea
    # napari would put it where it last was, which may be under the picture.
    main.addDockWidget(right, dock)
    others = [
        each
        for widget in viewer.window.dock_widgets.values()
        if (each := getattr(widget, "native", widget).parent()) is not dock
        and main.dockWidgetArea(each) == right
    ]
    if others and main.height() < _STACKED_FROM:
        main.tabifyDockWidget(others[0], dock)
        others[0].raise_()
        for each in (dock, *others):
            each.setWindowTitle(each.windowTitle().removesuffix(f" ({PLUGIN})"))

    def share_out() -> None:
        main.resizeDocks([dock], [round(_SHARE * main.width())], Qt.Orientation.Horizontal)
        main.layout().activate()
        if others and not main.tabifiedDockWidgets(dock):
            heights = [round(share * main.height()) for share in (0.37, 0.57)]
            main.resizeDocks([others[-1], dock], heights, Qt.Orientation.Vertical)
            main.layout().activate()
        viewer.fit_to_view(layers=[each for each in viewer.layers if each.visible] or None)

    # Sizes hold only once the layout has settled.
    settled = QTimer(dock, singleShot=True)
    settled.timeout.connect(share_out)
    settled.start(_LAYOUT_MS)
    return dock
