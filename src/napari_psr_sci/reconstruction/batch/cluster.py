"""A batch on a dask cluster."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari_psr_sci import io
from napari_psr_sci.errors import InputError
from napari_psr_sci.progress import Job, Progress, finish
from napari_psr_sci.reconstruction import memory
from napari_psr_sci.reconstruction.batch.disk import DiskError
from napari_psr_sci.reconstruction.batch.groups import Group
from napari_psr_sci.reconstruction.batch.summary import Summary
from napari_psr_sci.reconstruction.batch.task import Shared, Task
from napari_psr_sci.reconstruction.inputs import as_guide

_POLL_SECONDS, _FETCH_SECONDS = 0.25, 15.0
_WORKERLESS_SECONDS = 60.0
"""How long to wait for another worker once the last one has gone."""
_RERUN = "Run the same command again to finish."


class ClusterError(InputError):
    """The cluster can do no more work."""


def make(groups: Sequence[Group], summary: Summary, address: str) -> Job[None]:
    """One worker settles a group's geometry, and then all of them share its files out."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A cluster needs dask: pip install "napari-psr-sci[cluster]"') from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a dask scheduler at {address} ({error}).") from None
    with client:
        pending, ours = {}, memory.owns_process()
        try:
            for group in groups:
                shared = client.submit(partial(_settle, group), pure=False)
                for task in group.todo:
                    pending[client.submit(partial(_make, task), shared, ours, pure=False)] = task
        except Exception as error:
            raise ClusterError(f"The scheduler took no more work ({error}). {_RERUN}") from error
        yield from _collect(client, pending, summary)


def _collect(client: Any, pending: dict[Any, Task], summary: Summary) -> Job[None]:
    from distributed import KilledWorker

    count, worker_seen = len(pending), None
    lost = ClusterError(f"The connection to the dask scheduler was lost. {_RERUN}")
    while pending:
        # Dask cancels what a lost scheduler held, and a cancelled future has no exception.
        for future in [each for each in pending if each.status in ("finished", "error")]:
            try:
                error = future.exception(_FETCH_SECONDS)
                # Without a limit, this would wait for ever for a worker that has just died.
                fetch = partial(client.gather, future, asynchronous=True)
                warnings = [] if error else client.sync(fetch, callback_timeout=_FETCH_SECONDS)
            except Exception:
                break
            if isinstance(error, DiskError):
                raise error
            if isinstance(error, KilledWorker):
                error = InputError("Each worker that tried it died, perhaps for lack of memory.")
            if error:
                summary.fail(pending.pop(future), error)
            else:
                summary.wrote(pending.pop(future), warnings)
        if not pending:
            return
        if client.status != "running" or any(each.cancelled() for each in pending):
            raise lost
        try:
            workers = client.nthreads()
        except Exception as error:
            raise lost from error
        # A queueing system may take any time to start the first worker.
        if workers:
            worker_seen = time.monotonic()
        elif worker_seen and time.monotonic() - worker_seen > _WORKERLESS_SECONDS:
            raise ClusterError(f"The cluster has lost all its workers. {_RERUN}")
        done, waiting = count - len(pending), "" if workers else "; waiting for a worker"
        yield Progress(done / count, f"{done} of {count} done{waiting}")
        time.sleep(_POLL_SECONDS)


def _settle(group: Group) -> Shared:
    return finish(group.settle())


def _make(task: Task, shared: Shared, ours: bool) -> list[str]:
    memory.own_process(ours)
    # A worker that died on this file may have left a draft.
    io.discard_drafts(task.output)
    return finish(replace(task, shared=shared).carry_out()).warnings


def anchored(task: Task) -> Task:
    """The task with absolute paths, since the workers do not share our working folder."""

    def absolute(value: Any) -> Any:
        is_path = isinstance(value, str | os.PathLike)
        return str(Path(value).expanduser().absolute()) if is_path else value

    inputs, model = task.inputs, task.inputs.settings.model
    if model and Path(model).expanduser().exists():
        inputs = replace(inputs, settings=replace(inputs.settings, model=absolute(model)))
    if guide := as_guide(inputs.guide):
        inputs = replace(inputs, guide=replace(guide, image=absolute(guide.image)))
    spectra = absolute(inputs.settings.spectra)
    inputs = replace(inputs, settings=replace(inputs.settings, spectra=spectra))
    names = "mask", "profile", "refine", "dark", "flat"
    inputs = replace(inputs, **{name: absolute(getattr(inputs, name)) for name in names})
    return Task(absolute(task.snapshot), task.output.absolute(), inputs, task.region)
