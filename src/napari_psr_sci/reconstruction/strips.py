"""Large frames, a strip of rows at a time.

Dispersion couples the pixels of a row, and only those, so a strip is a whole capture. Neighbouring
strips overlap, to give the networks context, and fade into each other in the middle of the overlap.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import psutil
import torch
from torch import Tensor

from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError, is_out_of_memory
from napari_psr_sci.method.mosaic import Mosaic, Piece
from napari_psr_sci.method.problem import NETWORK_BANDS, Problem
from napari_psr_sci.method.refitting import FITTING
from napari_psr_sci.method.solution import Solution
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction import memory
from napari_psr_sci.reconstruction.survey import survey, train

T = TypeVar("T")

_BUDGET = 2e9
"""Bytes for one strip. It is fixed, so that the result does not depend on what else is running."""
_WORK_BYTES, _RESULT_BYTES = 110, 20
"""Peak memory for each value of a strip's cube, and of the whole one."""
_TRAINING_PIXELS = 300_000
"""Training on the scene takes about as long as solving so many."""
_CONTEXT, _FADE = 32, 16
_LEAST_ROWS = 2 * _CONTEXT + 2 * _FADE


def cut(height: int, width: int, most_rows: int) -> list[Piece]:
    """Strips of about equal height that start at multiples of 16, as `height` is one."""
    inner = max(most_rows, _LEAST_ROWS) - 2 * _CONTEXT
    pieces = 1 if height <= most_rows else math.ceil((height - 2 * _CONTEXT) / inner)
    seams = np.linspace(_CONTEXT, height - _CONTEXT, max(pieces, 1) + 1)[1:-1] // 16 * 16
    centres, strips = np.arange(height) + 0.5, []
    for above, below in zip([-np.inf, *seams], [*seams, np.inf], strict=True):
        rows = slice(int(max(above - _CONTEXT, 0)), int(min(below + _CONTEXT, height)))
        inside = np.minimum(centres - above, below - centres)[rows, None]
        shares = torch.tensor(0.5 + inside / _FADE).clamp(0, 1)
        strips.append(Piece(rows, slice(0, width), partial(shares.repeat_interleave, dim=0)))
    return strips


def solve_in_strips(
    solver: Solver,
    problem: Problem,
    sample: Callable[[int], Problem],
    seed: int,
    given: Tensor | None,
) -> Job[Solution]:
    """The solution with its residual, on the CPU. `given` takes the prediction's place.

    Strips share the spectra, and any training, of a `sample` of so many of the frame's rows.
    When the device runs out of memory, it starts again with smaller strips.
    """
    (height, width), rows = problem.planes.shape[2:], _most_rows(problem, problem.planes.device)
    fitting = solver.preset.scene_spectra and given is None
    untrained, start = fitting and solver.preset.training_steps > 0, 0.0
    while True:
        strips = cut(height, width, rows)
        try:
            if untrained:
                start = _TRAINING_PIXELS / (_TRAINING_PIXELS + height * width)
                job = train(solver, problem, sample, max(rows, _LEAST_ROWS), seed)
                solver, problem = yield from _within(job, 0, start)
                untrained = False
            if fitting and not problem.spectra:
                surveying = survey(solver, problem, sample, len(strips) > 1)
                problem = yield from _within(surveying, start, 1)
            return (yield from _within(_solve(solver, problem, seed, given, strips), start, 1))
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error) or min(rows, height) <= _LEAST_ROWS:
                raise
        rows = max(min(rows, height) // 2, _LEAST_ROWS)


def _within(job: Job[T], start: float, end: float) -> Job[T]:
    return relay(job, lambda event: event.within(start, end))


def _solve(
    solver: Solver, problem: Problem, seed: int, given: Tensor | None, strips: list[Piece]
) -> Job[Solution]:
    mosaic, generator = Mosaic(*problem.planes.shape[2:]), torch.Generator().manual_seed(seed)
    done, total = 0, 1 + sum(solver.count_steps(problem.rows(s.rows)) for s in strips)

    def placed(strip: Piece, event: Progress) -> Progress:
        nonlocal done
        done += event.message != FITTING
        return replace(event, fraction=done / total).previewing(
            lambda cube: Cube(mosaic.cube_with(strip, torch.as_tensor(cube.data)[None])[0].numpy())
        )

    for strip in strips:
        part = problem.rows(strip.rows)
        job = solver.solve(part, generator, None if given is None else given[:, :, strip.rows])
        solution = yield from relay(job, partial(placed, strip))
        residual = part.with_mask(solution.mask).residual(solution.cube)[None]
        solution = replace(solution, residual=residual).map(Tensor.cpu)
        if len(strips) == 1:
            return solution
        mosaic.add(strip, solution)
        del solution
        # Otherwise the gaps that each strip leaves in the heap add up.
        memory.release()
    return replace(mosaic.solution, spectra=problem.spectra)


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
