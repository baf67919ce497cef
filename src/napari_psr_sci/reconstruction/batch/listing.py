"""Which files are a batch's snapshots, and what their cubes are called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from napari_psr_sci import io
from napari_psr_sci.errors import InputError
from napari_psr_sci.reconstruction.pairing import marked_guides

_NOT_SNAPSHOTS = ("mask", "mask_3d_shift", "dark", "flat")


def name_outputs(
    sources: Sequence[str], folder: Path, suffix: str, other_inputs: Sequence[str]
) -> dict[str, Path]:
    """Each snapshot, and its cube's place in `folder`."""
    if folder.is_file() or (folder.suffix.lower() in io.CUBE_SUFFIXES and not folder.is_dir()):
        raise InputError("With several snapshots, the output is a folder.")
    snapshots, others = [], {io.locate(each)[0].resolve() for each in other_inputs}
    for source in sources:
        path = io.locate(source)[0]
        if not path.is_dir():
            snapshots.append(source)
        elif path.resolve() == folder.resolve():
            raise InputError("Write the cubes to another folder than the snapshots'.")
        else:
            files = io.readable(path)
            guides = marked_guides(files)
            snapshots += [
                str(file)
                for file in files
                if file.is_file()
                and io.stem(file).lower() not in _NOT_SNAPSHOTS
                and file.resolve() not in others
                and file not in guides
            ]
    if not snapshots:
        raise InputError(f"There are no snapshots in {', '.join(sources)}.")
    names = [
        "-".join(filter(None, [io.stem(path), key])) for path, key in map(io.locate, snapshots)
    ]
    name, count = Counter(name.lower() for name in names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} snapshots are named {name}, and would be written to one file.")
    return {each: folder / f"{name}{suffix}" for each, name in zip(snapshots, names, strict=True)}
