"""Dark and flat frames that lie in files near a snapshot."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from napari_psr_sci.core.arrays import describe_shape
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.errors import InputError
from napari_psr_sci.io._formats import READERS, read_image
from napari_psr_sci.io._paths import stem


def with_nearby_frames(capture: Capture, path: Path) -> Capture:
    """Add the dark and flat frames that are kept with a snapshot's file.

    They are the files named ``dark`` and ``flat`` in its folder, or one folder up if a file named
    ``mask`` is there too. A frame that the instrument has already is kept.

    Parameters
    ----------
    capture : Capture
        The snapshot and its instrument.
    path : Path
        The file that the snapshot came from.

    Returns
    -------
    Capture
        With the frames in its instrument, and their files in `frame_files`.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_psr_sci import Instrument
    >>> np.save("dark.npy", np.zeros((16, 30)))
    >>> capture = Capture(np.ones((16, 30)), Instrument(np.eye(16)))
    >>> with_nearby_frames(capture, Path("shot.npy")).instrument.dark.shape
    (16, 30)
    """
    own = path.absolute()
    folders = [own.parent, *[own.parent.parent] * bool(_named("mask", own.parent.parent))]
    for name in ("dark", "flat"):
        found = (file for folder in folders for file in _named(name, folder) if file != own)
        if getattr(capture.instrument, name) is not None or not (file := next(found, None)):
            continue
        frame, size = read_image(file), capture.snapshot.shape[-2:]
        if frame.shape[-2:] != size:
            raise InputError(
                f"{file} would be the {name} frame, but it is {describe_shape(frame.shape)} and "
                f"the snapshot is {describe_shape(size)}. Rename it, or give the right one."
            )
        capture = replace(
            capture,
            instrument=capture.instrument.with_overrides(**{name: frame}),
            frame_files={**capture.frame_files, name: str(file)},
        )
    return capture


def _named(name: str, folder: Path) -> list[Path]:
    pattern = "".join(f"[{letter}{letter.upper()}]" for letter in name) + ".*"
    files = (file for file in folder.glob(pattern) if file.suffix.lower() in READERS)
    return sorted(file for file in files if file.is_file() and stem(file).lower() == name)
