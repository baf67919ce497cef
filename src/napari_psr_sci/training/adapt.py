"""Fine-tuning the predictor to one instrument."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from napari_psr_sci import io
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.errors import InputError
from napari_psr_sci.models import store
from napari_psr_sci.models.families import find_model
from napari_psr_sci.models.trained_mask import TrainedMask
from napari_psr_sci.physics.device import Device
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction import pipeline
from napari_psr_sci.settings import Settings
from napari_psr_sci.training.adapt_tasks import AdaptTask, SelfSupervised, Supervised
from napari_psr_sci.training.loop import Clock, optimise
from napari_psr_sci.training.optimiser import Optimiser

_RATE = 1e-4
_VALIDATIONS = 6
_LEAST_GAIN = 0.03
"""In dB."""


@dataclass(frozen=True)
class AdaptProgress(Progress):
    step: int = 0
    loss: float | None = None
    score: float | None = None
    """The validation score in dB, at the steps where it was measured. Higher is better."""


@dataclass(frozen=True)
class Adaptation:
    """What came of adapting a model to an instrument.

    Attributes
    ----------
    folder : Path or None
        The new model, to pass as ``model=``. None if validation did not improve by 0.03 dB, in
        which case nothing was written.
    before, after : float
        The validation score in dB of the starting weights, and of the best. Higher is better. It
        is the PSNR when learning from cubes, and else -20 log10 of the held-out error.
    report : list of str
        The same in words, one line each.

    Examples
    --------
    >>> import napari_psr_sci as psr
    >>> from napari_psr_sci.datasets.synthetic import colour_chart
    >>> capture = psr.simulate(colour_chart(64))
    >>> done = psr.adapt("mine", capture.instrument, cubes=[capture.truth], minutes=0.001)
    >>> done.after >= done.before
    True
    """

    folder: Path | None
    before: float
    after: float
    report: list[str]


def adapt(
    instrument: Instrument,
    captures: Sequence[Capture],
    cubes: Sequence[Cube],
    folder: Path,
    minutes: float,
    settings: Settings,
    stop: Callable[[], bool] = lambda: False,
) -> Job[Adaptation]:
    """Learn from `cubes` if there are any, and else from the captures alone.

    With both, the captures calibrate the instrument and give its noise level. The weights that
    score best on a part that was held out are written, if they beat those at the start.
    """
    if not 0 < minutes < 1e6:
        raise InputError(f"The minutes must be above 0; got {minutes}.")
    if not (captures or cubes):
        raise InputError("Give snapshots from the instrument, or cubes like those it will see.")
    io.check_empty(folder)
    device = Device.named(settings.device).torch_device
    start = find_model(settings.model)
    if not start.adaptable:
        raise InputError(f"{start.card.folder.name} ({start.design}) cannot be adapted.")
    result = replace(store.read_model(start.card.folder), name=folder.resolve().name, quick=None)
    model, prepared = store.copied(result, device), []
    for capture in captures:
        for frame in capture.snapshot.reshape(-1, *capture.snapshot.shape[-2:]):
            job = pipeline.calibrate(replace(capture, snapshot=frame), settings)
            prepared.append((yield from relay(job, lambda event: Progress(0, event.message))))
    rng = random.Random(settings.seed)
    task: AdaptTask
    if cubes:
        noise = prepared[0].noise if prepared else settings.noise or 0.0
        task = Supervised(
            model, cubes, prepared[0].instrument if prepared else instrument, noise, rng
        )
    else:
        task = SelfSupervised(model, prepared, rng)

    yield Progress(0.0, "Validating")
    before = best = task.score()
    yield AdaptProgress(0.0, "Adapting", score=before)
    optimiser = Optimiser(model.predictor.requires_grad_(True), torch.float32)
    clock, validations = Clock(60 * minutes), 1
    for loss in optimise(optimiser, [task.loss], _RATE, clock, capturable=False):
        stopping, score = stop(), None
        if stopping or clock.fraction >= min(validations / _VALIDATIONS, 1):
            score, validations = task.score(), validations + 1
            if score > best:
                best = score
                result.predictor.load_state_dict(optimiser.weights())
        yield AdaptProgress(
            clock.fraction, f"Step {clock.steps}", step=clock.steps, loss=loss, score=score
        )
        if stopping:
            break

    report = [f"{clock.steps} steps. {task.describe(before, best)}"]
    if best < before + _LEAST_GAIN:
        return Adaptation(None, before, best, [*report, "That is no better, so nothing is kept."])
    masks = instrument.mask, *(each.instrument.mask for each in prepared[:1])
    notes = {
        "mask": TrainedMask.of(captures[0].mask_name if captures else "its own", *masks).stated(),
        "adapted": {"from": result.digest, "report": report[0]},
    }
    store.save_model(result, folder, notes)
    return Adaptation(folder, before, best, [*report, f"Wrote {folder}"])
