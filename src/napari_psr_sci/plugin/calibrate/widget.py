"""Choose a rig's raw frames, press Calibrate, and see what was found."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from magicgui.widgets import Container, PushButton, Select

from napari_psr_sci import io
from napari_psr_sci.calibration.rig.frames import Frame
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin import controls
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.calibrate.curve_plot import CurvePlots
from napari_psr_sci.plugin.calibrate.lines import LineTable
from napari_psr_sci.plugin.controls import Choice, LayerChoice, Message, folded, form, is_image, row
from napari_psr_sci.plugin.cube_layer import sampling
from napari_psr_sci.plugin.display import attach, remove
from napari_psr_sci.plugin.instrument_form import GeometryForm
from napari_psr_sci.plugin.layer_data import OUTLINE, record_of
from napari_psr_sci.plugin.reconstruct import profiles
from napari_psr_sci.plugin.reconstruct.inputs import instrument_of, values_of
from napari_psr_sci.plugin.reconstruct.warning_box import WarningBox
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.reconstruction.inputs import Inputs

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Image, Layer

    from napari_psr_sci.reconstruction.profiling import Profiled


class CalibrateWidget(Container[Any]):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(labels=False)
        self._viewer = viewer = attach(napari_viewer)
        self.result: Profiled | None = None
        self._drawn: list[Layer] = []
        self.lines = LineTable(viewer)
        self.white, self.dark = (
            LayerChoice(viewer, is_image, "none", label=label, tooltip=tooltip)
            for label, tooltip in (
                ("White", "A white tile or an empty slide, under the scenes' lamp."),
                ("Dark", "No light, at the same exposure."),
            )
        )
        self.geometry = GeometryForm("found")
        self.disperser = Choice(
            label="Disperser", choices=[("found", None), ("prism", "prism"), ("grating", "grating")]
        )
        self.pixel_size = controls.text_box("Pixel (µm)", "as the layers state")
        self.snapshots = Select(
            label="Scenes",
            choices=lambda _: [(layer.name, layer) for layer in viewer.layers if is_image(layer)],
            tooltip="Snapshots of two or more different scenes give the rig's fixed pattern.",
        )
        self.snapshots.max_height = 90
        self.mask = LayerChoice(
            viewer, is_image, "from the lines", label="Mask",
            tooltip="Without lines, this mask is fitted to the first scene.",
        )  # fmt: skip
        self.run_button = PushButton(text="Calibrate")
        self.runner, self.warnings = Runner(self.run_button), WarningBox(viewer)
        self.save_button = self.runner.message.button("Save profile", self._ask_to_save)
        self.save_button.enabled = False
        self.plots = CurvePlots(viewer)
        self._parts = [
            _step("1. The mask under two or more lines", self.lines.widget),
            _step("2. For the range, and for reflectance", form(self.white, self.dark)),
            form(
                *self.geometry.widgets, self.disperser, self.pixel_size, self.snapshots, self.mask
            ),
            _step("3. Calibrate, and check the curve", row(self.run_button, self.save_button)),
        ]
        lines, references, more, actions = self._parts
        column = controls.scrolling(
            lines.native, references.native, folded("Bands, scenes and mask", more), actions.native,
            *self.plots.plots, self.runner.widget.native,
        )  # fmt: skip
        column.setMinimumWidth(290)
        self.native.layout().addWidget(self.warnings)
        self.native.layout().addWidget(column, stretch=1)

        self.run_button.clicked.connect(self.run)
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self.snapshots.reset_choices)
        events.inserted.connect(self._on_inserted, position="last")
        for layer in viewer.layers:
            self._offer(layer)

    def run(self) -> None:
        if self.runner.busy:
            return
        self.warnings.clear()
        with self.runner.message.catching():
            lines, scenes, mask = self.lines.value, self.snapshots.value, self.mask.value
            if not lines and not (scenes and mask):
                raise InputError("Choose the frames of two or more lines, or scenes and a mask.")
            first = lines[0][1] if lines else scenes[0]
            side = controls.number_in(self.pixel_size)
            size = sampling(first.metadata, first.scale, first.units)[0]
            instrument = mask and instrument_of(mask)
            inputs = Inputs(instrument, **self.geometry.known())
            recorded = {
                "snapshots": [_frame(each) for each in scenes],
                "lines": [(nm, _frame(layer)) for nm, layer in lines],
                "white": self.white.value and _frame(self.white.value),
                "dark": self.dark.value and _frame(self.dark.value),
                "disperser": self.disperser.value,
                "pixel_size": size if side is None else (side, side),
            }
            used = [*(layer for _, layer in lines), self.white.value, self.dark.value]
            self.runner.start(
                lambda: _job(recorded, inputs), lambda made: self._show(made, first, used)
            )

    def save_profile(self, path: io.PathLike) -> None:
        assert self.result is not None
        io.write_profile(path, self.result.instrument)
        self.runner.message.say("\n".join([f"Saved {path}", *self.result.report]))

    def _ask_to_save(self) -> None:
        if path := profiles.ask_to_save(self.native):
            self.save_profile(path)

    def _on_inserted(self, event: Any) -> None:
        self._offer(event.value)

    def _offer(self, layer: Layer) -> None:
        """A frame's name says what it is."""
        if not is_image(layer) or record_of(layer.metadata).get("role", "snapshot") != "snapshot":
            return
        for word, choice in (("white", self.white), ("dark", self.dark)):
            if word in layer.name.lower() and choice.value is None:
                choice.value = layer
                return
        self.lines.offer(layer)

    def _show(self, made: Profiled, frame: Image, used: list[Image | None]) -> None:
        """The `used` frames are hidden, lest they show round the cubes that are to come."""
        self.result, self.save_button.enabled = made, True
        for layer in filter(None, used):
            layer.visible = False
        for layer in self._drawn:
            if layer in self._viewer.layers:
                remove(self._viewer, layer)
        instrument = made.instrument
        self._drawn = [profiles.add_layer(self._viewer, instrument, "rig", frame, visible=True)]
        self.plots.clear()
        if made.curve and instrument.crop and instrument.geometry:
            span = instrument.geometry.shifts[-1]
            self.plots.draw(made.curve, span)
            outlines = self._viewer.add_shapes(
                [instrument.crop.outline(shift) for shift in (0, span)], shape_type="polygon",
                name="rig outline", edge_color=["#56b4e9", "#e5484d"], face_color="transparent",
                edge_width=max(instrument.crop.scene) / 150, opacity=1, metadata={OUTLINE: True},
                **plane_options(frame),
            )  # fmt: skip
            self._drawn.append(outlines)
        self.warnings.tell({"rig profile": made.warnings})
        ready = "In Reconstruct, the rig profile layer takes the place of a mask."
        self.runner.message.say("\n".join([*made.report, ready]))


def _step(title: str, content: Container[Any]) -> Container[Any]:
    heading = Message()
    heading.say(title)
    heading.native.setStyleSheet("font-weight: bold")
    return form(heading, content, labels=False)


def _frame(layer: Image) -> Frame:
    return Frame(layer.name, values_of(layer))


def _job(recorded: dict[str, Any], inputs: Inputs) -> Job[Profiled]:
    yield Progress(0.0, "Loading the model")
    # torch takes seconds to import, which the window should not wait for.
    from napari_psr_sci.reconstruction.profiling import Recordings, make_profile

    return (yield from make_profile(Recordings(**recorded), inputs))
