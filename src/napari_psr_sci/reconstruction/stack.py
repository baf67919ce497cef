"""Any capture to its reconstruction: one snapshot, or a time-lapse or z-stack of them."""

from __future__ import annotations

import math
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import pooch
import psutil

from napari_psr_sci.calibration.prepared import Prepared
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.layouts import refuse_several_shots
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction import memory, warning_text, whole_frame
from napari_psr_sci.reconstruction.guides import concerns_guide
from napari_psr_sci.reconstruction.provenance import identify
from napari_psr_sci.reconstruction.ranking import merit, shortlist
from napari_psr_sci.reconstruction.stack_guides import StackGuides
from napari_psr_sci.settings import Settings, StackSettings

T = TypeVar("T", Prepared, Reconstruction)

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
_GUIDE_ARRAYS = "aligned_guide", "guide_share"
_MEMORY_SHARE = 0.25
_MOST_CALIBRATIONS = 3
_UNUSED_GUIDE = "The capture holds a guide, which is used only if it is given as the guide."
_NO_LIGHT = "There is no light, so the cube is zero. Check that the camera dropped no frame."


def run(capture: Capture, settings: Settings, region: Region | None = None) -> Job[Reconstruction]:
    """Reconstruct each frame. The mask and black level are calibrated once, on a good one.

    A frame with no light gives zeros, and one that cannot be used gives NaN; a warning names both.
    Results too large for memory go to temporary files.
    """
    refuse_several_shots(capture.snapshot.shape, np.shape(capture.instrument.mask))
    work = _run_frames if capture.snapshot.ndim == 3 else whole_frame.run
    with memory.reused():
        result = yield from work(capture, settings, region)
    if capture.guide is not None and capture.guided_by is None:
        result = replace(result, report=[*result.report, _UNUSED_GUIDE])
    return _with_found_frames(result, capture)


def calibrate(capture: Capture, settings: Settings) -> Job[Prepared]:
    """Only the calibration that `run` would make."""

    def work(index: int) -> Job[Prepared]:
        return whole_frame.calibrate(replace(capture, snapshot=capture.snapshot[index]), settings)

    if capture.snapshot.ndim != 3:
        prepared = yield from whole_frame.calibrate(capture, settings)
    else:
        _, prepared = yield from _on_best_frame(capture, work)
    return _with_found_frames(prepared, capture)


def _with_found_frames(outcome: T, capture: Capture) -> T:
    return replace(outcome, report=[*capture.describe_frames(), *outcome.report])


def _run_frames(capture: Capture, settings: Settings, region: Region | None) -> Job[Reconstruction]:
    if capture.estimate:
        raise InputError("A given cube is refined against one snapshot, not a stack.")
    frames, count = capture.snapshot, len(capture.snapshot)
    if count > 1:
        settings = StackSettings(**vars(settings))
    guides = StackGuides(capture)
    job = _on_best_frame(
        capture, lambda index: whole_frame.run(guides.frame(capture, index), settings, region)
    )
    best, first = yield from relay(job, partial(_within, 0, count))
    calibrated = replace(capture, instrument=first.instrument)
    settings = replace(settings, calibrate=False, black_level=first.provenance["black_level"])
    arrays, floor = _allocate(first, count, _ARRAYS), np.nanmin(frames[best])
    bare = replace(first.as_cube(), interval=None, uncertainty=None)
    preview = partial(replace, bare, data=arrays["cube"])
    warnings: dict[int, list[str]] = {}
    missing = []

    def store(index: int, result: Reconstruction) -> None:
        warnings[index] = guides.note(index, result)
        if result.guide_share is not None and "guide_share" not in arrays:
            arrays.update(_allocate(result, count, _GUIDE_ARRAYS))
            arrays["aligned_guide"][:] = np.nan
        for name, array in arrays.items():
            # A frame may have no guide, or one with a blank channel, which is dropped.
            if np.shape(part := getattr(result, name)) == array.shape[1:]:
                array[index] = part

    for done, index in enumerate([best, *range(best), *range(best + 1, count)]):
        frame = np.asarray(frames[index])
        if index == best:
            store(index, first)
        elif frame.min() == frame.max() <= max(floor, 0):
            warnings[index] = [_NO_LIGHT]
        else:
            work = whole_frame.run(guides.frame(calibrated, index), settings, region)
            try:
                store(index, (yield from relay(work, partial(_within, done, count))))
            except InputError as error:
                warnings[index] = [f"Marked as missing (NaN). {error}"]
                missing.append(index)
                for array in arrays.values():
                    array[index] = np.nan
        message = f"Frame {done + 1} of {count} is done"
        yield Progress((done + 1) / count, message, preview, settled=True)

    merged = warning_text.by_frames(warnings)
    if _doubts(first) and count > 1:
        merged.append(
            f"The stack is calibrated on frame {best}, as no frame that was tried is free of "
            "warnings. Any doubt about the mask or geometry there holds for every frame."
        )
    snapshots = identify(frames, capture.snapshot_name)
    provenance = first.provenance | {
        "inputs": first.provenance["inputs"] | {"snapshot": snapshots},
        "frames": count,
        "calibrated_on_frame": best,
        "missing_frames": missing,
        "warnings": merged,
    }
    result = replace(first, warnings=merged, provenance=provenance, sample_errors=None, **arrays)  # type: ignore[arg-type]
    return guides.recorded(result)


def _on_best_frame(capture: Capture, work: Callable[[int], Job[T]]) -> Job[tuple[int, T]]:
    """Try the likeliest frames until one gives no warning. Failing that, take the fewest."""
    outcomes: list[tuple[int, T]] = []
    refusals = []
    for index in shortlist([merit(frame) for frame in capture.snapshot]):
        try:
            outcome = yield from work(index)
        except InputError as error:
            refusals.append(error)
            continue
        outcomes.append((index, outcome))
        if not _doubts(outcome) or len(outcomes) == _MOST_CALIBRATIONS:
            break
    if not outcomes:
        raise refusals[0] if refusals else InputError("The stack has no frames.")
    return min(outcomes, key=lambda pair: len(_doubts(pair[1])))


def _doubts(outcome: Prepared | Reconstruction) -> list[str]:
    """A guide that is left out says nothing against the calibration."""
    return [each for each in outcome.warnings if not concerns_guide(each)]


def _within(done: int, count: int, event: Progress) -> Progress:
    return event.of_item(f"Frame {done + 1} of {count}", done, count)


def _allocate(result: Reconstruction, count: int, names: tuple[str, ...]) -> dict[str, Floats]:
    parts = {name: part for name in names if (part := getattr(result, name)) is not None}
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
