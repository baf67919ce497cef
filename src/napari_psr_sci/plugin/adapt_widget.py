"""Fine-tune the model to the user's instrument, with a loss plot and Stop."""

from __future__ import annotations

import threading
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, Container, FileEdit, FloatSpinBox, PushButton

from napari_psr_sci.errors import InputError
from napari_psr_sci.models.installed import unused_folder
from napari_psr_sci.plugin import controls
from napari_psr_sci.plugin.controls import LayerChoice, folded, form, is_image, row
from napari_psr_sci.plugin.cube_layer import visible_cubes
from napari_psr_sci.plugin.display import attach
from napari_psr_sci.plugin.instrument_form import GeometryForm
from napari_psr_sci.plugin.layer_data import record_of
from napari_psr_sci.plugin.reconstruct import inputs
from napari_psr_sci.plugin.reconstruct.settings_form import ModelChoice
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.plugin.spectrum.plot import ThemedPlot
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.settings import Settings

if TYPE_CHECKING:
    from napari.components import ViewerModel

    from napari_psr_sci.training.adapt import Adaptation, AdaptProgress


class AdaptWidget(Container[Any]):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(labels=False)
        self._viewer = viewer = attach(napari_viewer)
        self._stop = threading.Event()
        self._history: list[AdaptProgress] = []
        self.result: Adaptation | None = None
        self.snapshot = LayerChoice(viewer, is_image, "none", label="Snapshots")
        self.mask = LayerChoice(viewer, is_image, label="Mask")
        self.use_cubes = CheckBox(
            text="Learn from the visible cubes",
            tooltip="True cubes like those the instrument will see. Reconstructions are skipped.",
        )
        self.model, self.geometry = ModelChoice(adaptable=True), GeometryForm("inferred")
        self.minutes = FloatSpinBox(label="Minutes", min=0.01, max=10_000, value=5, step=0.01)
        self.minutes.native.setSingleStep(1)
        self.folder = FileEdit(
            label="Save to", mode=FileDialogMode.EXISTING_DIRECTORY, value=unused_folder("adapted")
        )
        self.run_button = PushButton(text="Adapt")
        self.stop_button = PushButton(
            text="Stop", enabled=False, tooltip="End now, and keep the model if it is better."
        )
        self.runner = Runner(self.run_button)
        self.plots = {"loss": ThemedPlot(viewer), "score": ThemedPlot(viewer)}
        self._curves = {}
        for (name, plot), label in zip(
            self.plots.items(), ("loss", "validation (dB)"), strict=True
        ):
            plot.setFixedHeight(150)
            plot.setLabels(bottom="step", left=label)
            self._curves[name] = plot.plot(
                pen="#3d9bff", symbol="o" if name == "score" else None, symbolSize=5
            )
        self._parts = [
            form(self.snapshot, self.mask, self.model, self.minutes, self.folder),
            form(
                self.use_cubes,
                row(self.run_button, self.stop_button),
                self.runner.widget,
                labels=False,
            ),
            form(*self.geometry.widgets),
        ]
        choices, actions, instrument = self._parts
        column = controls.scrolling(
            choices.native, folded("Instrument", instrument), actions.native, *self.plots.values()
        )
        column.setMinimumWidth(310)
        self.native.layout().addWidget(column)
        self.run_button.clicked.connect(self.run)
        self.stop_button.clicked.connect(self._stop.set)
        viewer.layers.events.inserted.connect(self._preselect, position="last")
        self._preselect()

    def run(self) -> None:
        with self.runner.message.catching():
            known, mask = self.geometry.known(), self.mask.value
            if mask is None:
                raise InputError("Open the instrument's mask first.")
            instrument = inputs.instrument_of(mask).with_overrides(**known)
            chosen = self.snapshot.value
            captures = [] if chosen is None else [inputs.capture_of(chosen, mask, **known)]
            cubes = [
                cube.current()
                for cube in (visible_cubes(self._viewer) if self.use_cubes.value else [])
                if cube.layer not in (chosen, mask)
                and "model" not in record_of(cube.layer.metadata).get("provenance", {})
            ]
            if self.use_cubes.value and not cubes:
                raise InputError("No cube is visible, other than reconstructions.")
            folder, minutes = Path(str(self.folder.value)), self.minutes.value
            settings = Settings(model=self.model.value)

            def job() -> Job[Adaptation]:
                yield Progress(0.0, "Loading the model")
                from napari_psr_sci.training.adapt import adapt

                loaded = [replace(cube, data=np.asarray(cube.data)) for cube in cubes]
                work = adapt(
                    instrument, captures, loaded, folder, minutes, settings, self._stop.is_set
                )
                return (yield from work)

            self._stop.clear()
            self._history, self.stop_button.enabled = [], True
            self.runner.start(
                job,
                self._finish,
                self._plot,
                self._end,
                lambda e: e if hasattr(e, "loss") else None,
            )

    def _plot(self, event: AdaptProgress) -> None:
        self._history.append(event)
        for name, curve in self._curves.items():
            points = [(e.step, v) for e in self._history if (v := getattr(e, name)) is not None]
            curve.setData(np.reshape(points, (-1, 2)))

    def _end(self) -> None:
        self.stop_button.enabled = False

    def _finish(self, result: Adaptation) -> None:
        self._end()
        self.result, report = result, result.report
        if result.folder:
            self.folder.value = unused_folder("adapted")
            ModelChoice.announce(result.folder)
            report = [*report, "It is now in the Reconstruct widget's Model menu."]
        self.runner.message.say("\n".join(report))

    def _preselect(self, event: Any = None) -> None:
        pair = inputs.likeliest_pair([layer for layer in self._viewer.layers if is_image(layer)])
        if pair and (event is None or event.value in pair):
            self.snapshot.value, self.mask.value = pair
