"""What a training run does, as a TOML file states it."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import torch

from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.errors import InputError
from napari_psr_sci.models import installed

BUILTIN, SCRATCH = "builtin", "scratch"
"""The starts that are no folder."""
Precision: TypeAlias = Literal["auto", "bfloat16", "float32"]


@dataclass(frozen=True)
class Rig:
    """A kind of instrument to simulate."""

    bands: int = 28
    step: float = 2
    per_band: bool = False
    """Whether each band has a mask of its own."""
    weight: int = 1
    """Its number of batches in each round of all the rigs."""
    curve: float = 0.0
    """A prism's: the first step is this share longer than `step`, and the last as much shorter."""

    def __post_init__(self) -> None:
        if not -1 < self.curve < 1:
            raise InputError(f"A rig's curve lies between -1 and 1; got {self.curve}.")

    @property
    def shifts(self) -> tuple[float, ...]:
        even = Geometry.even(self.bands, self.step).shifts
        return tuple(s * (1 + self.curve * (1 - b / (self.bands - 1))) for b, s in enumerate(even))


RIGS = (
    Rig(weight=13),
    Rig(bands=24),
    Rig(step=1),
    Rig(curve=0.4),
    Rig(bands=16, step=4),
    Rig(bands=40, step=3),
    Rig(bands=60),
    Rig(bands=64, step=3, weight=2),
    Rig(step=0, per_band=True, weight=3),
)


@dataclass(frozen=True)
class TrainConfig:
    cubes: Path | None = None
    """A folder of cubes. One in ten is held out, for the validation curves."""
    only: tuple[str, ...] = ()
    """The names of the cubes to use, if not all."""
    photos: Path | None = None
    """A folder of colour photographs, which are recoloured into cubes."""
    spectra: Path | None = None
    """A table of reflectance spectra to paint with, besides those of the cubes."""
    masks: tuple[Path, ...] = ()
    """Measured 2-D masks to use beside the random ones."""
    start: str = BUILTIN
    """The first weights: builtin, scratch, or a model folder."""
    widths: tuple[int, ...] = (64, 96, 128, 192)
    """Of the U-Nets' levels, from scratch."""
    minutes: dict[str, float] = field(default_factory=dict)
    """Of each phase. By default they share ten."""
    rate: dict[str, float] = field(default_factory=dict)
    """Each network's peak learning rate. By default it follows from the batch's size."""
    batch: tuple[int, ...] | None = None
    """Crops, height and width, in each process. By default it follows from the device."""
    accumulate: int = 1
    """How many batches' gradients make one step."""
    average: int = 1
    """The weights that are kept are a moving average over about this many steps."""
    scenes: int | None = None
    """How many scenes are drawn beforehand, to crop from."""
    rigs: tuple[Rig, ...] = RIGS
    precision: Precision = "auto"
    """Of the U-Nets."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, values in (("minutes", self.minutes), ("rate", self.rate)):
            if not all(0 <= value < 1e6 for value in values.values()):
                raise InputError(f"{name} takes a number from 0 up for each phase.")
        if self.batch and (
            len(self.batch) != 3 or min(self.batch) < 1 or any(s % 16 for s in self.batch[1:])
        ):
            raise InputError("batch is crops, height and width; the sides are multiples of 16.")
        if not all(isinstance(n, int) and n >= 1 for n in (self.accumulate, self.average)):
            raise InputError("accumulate and average are whole numbers from 1 up.")
        if not 1 <= len(self.widths) <= 4:
            raise InputError("widths lists 1 to 4 levels.")
        if self.precision not in get_args(Precision):
            raise InputError(f"precision is one of {', '.join(get_args(Precision))}.")
        if sum(rig.weight for rig in self.rigs) < 1:
            raise InputError("rigs needs one with a weight of 1 or more.")

    @property
    def folder(self) -> Path | None:
        """Of the first weights, if they have one."""
        return None if self.start in (BUILTIN, SCRATCH) else Path(installed.named(self.start))

    def dtype(self, device: torch.device) -> torch.dtype:
        """``auto`` is bfloat16 on the NVIDIA cards that have it, from Ampere on."""
        able = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
        half = able if self.precision == "auto" else self.precision == "bfloat16"
        return torch.bfloat16 if half else torch.float32


def read_config(path: Path) -> TrainConfig:
    """Paths in the file are relative to it."""
    try:
        stated: dict[str, Any] = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path.name} is not TOML in UTF-8: {error}") from None
    if unknown := stated.keys() - {each.name for each in fields(TrainConfig)}:
        raise InputError(f"{path.name} has unknown keys: {', '.join(sorted(unknown))}.")
    try:
        for key, value in stated.items():
            if key in ("cubes", "photos", "spectra"):
                stated[key] = path.parent / value
            elif key == "start" and value not in (BUILTIN, SCRATCH):
                beside = path.parent / value
                stated[key] = str(beside) if beside.exists() else value
            elif key == "masks":
                stated[key] = tuple(path.parent / each for each in value)
            elif key == "rigs":
                stated[key] = tuple(Rig(**each) for each in value)
            elif isinstance(value, list):
                stated[key] = tuple(value)
        return TrainConfig(**stated)
    except (TypeError, AttributeError) as error:
        raise InputError(f"{path.name} has a value of the wrong kind: {error}") from None
