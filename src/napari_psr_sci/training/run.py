"""A training run in a folder: the networks in turn, with checkpoints and validation curves."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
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
from napari_psr_sci.device import Device
from napari_psr_sci.errors import InputError
from napari_psr_sci.models import store
from napari_psr_sci.models.store import Model
from napari_psr_sci.result import Job, Progress
from napari_psr_sci.training.batches import Batch
from napari_psr_sci.training.data import Data
from napari_psr_sci.training.loop import Clock, optimise
from napari_psr_sci.training.muon import Muon
from napari_psr_sci.training.objectives import OBJECTIVES, Measure, exits
from napari_psr_sci.training.plan import NETWORKS, Network, Plan

CHECKPOINT = "checkpoint.safetensors"
_CHECKPOINT_SECONDS = 20
_VALIDATIONS = 12
_RATES = {"predictor": 8e-4, "urse": 3e-3, "refiner": 1e-3}
_RATED_PIXELS = 8 * 128 * 288
"""The batch that those rates suit. They scale with the square root of its size."""


def train(plan: Plan, folder: Path, device: str = "auto") -> Job[list[str]]:
    """Train into a model folder, or go on with the run that was cut off there. Returns a report."""
    wanted = Device.named(device).torch_device
    team = Accelerator(cpu=wanted.type == "cpu")
    run = _Run(plan, folder, team, team.device if team.num_processes > 1 else wanted)
    return (yield from run.all())


class _Run:
    def __init__(self, plan: Plan, folder: Path, team: Accelerator, device: torch.device) -> None:
        self._folder, self._team, self._device = folder, team, device
        self._plan = plan = Data.sized(plan, device)
        half = plan.precision == "bfloat16" or (plan.precision == "auto" and device.type == "cuda")
        self._dtype = torch.bfloat16 if half else torch.float32
        self._record, self._saved = self._resume()
        steps = sum(clock["steps"] for clock in self._record["clocks"].values())
        self._seed = plan.seed + 1000 * steps + team.process_index
        self._model = self._first_model()
        team.wait_for_everyone()
        for draft in folder.glob(".*.partial") if team.is_main_process else ():
            draft.unlink()

    def all(self) -> Job[list[str]]:
        clocks = {
            name: Clock(**self._record["clocks"].get(name, {"budget": 60 * minutes}))
            for name in NETWORKS
            if (minutes := self._plan.minutes.get(name))
        }
        budget = sum(clock.budget for clock in clocks.values())
        if waiting := [name for name in clocks if name not in self._record["finished"]]:
            yield Progress(0.0, "Drawing the scenes")
            data = Data(self._plan, self._device, self._seed)
        for name in waiting:
            for message in self._phase(name, clocks[name], data):
                yield Progress(min(sum(c.spent for c in clocks.values()) / budget, 1), message)
        scores = self._record["scores"]
        return [
            f"{name}: {clock.steps} steps; validation PSNR {scores[name][0]:.2f} dB before, "
            f"{scores[name][-1]:.2f} dB after."
            for name, clock in clocks.items()
        ]

    def _phase(self, name: Network, clock: Clock, data: Data) -> Iterator[str]:
        model, (loss, score) = store.copied(self._model, self._device), OBJECTIVES[name]
        network = getattr(model, name).requires_grad_(True)
        optimiser = Muon(network, self._dtype)
        if self._record["training"] == name:
            for key, tensor in optimiser.state.items():
                tensor.copy_(self._saved[key])
        for unet in (model.predictor.unet, model.refiner.unet):
            unet.to(self._dtype)
            if self._device.type == "cuda":
                unet.compile(dynamic=False)
        optimiser.publish()
        rounds = [partial(_loss_of, loss, model, draw) for draw in data.draws]
        losses = [rounds[index] for index in data.order]
        pixels = math.prod(self._plan.batch or ()) * self._team.num_processes
        rate = self._plan.rate.get(name, _RATES[name] * min(pixels / _RATED_PIXELS, 2) ** 0.5)
        mean = (
            partial(self._team.reduce, reduction="mean") if self._team.num_processes > 1 else None
        )
        scores, saved = self._record["scores"].setdefault(name, []), time.monotonic()
        recent: list[float] = []

        with self._curves() as plot:

            def validate() -> None:
                with torch.no_grad():
                    scores.append(fmean(float(score(model, batch)) for batch in data.validation))
                plot(f"{name}/validation_psnr", scores[-1], clock.steps)
                if recent:
                    plot(f"{name}/loss", fmean(recent), clock.steps)
                recent.clear()

            if not scores:
                validate()
            for value in optimise(optimiser, losses, rate, clock, mean):
                recent.append(value)
                if clock.fraction >= min(len(scores) / _VALIDATIONS, 1):
                    validate()
                if time.monotonic() > saved + _CHECKPOINT_SECONDS or clock.steps == 1:
                    self._save(name, clock, optimiser)
                    saved = time.monotonic()
                yield f"{name}: step {clock.steps}, validation {scores[-1]:.2f} dB"
        if name == "predictor":
            self._model.predictor.interval = fit_interval(model, data.validation)
        self._record["finished"].append(name)
        self._save(name, clock, optimiser)

    def _save(self, name: Network, clock: Clock, optimiser: Muon) -> None:
        getattr(self._model, name).load_state_dict(optimiser.weights())
        self._record["clocks"][name], self._record["training"] = asdict(clock), name
        if self._team.is_main_process:
            self._folder.mkdir(parents=True, exist_ok=True)
            # The checkpoint stands alone, so a kill between two files loses nothing.
            tensors = store.tensors(self._model) | optimiser.state
            record = self._record | {"model": store.config(self._model)}
            with io.atomic(self._folder / CHECKPOINT) as draft:
                save_file(tensors, draft, {"run": json.dumps(record)})
            summary = {key: self._record[key] for key in ("plan", "clocks")}
            store.save_model(self._model, self._folder, {"training": summary})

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
        if changed := [key for key in plan if plan[key] != record["plan"].get(key)]:
            raise InputError(
                f"{self._folder} holds a run that differs in {', '.join(changed)}. "
                "Repeat its command, or choose another folder."
            )
        return record, tensors

    def _first_model(self) -> Model:
        torch.manual_seed(self._plan.seed)
        if self._saved:
            return store.assemble(self._record["model"], self._saved)
        if self._plan.start == "scratch":
            model = store.untrained(self._plan.widths)
        else:
            model = store.read_model(None if self._plan.start == "builtin" else self._plan.start)
        return replace(model, name=self._folder.resolve().name)

    @contextmanager
    def _curves(self) -> Iterator[Any]:
        if not self._team.is_main_process:
            yield lambda *_: None
            return
        with SummaryWriter(self._folder / "curves", flush_secs=10) as writer:
            yield writer.add_scalar


def _loss_of(loss: Measure, model: Model, draw: Any) -> torch.Tensor:
    return loss(model, draw())


@torch.no_grad()
def fit_interval(model: Model, batches: list[Batch]) -> float:
    """The factor with which the predictor's 90% band holds 90% of the true values."""
    ratios = []
    for batch in batches:
        stage = exits(model, batch)[1]
        ratios.append(((stage.cube() - batch.truth).abs() / stage.interval()).flatten()[::37])
    return round(model.predictor.interval * float(torch.cat(ratios).quantile(0.9)), 3)
