"""Instrument profiles: an NPZ archive of the mask, any dark and flat frames, and a JSON record."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from napari_psr_sci.core.instrument import Calibration, Instrument
from napari_psr_sci.errors import InputError, reading
from napari_psr_sci.io import _numpy
from napari_psr_sci.io._paths import PathLike, atomic, locate
from napari_psr_sci.settings import Settings

PROFILE_SUFFIX = ".psrsci"
_VERSION = 2
_ARRAYS = ("mask", "dark", "flat")
_FIELDS = ("bands", "step", "shifts", "direction", "wavelengths")


def write_profile(path: PathLike, instrument: Instrument, settings: Settings | None = None) -> None:
    """Save an instrument and its settings. The device is left out, since it is the computer's.

    Parameters
    ----------
    path : str or path
        By custom it ends in ``.psrsci``.
    instrument : Instrument
        With its mask, geometry, calibration, and any dark and flat frames.
    settings : Settings, optional

    Examples
    --------
    >>> write_profile("rig.psrsci", Instrument(np.eye(64), step=2), Settings("fast"))
    >>> read_profile("rig.psrsci")[1].quality
    'fast'
    """
    chosen = asdict(settings or Settings())
    del chosen["device"]
    if chosen["model"] and (Path(chosen["model"]).expanduser() / "config.json").is_file():
        chosen["model"] = str(Path(chosen["model"]).expanduser().resolve())
    record = {
        "version": _VERSION,
        "instrument": {name: np.asarray(getattr(instrument, name)).tolist() for name in _FIELDS},
        "calibration": asdict(instrument.calibration) if instrument.calibration else None,
        "settings": chosen,
    }
    arrays = {name: array for name in _ARRAYS if (array := getattr(instrument, name)) is not None}
    with atomic(Path(path)) as draft, draft.open("wb") as file:
        np.savez_compressed(file, profile=json.dumps(record), **arrays)


def read_profile(source: PathLike) -> tuple[Instrument, Settings]:
    """Read an instrument profile.

    Parameters
    ----------
    source : str or path

    Returns
    -------
    instrument : Instrument
    settings : Settings

    Examples
    --------
    >>> write_profile("rig.psrsci", Instrument(np.eye(64), step=2))
    >>> instrument, settings = read_profile("rig.psrsci")
    >>> instrument.mask.shape, instrument.step
    ((64, 64), 2)
    """
    path, _ = locate(source)
    with reading(path):
        contents = _numpy.inspect_npz(path)
        text = contents.small("profile")
        if text is None:
            raise InputError(f"{path.name} is not an instrument profile.")
        record = json.loads(str(text[0]))
        if record["version"] > _VERSION:
            raise InputError(f"{path.name} needs a newer release of napari-psr-sci.")
        arrays: dict[str, Any] = {
            entry.name: contents.array(entry) for entry in contents.entries if entry.name in _ARRAYS
        }
        found = record["calibration"]
        calibration = Calibration(**_with_tuples(found)) if found else None
        instrument = Instrument(**arrays, **record["instrument"], calibration=calibration)
        return instrument, Settings(**record["settings"])


def _with_tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(each) if isinstance(each, list) else each for key, each in record.items()}
