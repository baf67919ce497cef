"""Optimising one network for a span of time."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from napari_psr_sci.reconstruction import memory
from napari_psr_sci.training.muon import Muon

Mean: TypeAlias = Callable[[Tensor], Tensor]
"""Averages a tensor over the processes that train together."""

_WARM_UP = 0.03
_DECAY = 0.8
"""The shares of the time in which the learning rate rises from zero, and falls to it."""


@dataclass
class Clock:
    budget: float
    """Seconds."""
    spent: float = 0.0
    steps: int = 0

    @property
    def fraction(self) -> float:
        return min(self.spent / self.budget, 1.0)


def optimise(
    optimiser: Muon,
    losses: Sequence[Callable[[], Tensor]],
    rate: float,
    clock: Clock,
    mean: Mean | None = None,
    replay: bool = True,
    accumulate: int = 1,
) -> Iterator[float]:
    """Take the `losses` in turn until the clock runs out, `accumulate` of them to a step.

    Each step yields their mean. The clock stands still while the caller has control. With
    `replay`, the losses may be recorded as CUDA graphs, so they must draw their batches on the
    device.
    """
    value = optimiser.rate.new_zeros(())

    def backward(loss: Callable[[], Tensor]) -> Callable[[], None]:
        def run() -> None:
            with torch.enable_grad():
                result = loss() / accumulate
                optimiser.differentiate(result)
            value.add_(result.detach())

        return _replayable(run, value.device) if replay else run

    passes = {loss: backward(loss) for loss in dict.fromkeys(losses)}
    # Recording takes real steps, at a rate of 0.
    optimiser.rate.zero_()
    update = _replayable(optimiser.step, value.device)
    with memory.reused():
        while clock.fraction < 1:
            began, done = time.monotonic(), clock.fraction
            optimiser.rate.fill_(rate * min(0.02 + done / _WARM_UP, 1, (1 - done) / _DECAY))
            optimiser.gradient.zero_()
            value.zero_()
            for turn in range(accumulate * clock.steps, accumulate * (clock.steps + 1)):
                passes[losses[turn % len(losses)]]()
            if mean:
                optimiser.gradient.copy_(mean(optimiser.gradient))
            update()
            loss, seconds = float(value), time.monotonic() - began
            # Every process must reach the end at the same step.
            clock.spent += float(mean(value.new_tensor(seconds))) if mean else seconds
            clock.steps += 1
            yield loss


def _replayable(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """On CUDA, the work as a graph: launching its thousands of small kernels would take longer."""
    if device.type != "cuda":
        return work
    with torch.cuda.device(device):
        aside = torch.cuda.Stream()
        aside.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):
            for _ in range(3):
                work()
        torch.cuda.current_stream().wait_stream(aside)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            work()
    return graph.replay
