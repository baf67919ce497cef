"""Maps of the chosen cube against the table's spectra."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from napari_psr_sci.analysis.unmixing import angle_map, unmix
from napari_psr_sci.core.arrays import Array, Floats
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.controls import form, row
from napari_psr_sci.plugin.cube_layer import CubeLayer
from napari_psr_sci.plugin.display import ramp, show, show_overlaid
from napari_psr_sci.plugin.layer_data import image
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.plugin.spectrum.cube_choice import CubeChoice
from napari_psr_sci.plugin.spectrum.table import SpectraTable, TraceChoice
from napari_psr_sci.plugin.spectrum.trace import Trace
from napari_psr_sci.progress import Job, Progress


class Unmix:
    def __init__(self, choice: CubeChoice, table: SpectraTable) -> None:
        self._choice, self._table = choice, table
        self.runner = Runner()
        button = self.runner.message.button
        self.unmix_button = button(
            "Unmix the ticked spectra",
            self._unmix,
            "One abundance layer a spectrum, by non-negative least squares.",
        )
        self.reference = TraceChoice(table, "choose a spectrum")
        self.angle_button = button(
            "Angle map", self._map_angle, "Each pixel's spectral angle to this spectrum."
        )
        self.widget = form(
            self.unmix_button,
            row(self.reference, self.angle_button),
            self.runner.widget,
            labels=False,
        )

    def _unmix(self) -> None:
        source, traces = self._choice.needed(), self._table.ticked()
        if not traces:
            raise InputError("Pin, draw or import a spectrum of each component first.")
        spectra = [trace.spectrum for trace in traces]

        def maps(cube: Array) -> Floats:
            amounts, left_over = unmix(cube, source.wavelengths, spectra)
            return np.concatenate([amounts, left_over[None]])

        self.runner.start(
            partial(_each_frame, maps, source.whole().data), partial(self._show, source, traces)
        )

    def _show(self, source: CubeLayer, traces: list[Trace], maps: Floats) -> None:
        *amounts, left_over = np.moveaxis(maps, -3, 0)
        place = plane_options(source.layer)
        record = {
            "provenance": {"unmixed": source.layer.name, "into": [t.spectrum.name for t in traces]}
        }
        unexplained = image(
            left_over,
            "unmixing residual",
            "map",
            record,
            colormap="inferno",
            visible=False,
            **place,
        )
        show_overlaid(
            source.viewer,
            [
                image(
                    amount,
                    f"{trace.spectrum.name} abundance",
                    "map",
                    record,
                    colormap=ramp(trace.colour),
                    **place,
                )
                for trace, amount in zip(traces, amounts, strict=True)
            ],
        )
        show(source.viewer, unexplained)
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
