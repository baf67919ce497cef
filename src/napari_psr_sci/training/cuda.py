"""Making a training step quick on CUDA, where launching its many small kernels takes longest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

import torch

from napari_psr_sci.models.builtin.predictor import Predictor
from napari_psr_sci.models.store import Model


def captured(works: Sequence[Callable[[], None]], device: torch.device) -> list[Callable[[], None]]:
    """Each work as a CUDA graph. Capturing runs it for real a few times first.

    The graphs share one pool, so together they need only the memory of the largest. A work must
    therefore leave its results in tensors that were made beforehand.
    """
    tuning = torch.backends.cudnn.flags(enabled=True, benchmark=True)
    with torch.cuda.device(device), tuning:
        # All are warmed up before any is captured, since the warm-up cannot use the pool.
        aside = torch.cuda.Stream()
        aside.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):
            for work in [*works] * 3:
                work()
        torch.cuda.current_stream().wait_stream(aside)
        pool, graphs = torch.cuda.graph_pool_handle(), [torch.cuda.CUDAGraph() for _ in works]
        for work, graph in zip(works, graphs, strict=True):
            with torch.cuda.graph(graph, pool, aside, capture_error_mode="thread_local"):
                work()
    return [graph.replay for graph in graphs]


def compile_networks(model: Model) -> None:
    for network in model.networks.values():
        if isinstance(network, Predictor):
            network.advance = torch.compile(network.advance, dynamic=False)  # type: ignore[method-assign]
    model.refiner.unet.compile(dynamic=False)


@cache
def can_compile(device: torch.device) -> bool:
    """That needs Triton, which torch lacks on Windows, and a C compiler and a recent card too."""
    if device.type != "cuda":
        return False
    try:
        torch.compile(lambda x: 2 * x + 1)(torch.ones(8, device=device))
    except Exception:
        return False
    return True
