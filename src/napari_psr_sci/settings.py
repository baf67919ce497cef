"""How to reconstruct. The widget, the command and the library all fill in the same `Settings`."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, TypeAlias

from napari_psr_sci.errors import InputError
from napari_psr_sci.models import installed

Quality: TypeAlias = Literal["fast", "balanced", "best"]
GAP_TV = "gap-tv"


@dataclass(frozen=True)
class Recipe:
    """The work that a preset stands for."""

    quick: bool
    """Predict with the narrow network, if the model has one, and else with half the stages."""
    mirror: bool
    """Also predict from the capture upside down, and average."""
    steps: int
    guidance: float
    detail: float
    samples: int


PRESETS: dict[Quality, Recipe] = {
    "fast": Recipe(quick=True, mirror=False, steps=0, guidance=1.0, detail=0.25, samples=1),
    "balanced": Recipe(quick=False, mirror=False, steps=1, guidance=1.0, detail=0.25, samples=1),
    "best": Recipe(quick=False, mirror=True, steps=2, guidance=1.0, detail=0.25, samples=4),
}
PAPER_PRESETS: dict[Quality, Recipe] = {
    name: Recipe(quick=False, mirror=False, steps=steps, guidance=1.0, detail=1.0, samples=1)
    for name, steps in zip(PRESETS, (0, 50, 100), strict=True)
}
"""The predictor alone, the paper's steps, and those of the authors' demo."""

LIMITS = {
    "steps": (0, 100),
    "guidance": (0, 2),
    "detail": (0, 1),
    "samples": (1, 64),
    "seed": (0, 2**31 - 1),
    "noise": (0, 1),
    "black_level": (-1e30, 1e30),
}


@dataclass(frozen=True)
class Settings:
    """A preset, and whatever overrides it."""

    quality: Quality = "balanced"
    steps: int | None = None
    """Diffusion steps. 0 stops at the prediction."""
    guidance: float | None = None
    """How hard each step is pulled toward the snapshot and the prediction."""
    detail: float | None = None
    """The share of diffusion's change that is kept."""
    samples: int | None = None
    """Diffusion samples to average."""
    seed: int = 0
    noise: float | None = None
    """The noise's RMS over the snapshot's. Estimated if None."""
    black_level: float | None = None
    """In the snapshot's units, after any dark frame. Estimated if None."""
    calibrate: bool = True
    """Check the mask against the snapshot and align it, and find the black level."""
    device: str = "auto"
    model: str | None = None
    """A model's folder, the name of an installed one, or `GAP_TV`; None for the built-in model."""

    def __post_init__(self) -> None:
        if self.quality not in PRESETS:
            raise InputError(f"The quality is one of {', '.join(PRESETS)}; got {self.quality!r}.")
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"The setting {name} runs from {low} to {high}; got {value}.")

    @property
    def model_folder(self) -> str | None:
        """GAP-TV too has the built-in networks calibrate for it, and judge its error."""
        return None if self.model in (None, GAP_TV) else installed.named(str(self.model))

    @property
    def recipe(self) -> Recipe:
        presets = PAPER_PRESETS if installed.is_paper(self.model_folder) else PRESETS
        preset = asdict(presets[self.quality])
        if self.model == GAP_TV:
            preset["steps"] = 0
        chosen = {k: v for k, v in asdict(self).items() if k in preset and v is not None}
        return Recipe(**(preset | chosen))


@dataclass(frozen=True)
class Overrides:
    """The fields of `Settings` that a user gave. None leaves a profile's value, or the default."""

    quality: Quality | None = None
    steps: int | None = None
    guidance: float | None = None
    detail: float | None = None
    samples: int | None = None
    seed: int | None = None
    noise: float | None = None
    black_level: float | None = None
    calibrate: bool | None = None
    device: str | None = None
    model: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        """A bad value is refused at once, before any file is read."""
        self.applied_to(Settings())

    def applied_to(self, settings: Settings) -> Settings:
        values: dict[str, Any] = vars(self) | {"model": self.model and os.fspath(self.model)}
        return replace(settings, **{k: v for k, v in values.items() if v is not None})
