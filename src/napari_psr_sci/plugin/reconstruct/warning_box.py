"""The box that shows why a cube may be wrong."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QSize
from qtpy.QtWidgets import QSizePolicy, QTextEdit

from napari_psr_sci.plugin.layer_data import record_of
from napari_psr_sci.reconstruction.warning_text import under_names

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Layer

_STYLE = "QTextEdit { background: #ffe08a; color: #241a00; border: 2px solid #e59400; padding: 0; }"
_MOST_OF_WINDOW = 0.3


class WarningBox(QTextEdit):  # type: ignore[misc]
    """The warnings of the cube that was last selected, or of a batch; hidden if there are none.

    It is as tall as its text, up to a share of the window, and scrolls beyond that.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__(readOnly=True, styleSheet=_STYLE)
        self._viewer = viewer
        self._layer: Layer | None = None
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.document().documentLayout().documentSizeChanged.connect(self.updateGeometry)
        self.hide()
        viewer.layers.selection.events.active.connect(self.follow_selection)
        viewer.layers.events.removed.connect(self._on_removed)

    def tell(self, warnings: Mapping[str, Sequence[str]]) -> None:
        """Show each list of warnings under its name, in place of what was there."""
        lines, self._layer = under_names(warnings), None
        self.setPlainText("\n".join(lines))
        self.setVisible(bool(lines))

    def clear(self) -> None:
        self.tell({})

    def follow_selection(self) -> None:
        """A saved cube brings its warnings back too. Only other warnings oust a batch's."""
        layer = self._viewer.layers.selection.active
        provenance = record_of(layer.metadata).get("provenance") if layer else None
        if provenance and (provenance.get("warnings") or self._layer is not None):
            self.tell({layer.name: provenance.get("warnings") or []})
            self._layer = layer

    def sizeHint(self) -> QSize:
        text = self.document().size().height() + 2 * self.frameWidth() + 2
        return QSize(0, round(min(text, _MOST_OF_WINDOW * self.window().height())))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 0)

    def _on_removed(self, event: Any) -> None:
        if event.value is self._layer:
            self.clear()
