"""The families of model, behind one interface. torch is imported only once networks are needed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from napari_psr_sci.errors import InputError
from napari_psr_sci.models.installed import PAPER, Card, named, read_card
from napari_psr_sci.settings import Preset, Quality, Settings

if TYPE_CHECKING:
    from napari_psr_sci.method.problem import Problem
    from napari_psr_sci.method.solver import Solver
    from napari_psr_sci.models.store import Model
    from napari_psr_sci.physics.device import Device


@dataclass(frozen=True)
class Family(ABC):
    """A subclass is a family, and an instance is one model of it."""

    card: Card
    presets: ClassVar[dict[Quality, Preset]]
    adaptable: ClassVar[bool] = True
    """Whether adapting can start from the networks in its card's folder."""

    @classmethod
    def preset(cls, settings: Settings) -> Preset:
        return settings.applied_to(cls.presets[settings.quality])

    @property
    @abstractmethod
    def design(self) -> str:
        """A few words for a list of models."""

    def networks(self, device: Device) -> Model:
        """Networks of the built-in design. In every family they calibrate, and judge the error."""
        from napari_psr_sci.models.store import load_model

        return load_model(device.torch_device, device.dtype)

    @abstractmethod
    def solver(self, settings: Settings, device: Device, problem: Problem, unit: float) -> Solver:
        """Set up for a capture, or refuse it. `unit` takes its measurement to the user's units."""


class BuiltinFamily(Family):
    presets: ClassVar = {
        "fast": Preset(quick=True, scene_spectra=True, steps=0, detail=0.1),
        "balanced": Preset(scene_spectra=True, steps=1, detail=0.1),
        "best": Preset(
            all_stages=True, views=4, training_steps=30, scene_spectra=True,
            steps=2, detail=0.1, samples=4,
        ),
    }  # fmt: skip
    design = "built-in family"

    def networks(self, device: Device) -> Model:
        from napari_psr_sci.models.store import load_model

        return load_model(device.torch_device, device.dtype, self.card.folder)

    def solver(self, settings: Settings, device: Device, problem: Problem, unit: float) -> Solver:
        from napari_psr_sci.models.builtin.solver import BuiltinSolver

        return BuiltinSolver(self.networks(device), self.preset(settings))


class PaperFamily(Family):
    """Its presets are the predictor alone, the paper's steps, and those of the authors' demo."""

    presets: ClassVar = {
        "fast": Preset(steps=0),
        "balanced": Preset(steps=50),
        "best": Preset(steps=100),
    }
    adaptable = False

    @property
    def design(self) -> str:
        predictor = self.card.config["predictor"]
        if predictor["design"] == "dauhst":
            return f"PSR-SCI-D, DAUHST-{predictor['stages']}stg"
        return "PSR-SCI-T, MST" + "-L" * (predictor["depths"] == [4, 7, 5])

    def solver(self, settings: Settings, device: Device, problem: Problem, unit: float) -> Solver:
        from napari_psr_sci.models.builtin.solver import BuiltinSolver
        from napari_psr_sci.models.paper.folder import load_paper
        from napari_psr_sci.models.paper.solver import PaperSolver
        from napari_psr_sci.models.paper.tiles import Units

        preset, units = self.preset(settings), Units.of(problem, unit)
        paper = load_paper(device.torch_device, device.dtype, self.card.folder)
        if preset.steps:
            paper.check_can_refine(*problem.size)
        return PaperSolver(paper, BuiltinSolver(self.networks(device), preset), units)


class GapTVFamily(Family):
    """It has no folder, and goes by a name. Its card is the built-in model's."""

    name = "gap-tv"
    presets: ClassVar = {
        quality: Preset(quick=each.quick, steps=0, detail=each.detail, samples=each.samples)
        for quality, each in BuiltinFamily.presets.items()
    }
    design = "GAP-TV (no training)"

    def solver(self, settings: Settings, device: Device, problem: Problem, unit: float) -> Solver:
        from napari_psr_sci.models.gap_tv import GapTVSolver

        return GapTVSolver(self.networks(device), self.preset(settings))


BY_NAME = {GapTVFamily.name: GapTVFamily}
"""The families that have no folder."""
_BY_CONFIG: dict[str | None, type[Family]] = {None: BuiltinFamily, PAPER: PaperFamily}


def find_model(model: str | Path | None) -> Family:
    """The model that `Settings.model` stands for. A `Path` is always a folder."""
    if isinstance(model, str) and model in BY_NAME:
        return BY_NAME[model](read_card(None))
    card = read_card(None if model is None else named(str(model)))
    return _BY_CONFIG[card.config.get("family")](card)


def family_of(model: str | Path | None) -> type[Family]:
    """A folder that is no model counts as built-in; using it will say what is wrong."""
    with suppress(InputError, OSError):
        return type(find_model(model))
    return BuiltinFamily
