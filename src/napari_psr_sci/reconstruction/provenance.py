"""The record of how a cube was made."""

from __future__ import annotations

import hashlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from napari_psr_sci import __version__
from napari_psr_sci.calibration.prepared import Prepared
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.region import Region
from napari_psr_sci.method.solver import Solver
from napari_psr_sci.models.families import Family
from napari_psr_sci.physics.device import Device
from napari_psr_sci.settings import Settings


def describe_run(
    capture: Capture,
    settings: Settings,
    prepared: Prepared,
    family: Family,
    solver: Solver,
    device: Device,
    region: Region | None,
) -> dict[str, Any]:
    """As JSON values."""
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
    } | ({} if capture.time_unit == "s" else {"time_unit": capture.time_unit})


def identify(array: Array, name: str) -> dict[str, Any]:
    values = np.ascontiguousarray(array, np.float32)
    return {
        "name": name,
        "shape": list(values.shape),
        "sha256": hashlib.sha256(values.data).hexdigest(),
    }


def with_inputs(provenance: dict[str, Any], **inputs: dict[str, Any]) -> dict[str, Any]:
    """A copy that names these inputs too, each as `identify` gives it."""
    return provenance | {"inputs": provenance["inputs"] | inputs}
