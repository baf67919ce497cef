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
    fraction: float
    message: str
    preview: Callable[[], Cube] | None = None
    """Makes the cube as it stands. Call it before asking for the next event, or not at all."""
    settled: bool = False
    """Whether the preview is a stack whose finished frames will not change."""

    def within(self, start: float, end: float) -> Progress:
        """As an event of a larger job, of which this one's job is the part from start to end."""
        return replace(self, fraction=start + (end - start) * self.fraction)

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
