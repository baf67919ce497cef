"""One snapshot to one cube: calibration, prediction and guided diffusion, as a `Job`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from torch import Tensor

from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.calibration.steps import prepare
from napari_psr_sci.core.arrays import Floats, as_numbers, describe_shape
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.models.families import find_model
from napari_psr_sci.models.store import Model
from napari_psr_sci.physics.device import Device
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.physics.threads import on_one_blas_thread
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction import guides
from napari_psr_sci.reconstruction.amending import restore_total, widen
from napari_psr_sci.reconstruction.error_sampling import sample_errors
from napari_psr_sci.reconstruction.estimates import admit_estimate
from napari_psr_sci.reconstruction.guide import with_guide
from napari_psr_sci.reconstruction.known_spectra import at_bands, with_spectra_read
from napari_psr_sci.reconstruction.provenance import describe_run
from napari_psr_sci.reconstruction.scoring import scorer
from napari_psr_sci.reconstruction.strips import solve_in_strips
from napari_psr_sci.reconstruction.window import Window
from napari_psr_sci.settings import Settings

_CALIBRATION_SHARE, _GUIDE_SHARE = 0.15, 0.2
_SKETCHED_PIXELS = range(150_000, 1_200_000)
"""Smaller snapshots are calibrated at once, and larger ones may not fit in memory whole."""
_SKETCH_STAGES = 3
_SKETCH_NOISE = 0.05
"""A mask that is slightly off passes for about this much noise."""


@on_one_blas_thread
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


@on_one_blas_thread
def run(capture: Capture, settings: Settings, region: Region | None = None) -> Job[Reconstruction]:
    """Reconstruct a capture of one snapshot, or only a region of its scene."""
    device = Device.named(settings.device)
    family, settings = find_model(settings.model), with_spectra_read(settings)
    picture = capture.guided_by and guides.read(capture.guided_by)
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

    unit, solved = problem.unit * prepared.unit, 1 - _GUIDE_SHARE * bool(picture)

    def solving(event: Progress) -> Progress:
        event = event.within(_CALIBRATION_SHARE, solved)
        event = replace(event, message=f"{event.message} on {device}")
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
    guided = None
    if picture and capture.guided_by:
        stored, guess = capture.instrument.guide_placement, capture.guided_by.guess
        guiding = with_guide(picture, prepared, window, problem, solution, stored, guess)
        guided = yield from relay(guiding, lambda event: event.within(solved, 1))
        solution, prepared = guided.solution, prepared.warning(*guided.warnings)
        report = [*report, *guided.report]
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
    result = Reconstruction(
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
        score=scorer(prepared, settings),
        provenance=describe_run(capture, settings, prepared, family, solver, device, region),
        pixel_size=capture.pixel_size,
        time_step=capture.time_step,
        sample_errors=partial(sample_errors, window, prepared.noise, settings),
    )
    return guides.recorded(result, picture, guided) if picture and guided else result


def _sketch(model: Model, region: Region | None, state: Prepared) -> Cube:
    """A rough cube, to look at while the mask is aligned."""
    assert state.placement is not None
    moved = np.roll(
        state.measurement.mask, (round(state.placement.y), round(state.placement.x)), (1, 2)
    )
    window = Window(replace(state.measurement, mask=moved, gaps=None), state.geometry, region)
    problem = Problem.from_measurement(window.measurement, _SKETCH_NOISE, model.device)
    predictor, stages = model.predicting(quickly=True)
    stage = predictor.last(problem, min(stages, _SKETCH_STAGES))
    return Cube(window.export(problem.restore(stage.cube()), state.unit), state.wavelengths)
