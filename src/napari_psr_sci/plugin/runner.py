"""Running a `Job` in a thread worker, with a progress bar, Cancel and a plain message."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from magicgui.widgets import ProgressBar, PushButton
from napari.qt.threading import create_worker
from qtpy.QtCore import QObject

from napari_psr_sci.errors import explain
from napari_psr_sci.plugin.controls import Message, form, row
from napari_psr_sci.progress import Job, Progress, relay

T = TypeVar("T")


@dataclass(frozen=True)
class _Failure:
    message: str


class Runner(QObject):  # type: ignore[misc]
    """One job at a time. It is a QObject so that its slots stop when its widget is destroyed."""

    def __init__(self, *triggers: Any) -> None:
        """`triggers` are the widgets that start jobs, and are disabled while one runs."""
        self.message = Message()
        self._bar = ProgressBar(min=0, max=1000)
        self.cancel_button = PushButton(text="Cancel")
        self._row = row(self._bar, self.cancel_button)
        self.widget = form(self._row, self.message, labels=False)
        super().__init__(self.widget.native)
        self._triggers = triggers
        self._worker: Any = None
        self._row.hide()
        self.cancel_button.clicked.connect(self.cancel)

    def disables(self, trigger: Any) -> None:
        self._triggers += (trigger,)

    @property
    def busy(self) -> bool:
        return self._worker is not None

    def start(
        self,
        make: Callable[[], Job[T]],
        done: Callable[[T], object],
        previewed: Callable[[Any], object] | None = None,
        stopped: Callable[[], object] | None = None,
        prepare_preview: Callable[[Progress], Any] = lambda _: None,
    ) -> None:
        """`make`, its job and `prepare_preview` run in the worker; the rest run in the window.

        `stopped` is called in place of `done` after a failure or Cancel.
        """
        if self.busy:
            return
        self._done, self._previewed, self._stopped = done, previewed, stopped
        self._outcome: Any = _Failure("")
        self._steps = _guarded(make, prepare_preview)

        def work() -> Generator[Any, None, Any]:
            return (yield from self._steps)

        self._worker = worker = create_worker(work, _start_thread=False)
        worker.yielded.connect(self._on_step)
        worker.returned.connect(self._on_return)
        worker.finished.connect(self._on_finish)
        self.destroyed.connect(worker.quit)
        self._show_busy(True)
        self.message.say("Starting")
        worker.start()

    def call(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Run a plain function."""

        def job() -> Job[T]:
            yield Progress(0.0, "Working")
            return work()

        self.start(job, done)

    def cancel(self) -> None:
        if self._worker:
            self._worker.quit()
            self.cancel_button.enabled = False
            self.message.say("Cancelling")

    def _on_step(self, step: tuple[Progress, Any]) -> None:
        event, preview = step
        if not self._worker.abort_requested:
            self._bar.value = round(1000 * event.fraction)
            self.message.say(event.message)
            if preview is not None and self._previewed:
                self._previewed(preview)

    def _on_return(self, outcome: Any) -> None:
        self._outcome = outcome

    def _on_finish(self) -> None:
        # A cancelled worker leaves its generator open, and with it all the tensors.
        self._steps.close()
        self.destroyed.disconnect(self._worker.quit)
        outcome, self._outcome, self._worker = self._outcome, None, None
        done, stopped = self._done, self._stopped
        self._show_busy(False)
        self.message.say("")
        with self.message.catching():
            if not isinstance(outcome, _Failure):
                done(outcome)
                return
            self.message.say(outcome.message or "Cancelled.", error=bool(outcome.message))
            if stopped:
                stopped()

    def _show_busy(self, busy: bool) -> None:
        self._bar.value, self.cancel_button.enabled, self._row.visible = 0, True, busy
        for trigger in self._triggers:
            trigger.enabled = not busy


def _guarded(
    make: Callable[[], Job[T]], prepare_preview: Callable[[Progress], Any]
) -> Generator[tuple[Progress, Any], None, T | _Failure]:
    """Errors are returned, because a worker swallows RuntimeErrors, and most of torch's are."""
    try:
        return (yield from relay(make(), lambda e: (replace(e, preview=None), prepare_preview(e))))
    except Exception as error:
        return _Failure(explain(error))
