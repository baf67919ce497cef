"""Accuracy, time and memory of the presets and of outside methods, on the same captures."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from statistics import fmean, median
from typing import TypeAlias

import numpy as np
import psutil
import torch

from napari_psr_sci import io
from napari_psr_sci.analysis.metrics import Scores, benchmark_scores, compare
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.datasets.folders import read_cubes
from napari_psr_sci.errors import InputError
from napari_psr_sci.physics.simulation import Sensor, simulate
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import stack
from napari_psr_sci.settings import Quality, Settings

Method: TypeAlias = Callable[[Capture], Array]


@dataclass(frozen=True)
class Row:
    scenes: list[dict[str, float]]
    """Each capture's ``psnr``, ``ssim``, ``sam`` and ``seconds``."""
    seconds: float
    """The median of the warm runs."""
    megabytes: float
    """The peak of the whole process, or on CUDA of torch's tensors."""

    @property
    def mean(self) -> dict[str, float]:
        """The scenes' scores, with the time of all runs."""
        scores = {key: fmean(s[key] for s in self.scenes) for key in ("psnr", "ssim", "sam")}
        return scores | {"seconds": self.seconds}


def preset(quality: Quality, device: str, model: str | None, noise: float) -> Method:
    """With the calibration and the noise level known."""
    settings = Settings(quality, noise=noise, calibrate=False, device=device, model=model)
    return lambda capture: finish(stack.run(capture, settings)).cube


def peer(name: str) -> Method:
    """``module:function``, which takes float32 snapshot and mask arrays and returns the cube."""
    module, _, attribute = name.partition(":")
    sys.path.append(os.getcwd())
    try:
        function = getattr(import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot load the peer {name!r} as module:function: {error}") from error
    return lambda capture: np.asarray(
        function(capture.snapshot.copy(), capture.instrument.mask.copy())
    )


def captures_of(cubes: Sequence[Cube], mask: Array, side: int, noise: float) -> list[Capture]:
    """Cubes and mask are cropped to the size, or mirrored out to it."""

    def sized(array: Array) -> Array:
        missing = [(0, max(side - n, 0)) for n in array.shape[-2:]]
        return np.pad(array, [(0, 0)] * (array.ndim - 2) + missing, "reflect")[..., :side, :side]

    if mask.ndim != 2:
        raise InputError("The benchmark takes a 2-D mask.")
    instrument, sensor = Instrument(sized(mask)), Sensor(shot_noise=noise)
    return [simulate(Cube(sized(c.data), c.wavelengths), instrument, sensor) for c in cubes]


def score_folder(
    folder: Path, mask: str | None, quality: Quality | None, model: str | None
) -> dict[str, Scores]:
    """The field's standard test. The mask is by default the mask.mat in the folder or above it."""
    near = folder / "mask.mat", folder.absolute().parent / "mask.mat"
    found = mask or next(filter(Path.exists, near), None)
    if found is None:
        raise InputError("Give the benchmark's mask, with --mask.")
    names = [io.stem(path) for path in io.readable(folder) if io.stem(path) != "mask"]
    scores, method = {}, preset(quality or "balanced", "auto", model, noise=0.0)
    instrument = io.read_instrument(found)
    for name, cube in read_cubes(folder, names).items():
        capture = simulate(cube, instrument, Sensor())
        assert capture.truth is not None
        scores[io.stem(folder / name)] = benchmark_scores(method(capture), capture.truth.data)
    return scores


def measure(method: Method, captures: Sequence[Capture], repeats: int, cuda: bool) -> Row:
    seconds, scores = [], []
    peaks: list[int] = []
    method(captures[0])
    # Watching takes a core's attention, so this run is not timed.
    with _peak_memory(cuda, peaks):
        method(captures[0])
    for capture in captures:
        assert capture.truth is not None
        for _ in range(repeats):
            start = time.perf_counter()
            cube = method(capture)
            seconds.append(time.perf_counter() - start)
        score = compare(cube, capture.truth.data)
        taken = median(seconds[-repeats:])
        scores.append({"psnr": score.psnr, "ssim": score.ssim, "sam": score.sam, "seconds": taken})
    return Row(scores, median(seconds), max(peaks) / 1e6)


@contextmanager
def _peak_memory(cuda: bool, peaks: list[int]) -> Iterator[None]:
    if cuda:
        torch.cuda.reset_peak_memory_stats()
        yield
        peaks.append(torch.cuda.max_memory_allocated())
        return
    process, ended = psutil.Process(), threading.Event()

    def watch() -> None:
        peaks.append(process.memory_info().rss)
        while not ended.wait(0.02):
            peaks.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
