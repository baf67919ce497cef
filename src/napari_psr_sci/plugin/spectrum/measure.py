"""Bands, sums, ratios and abundances: as layers, and for each region against time."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.analysis.measures import BandMeasure, band_map
from napari_psr_sci.analysis.measuring import Measured, measure
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.analysis.unmixing import components
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin import controls
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.controls import Choice, form, row, text_box
from napari_psr_sci.plugin.cube_layer import CubeLayer
from napari_psr_sci.plugin.display import show
from napari_psr_sci.plugin.layer_data import image
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.plugin.spectrum.cube_choice import CubeChoice
from napari_psr_sci.plugin.spectrum.exports import FIGURE_KINDS, write_measured
from napari_psr_sci.plugin.spectrum.plot import CoursePlot
from napari_psr_sci.plugin.spectrum.table import SpectraTable

if TYPE_CHECKING:
    from napari.components import ViewerModel

_MOST_LISTED = 8


class Measure:
    def __init__(self, viewer: ViewerModel, choice: CubeChoice, table: SpectraTable) -> None:
        self._choice, self._table = choice, table
        self.measured: list[Measured] = []
        self._sampled = False
        self.runner, self.plot = Runner(), CoursePlot(viewer)
        button = self.runner.message.button
        self.bands = text_box(
            "", "520, 500-550 or 520/600",
            "In nm: a band, the sum over a range, or the ratio of two such.",
        )  # fmt: skip
        self.layer_button = button("Add layer", self._add_layer)
        self.kind = Choice(
            choices=["these bands", "abundances"],
            tooltip="Abundances are those of the spectra that the cube was last unmixed into.",
        )
        self.measure_button = button(
            "Measure regions", self._measure, "Of the ticked regions' mean spectra, in each frame."
        )
        self.shown = Choice(choices=lambda _: [(m.quantity, m) for m in self.measured])
        self._results = row(
            button("Export table", partial(self._ask_to_export, {".csv": "Table"})),
            button("Export figure", partial(self._ask_to_export, FIGURE_KINDS)),
        )
        self.widget = form(
            row(self.bands, self.layer_button), row(self.kind, self.measure_button),
            self.shown, self._results, self.runner.widget, labels=False,
        )  # fmt: skip
        self.shown.changed.connect(self._draw)
        self.bands.changed.connect(self.runner.message.dismiss)
        self._take([])

    @property
    def over_time(self) -> bool:
        """Whether `plot` has curves to show."""
        return bool(self.measured) and len(self.measured[0].values) > 1

    def forget(self) -> None:
        """Call when the regions or the cube have changed."""
        if self.measured:
            self._take([])
            self.runner.message.say("")

    def export(self, path: io.PathLike) -> None:
        """As CSV, or as an SVG, PDF or PNG figure."""
        if str(path).lower().endswith(".csv"):
            write_measured(path, self.measured, self._sampled)
        else:
            io.write_figure(path, self.measured)
        self.runner.message.say(f"Saved {path}")

    def _add_layer(self) -> None:
        source = self._choice.needed()
        cube = source.whole()
        name = BandMeasure.parse(self.bands.value, cube).label("")
        name = f"{source.layer.name.removesuffix(' cube')} {name.strip(', ')}"

        def add(values: Floats) -> None:
            provenance = cube.provenance | {"output": name, "quantity": name}
            record = {"provenance": provenance, "of": source.layer.unique_id}
            record["time_step"] = cube.time_step
            options = plane_options(source.layer)
            if "/" in self.bands.value and np.isfinite(values).any():
                # Dark pixels have wild ratios, which must not set the contrast.
                low, high = np.nanquantile(values, [0.02, 0.9]).tolist()
                options |= {"contrast_limits": (low, high)} if low < high else {}
            show(source.viewer, image(values, name, "map", record, colormap="viridis", **options))

        self.runner.call(partial(band_map, cube, self.bands.value), add)

    def _measure(self) -> None:
        source = self._choice.needed()
        regions = [trace.roi for trace in self._table.ticked() if trace.roi]
        if not regions:
            raise InputError("Pin or draw a region first, and tick it in the Spectra tab.")
        work = partial(measure, source.over_time(), regions, samples=source.samples)
        if not self.runner.busy:
            self._sampled = source.samples is not None
        if self.kind.value == "abundances":
            self.runner.call(partial(work, spectra=_components(source)), self._take)
        else:
            self.runner.call(partial(work, self.bands.value), self._take)

    def _take(self, measured: list[Measured]) -> None:
        self.measured = measured
        with self.shown.changed.blocked():
            self.shown.reset_choices()
        self.shown.visible, self._results.visible = len(measured) > 1, bool(measured)
        self._draw()

    def _draw(self) -> None:
        found = self.shown.value if self.measured else None
        self.plot.show_course(found if self.over_time else None)
        if found and not self.over_time:
            lines = [_line(found, index) for index in range(len(found.names))[:_MOST_LISTED]]
            band = f", with its 90% band{' from samples' * self._sampled}"
            title = found.quantity + ("" if found.intervals is None else band)
            more = ["The table has the others."] * (len(found.names) > _MOST_LISTED)
            self.runner.message.say("\n".join([title, *lines, *more]))

    def _ask_to_export(self, kinds: dict[str, str]) -> None:
        if path := controls.ask_to_save(self.widget.native, "Export", kinds):
            self.export(path)


def _line(measured: Measured, region: int) -> str:
    name, value = measured.names[region], measured.values[0, region]
    if np.isnan(value):
        return f"{name}: undefined"
    if measured.intervals is None:
        return f"{name}: {value:.4g}"
    half = measured.intervals[0, region]
    if 0 < half < np.inf:
        value = round(value, 1 - math.floor(math.log10(half)))
    return f"{name}: {value:.6g}" + (", unbounded" if np.isinf(half) else f" ± {half:.2g}")


def _components(source: CubeLayer) -> list[Spectrum]:
    if (maps := source.abundances()) is None:
        raise InputError("Unmix the cube first, in the Unmix tab.")
    return components(maps, source.wavelengths)
