"""Maps of the chosen cube against the table's spectra."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from magicgui.widgets import SpinBox

from napari_psr_sci.analysis.unmixing import (
    MOST_SPECTRA,
    PURE_DIAMETER,
    angle_map,
    purest_places,
    scene_spectra,
    unmixing,
)
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.companions import NAME, abundance_layers
from napari_psr_sci.plugin.controls import form, row
from napari_psr_sci.plugin.cube_layer import CubeLayer
from napari_psr_sci.plugin.display import remove, show
from napari_psr_sci.plugin.layer_data import image
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.plugin.spectrum.cube_choice import CubeChoice
from napari_psr_sci.plugin.spectrum.table import SpectraTable, TraceChoice
from napari_psr_sci.plugin.spectrum.trace import Trace
from napari_psr_sci.progress import Job, Progress

_FOUND = "psr_sci_components"


class Unmix:
    def __init__(self, choice: CubeChoice, table: SpectraTable) -> None:
        self._choice, self._table = choice, table
        self.runner, self._fitted = Runner(), 0
        button = self.runner.message.button
        self.unmix_button = button(
            "Unmix the ticked spectra",
            self._unmix,
            "One abundance layer a spectrum, by non-negative least squares.",
        )
        self.count = SpinBox(value=3, min=2, max=MOST_SPECTRA, tooltip="How many components.")
        self.find_button = button(
            "Find components", self._find, "Mark the purest places, and tick only their spectra."
        )
        self.reference = TraceChoice(table, "spectrum…")
        self.angle_button = button(
            "Angle map", self._map_angle, "Each pixel's spectral angle to this spectrum."
        )
        self.widget = form(
            row(self.count, self.find_button),
            self.unmix_button,
            row(self.reference, self.angle_button),
            self.runner.widget,
            labels=False,
        )

    def follow(self) -> None:
        """Offer as many components as the reconstruction of a newly chosen cube found."""
        cube = self._choice.cube
        fitted = len(scene_spectra(cube.provenance, cube.bands)) if cube else 0
        if fitted and fitted != self._fitted:
            self.count.value = min(max(fitted, 2), MOST_SPECTRA)
        self._fitted = fitted

    def _find(self) -> None:
        source = self._choice.needed()
        work = partial(purest_places, source.current(), self.count.value)
        self.runner.call(work, partial(self._mark, source))

    def _mark(self, source: CubeLayer, places: list[tuple[int, int]]) -> None:
        if not places:
            raise InputError("The cube is blank.")
        for layer in [each for each in source.viewer.layers if _FOUND in each.metadata]:
            remove(source.viewer, layer)
        self._table.untick_all()
        source.viewer.add_points(
            places, name="components", size=PURE_DIAMETER, metadata={_FOUND: True},
            features={NAME: [f"component {each + 1}" for each in range(len(places))]},
            **plane_options(source.layer),
        )  # fmt: skip
        self.runner.message.say(
            f"Marked the {len(places)} purest places. They may still be mixes, or noise: "
            "check their spectra, then unmix."
        )

    def _unmix(self) -> None:
        source, traces = self._choice.needed(), self._table.ticked()
        if not traces:
            raise InputError("Pin, draw or import a spectrum of each component first.")
        spectra = [trace.spectrum for trace in traces]
        work = partial(unmixing, source.whole(), spectra)
        self.runner.start(work, partial(self._show, source, traces))

    def _show(self, source: CubeLayer, traces: list[Trace], maps: Cube) -> None:
        maps = replace(maps, provenance=maps.provenance | {"colours": [t.colour for t in traces]})
        for layer in abundance_layers(maps, source.layer.unique_id, plane_options(source.layer)):
            source.viewer.layers.selection.active = show(source.viewer, layer)
        self.runner.message.say(
            f"Unmixed into {len(traces)} layers. An abundance of 1 is the spectrum as measured."
        )

    def _map_angle(self) -> None:
        source, reference = self._choice.needed(), self.reference.spectrum
        if reference is None:
            raise InputError("Pin, draw or import a spectrum, and choose it here.")
        name, place = f"angle to {reference.name} (°)", plane_options(source.layer)
        angles = partial(angle_map, wavelengths=source.wavelengths, reference=reference)
        self.runner.start(
            partial(_each_frame, angles, source.whole().data),
            lambda data: show(source.viewer, image(data, name, "map", colormap="viridis", **place)),
        )


def _each_frame(work: Callable[[Array], Floats], data: Array) -> Job[Floats]:
    frames, done = data if data.ndim == 4 else data[None], []
    for index, frame in enumerate(frames):
        yield Progress(index / len(frames), "Working")
        done.append(work(np.asarray(frame)))
    return np.stack(done) if data.ndim == 4 else done[0]
