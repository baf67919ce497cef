"""The snapshots of one folder and one mask, and the geometry and pattern that they share."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from napari_psr_sci import io
from napari_psr_sci.calibration.prepared import Prepared
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction import stack
from napari_psr_sci.reconstruction.batch import records
from napari_psr_sci.reconstruction.batch.pattern import with_pattern
from napari_psr_sci.reconstruction.batch.task import Shared, Task
from napari_psr_sci.reconstruction.ranking import Merit, merit, shortlist
from napari_psr_sci.reconstruction.warning_text import kind_of

_ENOUGH = 2
"""Snapshots that agree without a warning. One alone may be a stray from another setup."""


def group_key(task: Task, capture: Capture) -> str:
    """The same for the snapshots of one group."""
    folder = io.locate(task.snapshot)[0].absolute().parent
    instrument = records.describe_instrument(capture.instrument)
    return json.dumps([str(folder), capture.snapshot.shape[-2:], instrument])


class _Vote(NamedTuple):
    task: Task
    prepared: Prepared

    @property
    def warnings(self) -> list[str]:
        return self.prepared.warnings


@dataclass
class Group:
    todo: list[Task] = field(default_factory=list)
    _new: list[tuple[Task, Merit]] = field(default_factory=list)
    _made: list[tuple[Task, Merit]] = field(default_factory=list)
    _recorded: Shared | None = None
    _open: bool = False
    """Whether the geometry is left to the data."""

    def add(self, task: Task, capture: Capture) -> None:
        self._open = capture.instrument.geometry is None
        self._new.append((task, _merit(capture)))
        self.todo.append(task)

    def add_made(self, task: Task, capture: Capture, provenance: dict[str, Any]) -> None:
        """Note a cube that is already there: the new ones get its geometry."""
        if shared := provenance.get(records.SHARED):
            geometry = Geometry(
                tuple(shared["geometry"]["shifts"]), shared["geometry"]["direction"]
            )
            self._recorded = Shared(geometry, tuple(shared["doubts"]))
        self._made.append((task, _merit(capture)))

    def settle(self) -> Job[Shared]:
        """Snapshots whose cubes are there teach too, so that a resumed batch learns the same."""
        members = sorted([*self._made, *self._new], key=lambda member: member[0].snapshot)
        shared, calibrated = self._recorded or Shared(), None
        if len(members) < 2:
            return shared
        if self._open and not self._recorded:
            shared, calibrated = yield from self._elect()
            if calibrated is None:
                return shared
        best = [members[index][0] for index in shortlist([rank for _, rank in members])]
        return (yield from with_pattern(shared, best, calibrated)) if len(best) > 1 else shared

    def _elect(self) -> Job[tuple[Shared, Prepared | None]]:
        """The geometry, and the calibration that speaks best for it; none if every one fails."""
        votes = (yield from _vote(self._made)) or (yield from _vote(self._new))
        if not votes:
            return Shared(), None
        best, *others = sorted(votes, key=lambda each: _support(votes[each]), reverse=True)
        voter = min(votes[best], key=lambda vote: len(vote.warnings))
        doubts = yield from _doubts(voter, best)
        if others and _support(votes[others[0]]) == _support(votes[best]):
            doubts.append(
                f"The folder's snapshots disagree: {voter.task.name} has {best}, which is used, "
                f"but {votes[others[0]][0].task.name} has {others[0]}. Give the step, or keep "
                "each setup's snapshots in a folder of their own."
            )
        return Shared(best, tuple(doubts)), voter.prepared


def _vote(members: list[tuple[Task, Merit]]) -> Job[dict[Geometry, list[_Vote]]]:
    votes: dict[Geometry, list[_Vote]] = defaultdict(list)
    for index in shortlist([rank for _, rank in members]):
        task = members[index][0]
        if (prepared := (yield from _calibrate(task))) is None:
            continue
        votes[prepared.geometry].append(_Vote(task, prepared))
        if _support(votes[prepared.geometry])[0] == _ENOUGH:
            break
    return votes


def _calibrate(task: Task) -> Job[Prepared | None]:
    """None for a file that fails. It fails again in its turn, and is reported then."""

    def label(event: Progress) -> Progress:
        return Progress(0.0, f"Settling the geometry on {task.name}: {event.message}")

    try:
        capture, settings = task.read()
        return (yield from relay(stack.calibrate(task.shared.applied_to(capture), settings), label))
    except Exception:
        return None


def _support(votes: list[_Vote]) -> tuple[int, int]:
    return sum(not vote.warnings for vote in votes), len(votes)


def _doubts(vote: _Vote, geometry: Geometry) -> Job[list[str]]:
    """The warnings that stating the geometry would silence. The rest are the snapshot's own."""
    if not vote.warnings:
        return []
    again = yield from _calibrate(replace(vote.task, shared=Shared(geometry)))
    source = f"The folder's geometry comes from {vote.task.name}, where it is in doubt."
    kinds = {kind_of(warning) for warning in (again.warnings if again else ())}
    return [f"{source} {warning}" for warning in vote.warnings if kind_of(warning) not in kinds]


def _merit(capture: Capture) -> Merit:
    return max(map(merit, capture.snapshot.reshape(-1, *capture.snapshot.shape[-2:])))
