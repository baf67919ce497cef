"""Small controls that the widgets share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from magicgui.widgets import ComboBox, Container, Label, LineEdit, PushButton
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QFileDialog,
    QFrame,
    QLabel,
    QMessageBox,
    QScrollArea,
    QSlider,
    QWidget,
)
from superqt import QCollapsible

from napari_psr_sci.errors import InputError, explain

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Layer

TABLES = "Tables (*.csv *.tsv *.txt);;All files (*)"
_ERROR_STYLE = "border-left: 3px solid #e5484d; padding-left: 5px;"


class Message(Label):
    """Wrapped plain text, which is safe for layer and file names."""

    def __init__(self) -> None:
        super().__init__()
        self.native.setTextFormat(Qt.TextFormat.PlainText)
        self.native.setWordWrap(True)
        self.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        policy = self.native.sizePolicy()
        policy.setHorizontalPolicy(policy.Policy.Ignored)
        policy.setVerticalPolicy(policy.Policy.Preferred)
        self.native.setSizePolicy(policy)
        self.is_error = False
        self._standing = ""

    def say(self, text: str, error: bool = False) -> None:
        if error != self.is_error:
            self.native.setStyleSheet(_ERROR_STYLE if error else "")
        self.value, self.is_error = text, error
        if not error:
            self._standing = text

    def dismiss(self) -> None:
        """Take an error away, and bring back what it replaced."""
        if self.is_error:
            self.say(self._standing)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Show whatever goes wrong inside, in place of raising it."""
        try:
            yield
        except Exception as error:
            self.say(explain(error), error=True)

    def button(self, text: str, action: Callable[[], object], tooltip: str = "") -> PushButton:
        """A button whose failures appear here."""

        def press() -> None:
            self.dismiss()
            with self.catching():
                action()

        button = PushButton(text=text, tooltip=tooltip)
        button.clicked.connect(press)
        return button


class Choice(ComboBox):
    """A drop-down whose long entries do not widen the dock."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.native.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.native.setMinimumContentsLength(8)
        self.native.currentIndexChanged.connect(self._on_index)

    def _on_index(self, index: int) -> None:
        """magicgui says nothing when the entry that stands for None is chosen."""
        if index >= 0 and self.native.itemData(index) is None:
            self.changed.emit(None)


class LayerChoice(Choice):
    """The open layers that pass a test. With `none`, that text stands first, for no layer."""

    def __init__(
        self, viewer: ViewerModel, accepts: Callable[[Layer], bool], none: str = "", **options: Any
    ) -> None:
        def choices(_: ComboBox) -> list[tuple[str, Layer | None]]:
            layers = [(layer.name, layer) for layer in reversed(viewer.layers) if accepts(layer)]
            return [(none, None), *layers] if none else list(layers)

        super().__init__(choices=choices, **options)
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self.reset_choices)


def is_image(layer: Layer) -> bool:
    return hasattr(layer, "rgb")


def form(*widgets: Any, labels: bool = True) -> Container[Any]:
    container: Container[Any] = Container(labels=labels)
    container.extend(widgets)
    # magicgui lines labels up only after construction, and in a smaller font than napari's.
    for label in container.native.findChildren(QLabel) if labels else ():
        label.setMinimumWidth(round(1.15 * label.minimumWidth()))
    container.margins = (0, 0, 0, 0)
    return container


def row(*widgets: Any, label: str = "") -> Container[Any]:
    container: Container[Any] = Container(
        widgets=widgets, layout="horizontal", labels=False, label=label
    )
    container.margins = (0, 0, 0, 0)
    return container


def text_box(label: str, hint: str, tooltip: str = "") -> LineEdit:
    """`hint` shows while the box is empty."""
    box = LineEdit(label=label, tooltip=tooltip)
    box.native.setPlaceholderText(hint)
    return box


def numbers_in(box: LineEdit) -> list[float]:
    try:
        return [float(part) for part in box.value.replace(",", " ").replace(";", " ").split()]
    except ValueError:
        raise InputError(f"{box.label} takes numbers; got {box.value!r}.") from None


def number_in(box: LineEdit) -> float | None:
    """The one number in a box, with a decimal point or comma; None if the box is empty."""
    try:
        return float(box.value.replace(",", ".").strip(" %")) if box.value.strip() else None
    except ValueError:
        raise InputError(f"{box.label} takes a number; got {box.value!r}.") from None


def folded(title: str, content: Container[Any]) -> QCollapsible:
    fold = QCollapsible(title)
    fold.addWidget(content.native)
    for part in (fold, fold.content()):
        part.layout().setContentsMargins(0, 0, 0, 0)
    fold.collapse(animate=False)
    return fold


def scrolling(*parts: QWidget) -> QScrollArea:
    """A column that scrolls when the dock is too short for it."""
    column = form(labels=False).native
    for part in parts:
        column.layout().addWidget(part)
    column.layout().addStretch(1)
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidget(column)
    pass_wheel_on(column)
    return area


class _WheelFilter(QObject):  # type: ignore[misc]
    def eventFilter(self, control: QWidget, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Wheel:
            return False
        while control is not None and not isinstance(control, QScrollArea):
            control = control.parentWidget()
        if control is not None:
            QApplication.sendEvent(control.verticalScrollBar(), event)
        event.accept()
        return True


def pass_wheel_on(panel: QWidget) -> None:
    """Let the mouse wheel scroll a panel, and not change the menu or number under the pointer."""
    wheel = _WheelFilter(panel)
    for kind in (QComboBox, QAbstractSpinBox, QSlider):
        for control in panel.findChildren(kind):
            control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            control.installEventFilter(wheel)


def ask_to_open(parent: QWidget, title: str, kinds: str) -> str:
    """The chosen path; empty if there is none."""
    return str(QFileDialog.getOpenFileName(parent, title, "", kinds)[0])


def ask_to_save(parent: QWidget, title: str, kinds: dict[str, str]) -> str:
    """The chosen path, ending in one of the suffixes of `kinds`; empty if there is none."""
    filters = {f"{name} (*{suffix})": suffix for suffix, name in kinds.items()}
    path, kind = QFileDialog.getSaveFileName(parent, title, "", ";;".join(filters))
    if not path or path.lower().endswith(tuple(kinds)):
        return str(path)
    # The dialog asked about overwriting only the name as it was typed.
    path += filters.get(kind, next(iter(kinds)))
    if Path(path).exists():
        answer = QMessageBox.question(parent, title, "A file of that name exists. Replace it?")
        return str(path) if answer == QMessageBox.StandardButton.Yes else ""
    return str(path)
