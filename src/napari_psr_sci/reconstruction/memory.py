"""Keeping freed memory for reuse while the networks run.

torch takes its CPU tensors from the C library. glibc hands large blocks straight back to the
system, and faulting their pages in again for the next tensor takes about a third of a run.

The cure changes malloc for the whole process, and cannot be undone. So it applies only in a
process that has been declared ours, never in napari or in a user's program.
"""

from __future__ import annotations

import ctypes
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import psutil

from napari_psr_sci.core.shared_setting import SharedSetting

# The parameters of mallopt(3).
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -2, -3, -4
_BUSY = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1, _TOP_PAD: 2**26}
"""A pad as large as a worker thread's heap keeps that heap from being unmapped."""
_KEPT = 2**29
"""What work freed stays ready for the next call, unless the process grew by more than this."""
_IDLE = {_MMAP_MAX: 2**16, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: _KEPT}


class _Heap:
    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._busy = SharedSetting(self._kept)
        self._ours = False

    def own_process(self, ours: bool = True) -> None:
        """Declare whether this process does nothing but the work of our command."""
        self._ours = ours

    def owns_process(self) -> bool:
        return self._ours

    def reused(self) -> AbstractContextManager[None]:
        return self._busy.held() if self._ours else nullcontext()

    @contextmanager
    def _kept(self) -> Iterator[None]:
        before = psutil.Process().memory_info().rss
        self._set(_BUSY)
        try:
            yield
        finally:
            self._set(_IDLE)
            if psutil.Process().memory_info().rss > before + _KEPT:
                self.release()

    def release(self) -> None:
        """Hand all free pages back now."""
        if self._libc:
            self._libc.malloc_trim(0)

    def _set(self, parameters: dict[int, int]) -> None:
        if self._libc:
            for parameter, value in parameters.items():
                self._libc.mallopt(parameter, value)


_HEAP = _Heap()
reused, release = _HEAP.reused, _HEAP.release
own_process, owns_process = _HEAP.own_process, _HEAP.owns_process
