"""The line that says which device will be used, and why."""

from __future__ import annotations

from typing import Any

from napari.qt.threading import create_worker
from qtpy.QtCore import QEvent, QObject

from napari_psr_sci.errors import explain
from napari_psr_sci.plugin.controls import Choice, Message


class DeviceLine(QObject):  # type: ignore[misc]
    """Finding out imports torch, so it waits until the line is in view, and uses a worker."""

    def __init__(self, choice: Choice) -> None:
        self.message = Message()
        super().__init__(self.message.native)
        self._choice, self._asked = choice, False
        self.message.native.installEventFilter(self)
        choice.changed.connect(self._reset)
        self._reset()

    def eventFilter(self, _: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Paint and not self._asked:
            self._asked = True
            create_worker(_describe, self._choice.value, _connect={"returned": self._show})
        return False

    def _reset(self) -> None:
        self._asked = False
        self.message.say("Checking the device…")
        self.message.native.update()

    def _show(self, answer: tuple[str, str, bool]) -> None:
        name, text, faulty = answer
        if name == self._choice.value:
            self.message.say(text, error=faulty)


def _describe(name: str) -> tuple[str, str, bool]:
    try:
        from napari_psr_sci.physics.device import Device

        device = Device.find(name)
        return name, device.explanation(name), bool(device.faults)
    except Exception as error:
        return name, explain(error), True
