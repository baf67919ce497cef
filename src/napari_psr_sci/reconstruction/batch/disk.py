"""Telling a disk that takes no more cubes from a fault of one file."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_psr_sci.errors import InputError

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, None)
"""numpy reports a short write without an error number."""


class DiskError(InputError):
    """No further cube could be written either."""


def make_writable_folder(folder: Path) -> None:
    """Refuse, before any work is done, a folder that cannot be made or written to."""
    # tempfile tries name after name in a read-only folder on Windows, so one is made here.
    probe = folder / f".{os.urandom(8).hex()}"
    with writing(probe):
        folder.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()


@contextmanager
def writing(output: Path) -> Iterator[None]:
    """Raise a `DiskError` for a full disk or a read-only folder."""
    try:
        yield
    except OSError as error:
        folder = output.parent
        if error.errno in _FULL:
            raise DiskError(
                f"The disk that holds {folder} is full, or a quota is used up. "
                "Make room, or choose another folder."
            ) from error
        # Windows also denies replacing a file that another program has open.
        denied = isinstance(error, PermissionError) and not os.path.exists(output)
        if denied or error.errno == errno.EROFS:
            raise DiskError(f"The folder {folder} is read-only. Choose another.") from error
        raise
