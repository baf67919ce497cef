"""Choose a snapshot and its mask, press Reconstruct, and watch the cube appear."""

from __future__ import annotations

import time
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, get_args

from magicgui.widgets import Container, PushButton

from napari_psr_sci import io
from napari_psr_sci.analysis.colour import colour_picture
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.instrument import Ratio
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin import controls
from napari_psr_sci.plugin.controls import Choice, LayerChoice, Message, folded, form, row
from napari_psr_sci.plugin.cube_layer import CubeLayer, could_be_cube
from napari_psr_sci.plugin.display import attach
from napari_psr_sci.plugin.docking import dock_spectrum, spectrum_widget
from napari_psr_sci.plugin.instrument_form import GeometryForm
from napari_psr_sci.plugin.layer_data import record_of
from napari_psr_sci.plugin.reconstruct import inputs, profiles
from napari_psr_sci.plugin.reconstruct.batch_panel import BatchPanel
from napari_psr_sci.plugin.reconstruct.guide_layer import could_be_guide, guide_of, shows_plane
from napari_psr_sci.plugin.reconstruct.outputs import EXTRAS, Outputs
from napari_psr_sci.plugin.reconstruct.settings_form import SettingsForm
from napari_psr_sci.plugin.reconstruct.warning_box import WarningBox
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.reconstruction.inputs import Inputs
from napari_psr_sci.settings import Overrides, Settings

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Image


