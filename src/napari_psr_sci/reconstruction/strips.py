"""Large frames, a strip of rows at a time.

Dispersion couples the pixels of a row, and only those, so a strip is a whole capture. Neighbouring
strips overlap, to give the networks context, and fade into each other in the middle of the overlap.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
import psutil
import torch
from torch import Tensor

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.errors import InputError, is_out_of_memory
from napari_psr_sci.method.problem import NETWORK_BANDS, Problem
from napari_psr_sci.models.store import Model
from napari_psr_sci.progress import relay
from napari_psr_sci.reconstruction import memory
from napari_psr_sci.reconstruction.solver import Step, count_steps, solve
from napari_psr_sci.settings import Settings

_BUDGET = 2e9
"""Bytes for one strip. It is fixed, so that the result does not depend on what else is running."""
_WORK_BYTES, _RESULT_BYTES = 110, 20
"""Peak memory for each value of a strip's cube, and of the whole one."""
_CONTEXT, _FADE = 32, 16
_LEAST_ROWS = 2 * _CONTEXT + 2 * _FADE


@dataclass(frozen=True)
class Strip:
    rows: slice
    weights: Floats
    """Its share in each of those rows."""


@dataclass(frozen=True)
class Event:
    fraction: float
    message: str
    cube: Callable[[], Floats] | None


def cut(height: int, most_rows: int) -> list[Strip]:
    """Strips of about equal height that start at multiples of 16, as `height` is one."""
    inner = max(most_rows, _LEAST_ROWS) - 2 * _CONTEXT
    pieces = 1 if height <= most_rows else math.ceil((height - 2 * _CONTEXT) / inner)
    seams = np.linspace(_CONTEXT, height - _CONTEXT, max(pieces, 1) + 1)[1:-1] // 16 * 16
    centres, strips = np.arange(height) + 0.5, []
    for above, below in zip([-np.inf, *seams], [*seams, np.inf], strict=True):
        rows = slice(int(max(above - _CONTEXT, 0)), int(min(below + _CONTEXT, height)))
        inside = np.minimum(centres - above, below - centres)[rows]
        strips.append(Strip(rows, (0.5 + inside / _FADE).clip(0, 1).astype(np.float32)))
    return strips


def solve_in_strips(
    model: Model, problem: Problem, settings: Settings, other: Tensor | None
) -> Generator[Event, None, dict[str, Floats]]:
    """The fields of a `Solution`, and the ``residual``, as padded canonical arrays.

    When the device runs out of memory, it starts again with smaller strips.
    """
    height, rows = problem.planes.shape[2], _most_rows(problem, model.device)
    while True:
        try:
            return (yield from _solve(model, problem, settings, other, cut(height, rows)))
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error) or min(rows, height) <= _LEAST_ROWS:
                raise
        rows = max(min(rows, height) // 2, _LEAST_ROWS)


def _solve(
    model: Model, problem: Problem, settings: Settings, other: Tensor | None, strips: list[Strip]
) -> Generator[Event, None, dict[str, Floats]]:
    arrays: dict[str, Floats] = {}
    height, generator = problem.planes.shape[2], torch.Generator().manual_seed(settings.seed)
    done = count(1)
    total = 1 + sum(count_steps(model, problem.rows(strip.rows), settings) for strip in strips)

    def event(strip: Strip, step: Step) -> Event:
        message, cube = step
        preview = cube and partial(_preview, arrays, cube, strip, height)
        return Event(next(done) / total, message, preview)

    for strip in strips:
        part = problem.rows(strip.rows)
        given = None if other is None else other[:, :, strip.rows]
        steps = solve(model, part, settings, generator, given)
        solution = yield from relay(steps, partial(event, strip))
        tensors = vars(solution) | {"residual": part.residual(solution.cube)[None]}
        for name, tensor in tensors.items():
            if tensor is not None:
                arrays[name] = _added(arrays.get(name), tensor, strip, height)
        del solution, tensors
        if len(strips) > 1:
            # Otherwise the gaps that each strip leaves in the heap add up.
            memory.release()
    return arrays


def _added(whole: Floats | None, tensor: Tensor, strip: Strip, height: int) -> Floats:
    part = tensor[0].cpu().numpy()
    if len(strip.weights) == height:
        return part
    zoom = part.shape[1] // len(strip.weights)
    if whole is None:
        whole = np.zeros((len(part), zoom * height, part.shape[2]), np.float32)
    rows = slice(zoom * strip.rows.start, zoom * strip.rows.stop)
    whole[:, rows] += part * strip.weights.repeat(zoom)[:, None]
    return whole


def _preview(
    arrays: dict[str, Floats], cube: Callable[[], Tensor], strip: Strip, height: int
) -> Floats:
    return _added(arrays["cube"].copy() if arrays else None, cube(), strip, height)


def _most_rows(problem: Problem, device: torch.device) -> int:
    """Refuse what cannot fit: out of main memory, the system would kill napari without a word."""
    height, width = problem.planes.shape[2:]
    row = width * max(problem.operator.bands, NETWORK_BANDS)
    work = 0 if device.type == "cuda" else _WORK_BYTES
    results, free = height * row * _RESULT_BYTES, psutil.virtual_memory().available
    needed = results + min(height, _LEAST_ROWS) * row * work
    if needed > free:
        raise InputError(
            f"Not enough memory: this needs about {needed / 1e9:.1f} GB and {free / 1e9:.1f} GB "
            "is free. Close other programs, or reconstruct a smaller region."
        )
    return int((min(_BUDGET, free - results) if work else _BUDGET) / (row * _WORK_BYTES))
