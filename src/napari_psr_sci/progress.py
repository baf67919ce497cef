"""Long work as a generator of its progress."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

from napari_psr_sci.core.cube import Cube

T = TypeVar("T")
E = TypeVar("E")


@dataclass(frozen=True)
class Progress:
    """How far some work has come. A ``progress`` callback is given one after each step.

    Parameters
    ----------
    fraction : float
        The share of the work that is done, 0 to 1.
    message : str
        What is being done, in a few words.
    preview : callable, optional
        Makes the ``(band, y, x)`` `Cube` as it stands, in the snapshot's units. Call it before
        the work goes on, or not at all.
    settled : bool, default False
        Whether the preview is a ``(frame, band, y, x)`` stack whose finished frames are final.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> capture, events = psr.simulate(np.ones((28, 32, 32))), []
    >>> result = psr.reconstruct(capture, quality="fast", progress=events.append)
    >>> events[-1].message.startswith("Predicting"), 0 < events[-1].fraction <= 1
    (True, True)
    """

    fraction: float
    message: str
    preview: Callable[[], Cube] | None = None
    settled: bool = False

    def within(self, start: float, end: float) -> Progress:
        """As an event of a larger job, of which this one's job is the part from start to end."""
        return replace(self, fraction=start + (end - start) * self.fraction)

    def of_item(self, label: str, index: int, count: int) -> Progress:
        """As an event of a job on several frames or files. One item's preview is not the job's."""
        event = Progress(self.fraction, f"{label}: {self.message}")
        return event.within(index / count, (index + 1) / count)

    def previewing(self, change: Callable[[Cube], Cube]) -> Progress:
        """With its preview, if it has one, passed through `change`."""
        preview = self.preview
        return replace(self, preview=preview and (lambda: change(preview())))


Job: TypeAlias = Generator[Progress, None, T]
"""Work that yields its progress, can be dropped at any yield, and returns a result."""


def finish(job: Job[T], on_progress: Callable[[Progress], object] | None = None) -> T:
    """Run a job to its end."""
    while True:
        try:
            event = next(job)
        except StopIteration as end:
            result: T = end.value
            return result
        if on_progress:
            on_progress(event)


def last_of(steps: Iterable[T], message: str) -> Job[T]:
    """An iteration as a job that returns its last item. Whoever runs it counts the fraction."""
    for item in steps:  # noqa: B007
        yield Progress(0.0, message)
    return item


def relay(job: Job[T], change: Callable[[Progress], E]) -> Generator[E, None, T]:
    """Run a job within another, passing its events through `change`."""
    try:
        while True:
            yield change(next(job))
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        job.close()
