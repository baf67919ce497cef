"""Any capture to its reconstruction: one snapshot, or a time-lapse or z-stack of them."""

from __future__ import annotations

import math
import shutil
import tempfile
from dataclasses import replace
from functools import partial

import numpy as np
import pooch
import psutil

from napari_psr_sci.calibration.defects import is_empty
from napari_psr_sci.calibration.fitting import Prepared
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction import memory, pipeline
from napari_psr_sci.settings import Settings

_ARRAYS = (
    "cube",
    "prediction",
    "uncertainty",
    "interval",
    "residual",
    "spread",
    "subspace_before",
    "subspace_after",
)
_MEMORY_SHARE = 0.25


def run(capture: Capture, settings: Settings, region: Region | None = None) -> Job[Reconstruction]:
    """Reconstruct each frame. The mask and black level are calibrated once, on the brightest.

    A frame with no light gives a cube of zeros. Results too large for memory go to temporary files.
    """
    work = _run_frames if capture.snapshot.ndim == 3 else pipeline.run
    with memory.reused():
        return (yield from work(capture, settings, region))


def _run_frames(capture: Capture, settings: Settings, region: Region | None) -> Job[Reconstruction]:
    if capture.estimate:
        raise InputError("A given cube is refined against one snapshot, not a stack.")
    frames = capture.snapshot
    order = list(range(len(frames)))
    order.insert(0, order.pop(_brightest(capture)))
    first, arrays = None, {}
    for done, index in enumerate(order):
        frame = np.asarray(frames[index])
        if first and is_empty(frame):
            continue
        job = pipeline.run(replace(capture, snapshot=frame), settings, region)
        result = yield from relay(job, partial(_within, done, len(order)))
        if first is None:
            first, arrays = result, _allocate(result, len(order))
            capture = replace(capture, instrument=result.instrument)
            settings = replace(
                settings, calibrate=False, black_level=result.provenance["black_level"]
            )
        for name, array in arrays.items():
            array[index] = getattr(result, name)
        preview = partial(replace, first.as_cube(), data=arrays["cube"])
        yield Progress(
            (done + 1) / len(order),
            f"Frame {done + 1} of {len(order)} is done",
            preview,
            settled=True,
        )
    assert first is not None
    provenance = first.provenance | {"frames": len(order), "calibrated_on_frame": order[0]}
    return replace(first, provenance=provenance, **arrays)  # type: ignore[arg-type]


def calibrate(capture: Capture, settings: Settings) -> Job[Prepared]:
    """Only the calibration that `run` would make."""
    if capture.snapshot.ndim == 3:
        capture = replace(capture, snapshot=capture.snapshot[_brightest(capture)])
    return pipeline.calibrate(capture, settings)


def _brightest(capture: Capture) -> int:
    """The frame of a stack with the most contrast."""
    return int(
        np.argmax(
            [
                np.nan_to_num(np.asarray(frame, float), posinf=0, neginf=0).std()
                for frame in capture.snapshot
            ]
        )
    )


def _within(done: int, count: int, event: Progress) -> Progress:
    return Progress(
        (done + event.fraction) / count, f"Frame {done + 1} of {count}: {event.message}"
    )


def _allocate(result: Reconstruction, count: int) -> dict[str, Floats]:
    parts = {name: part for name in _ARRAYS if (part := getattr(result, name)) is not None}
    if (
        count * sum(part.nbytes for part in parts.values())
        < _MEMORY_SHARE * psutil.virtual_memory().available
    ):
        return {name: np.zeros((count, *part.shape), np.float32) for name, part in parts.items()}
    return {name: _on_disk((count, *part.shape)) for name, part in parts.items()}


def _on_disk(shape: tuple[int, ...]) -> Floats:
    """An array in a nameless file, which the system frees with it. /tmp itself is often memory."""
    folder = pooch.os_cache("napari-psr-sci")
    folder.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(folder).free < (needed := 4 * math.prod(shape)) * 4:
        raise InputError(
            f"This stack needs about {4 * needed / 1e9:.0f} GB of free space in {folder}."
        )
    with tempfile.TemporaryFile(dir=folder) as file:
        return np.memmap(file, np.float32, "w+", shape=shape)
