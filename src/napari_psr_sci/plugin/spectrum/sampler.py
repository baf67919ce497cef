"""Drawing a `best` cube's error samples in the background, for the bands of its regions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.plugin.cube_layer import CubeLayer
from napari_psr_sci.plugin.layer_data import DRAW_SAMPLES, SAMPLES, record_of
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.plugin.spectrum.trace import Trace


class Sampler:
    """It shows nothing: until the samples come, or if they cannot, the fitted law's bands stand."""

    def __init__(self, arrived: Callable[[], None]) -> None:
        self.runner, self._arrived = Runner(), arrived

    def follow(self, cube: CubeLayer | None, traces: Sequence[Trace]) -> None:
        """Start on a cube that can have samples, once it has a region. Each is tried once."""
        if not cube or self.runner.busy or not any(t.roi and len(t.roi.pixels) > 1 for t in traces):
            return

        def keep(samples: ErrorSamples) -> None:
            record_of(cube.layer.metadata)[SAMPLES] = samples
            self._arrived()

        if draw := record_of(cube.layer.metadata).pop(DRAW_SAMPLES, None):
            self.runner.start(draw, keep, stopped=self._arrived)
