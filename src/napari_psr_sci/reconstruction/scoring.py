"""The held-out error of a result, which is worked out only if it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from napari_psr_sci.calibration.held_out import ROWS, relative_error
from napari_psr_sci.calibration.prepared import Prepared
from napari_psr_sci.models.families import find_model
from napari_psr_sci.physics.device import Device
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.settings import Settings


def scorer(prepared: Prepared, settings: Settings) -> Callable[[], float]:
    """It holds only a few rows, and no network, so that a result stays small and can be pickled."""
    if prepared.held_out_error is not None:
        return partial(float, prepared.held_out_error)
    return partial(_score, prepared.measurement.brightest_rows(ROWS), prepared.noise, settings)


def _score(strips: Measurement, noise: float, settings: Settings) -> float:
    return relative_error(
        find_model(settings.model).networks(Device.named(settings.device)), strips, noise
    )
