"""Optimising one network for a span of time."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import torch
from torch import Tensor

from napari_psr_sci.reconstruction import memory
from napari_psr_sci.training import cuda
from napari_psr_sci.training.optimiser import Optimiser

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
    optimiser: Optimiser,
    losses: Sequence[Callable[[], Tensor]],
    rate: float,
    clock: Clock,
    mean: Mean | None = None,
    capturable: bool = True,
    accumulate: int = 1,
) -> Iterator[float]:
    """Take the `losses` in turn until the clock runs out, `accumulate` of them to a step.

    Each step yields their mean. The clock stands still while the caller has control. Losses that
    are `capturable` in a CUDA graph draw their batches on the device, and never wait for the host.
    """
    value = optimiser.rate.new_zeros(())

    def backward(loss: Callable[[], Tensor]) -> None:
        with torch.enable_grad():
            result = loss() / accumulate
            optimiser.backward(result)
        value.add_(result.detach())

    distinct = list(dict.fromkeys(losses))
    works: list[Callable[[], None]] = [*(partial(backward, e) for e in distinct), optimiser.step]
    if capturable and value.is_cuda:
        # Capturing takes real steps, and other ones in each process.
        before = {key: each.to("cpu", copy=True) for key, each in optimiser.state.items()}
        try:
            works = cuda.captured(works, value.device)
        finally:
            optimiser.load(before)
    *passes, update = works
    with memory.reused():
        while clock.fraction < 1:
            began, done = time.monotonic(), clock.fraction
            optimiser.rate.fill_(rate * min(0.02 + done / _WARM_UP, 1, (1 - done) / _DECAY))
            optimiser.gradient.zero_()
            value.zero_()
            for turn in range(accumulate * clock.steps, accumulate * (clock.steps + 1)):
                passes[distinct.index(losses[turn % len(losses)])]()
            if mean:
                optimiser.gradient.copy_(mean(optimiser.gradient))
            update()
            loss, seconds = float(value), time.monotonic() - began
            # Every process must reach the end at the same step.
            clock.spent += float(mean(value.new_tensor(seconds))) if mean else seconds
            clock.steps += 1
            yield loss
