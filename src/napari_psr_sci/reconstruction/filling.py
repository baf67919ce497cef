"""Filling in a painted part of a cube from its surroundings."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from skimage.restoration import inpaint_biharmonic

from napari_psr_sci.core.arrays import Array, Flags, Floats, as_numbers, describe_shape
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError
from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.psr_sci import sample
from napari_psr_sci.models.builtin.residual import ResidualSubspace
from napari_psr_sci.models.families import family_of, find_model
from napari_psr_sci.physics.device import Device
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.physics.simulation import random_mask
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.settings import Settings

MOST_PIXELS = 100_000
_CONTEXT = 16


def fill(cube: Cube, painted: Array, settings: Settings) -> Job[Cube]:
    """Make up the pixels where `painted` is not 0, and leave all others exactly as they are.

    Biharmonic interpolation gives the low frequencies, and diffusion adds detail. It is guided by
    a simulated snapshot of the surroundings, through a mask that is closed over the painted part.
    The error maps are dropped, as they do not hold for made-up pixels.
    """
    data, hole = as_numbers(cube.data, "cube").copy(), np.asarray(painted) != 0
    if data.ndim != 3 or hole.shape != data.shape[1:]:
        raise InputError(
            f"The painting is {describe_shape(hole.shape)} and the "
            f"cube {describe_shape(data.shape)}. "
            "Filling takes one cube, and a painting of its height and width."
        )
    if not 0 < hole.sum() <= min(MOST_PIXELS, hole.size / 2):
        raise InputError(
            f"{hole.sum()} pixels are painted. Paint 1 to {MOST_PIXELS}, "
            "and at most half the image."
        )
    parts, _ = ndimage.label(ndimage.maximum_filter(hole, 2 * _CONTEXT + 1))
    boxes = ndimage.find_objects(parts)
    for number, box in enumerate(boxes, 1):
        yield Progress((number - 1) / len(boxes), "Filling")
        own, window = hole[box] & (parts[box] == number), data[:, *box]
        window[:, own] = _filled(window, hole[box], settings)[:, own]
    detail = family_of(settings.model).preset(settings).detail
    record = {"pixels": int(hole.sum()), "seed": settings.seed, "detail": detail}
    provenance = cube.provenance | {"filled": record}
    return replace(cube, data=data, provenance=provenance, interval=None, uncertainty=None)


def _filled(cube: Floats, hole: Flags, settings: Settings) -> Floats:
    known = np.where(hole, 0, cube)
    if not np.isfinite(known).all():
        raise InputError("There are NaN or infinite values beside the painting. Paint them too.")
    family = find_model(settings.model)
    smooth, preset = inpaint_biharmonic(known, hole, channel_axis=0), family.preset(settings)
    mask = (random_mask(hole.shape) * ~hole).astype(np.float32)[None]
    if not (preset.steps and (mask * smooth).any()):
        return smooth
    model = family.networks(Device.named(settings.device))
    measurement = Measurement.of(smooth, mask, tuple(2.0 * band for band in range(len(cube))))
    problem = Problem.from_measurement(measurement, 0.0, model.device)
    start = problem.admit(smooth)
    high, _ = split_frequencies(problem.band_map.to_network(start))
    subspace = ResidualSubspace(model, problem, start, high)
    generator = torch.Generator().manual_seed(settings.seed)
    *_, latent = sample(subspace, preset.steps, preset.guidance, generator)
    return smooth + preset.detail * problem.restore(subspace.change_of(subspace.image_of(latent)))
