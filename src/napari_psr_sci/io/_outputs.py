"""Guarding the files that a write would replace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from napari_psr_sci.errors import InputError
from napari_psr_sci.io import _envi
from napari_psr_sci.io._formats import cube_files
from napari_psr_sci.io._paths import locate, visible


def check_output(
    output: Path, suffixes: tuple[str, ...], inputs: Iterable[str | None], overwrite: bool
) -> None:
    """Refuse, before any work is done, an output that could not or must not be written.

    Parameters
    ----------
    output : Path
        The file to be written.
    suffixes : tuple of str
        The endings that it may have.
    inputs : iterable of str or None
        The files that are read, none of which may be replaced.
    overwrite : bool
        Whether an earlier output may be replaced.

    Examples
    --------
    >>> check_output(Path("scene.txt"), (".mat",), [], overwrite=False)
    Traceback (most recent call last):
    napari_psr_sci.errors.InputError: Cannot write scene.txt: the name must end in .mat.
    """
    if output.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {output.name}: the name must end in {', '.join(suffixes)}.")
    if not output.parent.is_dir():
        raise InputError(f"There is no folder {output.parent}.")
    spare_inputs([output], inputs)
    if output.suffix.lower() == ".hdr":
        _envi.check_replaceable(output)
    for file in cube_files(output):
        if file.exists() and not overwrite:
            raise InputError(f"{file} exists. Choose another name, or pass --overwrite.")


def check_empty(folder: Path) -> None:
    """Refuse a place for a new folder that holds something already.

    Parameters
    ----------
    folder : Path
        It need not exist.

    Examples
    --------
    >>> check_empty(Path("new model"))
    """
    if folder.exists() and (not folder.is_dir() or visible(folder)):
        raise InputError(f"{folder} is not empty. Choose another folder.")


def spare_inputs(outputs: Iterable[Path], inputs: Iterable[str | None]) -> None:
    """Refuse an output that is an input, under any name, or a band in an input's folder.

    Parameters
    ----------
    outputs : iterable of Path
        The cubes to be written.
    inputs : iterable of str or None
        The files and folders that are read.

    Examples
    --------
    >>> Path("shot.mat").touch()
    >>> spare_inputs([Path("cube.mat")], ["shot.mat::meas", None])
    """
    named = [locate(source)[0] for source in inputs if source]
    sources = [*named, *(f for path in named for f in cube_files(_envi.header_of(path) or path))]
    taken = {_identity(source) for source in sources if source.exists()}
    for file in (file for output in outputs for file in cube_files(output) if file.exists()):
        band = file.suffix.lower() in (".png", ".tif", ".tiff") and ".ome" not in file.suffixes
        if _identity(file) in taken or (band and _identity(file.parent) in taken):
            raise InputError(f"{file} is an input, and is never overwritten. Choose another name.")


def discard_drafts(*outputs: Path) -> None:
    """Remove what a killed process left of writing these cubes.

    Parameters
    ----------
    *outputs : Path
        The cubes' own names.

    Examples
    --------
    >>> Path(".cube.mat.0a1b2c3d.partial").touch()
    >>> discard_drafts(Path("cube.mat"))
    >>> list(Path().iterdir())
    []
    """
    drafts = defaultdict(list)
    for folder in {output.parent for output in outputs}:
        for draft in folder.glob(".*.*.partial"):
            drafts[folder / draft.name[1:].rsplit(".", 2)[0]].append(draft)
    for first, *rest in map(cube_files, outputs):
        for draft in (draft for file in (first, *rest) for draft in drafts[file]):
            draft.unlink(missing_ok=True)
        # An ENVI header is the last to be renamed, so its values may have got ahead of it.
        if drafts[first] and rest and not first.exists():
            rest[0].unlink(missing_ok=True)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
