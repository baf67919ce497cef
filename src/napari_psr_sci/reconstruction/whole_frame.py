"""What a profile adds around the pipeline: cropping before it, and the white reference after."""

from __future__ import annotations

from dataclasses import asdict, replace

import numpy as np

from napari_psr_sci.calibration.prepared import Prepared
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.crop import Crop
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.progress import Job, Progress, relay
from napari_psr_sci.reconstruction import pipeline, reflectance, shearing
from napari_psr_sci.settings import Settings

_FEW_DEAD = 1e-3
_LEAST_UNLIT = 500


def run(capture: Capture, settings: Settings, region: Region | None = None) -> Job[Reconstruction]:
    """`pipeline.run` for one snapshot, which is a whole frame if the instrument has a crop."""
    instrument, crop = capture.instrument, capture.instrument.crop
    inner = crop.widened(region) if crop and region else region

    def upright(array: Floats) -> Floats:
        return crop.unshear(array, region) if crop else array

    if white := reflectance.reference(capture, inner):
        white = replace(white, shading=upright(white.shading))
    used = reflectance.under_lamp(settings, white, instrument) if white else settings

    def shown(event: Progress) -> Progress:
        return event.previewing(
            lambda cube: replace(cube, data=reflectance.ratio(upright(cube.data), white))
        )

    job = pipeline.run(shearing.sheared(cropped(capture)), levelled(capture, used), inner)
    result = yield from relay(job, shown)
    if crop:
        result = shearing.unsheared(result, capture, crop, region)
    if white:
        result = reflectance.divided(result, white, str(capture.ratio))
        result.provenance["settings"]["spectra"] = asdict(settings)["spectra"]
    return replace(
        result,
        instrument=_with_frames(result.instrument, instrument),
        pixel_size=instrument.pixel_size or result.pixel_size,
    )


def calibrate(capture: Capture, settings: Settings) -> Job[Prepared]:
    """Only the first part of `run`."""
    prepared = yield from pipeline.calibrate(cropped(capture), levelled(capture, settings))
    return replace(prepared, instrument=_with_frames(prepared.instrument, capture.instrument))


def cropped(capture: Capture) -> Capture:
    """With the snapshot, and any dark and flat frames, cut out of the sensor and made level."""
    instrument, crop = capture.instrument, capture.instrument.crop
    if crop is None:
        return capture
    name = "The snapshot" if capture.snapshot_name == "array" else capture.snapshot_name
    dark, flat = (
        None if frame is None else crop.cut(frame, f"The {kind} frame")
        for kind, frame in (("dark", instrument.dark), ("flat", instrument.flat))
    )
    snapshot = _cut_with_faults(crop, capture.snapshot, name)
    return replace(capture, snapshot=snapshot, instrument=replace(instrument, dark=dark, flat=flat))


def levelled(capture: Capture, settings: Settings) -> Settings:
    """With the black level that a whole frame shows beside its snapshot.

    That needs no model of the light, as the estimate from a bright snapshot's own pixels does.
    """
    crop, dark = capture.instrument.crop, capture.instrument.dark
    if crop is None or settings.black_level is not None or not settings.calibrate:
        return settings
    ring = crop.surround()
    beside = np.asarray(capture.snapshot)[ring].astype(float)
    if dark is not None:
        beside -= np.atleast_2d(np.asarray(dark)[..., ring]).mean(0)
    beside = beside[np.isfinite(beside)]
    if beside.size < _LEAST_UNLIT:
        return settings if dark is None else replace(settings, black_level=0.0)
    # Unlike a median, this mean is finer than a count.
    return replace(
        settings, black_level=float(beside.clip(*np.quantile(beside, [0.2, 0.8])).mean())
    )


def _cut_with_faults(crop: Crop, frame: Array, name: str) -> Floats:
    """Resampling would smear saturated and dead pixels into values that look sound."""
    snapshot = crop.cut(frame, name)
    if not crop.tilt or not np.isfinite(snapshot).any():
        return snapshot
    top, dead = np.nanmax(frame), np.asarray(frame) == 0
    if np.count_nonzero(clipped := frame == top) >= 4:
        snapshot = np.where(crop.cut(clipped, name) > 0.2, top, np.minimum(snapshot, top))
    if 0 < dead.mean() < _FEW_DEAD:
        snapshot[np.abs(crop.cut(dead, name)) > 0.03] = np.nan
    return snapshot.astype(np.float32)


def _with_frames(calibrated: Instrument, given: Instrument) -> Instrument:
    return replace(calibrated, dark=given.dark, flat=given.flat)
