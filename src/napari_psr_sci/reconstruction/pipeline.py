"""One snapshot to one cube: calibration, prediction and guided diffusion, as a `Job`."""

from __future__ import annotations

import hashlib
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_psr_sci import __version__
from napari_psr_sci.calibration.fitting import Aligning, Prepared, prepare
from napari_psr_sci.core.arrays import Array, Floats, as_numbers, describe_shape
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.models.installed import read_card
from napari_psr_sci.models.store import Model, load_model
from napari_psr_sci.physics.device import Device
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction.estimates import admit_estimate
from napari_psr_sci.reconstruction.strips import Event, solve_in_strips
from napari_psr_sci.reconstruction.tiles import with_usual_units
from napari_psr_sci.reconstruction.window import Window
from napari_psr_sci.settings import Settings

_CALIBRATION_SHARE = 0.15
_SKETCHED_PIXELS = range(150_000, 1_200_000)
"""Smaller snapshots are calibrated at once, and larger ones may not fit in memory whole."""
_SKETCH_NOISE = 0.05
"""A mask that is slightly off passes for about this much noise."""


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
    device = Device.named(settings.device)
    model = load_model(device.torch_device, device.dtype, settings.model_folder)

    def calibrating(event: Progress) -> Progress:
        preview = None
        if isinstance(event, Aligning) and event.measurement.snapshot.size in _SKETCHED_PIXELS:
            preview = partial(_sketch, model, event, region)
        return Progress(_CALIBRATION_SHARE * event.fraction, event.message, preview)

    prepared = yield from relay(calibrate(capture, settings), calibrating)
    window = Window(prepared.measurement.without_bare_rows(), prepared.geometry, region)
    problem = Problem.from_measurement(window.measurement, prepared.noise, model.device)
    other, report = None, prepared.report
    if model.paper:
        problem = with_usual_units(problem, prepared.unit)
        if settings.recipe.steps:
            model.paper.check_can_refine(*problem.size)
    masks = capture.instrument.mask, prepared.instrument.mask
    if warning := read_card(settings.model_folder).warning(*masks):
        report = [f"{model.name} was {warning}. The built-in model may do far better.", *report]
    if capture.estimate:
        other, note = admit_estimate(capture.estimate, prepared, window, problem)
        report = [*report, note]

    def export(array: Floats) -> Floats:
        return window.export(array, problem.unit * prepared.unit)

    def progress(event: Event) -> Progress:
        fraction, cube = _CALIBRATION_SHARE + (1 - _CALIBRATION_SHARE) * event.fraction, event.cube
        preview = (lambda: Cube(export(cube()), prepared.wavelengths)) if cube else None
        return Progress(fraction, f"{event.message} on {device}", preview)

    yield progress(Event(0.0, "Predicting", None))
    arrays = yield from relay(solve_in_strips(model, problem, settings, other), progress)
    before, after = (
        window.export(arrays.pop(name), zoom=2) if name in arrays else None
        for name in ("subspace_before", "subspace_after")
    )
    return Reconstruction(
        cube=export(arrays.pop("cube")),
        prediction=export(arrays.pop("prediction")),
        wavelengths=prepared.wavelengths,
        uncertainty=export(arrays["uncertainty"])[0],
        interval=export(arrays.pop("interval")),
        residual=window.export_snapshot(
            arrays["residual"][0], problem.snapshot_unit * prepared.unit
        ),
        spread=export(arrays["spread"])[0] if "spread" in arrays else None,
        subspace_before=before,
        subspace_after=after,
        instrument=prepared.instrument,
        noise=prepared.noise,
        report=[*report, f"Ran on {device}."],
        warnings=prepared.warnings,
        provenance=_provenance(capture, settings, prepared, model, device, region),
        pixel_size=capture.pixel_size,
        time_step=capture.time_step,
    )


def _sketch(model: Model, event: Aligning, region: Region | None) -> Cube:
    """A rough cube, to look at while the mask is aligned."""
    window = Window(event.measurement, event.geometry, region)
    problem = Problem.from_measurement(window.measurement, _SKETCH_NOISE, model.device)
    predictor, stages = model.predicting(quickly=True)
    stage = predictor.last(problem, stages)
    return Cube(window.export(problem.restore(stage.cube()), event.unit), event.wavelengths)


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
        "warnings": prepared.warnings,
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
