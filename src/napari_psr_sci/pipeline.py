"""One snapshot to one cube: calibration, prediction and guided diffusion, as a `Job`."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import psutil
import torch
from torch import Tensor

from napari_psr_sci import __version__
from napari_psr_sci.arrays import Array, Floats, as_numbers, describe_shape
from napari_psr_sci.calibration.fitting import Prepared, prepare
from napari_psr_sci.capture import Capture
from napari_psr_sci.cube import Cube
from napari_psr_sci.device import Device
from napari_psr_sci.errors import InputError
from napari_psr_sci.estimates import admit_estimate
from napari_psr_sci.frame import Frame
from napari_psr_sci.models.gap_tv import ROUNDS, gap_tv
from napari_psr_sci.models.problem import Problem
from napari_psr_sci.models.store import Model, load_model
from napari_psr_sci.region import Region, Window
from napari_psr_sci.result import Job, Progress, Reconstruction, relay
from napari_psr_sci.settings import GAP_TV, Recipe, Settings

_BYTES_PER_VALUE = 130
"""Peak memory for each value of the cube, counting at least 28 bands."""
_CALIBRATION_SHARE = 0.15


@dataclass
class _Solution:
    """Canonical tensors, padded and in the networks' units."""

    prediction: Tensor
    error: Tensor
    interval: Tensor
    cube: Tensor
    spread: Tensor | None = None
    images: tuple[Tensor, Tensor] | None = None


_Tick: TypeAlias = Callable[[str, Callable[[], Tensor] | None], Progress]


def calibrate(capture: Capture, settings: Settings) -> Job[Prepared]:
    """Only the first part of `run`."""
    device = Device.named(settings.device)
    snapshot = as_numbers(capture.snapshot, "snapshot")
    if snapshot.ndim != 2 or min(snapshot.shape) < 1:
        raise InputError(f"A snapshot is a 2-D image; this is {describe_shape(snapshot.shape)}.")
    model = load_model(device.torch_device, device.dtype, settings.model_folder)
    return (yield from prepare(snapshot, capture.instrument, settings, model))


def run(capture: Capture, settings: Settings, region: Region | None = None) -> Job[Reconstruction]:
    """Reconstruct a capture of one snapshot, or only a region of its scene."""
    device, recipe = Device.named(settings.device), settings.recipe
    prepared = yield from relay(
        calibrate(capture, settings),
        lambda event: replace(event, fraction=_CALIBRATION_SHARE * event.fraction),
    )
    model = load_model(device.torch_device, device.dtype, settings.model_folder)
    window = Window(prepared.frame.without_bare_rows(), prepared.geometry, region)
    _check_memory(window.frame, device)
    problem = Problem.pose(window.frame, prepared.noise, model.device)

    def export(tensor: Tensor) -> Floats:
        return window.export(problem.restore(tensor)) * np.float32(prepared.unit)

    other, report = None, prepared.report
    if capture.estimate:
        other, note = admit_estimate(capture.estimate, prepared, window, problem)
        report = [*report, note]
    baseline = other is None and settings.model == GAP_TV
    total = recipe.stages * (1 + recipe.mirror) + recipe.steps * recipe.samples + ROUNDS * baseline
    fractions = iter(np.linspace(_CALIBRATION_SHARE, 1, total + 2))

    def tick(message: str, cube: Callable[[], Tensor] | None) -> Progress:
        preview = (lambda: Cube(export(cube()), prepared.wavelengths)) if cube else None
        return Progress(float(next(fractions)), f"{message} on {device}", preview)

    yield tick("Predicting", None)
    solution = yield from _predict(model, problem, recipe, tick)
    for other in gap_tv(problem) if baseline else ():
        yield tick("GAP-TV", other.clone)
    if other is not None:
        solution = _in_place_of(solution, other, problem)
    if recipe.steps:
        yield from _refine(model, problem, solution, recipe, settings.seed, tick)

    frame = window.frame
    residual = (frame.snapshot - problem.simulate(solution.cube)) * frame.valid
    before, after = (
        [window.export(image[0].cpu().numpy(), zoom=2) for image in solution.images]
        if solution.images
        else (None, None)
    )
    return Reconstruction(
        cube=export(solution.cube),
        prediction=export(solution.prediction),
        wavelengths=prepared.wavelengths,
        uncertainty=export(solution.error)[0],
        interval=export(solution.interval),
        residual=window.export_snapshot(residual) * np.float32(prepared.unit),
        spread=None if solution.spread is None else export(solution.spread)[0],
        subspace_before=before,
        subspace_after=after,
        instrument=prepared.instrument,
        noise=prepared.noise,
        report=[*report, f"Ran on {device}."],
        provenance=_provenance(capture, settings, prepared, model, device, region),
        pixel_size=capture.pixel_size,
    )


