"""Which phases a run has, and how long each lasts."""

from __future__ import annotations

from dataclasses import replace

from napari_psr_sci.errors import InputError
from napari_psr_sci.models.families import BuiltinFamily, Family, PaperFamily, family_of
from napari_psr_sci.training.builtin_task import BuiltinTask
from napari_psr_sci.training.config import TrainConfig
from napari_psr_sci.training.paper_task import PaperTask
from napari_psr_sci.training.task import TrainingTask

_TASKS: dict[type[Family], type[TrainingTask]] = {
    BuiltinFamily: BuiltinTask,
    PaperFamily: PaperTask,
}


def task_for(config: TrainConfig) -> type[TrainingTask]:
    return _TASKS[family_of(config.folder)]


def scheduled(
    config: TrainConfig, minutes: float | None = None, only: str | None = None
) -> TrainConfig:
    """The phases, or only one, sharing this many minutes in the config's proportions."""
    usual = task_for(config).minutes
    if foreign := {*config.minutes, *config.rate, *filter(None, [only])} - usual.keys():
        raise InputError(
            f"The model {config.start} has no {' or '.join(sorted(foreign))} to train. "
            f"It has {', '.join(usual)}."
        )
    stated = config.minutes or usual
    kept = {only: stated.get(only) or 10.0} if only else {n: stated.get(n, 0) for n in usual}
    if not any(kept.values()):
        raise InputError("The config gives no minutes to any network.")
    factor = 1 if minutes is None else minutes / sum(kept.values())
    return replace(config, minutes={name: factor * kept[name] for name in kept if kept[name]})