class ReconstructWidget(Container[Any]):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(labels=False)
        self._viewer = viewer = attach(napari_viewer)
        self._outputs: Outputs | None = None
        self.snapshot = LayerChoice(viewer, inputs.could_be_frame, label="Snapshot")
        self.mask = LayerChoice(viewer, inputs.could_be_frame, label="Mask")
        self.guide = LayerChoice(
            viewer, could_be_guide, "none", label="Guide",
            tooltip="A second camera's picture of the scene, which sharpens the cube. "
            "It need not be aligned.",
        )  # fmt: skip
        self.region = LayerChoice(
            viewer, lambda layer: hasattr(layer, "nshapes"), "whole scene", label="Region",
            tooltip="For a quick look, reconstruct only the box round a Shapes layer's shapes.",
        )  # fmt: skip
        self.dark, self.flat = (
            LayerChoice(
                viewer, inputs.could_be_frame, "the folder's, if any",
                label=f"{name.title()} frame",
                tooltip=f"With no layer chosen, a file named {name} beside the snapshot is used.",
            )
            for name in ("dark", "flat")
        )  # fmt: skip
        self.refine = LayerChoice(
            viewer, could_be_cube, "our prediction", label="Refine",
            tooltip="Another method's cube of this snapshot, to refine in place of our prediction.",
        )  # fmt: skip
        self.ratio = Choice(
            label="Cube holds",
            choices=[("the snapshot's units", None), *((each, each) for each in get_args(Ratio))],
            tooltip="Reflectance and transmittance need a profile with a white frame.",
        )
        self.geometry, self.settings = GeometryForm("inferred"), SettingsForm(self._ticked)
        self.inferred, self.warnings = Message(), WarningBox(viewer)
        self.run_button = PushButton(text="Reconstruct")
        self.runner = Runner(self.run_button)
        button = self.runner.message.button
        self.extra = Choice(choices=list(EXTRAS))
        self.extra_button = button("Add layer", self._add_extra)
        self._extras = row(self.extra, self.extra_button)
        self._extras.enabled = False
        self.load_button = button("Load profile", self._ask_to_load)
        self.save_button = button(
            "Save profile",
            self._ask_to_save,
            "Save the last run's calibrated instrument, and the settings.",
        )
        self.batch = BatchPanel(self.runner, self.warnings, self._stated)
        self._parts = [
            form(
                self.snapshot, self.mask, self.guide, self.settings.spectra, self.ratio,
                self.region, self.settings.quality, self.settings.model,
            ),
            form(self.inferred, self.run_button, self.runner.widget, self._extras, labels=False),
            form(
                form(*self.geometry.widgets, self.dark, self.flat),
                self.settings.calibrate,
                row(self.load_button, self.save_button),
                labels=False,
            ),
            form(
                form(self.refine, *self.settings.expert),
                self.settings.device_line.message,
                labels=False,
            ),
        ]  # fmt: skip
        choices, actions, instrument, expert = self._parts
        column = controls.scrolling(
            choices.native,
            actions.native,
            folded("Instrument", instrument),
            folded("Expert settings", expert),
            folded("Batch", self.batch.widget),
        )
        column.setMinimumWidth(275)
        self.native.layout().addWidget(self.warnings)
        self.native.layout().addWidget(column, stretch=1)

        self.run_button.clicked.connect(self.run)
        # The batch's progress and summary appear far above its button.
        self.batch.run_button.clicked.connect(lambda: column.ensureWidgetVisible(actions.native))
        for control in (self.snapshot, self.mask, *self.geometry.widgets):
            control.changed.connect(self._describe)
        for control in (
            self.snapshot, self.mask, self.ratio, self.region, self.dark, self.flat, self.refine,
            self.guide, self.extra, *self.geometry.widgets, *self.settings.widgets,
        ):  # fmt: skip
            control.changed.connect(self.runner.message.dismiss)
        self.mask.changed.connect(self._follow_profile)
        viewer.layers.events.inserted.connect(self._preselect, position="last")
        self._preselect()
        self._describe()
        self._follow_profile()

    @property
    def result(self) -> Reconstruction | None:
        """The last finished run."""
        return self._outputs.result if self._outputs else None

    def run(self) -> None:
        if self.runner.busy:
            return
        self.warnings.clear()
        with self.runner.message.catching():
            snapshot, mask = self.snapshot.value, self.mask.value
            capture = inputs.capture_of(snapshot, mask, **self._known())
            capture = replace(capture, ratio=self.ratio.value)
            if self.refine.value is not None:
                estimate = CubeLayer.needed(self.refine.value, self._viewer).current()
                capture = replace(capture, estimate=estimate)
            origin = crop.origin if (crop := capture.instrument.crop) else (0, 0)
            settings, guide = self.settings.value, self.guide.value
            if guide is not None:
                frames = len(capture.snapshot) if capture.snapshot.ndim == 3 else None
                given = guide_of(guide, self._viewer, snapshot, frames, origin)
                capture = replace(capture, guided_by=given)
            region = inputs.region_of(self.region.value, snapshot, origin)
            layers = [snapshot, mask, *self._frames().values()]
            for layer in layers:
                if layer.ndim > 2 and not record_of(layer.metadata):
                    layer.metadata["psr_sci_input"] = True
            outputs, began = Outputs(self._viewer, layers, region, origin), time.monotonic()
            self.runner.start(
                lambda: _job(capture, settings, region),
                done=lambda made: self._finish(outputs, guide, *made, time.monotonic() - began),
                previewed=outputs.preview,
                stopped=lambda: self._abandon(outputs),
                prepare_preview=outputs.prepare,
            )

    def load_profile(self, path: io.PathLike) -> None:
        """Add the profile's mask as a layer, choose it, and take the profile's settings."""
        instrument, self.settings.value = io.read_profile(path)
        name, frame = io.stem(io.locate(path)[0]), self.snapshot.value
        self.mask.value = profiles.add_layer(self._viewer, instrument, name, frame, visible=False)
        self.geometry.clear()

    def save_profile(self, path: io.PathLike) -> None:
        io.write_profile(path, self._last().instrument, self.settings.value)
        self.runner.message.say(f"Saved {path}")

    def _frames(self) -> dict[str, Any]:
        frames = {"dark": self.dark.value, "flat": self.flat.value}
        return {name: layer for name, layer in frames.items() if layer is not None}

    def _known(self) -> dict[str, Any]:
        frames = {name: inputs.values_of(layer) for name, layer in self._frames().items()}
        return self.geometry.known() | frames

    def _stated(self) -> Inputs:
        mask = None if self.mask.value is None else inputs.instrument_of(self.mask.value)
        settings = Overrides(**asdict(self.settings.value))
        return Inputs(mask, ratio=self.ratio.value, settings=settings, **self._known())

    def _ticked(self) -> list[Spectrum]:
        widget = spectrum_widget(self._viewer)
        return widget.ticked_spectra() if widget else []

    def _last(self) -> Reconstruction:
        if self.result is None:
            raise InputError("Reconstruct a snapshot first: that calibrates the instrument.")
        return self.result

    def _ask_to_load(self) -> None:
        if path := profiles.ask_to_open(self.native):
            self.load_profile(path)

    def _ask_to_save(self) -> None:
        self._last()
        if path := profiles.ask_to_save(self.native):
            self.save_profile(path)

    def _preselect(self, event: Any = None) -> None:
        """Choose a newly opened pair. A loaded profile stays chosen for every snapshot it fits."""
        images = [layer for layer in self._viewer.layers if inputs.could_be_frame(layer)]
        pair = inputs.likeliest_pair(images)
        if pair is None or (event is not None and event.value not in pair):
            return
        chosen = self.mask.value
        profile = chosen is not None and "calibration" in record_of(chosen.metadata).get(
            "instrument", {}
        )
        if profile and (event is None or event.value is pair[0]):
            pair = inputs.likeliest_pair([pair[0], chosen]) or pair
        elif profile and record_of(pair[1].metadata).get("file"):
            return
        self.snapshot.value, self.mask.value = pair

    def _follow_profile(self) -> None:
        """A folder of whole frames has no mask of its own."""
        if inputs.crop_of(self.mask.value):
            self.batch.chosen_mask.value = True

    def _describe(self) -> None:
        with self.inferred.catching():
            mask = self.mask.value
            self.settings.model.check_against(None if mask is None else inputs.values_of(mask))
            text = inputs.describe_geometry(
                self.snapshot.value, self.mask.value, **self.geometry.known()
            )
            self.inferred.say(text)
        if self.snapshot.value in (None, self.mask.value):
            self.inferred.say(self.inferred.value)

    def _finish(
        self, outputs: Outputs, guide: Image | None, result: Reconstruction, picture: Array,
        seconds: float,
    ) -> None:  # fmt: skip
        outputs.finish(result, picture)
        self._outputs, self._extras.enabled = outputs, True
        self.warnings.follow_selection()
        done = f"Done in {seconds:.1f} s{', with the warnings above' * bool(result.warnings)}."
        lines = [done, *result.report]
        if guide in self._viewer.layers and shows_plane(guide) and outputs.overlay(guide):
            lines.append("The guide's layer now lies in register with the cube.")
        self.runner.message.say("\n".join(lines))
        # In a low window it would cover the warnings.
        dock_spectrum(self._viewer, raised=not result.warnings)

    def _abandon(self, outputs: Outputs) -> None:
        message = self.runner.message
        if outputs.abandon():
            message.say(
                f"{message.value} The finished frames are kept; the rest are zero.",
                message.is_error,
            )

    def _add_extra(self) -> None:
        if self._outputs:
            self._outputs.add_extra(self.extra.value)


def _job(
    capture: Capture, settings: Settings, region: Region | None
) -> Job[tuple[Reconstruction, Array]]:
    yield Progress(0.0, "Loading the model")
    # torch takes seconds to import, which the window should not wait for.
    from napari_psr_sci.reconstruction import stack

    result = yield from stack.run(capture, settings, region)
    return result, colour_picture(result.cube, result.wavelengths)
