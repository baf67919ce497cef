"""What a cube was made from, so that a later batch can tell whether it is already there."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, fields, is_dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.core.arrays import Array, describe_shape
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.guide import Guide
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.models.families import Family, find_model
from napari_psr_sci.reconstruction import pairing
from napari_psr_sci.reconstruction.provenance import identify
from napari_psr_sci.settings import Settings

REQUEST, SHARED = "request", "folder_geometry"
"""Keys of a cube's provenance."""
_LEFT = "and is left as it is. Choose another folder, or overwrite it (--overwrite)."


def describe_request(capture: Capture, settings: Settings, region: Region | None) -> dict[str, Any]:
    """All that decides a cube but the device, as JSON values. Images count by value, not name."""
    family = find_model(settings.model)
    preset = family.preset(settings)
    chosen = {name: getattr(preset, name, value) for name, value in asdict(settings).items()}
    chosen |= {"device": None, "model": _describe_model(family)}
    given = {
        "snapshot": capture.snapshot,
        "pixel_size": capture.pixel_size,
        "cube_to_refine": capture.estimate.data if capture.estimate else None,
        "guide": capture.guided_by and _describe_guide(capture.guided_by),
        "region": region,
        "quantity": capture.ratio,
    }
    return _plain(given | chosen) | describe_instrument(capture.instrument)


def describe_instrument(instrument: Instrument) -> dict[str, Any]:
    return _plain({field.name: getattr(instrument, field.name) for field in fields(instrument)})


def check(output: Path, request: dict[str, Any]) -> dict[str, Any] | None:
    """The provenance of a cube that answers `request`; None if the cube does not say.

    Raises an `InputError` for a file that is known to be something else.
    """
    try:
        provenance = _read(output)
    except InputError:
        raise InputError(f"{output.name} exists but is no cube of ours, {_LEFT}") from None
    if (made := provenance.get(REQUEST)) is None:
        return None
    if other := [
        key.replace("_", " ") for key in made | request if made.get(key) != request.get(key)
    ]:
        raise InputError(
            f"{output.name} was made from other input or settings ({', '.join(other)}), {_LEFT}"
        )
    return provenance


def keep_beside(output: Path, result: Reconstruction) -> None:
    """NPY has no room for provenance, so a hidden file holds it, with the cube's checksum."""
    if output.suffix.lower() == ".npy":
        with io.atomic(_beside(output)) as draft:
            record = {"cube": _checksum(result.cube), "provenance": result.provenance}
            draft.write_text(json.dumps(record), encoding="ascii")


def _read(output: Path) -> dict[str, Any]:
    if output.suffix.lower() != ".npy":
        provenance = io.inspect(output).provenance
        if not (provenance and all(file.is_file() for file in io.cube_files(output))):
            raise InputError(output.name)
        return provenance
    with io.reading(output):
        cube = np.load(output, mmap_mode="r", allow_pickle=False)
        record = json.loads(_beside(output).read_bytes()) if _beside(output).exists() else None
        return record["provenance"] if record and record["cube"] == _checksum(cube) else {}


def _beside(output: Path) -> Path:
    return output.with_name(f".{output.name}.json")


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if is_dataclass(value) and not isinstance(value, type):
            return _plain(vars(value))
        return (
            _checksum(value)
            if np.ndim(value) > 1 or _has_nan(value)
            else np.asarray(value).tolist()
        )

    return {name: plain(value) for name, value in values.items() if value is not None}


def _has_nan(value: Any) -> bool:
    """A list that holds NaN would never equal its own record."""
    return isinstance(value, np.ndarray) and bool(np.isnan(value).any())


def _checksum(array: Array) -> str:
    identity = identify(array, "")
    return f"{describe_shape(identity['shape'])} {identity['sha256'][:16]}"


def _describe_guide(guide: Guide) -> str:
    """By its files' bytes, which spares decoding a time-lapse's."""
    if (path := pairing.path_of(guide)) is None:
        return _checksum(np.asarray(guide.image))
    digest = hashlib.sha256((io.locate(str(guide.image))[1] or "").encode())
    for file in filter(Path.is_file, io.visible(path) if path.is_dir() else [path]):
        with io.reading(file), file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]


def _describe_model(family: Family) -> str:
    """By its weights, since a model may be trained again in its folder."""
    card = family.card
    files = tuple((f, f.stat().st_mtime_ns) for f in sorted(card.folder.glob("*.safetensors")))
    return f"{family.design} {card.config.get('sha256') or _checksum_files(files)}"


@lru_cache(maxsize=4)
def _checksum_files(files: tuple[tuple[Path, int], ...]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file, _ in files)).hexdigest()[:12]
