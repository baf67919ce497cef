"""Between the upright pixels of a whole frame's cube and the level ones that are solved for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_psr_sci.core.arrays import as_numbers, describe_shape
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.crop import Crop
from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.core.guide import as_affine
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.progress import Job
from napari_psr_sci.reconstruction import guides
from napari_psr_sci.reconstruction.provenance import identify, with_inputs


def sheared(capture: Capture) -> Capture:
    """With a cube to refine, and a guide's guess and placement, on the level pixels."""
    instrument, crop = capture.instrument, capture.instrument.crop
    if crop is None or not crop.tilt:
        return capture
    if estimate := capture.estimate:
        cube = as_numbers(estimate.data, "cube to refine")
        if cube.shape[1:] != crop.shape:
            raise InputError(
                f"The cube to refine is {describe_shape(cube.shape)}, "
                f"but this profile's scene is {describe_shape(crop.shape)}."
            )
        estimate = replace(estimate, data=crop.level(cube))
    if (guide := capture.guided_by) and guide.guess is not None:
        guide = replace(guide, guess=crop.levelling @ as_affine(guide.guess))
    if placement := instrument.guide_placement:
        instrument = replace(instrument, guide_placement=placement.moved(crop.levelling))
    return replace(capture, instrument=instrument, estimate=estimate, guided_by=guide)


def unsheared(
    result: Reconstruction, capture: Capture, crop: Crop, region: Region | None
) -> Reconstruction:
    """The result of a `sheared` capture, upright and with the record of the `capture` as given."""
    upright = partial(crop.unshear, region=region)
    changes: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(("cube", "prediction", "aligned_guide"), upright),
        **dict.fromkeys(("uncertainty", "interval", "spread"), lambda each: np.abs(upright(each))),
        **dict.fromkeys(("subspace_before", "subspace_after"), partial(upright, zoom=2)),
        "guide_share": lambda share: upright(share).clip(0, 1),
        "sample_errors": lambda start: partial(_upright_samples, start, crop, region),
    }
    parts = {
        name: change(part)
        for name, change in changes.items()
        if (part := getattr(result, name)) is not None
    }
    inputs = {"snapshot": identify(capture.snapshot, capture.snapshot_name)}
    if capture.estimate:
        inputs["refined"] = identify(capture.estimate.data, "cube")
    errors = capture.instrument.wavelength_errors
    provenance = with_inputs(result.provenance, **inputs) | {
        "region": region and vars(region),
        "crop": vars(crop),
        "wavelength_errors": errors and list(errors),
    }
    instrument = replace(result.instrument, guide_placement=capture.instrument.guide_placement)
    result = replace(result, provenance=provenance, instrument=instrument, **parts)
    if placement := result.guide_placement:
        return guides.placed(result, placement.moved(np.linalg.inv(crop.levelling)))
    return result


def _upright_samples(
    start: Callable[[], Job[ErrorSamples]], crop: Crop, region: Region | None
) -> Job[ErrorSamples]:
    samples = yield from start()
    errors = [crop.unshear(each, region).astype(np.float16) for each in samples.errors]
    return replace(samples, errors=np.stack(errors))
