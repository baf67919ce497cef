"""A training run in a folder: the networks in turn, with checkpoints and validation curves."""

from __future__ import annotations

import gc
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean

import torch
from accelerate import Accelerator
from torch.utils.tensorboard import SummaryWriter

from napari_psr_sci.errors import is_out_of_memory
from napari_psr_sci.physics.device import Device
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.training.batches import Simulator
from napari_psr_sci.training.checkpoint import CURVES, Checkpoint
from napari_psr_sci.training.config import TrainConfig
from napari_psr_sci.training.data import Data
from napari_psr_sci.training.loop import Clock, optimise
from napari_psr_sci.training.optimiser import Optimiser
from napari_psr_sci.training.schedule import scheduled, task_for
from napari_psr_sci.training.task import Phase

_CHECKPOINT_SECONDS = 20
_WORK_PER_SAVE = 20
"""A checkpoint that is slow to write waits for this many times as long."""
_VALIDATIONS = 12


def train(config: TrainConfig, folder: Path, device: str = "auto") -> Job[list[str]]:
    """Train into a model folder, or go on with the run that was cut off there. Returns a report."""
    wanted = Device.named(device).torch_device
    accelerator = Accelerator(cpu=wanted.type == "cpu")
    own = accelerator.device if accelerator.num_processes > 1 else wanted
    return (yield from _Run(config, folder, accelerator, own).all())


class _Run:
    def __init__(
        self, config: TrainConfig, folder: Path, accelerator: Accelerator, device: torch.device
    ) -> None:
        self._folder, self._accelerator, self._device = folder, accelerator, device
        task = task_for(config)
        self._config = config = task.sized(scheduled(config), device)
        self._checkpoint = Checkpoint.open(folder, config)
        torch.manual_seed(config.seed)
        self._task = task(config, folder.resolve().name, self._checkpoint.model)
        accelerator.wait_for_everyone()
        for draft in folder.glob(".*.partial") if accelerator.is_main_process else ():
            draft.unlink()

    def all(self) -> Job[list[str]]:
        phases = self._checkpoint.phases
        clocks = [each.clock for each in phases.values()]
        budget = sum(clock.budget for clock in clocks)
        if waiting := [name for name, each in phases.items() if not each.finished]:
            yield Progress(0.0, "Drawing the scenes")
            offset = 1000 * sum(clock.steps for clock in clocks) + self._accelerator.process_index
            data = Data(self._config, self._device, self._config.seed + offset, self._task.ideal)
        for name in waiting:
            for message in self._phase(name, data):
                yield Progress(min(sum(clock.spent for clock in clocks) / budget, 1), message)
        return [
            f"{name}: {each.clock.steps} steps; validation PSNR {each.scores[0]:.2f} dB before, "
            f"{each.scores[-1]:.2f} dB after."
            for name, each in phases.items()
        ]

    def _phase(self, name: str, data: Data) -> Iterator[str]:
        history = self._checkpoint.phases[name]
        clock, scores, due = history.clock, history.scores, 0.0
        phase = self._task.begin(name, clock, self._device, self._config.dtype(self._device))
        optimiser = phase.optimiser
        optimiser.load(self._checkpoint.optimiser)
        recent: list[float] = []

        with self._curves() as plot:

            def validate() -> None:
                with optimiser.evaluating():
                    scores.append(fmean(float(phase.score(batch)) for batch in data.validation))
                plot(f"{name}/validation_psnr", scores[-1], clock.steps)
                if recent:
                    plot(f"{name}/loss", fmean(recent), clock.steps)
                recent.clear()

            if not scores:
                validate()
            for value in self._steps(name, phase, clock, data):
                recent.append(value)
                if clock.fraction >= min(len(scores) / _VALIDATIONS, 1):
                    validate()
                if (began := time.monotonic()) > due:
                    self._save(name, optimiser)
                    took = time.monotonic() - began
                    due = began + max(_CHECKPOINT_SECONDS, _WORK_PER_SAVE * took)
                yield f"{name}: step {clock.steps}, validation {scores[-1]:.2f} dB"
        with optimiser.evaluating():
            self._task.end(name, data.validation)
        history.finished = True
        self._save(name, optimiser)

    def _steps(self, name: str, phase: Phase, clock: Clock, data: Data) -> Iterator[float]:
        """When memory runs out, it goes on with smaller batches, and more of them to a step."""
        processes = self._accelerator.num_processes
        rate = self._config.rate.get(name, phase.rate(processes))
        mean = partial(self._accelerator.reduce, reduction="mean") if processes > 1 else None

        def loss_of(simulator: Simulator) -> Callable[[], torch.Tensor]:
            return lambda: phase.loss(simulator.batch())

        while True:
            of_rig = [loss_of(simulator) for simulator in data.simulators()]
            losses = [of_rig[index] for index in data.order]
            try:
                yield from optimise(
                    phase.optimiser, losses, rate, clock, mean, phase.capturable, data.accumulate
                )
                return
            except (RuntimeError, MemoryError) as error:
                if not (is_out_of_memory(error) and data.shrink()):
                    raise
            warnings.warn(f"Out of memory, so the batch is now {list(data.shape)}.", stacklevel=1)
            gc.collect()
            torch.cuda.empty_cache()

    def _save(self, name: str, optimiser: Optimiser) -> None:
        checkpoint = self._checkpoint
        self._task.keep(name, optimiser.weights())
        checkpoint.model = self._task.state()
        checkpoint.optimiser = {} if checkpoint.phases[name].finished else optimiser.state
        if self._accelerator.is_main_process:
            checkpoint.write(self._folder)
            self._task.write(self._folder, {"training": checkpoint.summary()})

    @contextmanager
    def _curves(self) -> Iterator[Callable[[str, float, int], None]]:
        if not self._accelerator.is_main_process:
            yield lambda *_: None
            return
        with SummaryWriter(self._folder / CURVES, flush_secs=10) as writer:
            yield writer.add_scalar
