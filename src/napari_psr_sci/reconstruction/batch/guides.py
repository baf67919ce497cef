"""Giving each snapshot of a batch its guide."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_psr_sci import io
from napari_psr_sci.errors import InputError
from napari_psr_sci.reconstruction.batch.summary import Summary
from napari_psr_sci.reconstruction.batch.task import Task
from napari_psr_sci.reconstruction.inputs import Inputs, as_guide
from napari_psr_sci.reconstruction.pairing import GuideFolder, path_of


def guide_folder(inputs: Inputs, sources: Sequence[str], output: Path) -> GuideFolder | None:
    """None unless the guide is a folder."""
    guide = as_guide(inputs.guide)
    folder = path_of(guide) if guide else None
    if folder is None or not folder.is_dir():
        return None
    if folder.resolve() == output.resolve():
        raise InputError("Write the cubes to another folder than the guides'.")
    paths = [io.locate(source)[0] for source in sources]
    shared = any(folder.samefile(path if path.is_dir() else path.parent) for path in paths)
    return GuideFolder(folder, among_snapshots=shared)


def with_guides(tasks: list[Task], guides: GuideFolder | None, summary: Summary) -> list[Task]:
    """A snapshot with no guide fails, so that the same batch makes its cube once it has one."""
    given = as_guide(tasks[0].inputs.guide)
    if given and not guides and len(tasks) > 1:
        raise InputError(
            "Several snapshots take a folder of guides, each with its snapshot's name."
        )
    if not (given and guides):
        return tasks
    paired, unpaired = [], set(guides.files)
    for task in tasks:
        snapshot = io.locate(task.snapshot)[0]
        unpaired.difference_update(guides.matches(snapshot))
        try:
            guide = replace(given, image=guides.guide_of(snapshot))
        except InputError as error:
            summary.fail(task, error)
        else:
            paired.append(replace(task, inputs=replace(task.inputs, guide=guide)))
    if unpaired:
        names = ", ".join(sorted(path.name for path in unpaired))
        summary.note(f"These guides pair with no snapshot: {names}.")
    return paired
