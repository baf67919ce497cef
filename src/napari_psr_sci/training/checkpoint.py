"""The one file from which a run goes on, so that a kill between two files loses nothing."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from napari_psr_sci import io
from napari_psr_sci.errors import InputError
from napari_psr_sci.training.config import TrainConfig
from napari_psr_sci.training.loop import Clock
from napari_psr_sci.training.task import ModelState

CURVES = "curves"
_FILE, _VERSION = "checkpoint.safetensors", 3
_OPTIMISER = "optimiser."


@dataclass
class History:
    """Of one phase."""

    clock: Clock
    scores: list[float] = field(default_factory=list)
    finished: bool = False


@dataclass
class Checkpoint:
    config: dict[str, Any]
    """The `TrainConfig`, with files by name alone, so that a run can move to another computer."""
    phases: dict[str, History]
    model: ModelState | None = None
    optimiser: dict[str, Tensor] = field(default_factory=dict)
    """Of the first unfinished phase, if that has begun."""

    @classmethod
    def open(cls, folder: Path, config: TrainConfig) -> Checkpoint:
        """The folder's, which must be of the same config, or that of a new run."""
        stated = json.loads(json.dumps(asdict(config), default=lambda path: path.resolve().name))
        stated["start"] = Path(config.start).name
        if not (path := folder / _FILE).exists():
            if folder.exists() and any(each.name != CURVES for each in io.visible(folder)):
                raise InputError(f"{folder} is not empty, and holds no run to go on with.")
            return cls(stated, {n: History(Clock(60 * m)) for n, m in config.minutes.items()})
        with io.reading(path), safe_open(path, "pt") as file:
            run = json.loads(file.metadata()["run"])
            if run.get("version") != _VERSION:
                raise InputError(
                    f"Another release began the run in {folder}. To train on from its weights, "
                    "give that folder as --start, and a new one as --output."
                )
            if changed := [key for key in stated if stated[key] != run["config"].get(key)]:
                raise InputError(
                    f"{folder} holds a run that differs in {', '.join(changed)}. "
                    "Repeat its command, or choose another folder."
                )
            # Without a copy the file stays mapped, and Windows would refuse to replace it.
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        optimiser = {
            key.removeprefix(_OPTIMISER): tensors.pop(key)
            for key in list(tensors)
            if key.startswith(_OPTIMISER)
        }
        phases = {
            name: History(**each | {"clock": Clock(**each["clock"])})
            for name, each in run["phases"].items()
        }
        return cls(stated, phases, ModelState(run["model"], tensors), optimiser)

    def write(self, folder: Path) -> None:
        assert self.model
        phases = {name: asdict(each) for name, each in self.phases.items()}
        run = {"version": _VERSION, "config": self.config, "phases": phases}
        tensors = self.model.tensors | {_OPTIMISER + k: t for k, t in self.optimiser.items()}
        folder.mkdir(parents=True, exist_ok=True)
        with io.atomic(folder / _FILE) as draft:
            save_file(tensors, draft, {"run": json.dumps(run | {"model": self.model.config})})

    def summary(self) -> dict[str, Any]:
        """For the model's own config file."""
        clocks = {name: asdict(e.clock) for name, e in self.phases.items() if e.clock.steps}
        return {"config": self.config, "clocks": clocks}
