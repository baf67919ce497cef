"""How to reconstruct. The widget, the command and the library all fill in the same `Settings`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from napari_psr_sci.core.known_spectrum import KnownSpectrum, SpectrumLike
from napari_psr_sci.errors import InputError

Quality: TypeAlias = Literal["fast", "balanced", "best"]
QUALITIES: tuple[Quality, ...] = get_args(Quality)
Spectra: TypeAlias = str | os.PathLike[str] | Sequence[SpectrumLike]
T = TypeVar("T", "Preset", "Settings")

LIMITS = {
    "steps": (0, 100),
    "guidance": (0, 2),
    "detail": (0, 1),
    "samples": (1, 64),
    "seed": (0, 2**31 - 1),
    "noise": (0, 1),
    "black_level": (-1e30, 1e30),
}


@dataclass(frozen=True, kw_only=True)
class Preset:
    """The work that a quality stands for. Each family of models has its own."""

    quick: bool = False
    """Predict with the narrow network, if the model has one, and else with half the stages."""
    all_stages: bool = False
    """Run the predictor's further stages too."""
    views: int = 1
    """Average the predictions of this many flips and shifts of the capture, up to 4."""
    training_steps: int = 0
    """First train a copy of the predictor on the scene's own estimate."""
    scene_spectra: bool = False
    """Fit the scene's own spectra to the snapshot, and redraw the prediction with them."""
    steps: int
    guidance: float = 1.0
    detail: float = 1.0
    samples: int = 1


@dataclass(frozen=True)
class Settings:
    """How to reconstruct: a preset, and whatever overrides it.

    Parameters
    ----------
    quality : {"fast", "balanced", "best"}, default "balanced"
        The preset. It gives whichever of `steps` to `samples` is None.
    steps : int, optional
        Diffusion steps, 0 to 100. 0 stops at the prediction.
    guidance : float, optional
        How hard each step is pulled toward the snapshot and the prediction, 0 to 2.
    detail : float, optional
        The share of diffusion's change that is kept, 0 to 1.
    samples : int, optional
        Diffusion samples to average, 1 to 64.
    seed : int, default 0
        On one device, the same seed gives the same cube.
    noise : float, optional
        The noise's RMS over the snapshot's, 0 to 1. Estimated if None.
    black_level : float, optional
        In the snapshot's units, after any dark frame. Estimated if None.
    calibrate : bool, default True
        Check the mask against the snapshot and align it, and find the black level.
    device : str, default "auto"
        "auto", "cpu", "mps", "cuda" or "cuda:N".
    model : str, optional
        A model's folder, the name of an installed one, or "gap-tv". None is the built-in model.
    spectra : str, path or sequence of Spectrum, optional
        Known spectra of the scene's dyes or materials, or of its lamp: a CSV file, or what
        `io.read_spectra` gives. They count as far as the snapshot bears them out.

    Raises
    ------
    InputError
        If a value is out of its range.

    Examples
    --------
    >>> Settings("best", samples=8).samples
    8
    >>> Settings(detail=2)
    Traceback (most recent call last):
    napari_psr_sci.errors.InputError: The setting detail runs from 0 to 1; got 2.
    """

    quality: Quality = "balanced"
    steps: int | None = None
    guidance: float | None = None
    detail: float | None = None
    samples: int | None = None
    seed: int = 0
    noise: float | None = None
    black_level: float | None = None
    calibrate: bool = True
    device: str = "auto"
    model: str | None = None
    spectra: Spectra | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "spectra", _storable(self.spectra))
        if self.quality not in QUALITIES:
            raise InputError(f"The quality is one of {', '.join(QUALITIES)}; got {self.quality!r}.")
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"The setting {name} runs from {low} to {high}; got {value}.")

    def applied_to(self, preset: Preset) -> Preset:
        """The preset, with whatever is set here in place of its own values."""
        return _overridden(preset, vars(self))


class StackSettings(Settings):
    """For the frames of a stack. Training on each would more than double the time."""

    def applied_to(self, preset: Preset) -> Preset:
        return replace(super().applied_to(preset), training_steps=0)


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
    spectra: Spectra | None = None

    def __post_init__(self) -> None:
        """A bad value is refused at once, before any file is read."""
        self.applied_to(Settings())

    def applied_to(self, settings: Settings) -> Settings:
        return _overridden(settings, vars(self) | {"model": self.model and os.fspath(self.model)})


def _storable(spectra: Spectra | None) -> str | tuple[KnownSpectrum, ...] | None:
    """As profiles and provenance can hold them."""
    if isinstance(spectra, str | os.PathLike):
        return os.fspath(spectra)
    if spectra is None:
        return None
    listed: Sequence[Any] = spectra if isinstance(spectra, Sequence) else [spectra]
    return tuple(map(KnownSpectrum.of, listed)) or None


def _overridden(base: T, values: Mapping[str, Any]) -> T:
    return replace(base, **{k: v for k, v in values.items() if k in vars(base) and v is not None})
