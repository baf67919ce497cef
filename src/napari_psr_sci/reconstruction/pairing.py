"""Which guide belongs to which snapshot: by name in a folder, and by frame in a stack."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from napari_psr_sci import io
from napari_psr_sci.core.arrays import Array, check_size, describe_shape
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.guide import Guide
from napari_psr_sci.errors import InputError
from napari_psr_sci.reconstruction.guide.picture import MOST_CHANNELS

_TIFFS, _DATA = (".tif", ".tiff"), (".mat", ".npy", ".npz")
_PHOTOS = ".jpg", ".jpeg", ".webp"
"""Formats that no snapshot has."""
_PICTURES = ".png", ".bmp", *_TIFFS, *_PHOTOS
_MARK = re.compile(r"[ _.-]guide$")


class GuideFolder:
    """A folder's guides. Each has its snapshot's name, perhaps followed by ``_guide``."""

    def __init__(self, folder: Path, among_snapshots: bool) -> None:
        self.folder = folder
        self.files = [
            path
            for path in io.visible(folder)
            if path.is_dir() or path.suffix.lower() in (*_PICTURES, *_DATA)
        ]
        if among_snapshots:
            data = {_key(path) for path in self.files if path.suffix.lower() in _DATA}
            self.files = [path for path in self.files if _is_no_snapshot(path, data)]
        self._named = defaultdict(list)
        for path in self.files:
            for key in {_key(path), _MARK.sub("", _key(path))}:
                self._named[key].append(path)

    def matches(self, snapshot: Path) -> list[Path]:
        return [path for path in self._named[_key(snapshot)] if not path.samefile(snapshot)]

    def guide_of(self, snapshot: Path) -> Path:
        found, name = self.matches(snapshot), io.stem(snapshot)
        if len(found) > 1:
            names = " and ".join(path.name for path in found)
            raise InputError(f"Each of {names} could be the guide of {snapshot.name}. Keep one.")
        if not found:
            raise InputError(
                f"There is no guide for {snapshot.name} in {self.folder}. "
                f"Name it {name}_guide, or in a folder of its own {name}."
            )
        return found[0]


def marked_guides(files: list[Path]) -> set[Path]:
    """The pictures that are named for another of these files, as ``leaf_guide.png`` is."""
    keys = set(map(_key, files))
    marked = (path for path in files if _MARK.search(_key(path)))
    return {
        path
        for path in marked
        if path.suffix.lower() in _PICTURES and _MARK.sub("", _key(path)) in keys
    }


def path_of(guide: Guide) -> Path | None:
    return io.locate(guide.image)[0] if isinstance(guide.image, str | os.PathLike) else None


def guided(capture: Capture, guide: Guide, file: Path | None) -> Capture:
    """Of a folder, the guide that is named for the snapshot's file; else one for each frame."""
    if file and (folder := path_of(guide)) and folder.is_dir():
        guides = GuideFolder(folder, among_snapshots=folder.samefile(file.parent))
        if guides.matches(file) or capture.snapshot.ndim != 3:
            guide = replace(guide, image=guides.guide_of(file))
    return replace(capture, guided_by=guide)


def loaded(guide: Guide) -> Guide:
    """With the array itself, if it is in a file of data."""
    path = path_of(guide)
    if path is None or path.suffix.lower() not in _DATA:
        return guide
    contents, name = io.inspect(path), io.locate(str(guide.image))[1]
    images = [each for each in contents.entries if len(each.sides) > 1 and each.role is None]
    named = [each for each in images if each.key == "guide"]
    return replace(
        guide, image=contents.array(contents.choose("guide", name, named or images)), name=path.name
    )


def frame_guides(guide: Guide, count: int) -> list[Guide]:
    """One for each frame, from a stack of pictures or a folder of numbered ones."""
    guide, needed = _tiff_loaded(loaded(guide)), f"A stack of {count} frames takes {count} guides"
    images: list[Path] | Array
    if (path := path_of(guide)) and path.is_dir():
        images = [each for each in io.visible(path) if each.suffix.lower() in _PICTURES]
        images.sort(key=lambda each: re.sub(r"\d+", lambda n: n[0].zfill(20), each.name.lower()))
        found = f"{path} holds {len(images)}"
    elif path:
        images, found = [], f"{path.name} is one picture"
    else:
        array = np.asarray(guide.image)
        found = f"{guide.name} is {describe_shape(array.shape)}, read with the frames first"
        stacked = array.ndim == 4 or (array.ndim == 3 and array.shape[2] > MOST_CHANNELS)
        images = array if stacked else []
    if len(images) != count:
        raise InputError(f"{needed}, as a stack or a folder of pictures; {found}.")
    return [replace(guide, image=image) for image in images]


def _tiff_loaded(guide: Guide) -> Guide:
    """With the array itself, if it is a TIFF of several pictures."""
    path = path_of(guide)
    if path is None or path.suffix.lower() not in _TIFFS:
        return guide
    with io.reading(path), tifffile.TiffFile(path) as file:
        series = file.series[0]
        if series.axes[0] in "YS":
            return guide
        check_size(series.shape, path.name)
        return replace(guide, image=series.asarray(), name=path.name)


def _key(path: Path) -> str:
    return io.stem(path).lower()


def _is_no_snapshot(path: Path, data: set[str]) -> bool:
    ending = path.suffix.lower()
    beside_data = ending in _PICTURES and _key(path) in data
    return beside_data or ending in _PHOTOS or bool(_MARK.search(_key(path)))
