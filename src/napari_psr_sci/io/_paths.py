"""Naming files, and failing safely while reading or writing them."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from napari_psr_sci.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def locate(source: PathLike) -> tuple[Path, str | None]:
    """Split ``file.mat::name`` into the file, which must exist, and the array's name.

    Parameters
    ----------
    source : str or path

    Returns
    -------
    path : Path
    name : str or None

    Examples
    --------
    >>> Path("run.mat").touch()
    >>> path, name = locate("run.mat::meas")
    >>> path.name, name
    ('run.mat', 'meas')
    """
    file, _, name = os.fspath(source).partition("::")
    path = Path(file).expanduser()
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    return path, name or None


def visible(folder: Path) -> list[Path]:
    """A folder's entries in order, without the hidden ones that systems and drafts leave.

    Parameters
    ----------
    folder : Path

    Returns
    -------
    list of Path

    Examples
    --------
    >>> for name in ("b.mat", "a.mat", ".DS_Store"):
    ...     Path(name).touch()
    >>> [path.name for path in visible(Path())]
    ['a.mat', 'b.mat']
    """
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def stem(path: Path) -> str:
    """A file's name without its format's ending, or a folder's whole name.

    Parameters
    ----------
    path : Path

    Returns
    -------
    str

    Examples
    --------
    >>> stem(Path("leaf 1.5.ome.tif"))
    'leaf 1.5'
    """
    return path.name if path.is_dir() else path.stem.removesuffix(".ome")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Write a file whole or not at all.

    Parameters
    ----------
    path : Path
        The file to make or replace.

    Yields
    ------
    Path
        A draft to write to. It replaces `path` on success, and is removed on failure.

    Examples
    --------
    >>> with atomic(Path("notes.txt")) as draft:
    ...     _ = draft.write_text("done")
    >>> Path("notes.txt").read_text()
    'done'
    """
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}.")
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
