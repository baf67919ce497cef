"""Many snapshot files to many cube files, on this computer or on a dask cluster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from napari_psr_sci import io
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError, explain
from napari_psr_sci.progress import Job, Progress, finish, relay
from napari_psr_sci.reconstruction import memory, stack
from napari_psr_sci.reconstruction.inputs import Inputs, gather
from napari_psr_sci.settings import Settings

_NOT_SNAPSHOTS = ("mask", "mask_3d_shift", "dark", "flat")


@dataclass(frozen=True)
class BatchOptions:
    """What is done to each snapshot."""

    inputs: Inputs
    region: Region | None = None

    def read(self, snapshot: str, output: Path) -> tuple[Capture, Settings]:
        capture, settings = gather(snapshot, self.inputs)
        io.check_output(output, io.CUBE_SUFFIXES, [capture.mask_file], overwrite=True)
        if capture.snapshot.ndim == 3 and output.suffix.lower() == ".hdr":
            raise InputError("ENVI holds one cube, not a stack. Write .ome.tif, .mat or .npy.")
        return capture, settings

    def carry_out(self, snapshot: str, output: Path) -> Job[list[str]]:
        """Read, reconstruct and write one. Returns its report."""
        result = yield from stack.run(*self.read(snapshot, output), self.region)
        _write(output, result)
        return result.report


@dataclass
class Summary:
    written: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """Each snapshot that failed, and why."""

    def lines(self) -> list[str]:
        counts = f"{len(self.written)} written, {len(self.skipped)} already there"
        failures = [f"{Path(name).name}: {cause}" for name, cause in self.failed.items()]
        return [*failures, f"{counts}, {len(self.failed)} failed."]


def run(
    sources: Sequence[str],
    folder: Path,
    order: BatchOptions,
    suffix: str = ".ome.tif",
    overwrite: bool = False,
    scheduler: str | None = None,
) -> Job[Summary]:
    """Reconstruct files, and the files of folders, whose cubes `folder` does not hold yet."""
    outputs, summary = _outputs(sources, folder, order, suffix), Summary()
    folder.mkdir(parents=True, exist_ok=True)
    io.discard_drafts(*outputs.values())
    there = [output for output in outputs.values() if output.exists()]
    io.spare_inputs(there, [*outputs, *order.inputs.files])
    summary.skipped = [] if overwrite else there
    skipped = set(summary.skipped)
    todo = {snapshot: output for snapshot, output in outputs.items() if output not in skipped}
    yield from (
        _on_cluster(todo, order, summary, scheduler) if scheduler else _here(todo, order, summary)
    )
    return summary


def _here(todo: dict[str, Path], order: BatchOptions, summary: Summary) -> Iterator[Progress]:
    """The next file is read, and the last one written, while one is computed."""

    def note(snapshot: str, writing: Future[None]) -> None:
        _note(summary, snapshot, todo[snapshot], writing.exception())

    items, writing = list(todo.items()), None
    with ThreadPoolExecutor(2) as pool, memory.reused():
        reading = [pool.submit(order.read, *item) for item in items[:1]]
        for index, (snapshot, output) in enumerate(items):
            reading += [pool.submit(order.read, *item) for item in items[index + 1 : index + 2]]
            label = partial(_within, index, len(items), Path(snapshot).name)
            try:
                result = yield from relay(stack.run(*reading.pop(0).result(), order.region), label)
            except Exception as error:
                _note(summary, snapshot, output, error)
                continue
            if writing:
                writing.exception()
            writing = pool.submit(_write, output, result)
            writing.add_done_callback(partial(note, snapshot))


def _on_cluster(
    todo: dict[str, Path], order: BatchOptions, summary: Summary, scheduler: str
) -> Iterator[Progress]:
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError('A cluster needs dask: pip install "napari-psr-sci[cluster]"') from None
    with Client(scheduler) as client:
        # The workers do not share our working folder.
        work = partial(_on_worker, order, Path.cwd())
        futures = {client.submit(work, *item, pure=False): item for item in todo.items()}
        for done, future in enumerate(as_completed(futures), 1):
            _note(summary, *futures[future], future.exception())
            yield Progress(done / len(todo), f"{done} of {len(todo)} done")


def _on_worker(order: BatchOptions, base: Path, snapshot: str, output: Path) -> None:
    def placed(value: Any) -> Any:
        return str(base / Path(value).expanduser()) if isinstance(value, str) else value

    inputs, model = order.inputs, order.inputs.settings.model
    if model and (base / Path(model).expanduser()).exists():
        inputs = replace(inputs, settings=replace(inputs.settings, model=placed(model)))
    names = "mask", "profile", "refine", "dark", "flat"
    inputs = replace(inputs, **{name: placed(getattr(inputs, name)) for name in names})
    order = replace(order, inputs=inputs)
    # A worker that died on this file may have left a draft.
    io.discard_drafts(base / output)
    finish(order.carry_out(placed(snapshot), base / output))


def _outputs(
    sources: Sequence[str], folder: Path, order: BatchOptions, suffix: str
) -> dict[str, Path]:
    if folder.suffix.lower() in io.CUBE_SUFFIXES and not folder.is_dir():
        raise InputError("With several snapshots, the output is a folder.")
    snapshots, others = [], {io.locate(each)[0].resolve() for each in order.inputs.files}
    for source in sources:
        path = io.locate(source)[0]
        if not path.is_dir():
            snapshots.append(source)
        elif path.resolve() == folder.resolve():
            raise InputError("Write the cubes to another folder than the snapshots'.")
        else:
            snapshots += [
                str(file)
                for file in io.readable(path)
                if file.is_file()
                and io.stem(file).lower() not in _NOT_SNAPSHOTS
                and file.resolve() not in others
            ]
    if not snapshots:
        raise InputError(f"There are no snapshots in {', '.join(sources)}.")
    names = [
        "-".join(filter(None, [io.stem(path), key])) for path, key in map(io.locate, snapshots)
    ]
    name, count = Counter(name.lower() for name in names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} snapshots are named {name}, and would be written to one file.")
    return {each: folder / f"{name}{suffix}" for each, name in zip(snapshots, names, strict=True)}


def _write(output: Path, result: Reconstruction) -> None:
    io.write_cube(output, result.as_cube())


def _note(summary: Summary, snapshot: str, output: Path, error: BaseException | None) -> None:
    if error is None:
        summary.written.append(output)
    else:
        summary.failed[snapshot] = explain(error)


def _within(done: int, count: int, name: str, event: Progress) -> Progress:
    return Progress((done + event.fraction) / count, f"{name}: {event.message}")
