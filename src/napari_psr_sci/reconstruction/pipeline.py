"""One snapshot to one cube: calibration, prediction and guided diffusion, as a `Job`."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from napari_psr_sci import __version__
from napari_psr_sci.calibration.held_out import ROWS, relative_error
from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.calibration.steps import prepare
from napari_psr_sci.core.arrays import Array, Floats, as_numbers, describe_shape
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.models.families import Family, find_model
from napari_psr_sci.models.store import Model
from napari_psr_sci.physics.device import Device
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction.amending import restore_total, widen
from napari_psr_sci.reconstruction.estimates import admit_estimate
from napari_psr_sci.reconstruction.known_spectra import at_bands, with_spectra_read
from napari_psr_sci.reconstruction.strips import solve_in_strips
from napari_psr_sci.reconstruction.window import Window
from napari_psr_sci.settings import Settings

_CALIBRATION_SHARE = 0.15
_SKETCHED_PIXELS = range(150_000, 1_200_000)
"""Smaller snapshots are calibrated at once, and larger ones may not fit in memory whole."""
_SKETCH_NOISE = 0.05
"""A mask that is slightly off passes for about this much noise."""


def calibrate(
    capture: Capture, settings: Settings, sketch: Callable[[Prepared], Cube] | None = None
) -> Job[Prepared]:
    """Only the first part of `run`."""
    device = Device.named(settings.device)
    snapshot = as_numbers(capture.snapshot, "snapshot")
    if snapshot.ndim != 2 or min(snapshot.shape) < 1:
        raise InputError(f"A snapshot is a 2-D image; this is {describe_shape(snapshot.shape)}.")
    model = find_model(settings.model).networks(device)
    return (yield from prepare(Given(snapshot, capture.instrument, settings, model), sketch))


def run(capture: Capture, settings: Settings, region: Region | None = None) -> Job[Reconstruction]:
    """Reconstruct a capture of one snapshot, or only a region of its scene."""
    device = Device.named(settings.device)
    family, settings = find_model(settings.model), with_spectra_read(settings)
    model = family.networks(device)

    sketch = (
        partial(_sketch, model, region) if np.size(capture.snapshot) in _SKETCHED_PIXELS else None
    )
    calibrating = calibrate(capture, settings, sketch)
    prepared = yield from relay(calibrating, lambda event: event.within(0, _CALIBRATION_SHARE))
    window = Window(prepared.measurement.without_bare_rows(), prepared.geometry, region)
    known = at_bands(settings, prepared.wavelengths, prepared.geometry.bands)

    def posed(measurement: Measurement) -> Problem:
        problem = Problem.from_measurement(measurement, prepared.noise, model.device)
        return replace(problem, known_spectra=known)

    problem = posed(window.measurement)
    solver = family.solver(settings, device, problem, prepared.unit)
    given, report = None, prepared.report
    masks = capture.instrument.mask, prepared.instrument.mask
    if warning := family.card.warning(*masks):
        prepared = prepared.warning(
            f"{family.card.name} was {warning}. The built-in model may do far better."
        )
    if capture.estimate:
        given, note = admit_estimate(capture.estimate, prepared, window, problem)
        report = [*report, note]

    unit = problem.unit * prepared.unit

    def solving(event: Progress) -> Progress:
        event = replace(event.within(_CALIBRATION_SHARE, 1), message=f"{event.message} on {device}")
        return event.previewing(
            lambda cube: Cube(window.export(cube.data, unit), prepared.wavelengths)
        )

    def export(tensor: Tensor | None, unit: float = unit, zoom: int = 1) -> Floats:
        assert tensor is not None
        return window.export(tensor[0].numpy(), unit, zoom)

    def sample(rows: int) -> Problem:
        return posed(window.measurement.brightest_rows(rows))

    yield solving(Progress(0.0, "Predicting"))
    job = solve_in_strips(solver, problem, sample, settings.seed, given)
    solution = yield from relay(job, solving)
    spectra = None
    if solution.spectra:
        spectra = solution.spectra.unit_spectra()
        report = [*report, solution.spectra.describe(known)]
    elif known is not None:
        prepared = prepared.warning(
            "The known spectra were not used: only models of the built-in family can, "
            "and not to refine a given cube."
        )
    solution = restore_total(
        solution, (problem.snapshot * problem.valid)[None].cpu(), prepared.noise
    )
    widen(solution, window.measurement, problem.unit, prepared.distrust)
    # Each large array is let go once it is copied, which keeps the peak of memory down.
    before, after = (
        None if image is None else export(image, 1.0, zoom=2)
        for image in (solution.subspace_before, solution.subspace_after)
    )
    del solution.subspace_before, solution.subspace_after
    cube = export(solution.cube)
    del solution.cube
    prediction = export(solution.prediction)
    del solution.prediction
    assert solution.residual is not None
    return Reconstruction(
        cube=cube,
        prediction=prediction,
        wavelengths=prepared.wavelengths,
        uncertainty=export(solution.uncertainty)[0],
        interval=export(solution.interval),
        residual=window.export_snapshot(
            solution.residual[0, 0].numpy(), problem.snapshot_unit * prepared.unit
        ),
        spread=None if solution.spread is None else export(solution.spread)[0],
        subspace_before=before,
        subspace_after=after,
        spectra=spectra,
        instrument=prepared.instrument,
        noise=prepared.noise,
        report=[*report, f"Ran on {device}."],
        warnings=prepared.warnings,
        score=_scorer(prepared, settings),
        provenance=_provenance(capture, settings, prepared, family, solver, device, region),
        pixel_size=capture.pixel_size,
        time_step=capture.time_step,
    )


def _sketch(model: Model, region: Region | None, state: Prepared) -> Cube:
    """A rough cube, to look at while the mask is aligned."""
    assert state.placement is not None
    moved = np.roll(
        state.measurement.mask, (round(state.placement.y), round(state.placement.x)), (1, 2)
    )
    window = Window(replace(state.measurement, mask=moved, gaps=None), state.geometry, region)
    problem = Problem.from_measurement(window.measurement, _SKETCH_NOISE, model.device)
    predictor, stages = model.predicting(quickly=True)
    stage = predictor.last(problem, stages)
    return Cube(window.export(problem.restore(stage.cube()), state.unit), state.wavelengths)


def _scorer(prepared: Prepared, settings: Settings) -> Callable[[], float]:
    """It holds only a few rows, and no network, so that a result stays small and can be pickled."""
    if prepared.held_out_error is not None:
        return partial(float, prepared.held_out_error)
    return partial(_score, prepared.measurement.brightest_rows(ROWS), prepared.noise, settings)


def _score(strips: Measurement, noise: float, settings: Settings) -> float:
    return relative_error(
        find_model(settings.model).networks(Device.named(settings.device)), strips, noise
    )


def _provenance(
    capture: Capture,
    settings: Settings,
    prepared: Prepared,
    family: Family,
    solver: Solver,
    device: Device,
    region: Region | None,
) -> dict[str, Any]:
    instrument = capture.instrument
    inputs = {
        "snapshot": identify(capture.snapshot, capture.snapshot_name),
        "mask": identify(instrument.mask, capture.mask_name),
    }
    for name, frame in (("dark", instrument.dark), ("flat", instrument.flat)):
        if frame is not None:
            inputs[name] = identify(frame, name)
    if capture.estimate:
        inputs["refined"] = identify(capture.estimate.data, "cube")
    calibration = prepared.instrument.calibration
    shown = {"device": str(device), "model": settings.model and Path(settings.model).name}
    return {
        "software": f"napari-psr-sci {__version__}",
        "model": {"name": family.card.name, "sha256": solver.digest},
        "settings": asdict(settings) | asdict(solver.preset) | shown,
        "inputs": inputs,
        "geometry": asdict(prepared.geometry),
        "calibration": asdict(calibration) if calibration else None,
        "warnings": prepared.warnings,
        "noise": prepared.noise,
        "black_level": prepared.black_level,
        "region": asdict(region) if region else None,
    }


def identify(array: Array, name: str) -> dict[str, Any]:
    values = np.ascontiguousarray(array, np.float32)
    return {
        "name": name,
        "shape": list(values.shape),
        "sha256": hashlib.sha256(values.data).hexdigest(),
    }
