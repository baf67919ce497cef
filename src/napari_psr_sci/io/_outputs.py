"""Guarding the files that a write would replace."""

from __future__ import annotations

import glob
from collections.abc import Iterable
from pathlib import Path

from napari_psr_sci.errors import InputError
from napari_psr_sci.io._formats import cube_files
from napari_psr_sci.io._paths import locate


def check_output(
    output: Path, suffixes: tuple[str, ...], inputs: Iterable[str | None], overwrite: bool
) -> None:
    """Refuse, before any work is done, an output that could not or must not be written."""
    if output.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {output.name}: the name must end in {', '.join(suffixes)}.")
    if not output.parent.is_dir():
        raise InputError(f"There is no folder {output.parent}.")
    sources = [file for source in inputs if source for file in cube_files(locate(source)[0])]
    for file in filter(Path.exists, cube_files(output)):
        if any(
            source.exists() and (file.samefile(source) or _is_band(file, source))
            for source in sources
        ):
            raise InputError(f"{file} is an input, and is never overwritten. Choose another name.")
        if not overwrite:
            raise InputError(f"{file} exists. Choose another name, or pass --overwrite.")


def discard_drafts(output: Path) -> None:
    """Remove what a killed process left of writing this cube."""
    first, *rest = cube_files(output)
    for file in (first, *rest):
        for draft in output.parent.glob(f".{glob.escape(file.name)}.*.partial"):
            draft.unlink(missing_ok=True)
            # An ENVI header is the last to be renamed, so its values may have got ahead of it.
            if file == first and rest and not first.exists():
                rest[0].unlink(missing_ok=True)


def _is_band(file: Path, source: Path) -> bool:
    return (
        file.suffix.lower() in (".tif", ".tiff")
        and file.parent.samefile(source)
        and ".ome" not in file.suffixes
    )
