"""What can be said of model folders from their configs alone, without torch."""

from __future__ import annotations

import json
from dataclasses import dataclass
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import platformdirs

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.errors import InputError, reading
from napari_psr_sci.models.trained_mask import TrainedMask

BUILTIN = Path(__file__).parent / "builtin" / "weights"
FORMAT, FORMAT_VERSION = "psr-sci-model", 4
PAPER = "paper"
NETWORKS = ("predictor", "urse", "refiner")
"""Every model folder has a safetensors file of each."""


@dataclass(frozen=True)
class Card:
    folder: Path
    config: dict[str, Any]
    mask: TrainedMask | None
    """None if the model was trained on many."""

    @property
    def name(self) -> str:
        return str(self.config["name"])

    def warning(self, *masks: Array) -> str | None:
        """Unless one of these is the model's own mask."""
        if self.mask is None or not masks or self.mask.matches(*masks):
            return None
        return f"trained for another mask ({self.mask.name})"


def read_card(folder: str | PathLike[str] | None) -> Card:
    """Of a model folder, or of the built-in model."""
    path = BUILTIN if folder is None else Path(folder).expanduser().resolve()
    for name in ("config.json", *(f"{n}.safetensors" for n in NETWORKS)):
        if not (path / name).is_file():
            raise InputError(f"{folder} is not a model folder: it has no {name}.")
    with reading(path / "config.json"):
        config = json.loads((path / "config.json").read_text(encoding="utf-8-sig"))
        if config.get("format") != FORMAT:
            raise InputError(f"{path} is not a model folder of napari-psr-sci.")
        if config["version"] > FORMAT_VERSION or config.get("family", PAPER) != PAPER:
            raise InputError(f"The model in {path} needs a newer release of napari-psr-sci.")
        return Card(path, config, TrainedMask.read(config["mask"]) if "mask" in config else None)


def home() -> Path:
    return platformdirs.user_data_path("napari-psr-sci", appauthor=False) / "models"


def installed() -> list[Path]:
    return sorted(path.parent for path in home().glob("*/config.json"))


def named(model: str) -> str:
    """A folder as it is given, or else the installed model of that name."""
    own = home() / model
    return str(own) if not Path(model).expanduser().exists() and own.is_dir() else model


def unused_folder(stem: str) -> Path:
    return next(path for n in count(1) if not (path := home() / f"{stem}-{n}").exists())
