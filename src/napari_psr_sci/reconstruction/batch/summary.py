"""What became of each file of a batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_psr_sci.errors import explain
from napari_psr_sci.reconstruction.batch.task import Task


@dataclass
class Summary:
    written: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    """Already there, from the same input and settings."""
    unchecked: list[Path] = field(default_factory=list)
    """There, but with no record of what they were made from."""
    failed: dict[str, str] = field(default_factory=dict)
    """Each snapshot that has no cube from this input and these settings, and why."""
    warnings: dict[str, list[str]] = field(default_factory=dict)
    """By the snapshot's name, for those that have any."""
    notes: dict[str, None] = field(default_factory=dict)
    """What was found and used, as an ordered set of sentences."""
    stopped: str = ""
    """Why the batch ended early."""

    def note(self, *sentences: str) -> None:
        self.notes.update(dict.fromkeys(filter(None, sentences)))

    def wrote(self, task: Task, warnings: list[str]) -> None:
        self.written.append(task.output)
        self._warn(task, warnings)

    def skip(self, task: Task, warnings: list[str]) -> None:
        self.skipped.append(task.output)
        self._warn(task, warnings)

    def leave(self, task: Task) -> None:
        self.unchecked.append(task.output)
        warning = (
            f"{task.output.name} does not record the input and settings that made it, and is "
            "left as it is. To be sure of it, overwrite it (--overwrite)."
        )
        self._warn(task, [warning])

    def fail(self, task: Task, error: BaseException) -> None:
        self.failed[task.snapshot] = explain(error)

    def stop(self, tasks: Sequence[Task], cause: str) -> None:
        """Every task that has no outcome yet fails."""
        self.stopped, written = cause, set(self.written)
        for task in tasks:
            if task.output not in written:
                self.failed.setdefault(task.snapshot, "Not made, because the batch stopped.")

    def lines(self) -> list[str]:
        """The notes, the failures by cause, and the counts."""
        causes = defaultdict(list)
        for snapshot, cause in sorted(self.failed.items()):
            causes[cause].append(Path(snapshot).name)
        counts = [f"{len(self.written)} written", f"{len(self.skipped)} already there"]
        counts += [f"{len(self.unchecked)} left unchecked"] * bool(self.unchecked)
        total = f"{', '.join(counts)}, {len(self.failed)} failed."
        if count := sum(map(len, self.warnings.values())):
            total += f" {_counted(count, 'warning')} in {_counted(len(self.warnings), 'file')}."
        failures = [f"{', '.join(names)}: {cause}" for cause, names in causes.items()]
        return [*self.notes, *failures, total]

    def _warn(self, task: Task, warnings: list[str]) -> None:
        if warnings:
            self.warnings[task.name] = warnings


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
