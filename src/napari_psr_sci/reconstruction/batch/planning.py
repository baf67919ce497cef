"""A batch from start to end: what there is to do, and who does it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_psr_sci import io
from napari_psr_sci.core.region import Region
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.reconstruction.batch import cluster, disk, local, records
from napari_psr_sci.reconstruction.batch.groups import Group, group_key
from napari_psr_sci.reconstruction.batch.guides import guide_folder, with_guides
from napari_psr_sci.reconstruction.batch.listing import name_outputs
from napari_psr_sci.reconstruction.batch.summary import Summary
from napari_psr_sci.reconstruction.batch.task import Task
from napari_psr_sci.reconstruction.inputs import Inputs


@dataclass(frozen=True)
class BatchOptions:
    inputs: Inputs = field(default_factory=Inputs)
    region: Region | None = None
    suffix: str = ".ome.tif"
    overwrite: bool = False
    scheduler: str | None = None
    """The address of a dask scheduler; None to work on this computer."""


def run(sources: Sequence[str], folder: Path, options: BatchOptions) -> Job[Summary]:
    """Reconstruct files, and the files of folders, whose cubes `folder` does not hold yet."""
    guides = guide_folder(options.inputs, sources, folder)
    others = [*options.inputs.files, *map(str, guides.files if guides else ())]
    outputs = name_outputs(sources, folder, options.suffix, others)
    io.spare_inputs(outputs.values(), [*outputs, *others])
    # A mask or profile that cannot be read is one refusal, not one for each file.
    options.inputs.read()
    tasks = [Task(*pair, options.inputs, options.region) for pair in outputs.items()]
    summary = Summary()
    tasks = with_guides(tasks, guides, summary)
    if options.scheduler:
        tasks = [cluster.anchored(task) for task in tasks]
    groups = yield from _survey(tasks, options.overwrite, summary)
    todo = [task for group in groups for task in group.todo]
    if not todo:
        return summary
    disk.make_writable_folder(folder)
    io.discard_drafts(*outputs.values())
    try:
        if options.scheduler:
            yield from cluster.make(groups, summary, options.scheduler)
        else:
            yield from local.make(groups, summary)
    except (disk.DiskError, cluster.ClusterError) as error:
        summary.stop(todo, str(error))
    return summary


def _survey(tasks: list[Task], overwrite: bool, summary: Summary) -> Job[list[Group]]:
    """Read each file once, to see whether its cube is there and whose geometry it shares."""
    groups: dict[str, Group] = defaultdict(Group)
    for task in tasks:
        yield Progress(0.0, f"Reading {task.name}")
        try:
            capture, settings = task.read()
            request = records.describe_request(capture, settings, task.region)
            group = groups[group_key(task, capture)]
            if overwrite or not task.output.exists():
                group.add(task, capture)
                summary.note(*capture.describe_frames())
            elif record := records.check(task.output, request):
                group.add_made(task, capture, record)
                summary.skip(task, record["warnings"])
            else:
                summary.leave(task)
        except Exception as error:
            summary.fail(task, error)
    return [group for group in groups.values() if group.todo]