def _predict(model: Model, problem: Problem, recipe: Recipe, tick: _Tick) -> Job[_Solution]:
    passes = []
    for mirrored in range(1 + recipe.mirror):
        for stage in islice(
            model.predictor(problem.mirrored() if mirrored else problem), recipe.stages
        ):
            yield tick("Predicting", None if mirrored else stage.cube)
        outputs = stage.cube(), stage.error(), stage.interval()
        passes.append([problem.flip(output) if mirrored else output for output in outputs])
    cube, error, interval = (
        sum(outputs[1:], outputs[0]) / len(passes) for outputs in zip(*passes, strict=True)
    )
    return _Solution(cube, error, interval, cube)


def _in_place_of(ours: _Solution, other: Tensor, problem: Problem) -> _Solution:
    """Another method's cube, drawn to the snapshot. Its distance from ours widens the error."""
    std = torch.full_like(other, 0.2)
    cube = torch.addcmul(other, std, problem.innovation(other, std))
    apart = (cube - ours.cube).square()
    error = (ours.error.square() + apart.mean(1, keepdim=True)).sqrt()
    return _Solution(other, error, (ours.interval.square() + 2 * apart).sqrt(), cube)


def _refine(
    model: Model, problem: Problem, solution: _Solution, recipe: Recipe, seed: int, tick: _Tick
) -> Job[None]:
    # diffusers takes seconds to import, and the fast preset does without it.
    from napari_psr_sci.sampling import Subspace, sample

    subspace = Subspace(model, problem, solution.cube)
    generator = torch.Generator().manual_seed(seed)
    mean_latent, mean = torch.zeros_like(subspace.image), torch.zeros_like(solution.prediction)
    power = torch.zeros_like(solution.error)
    for _ in range(recipe.samples):
        for latent in sample(subspace, recipe.steps, recipe.guidance, generator):  # noqa: B007
            yield tick("Refining", None)
        change = subspace.unseen_change(latent)
        mean_latent += latent / recipe.samples
        mean += change / recipe.samples
        power += change.square().mean(1, keepdim=True) / recipe.samples
    solution.cube = solution.cube + recipe.detail * mean
    solution.images = subspace.image, subspace.refined_image(recipe.detail * mean_latent)
    if recipe.samples > 1:
        variance = (power - mean.square().mean(1, keepdim=True)).clamp(min=0)
        solution.spread = (variance * recipe.samples / (recipe.samples - 1)).sqrt()


def _check_memory(frame: Frame, device: Device) -> None:
    """Refuse what cannot fit: out of main memory, the system would kill napari without a word."""
    needed = frame.mask[0].size * max(len(frame.shifts), 28) * _BYTES_PER_VALUE
    free = psutil.virtual_memory().available
    if device.torch_device.type != "cuda" and needed > free:
        raise InputError(
            f"Not enough memory: this needs about {needed / 1e9:.1f} GB and {free / 1e9:.1f} GB "
            "is free. Close other programs, or reconstruct a smaller region."
        )


def _provenance(
    capture: Capture,
    settings: Settings,
    prepared: Prepared,
    model: Model,
    device: Device,
    region: Region | None,
) -> dict[str, Any]:
    instrument = capture.instrument
    inputs = {
        "snapshot": _identify(capture.snapshot, capture.snapshot_name),
        "mask": _identify(instrument.mask, capture.mask_name),
    }
    for name, frame in (("dark", instrument.dark), ("flat", instrument.flat)):
        if frame is not None:
            inputs[name] = _identify(frame, name)
    if capture.estimate:
        inputs["refined"] = _identify(capture.estimate.data, "cube")
    calibration = prepared.instrument.calibration
    shown = {"device": str(device), "model": settings.model and Path(settings.model).name}
    return {
        "software": f"napari-psr-sci {__version__}",
        "model": {"name": model.name, "sha256": model.digest},
        "settings": asdict(settings) | asdict(settings.recipe) | shown,
        "inputs": inputs,
        "geometry": asdict(prepared.geometry),
        "calibration": asdict(calibration) if calibration else None,
        "noise": prepared.noise,
        "black_level": prepared.black_level,
        "region": asdict(region) if region else None,
    }


def _identify(array: Array, name: str) -> dict[str, Any]:
    values = np.ascontiguousarray(array, np.float32)
    return {
        "name": name,
        "shape": list(values.shape),
        "sha256": hashlib.sha256(values.data).hexdigest(),
    }
