"""What a training run does, as a TOML file states it."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.errors import InputError
from napari_psr_sci.models import installed
from napari_psr_sci.models.families import BuiltinFamily, PaperFamily, family_of

MINUTES = {"predictor": 7.5, "urse": 0.5, "refiner": 2.0, "quick": 0.0}
PAPER_MINUTES = {"urse": 0.75, "vae": 2.9, "joint": 0.9, "controlnet": 5.45}
"""Each family's phases, in order. The paper's are in the proportions of its appendix A.1."""
PRECISIONS = ("auto", "bfloat16", "float32")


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
    start: str = "builtin"
    """The first weights: builtin, scratch, or a model folder."""
    widths: tuple[int, ...] = (96, 128, 160, 192)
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
    precision: str = "auto"
    """Of the U-Nets. auto is bfloat16 on CUDA, and float32 elsewhere."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, values in (("minutes", self.minutes), ("rate", self.rate)):
            if values.keys() - (MINUTES | PAPER_MINUTES) or not all(
                0 <= v < 1e6 for v in values.values()
            ):
                phases = ", ".join(MINUTES | PAPER_MINUTES)
                raise InputError(f"{name} takes a number from 0 up for {phases}.")
        if self.batch and (
            len(self.batch) != 3 or min(self.batch) < 1 or any(s % 16 for s in self.batch[1:])
        ):
            raise InputError("batch is crops, height and width; the sides are multiples of 16.")
        if not all(isinstance(n, int) and n >= 1 for n in (self.accumulate, self.average)):
            raise InputError("accumulate and average are whole numbers from 1 up.")
        if not 1 <= len(self.widths) <= 4:
            raise InputError("widths lists 1 to 4 levels.")
        if self.precision not in PRECISIONS:
            raise InputError(f"precision is one of {', '.join(PRECISIONS)}.")
        if sum(rig.weight for rig in self.rigs) < 1:
            raise InputError("rigs needs one with a weight of 1 or more.")

    @property
    def folder(self) -> Path | None:
        """Of the first weights, if they have one."""
        return None if self.start in ("builtin", "scratch") else Path(installed.named(self.start))

    def lasting(self, minutes: float | None, only: str | None = None) -> TrainConfig:
        """The phases, or only one, sharing this many minutes in the plan's proportions."""
        usual = {PaperFamily: PAPER_MINUTES, BuiltinFamily: MINUTES}[family_of(self.folder)]
        if foreign := {*self.minutes, *filter(None, [only])} - usual.keys():
            raise InputError(
                f"The model {self.start} has no {' or '.join(sorted(foreign))} to train. "
                f"It has {', '.join(usual)}."
            )
        stated = self.minutes or usual
        kept = {only: stated.get(only) or 10.0} if only else {n: stated.get(n, 0) for n in usual}
        if not any(kept.values()):
            raise InputError("The plan gives no minutes to any network.")
        factor = 1 if minutes is None else minutes / sum(kept.values())
        return replace(self, minutes={name: factor * kept[name] for name in kept if kept[name]})


def read_plan(path: Path) -> TrainConfig:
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
            elif key == "start" and value not in ("builtin", "scratch"):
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
