"""Drawing a `best` cube's error samples in the background, for the bands of its regions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import psutil

from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.plugin.cube_layer import CubeLayer
from napari_psr_sci.plugin.layer_data import DRAW_SAMPLES, SAMPLES, record_of
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.plugin.spectrum.trace import Trace

_FREE_CUBES = 32
"""The samples are as large as 8 cubes, and may take a quarter of the free memory."""


class Sampler:
    """It shows nothing: until the samples come, or if they cannot, the fitted law's bands stand."""

    def __init__(self, arrived: Callable[[], None]) -> None:
        self.runner, self._arrived = Runner(), arrived

    def follow(self, cube: CubeLayer | None, traces: Sequence[Trace]) -> None:
        """Start on a cube that can have samples, once it has a region. Each is tried once."""
        if not cube or self.runner.busy or not any(t.roi and len(t.roi.pixels) > 1 for t in traces):
            return
        record = record_of(cube.layer.metadata)
        draw = record.pop(DRAW_SAMPLES, None)

        def keep(samples: ErrorSamples) -> None:
            record_of(cube.layer.metadata)[SAMPLES] = samples
            self._arrived()

        if draw and _FREE_CUBES * record["interval"].nbytes < psutil.virtual_memory().available:
            self.runner.start(draw, keep, stopped=self._arrived)
