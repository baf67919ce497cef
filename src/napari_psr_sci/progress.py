"""Long work as a generator of its progress."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from napari_psr_sci.core.cube import Cube

T = TypeVar("T")
E = TypeVar("E")
P = TypeVar("P")


@dataclass(frozen=True)
class Progress:
    fraction: float
    message: str
    preview: Callable[[], Cube] | None = None
    """Makes the cube as it stands. Call it before asking for the next event, or not at all."""
    settled: bool = False
    """Whether the preview is a stack whose finished frames will not change."""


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


def relay(job: Generator[P, None, T], change: Callable[[P], E]) -> Generator[E, None, T]:
    """Run a job within another, passing its events through `change`."""
    try:
        while True:
            yield change(next(job))
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        job.close()
