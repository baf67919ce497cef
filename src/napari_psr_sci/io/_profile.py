"""Instrument profiles: an NPZ archive of the mask, its frames and white, and a JSON record.

Version 2 adds the crop, the pixel size, the wavelengths' errors, the white reference and a
guide's placement. Version 3 adds whether the mask was linearised.
"""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from napari_psr_sci.core.crop import Crop
from napari_psr_sci.core.guide import GuidePlacement
from napari_psr_sci.core.instrument import Calibration, Instrument, White
from napari_psr_sci.errors import InputError, reading
from napari_psr_sci.io import _numpy
from napari_psr_sci.io._paths import PathLike, atomic, locate
from napari_psr_sci.settings import Settings

PROFILE_SUFFIX = ".psrsci"
_VERSION = 3
_ARRAYS = ("mask", "dark", "flat")
_FIELDS = ("bands", "step", "shifts", "direction", "wavelengths", "wavelength_errors")
_WHITE = "white_shading"


def write_profile(path: PathLike, instrument: Instrument, settings: Settings | None = None) -> None:
    """Save an instrument and its settings. The device is left out, since it is the computer's.

    Parameters
    ----------
    path : str or path
        By custom it ends in ``.psrsci``.
    instrument : Instrument
        With its mask, geometry, calibration, and any crop, white, dark, flat and guide placement.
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
    record: dict[str, Any] = {
        "version": _VERSION,
        "instrument": {name: np.asarray(getattr(instrument, name)).tolist() for name in _FIELDS},
        "calibration": asdict(instrument.calibration) if instrument.calibration else None,
        "crop": asdict(instrument.crop) if instrument.crop else None,
        "pixel_size": instrument.pixel_size,
        "guide": instrument.guide_placement and instrument.guide_placement.to_json(),
        "settings": chosen,
    }
    arrays = {name: array for name in _ARRAYS if (array := getattr(instrument, name)) is not None}
    if white := instrument.white:
        # JSON has no NaN, so a dark band's value is 0.
        spectrum = np.nan_to_num(white.spectrum).tolist()
        record["white"] = {"spectrum": spectrum, "error": white.error.tolist()}
        arrays[_WHITE] = white.shading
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
        parts: dict[str, Any] = {
            entry.name: contents.array(entry)
            for entry in contents.entries
            if entry.name in (*_ARRAYS, _WHITE)
        }
        for name, kind in (("calibration", Calibration), ("crop", Crop)):
            parts[name] = kind(**_with_tuples(record[name])) if record.get(name) else None
        if white := record.get("white"):
            spectrum, error = np.array([white["spectrum"], white["error"]], np.float32)
            spectrum[spectrum == 0] = np.nan
            parts["white"] = White(spectrum, error, parts.pop(_WHITE))
        if guide := record.get("guide"):
            parts["guide_placement"] = GuidePlacement.from_json(guide)
        size = _with_tuples(record).get("pixel_size")
        instrument = Instrument(**parts, **record["instrument"], pixel_size=size)
        return instrument, Settings(**record["settings"])


def _with_tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(each) if isinstance(each, list) else each for key, each in record.items()}
