"""A training run in a folder: the networks in turn, with checkpoints and validation curves."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from accelerate import Accelerator
from safetensors import safe_open
from safetensors.torch import save_file
from torch.utils.tensorboard import SummaryWriter

from napari_psr_sci import io
from napari_psr_sci.errors import InputError
from napari_psr_sci.models.families import BuiltinFamily, Family, PaperFamily, family_of
from napari_psr_sci.physics.device import Device
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.training.batches import Batch
from napari_psr_sci.training.data import Data
from napari_psr_sci.training.loop import Clock, optimise
from napari_psr_sci.training.muon import Muon
from napari_psr_sci.training.paper_syllabus import PaperSyllabus
from napari_psr_sci.training.plan import TrainConfig
from napari_psr_sci.training.syllabus import BuiltinSyllabus, Measure, TrainingTask

CHECKPOINT = "checkpoint.safetensors"
_CHECKPOINT_SECONDS = 20
_WORK_PER_SAVE = 20
"""A checkpoint that is slow to write waits for this many times as long."""
_VALIDATIONS = 12


def train(plan: TrainConfig, folder: Path, device: str = "auto") -> Job[list[str]]:
    """Train into a model folder, or go on with the run that was cut off there. Returns a report."""
    wanted = Device.named(device).torch_device
    team = Accelerator(cpu=wanted.type == "cpu")
    run = _Run(plan, folder, team, team.device if team.num_processes > 1 else wanted)
    return (yield from run.all())


_TASKS: dict[type[Family], type[BuiltinSyllabus | PaperSyllabus]] = {
    BuiltinFamily: BuiltinSyllabus,
    PaperFamily: PaperSyllabus,
}


class _Run:
    def __init__(
        self, plan: TrainConfig, folder: Path, team: Accelerator, device: torch.device
    ) -> None:
        self._folder, self._team, self._device = folder, team, device
        family = _TASKS[family_of(plan.folder)]
        self._plan = plan = family.sized(plan.lasting(None), device)
        half = plan.precision == "bfloat16" or (plan.precision == "auto" and device.type == "cuda")
        self._dtype = torch.bfloat16 if half else torch.float32
        self._record, self._saved = self._resume()
        steps = sum(clock["steps"] for clock in self._record["clocks"].values())
        self._seed = plan.seed + 1000 * steps + team.process_index
        torch.manual_seed(plan.seed)
        self._syllabus: TrainingTask = family(
            plan, folder.resolve().name, self._record.get("model"), self._saved
        )
        team.wait_for_everyone()
        for draft in folder.glob(".*.partial") if team.is_main_process else ():
            draft.unlink()

    def all(self) -> Job[list[str]]:
        clocks = {
            name: Clock(**self._record["clocks"].get(name, {"budget": 60 * minutes}))
            for name, minutes in self._plan.minutes.items()
        }
        budget = sum(clock.budget for clock in clocks.values())
        if waiting := [name for name in clocks if name not in self._record["finished"]]:
            yield Progress(0.0, "Drawing the scenes")
            data = Data(self._plan, self._device, self._seed, self._syllabus.plain)
        for name in waiting:
            for message in self._phase(name, clocks[name], data):
                yield Progress(min(sum(c.spent for c in clocks.values()) / budget, 1), message)
        scores = self._record["scores"]
        return [
            f"{name}: {clock.steps} steps; validation PSNR {scores[name][0]:.2f} dB before, "
            f"{scores[name][-1]:.2f} dB after."
            for name, clock in clocks.items()
        ]

    def _phase(self, name: str, clock: Clock, data: Data) -> Iterator[str]:
        phase = self._syllabus.begin(name, clock, self._device, self._dtype)
        optimiser = phase.optimiser
        if self._record["training"] == name:
            for key, tensor in optimiser.state.items():
                tensor.copy_(self._saved[key])
        optimiser.publish()
        rounds = [partial(_loss_of, phase.loss, draw) for draw in data.draws]
        losses = [rounds[index] for index in data.order]
        rate = self._plan.rate.get(name, phase.rate(self._team.num_processes))
        mean = (
            partial(self._team.reduce, reduction="mean") if self._team.num_processes > 1 else None
        )
        scores, due = self._record["scores"].setdefault(name, []), 0.0
        recent: list[float] = []

        with self._curves() as plot:

            def validate() -> None:
                optimiser.publish(averaged=True)
                with torch.no_grad():
                    scores.append(fmean(float(phase.score(batch)) for batch in data.validation))
                optimiser.publish()
                plot(f"{name}/validation_psnr", scores[-1], clock.steps)
                if recent:
                    plot(f"{name}/loss", fmean(recent), clock.steps)
                recent.clear()

            if not scores:
                validate()
            for value in optimise(
                optimiser, losses, rate, clock, mean, phase.replay, self._plan.accumulate
            ):
                recent.append(value)
                if clock.fraction >= min(len(scores) / _VALIDATIONS, 1):
                    validate()
                if (began := time.monotonic()) > due:
                    self._save(name, clock, optimiser)
                    took = time.monotonic() - began
                    due = began + max(_CHECKPOINT_SECONDS, _WORK_PER_SAVE * took)
                yield f"{name}: step {clock.steps}, validation {scores[-1]:.2f} dB"
        optimiser.publish(averaged=True)
        self._syllabus.end(name, data.validation)
        self._record["finished"].append(name)
        self._save(name, clock, optimiser)

    def _save(self, name: str, clock: Clock, optimiser: Muon) -> None:
        self._syllabus.keep(name, optimiser.weights())
        self._record["clocks"][name], self._record["training"] = asdict(clock), name
        if self._team.is_main_process:
            self._folder.mkdir(parents=True, exist_ok=True)
            # The checkpoint stands alone, so a kill between two files loses nothing.
            config, tensors = self._syllabus.state()
            record = json.dumps(self._record | {"model": config})
            with io.atomic(self._folder / CHECKPOINT) as draft:
                save_file(tensors | optimiser.state, draft, {"run": record})
            summary = {key: self._record[key] for key in ("plan", "clocks")}
            self._syllabus.write(self._folder, {"training": summary})

    def _resume(self) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
        """Files are noted by their names alone, so that a run can move to another computer."""
        plan = json.loads(json.dumps(asdict(self._plan), default=lambda path: path.resolve().name))
        plan["start"] = Path(plan["start"]).name
        path = self._folder / CHECKPOINT
        if not path.exists():
            if self._folder.exists() and any(p.name != "curves" for p in io.visible(self._folder)):
                raise InputError(f"{self._folder} is not empty, and holds no run to go on with.")
            return {"plan": plan, "clocks": {}, "scores": {}, "finished": [], "training": None}, {}
        with io.reading(path), safe_open(path, "pt") as file:
            record = json.loads(file.metadata()["run"])
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        planned = record["plan"]
        planned["minutes"] = {name: each for name, each in planned["minutes"].items() if each}
        if changed := [key for key in plan if plan[key] != planned.get(key)]:
            raise InputError(
                f"{self._folder} holds a run that differs in {', '.join(changed)}. "
                "Repeat its command, or choose another folder."
            )
        return record, tensors

    @contextmanager
    def _curves(self) -> Iterator[Any]:
        if not self._team.is_main_process:
            yield lambda *_: None
            return
        with SummaryWriter(self._folder / "curves", flush_secs=10) as writer:
            yield writer.add_scalar


def _loss_of(loss: Measure, draw: Callable[[], Batch]) -> torch.Tensor:
    return loss(draw())
