"""Keeping numpy's and scipy's threads off torch's cores.

After each product, however small, OpenBLAS's threads spin for about a tenth of a second. That
halves the speed of a network that runs next. Our matrices are too small to gain from them.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from functools import cache, wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

from napari_psr_sci.core.shared_setting import SharedSetting
from napari_psr_sci.progress import Job

P = ParamSpec("P")
T = TypeVar("T")


def on_one_blas_thread(work: Callable[P, Job[T]]) -> Callable[P, Job[T]]:
    """The limit holds for the whole process, so it is lifted whenever the job yields."""

    @wraps(work)
    def limited(*args: P.args, **kwargs: P.kwargs) -> Job[T]:
        with closing(work(*args, **kwargs)) as job:
            while True:
                try:
                    with _LIMIT.held():
                        event = next(job)
                except StopIteration as end:
                    result: T = end.value
                    return result
                yield event

    return limited


@cache
def _pools() -> Any:
    """MKL, and an OpenBLAS on OpenMP, may share their threads with torch, and are left alone."""
    import_module("scipy.linalg")  # Only libraries that are loaded are found.
    return ThreadpoolController().select(internal_api="openblas").select(threading_layer="pthreads")


_LIMIT = SharedSetting(lambda: _pools().limit(limits=1))
