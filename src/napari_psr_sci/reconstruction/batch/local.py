"""A batch on this computer."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction.batch.disk import DiskError
from napari_psr_sci.reconstruction.batch.groups import Group
from napari_psr_sci.reconstruction.batch.summary import Summary
from napari_psr_sci.reconstruction.batch.task import Task


def make(groups: Sequence[Group], summary: Summary) -> Job[None]:
    """The next file is read, and the last one written, while one is computed."""

    def write(task: Task, result: Reconstruction) -> None:
        try:
            task.write(result)
        except DiskError:
            raise
        except Exception as error:
            summary.fail(task, error)
        else:
            summary.wrote(task, result.warnings)

    def label(done: int, task: Task, event: Progress) -> Progress:
        if writing and writing.done():
            writing.result()
        return event.of_item(task.name, done, len(tasks))

    tasks = []
    for group in groups:
        shared = yield from group.settle()
        summary.note(shared.note)
        tasks += [replace(task, shared=shared) for task in group.todo]
    writing: Future[None] | None = None
    with ThreadPoolExecutor(2) as pool:
        reading = [pool.submit(tasks[0].read)]
        for done, task in enumerate(tasks):
            reading += [pool.submit(each.read) for each in tasks[done + 1 : done + 2]]
            try:
                job = task.reconstruct(*reading.pop(0).result())
                result = yield from relay(job, partial(label, done, task))
            except DiskError:
                raise
            except Exception as error:
                summary.fail(task, error)
                continue
            if writing:
                writing.result()
            writing = pool.submit(write, task, result)
    if writing:
        writing.result()
