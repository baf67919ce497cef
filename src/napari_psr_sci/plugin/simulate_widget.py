"""Turn a cube layer into the capture that a snapshot camera would make of it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from magicgui.widgets import Container, FloatSpinBox, PushButton, SpinBox

from napari_psr_sci import io
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.wavelengths import resolve_wavelengths
from napari_psr_sci.datasets.rig import DrawnRig
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin import controls
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.controls import Choice, LayerChoice, form, is_image, row, text_box
from napari_psr_sci.plugin.cube_layer import CubeLayer, could_be_cube
from napari_psr_sci.plugin.display import attach, show
from napari_psr_sci.plugin.instrument_form import GeometryForm
from napari_psr_sci.plugin.layer_data import LayerData, cube_image, guide_image, image
from napari_psr_sci.plugin.reconstruct.inputs import instrument_of
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.plugin.samples import frame_layers
from napari_psr_sci.settings import LIMITS

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Image


class SimulateWidget(Container[Any]):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(labels=False)
        self._viewer = viewer = attach(napari_viewer)
        self.capture: Capture | None = None
        self.cube = LayerChoice(viewer, could_be_cube, label="Cube")
        self.cube_wavelengths = text_box(
            "Cube's nm", "as the layer states", "The cube's own wavelengths, such as 400-700."
        )
        self.mask = LayerChoice(viewer, is_image, "random, half open", label="Mask")
        self.geometry = GeometryForm("default")
        self.geometry.wavelengths.tooltip = "The instrument's, to which the cube is resampled."
        self.shot_noise, self.read_noise = (
            FloatSpinBox(
                label=f"{kind} noise (%)", max=100, step=0.5, tooltip="Its RMS over the snapshot's."
            )
            for kind in ("Shot", "Read")
        )
        depths = [(f"{bits} bits", bits) for bits in (8, 10, 12, 14, 16)]
        self.bits = Choice(label="Bit depth", choices=[("unlimited", None), *depths])
        self.guide = Choice(
            label="Guide", choices=[("none", None), ("RGB", "rgb"), ("grey", "grey")],
            tooltip="Also take a second camera's picture, with 1% noise.",
        )  # fmt: skip
        self.seed = SpinBox(label="Seed", max=int(LIMITS["seed"][1]))
        self.run_button = PushButton(text="Simulate")
        self.runner = Runner(self.run_button)
        self.save_button = self.runner.message.button(
            "Save capture", self._ask_to_save, "Snapshot, mask, guide and truth in one MAT file."
        )
        self.rig_button = self.runner.message.button(
            "Simulate a rig's raw frames",
            self.run_rig,
            "Whole frames of lasers, a dark, a white and this cube, to try Calibrate on.",
        )
        self.runner.disables(self.rig_button)
        self._parts = [
            form(
                self.cube, self.cube_wavelengths, self.mask, *self.geometry.widgets,
                self.shot_noise, self.read_noise, self.bits, self.guide, self.seed,
            ),
            row(self.run_button, self.save_button),
            self.rig_button,
            self.runner.widget,
        ]  # fmt: skip
        column = controls.scrolling(*(part.native for part in self._parts))
        column.setMinimumSize(290, 260)
        self.native.layout().addWidget(column)
        self.run_button.clicked.connect(self.run)

    def run(self) -> None:
        with self.runner.message.catching():
            source, cube = self._source()
            mask = self.mask.value and instrument_of(self.mask.value)
            options: dict[str, Any] = self.geometry.known() | {
                "shot_noise": self.shot_noise.value / 100,
                "read_noise": self.read_noise.value / 100,
                "bits": self.bits.value,
                "guide": self.guide.value,
                "seed": self.seed.value,
            }

            def work() -> Capture:
                from napari_psr_sci.api.simulating import simulate

                return simulate(replace(cube, data=np.asarray(cube.data)), mask, **options)

            self.runner.call(work, lambda capture: self._show(capture, source.layer))

    def run_rig(self) -> None:
        """The rig has its own mask, dispersion and sensor; it takes direction, guide and seed."""
        rig = DrawnRig(self.geometry.direction.value or "right", seed=self.seed.value)
        cube, kind = self._source()[1], self.guide.value

        def work() -> list[LayerData]:
            layers = frame_layers(rig.record(cube))
            if kind is None:
                return layers
            from napari_psr_sci.reconstruction.guide import simulate_guide

            picture = simulate_guide(np.asarray(cube.data), kind, seed=rig.seed)
            return [guide_image(picture, "guide", visible=False), *layers]

        self.runner.call(work, self._show_frames)

    def _source(self) -> tuple[CubeLayer, Cube]:
        source = CubeLayer.needed(self.cube.value, self._viewer)
        cube = source.current()
        if stated := self.cube_wavelengths.value.strip():
            nm = resolve_wavelengths(stated, source.bands, ordered=False)
            cube = replace(cube, wavelengths=nm)
        # The layer is now known to be a cube, so it shares the band slider with the results.
        source.layer.metadata = source.layer.metadata | {
            "band_axis": source.axis,
            "wavelengths": cube.wavelengths,
        }
        return source, cube

    def _show_frames(self, layers: list[LayerData]) -> None:
        for layer in layers:
            show(self._viewer, layer)
        self.runner.message.say("The Calibrate widget takes it from here.")

    def _show(self, capture: Capture, source: Image) -> None:
        self.capture, instrument, truth = capture, capture.instrument, capture.truth
        assert truth is not None
        top, left = np.subtract(source.data.shape[-2:], truth.data.shape[-2:]) // 2
        place = plane_options(source, (top, left))
        stated = {
            name: getattr(instrument, name) for name in ("shifts", "direction", "wavelengths")
        }
        record = {"instrument": stated, "provenance": truth.provenance}
        if capture.guide is not None:
            show(self._viewer, guide_image(capture.guide, f"{source.name} guide", **place))
        for layer in (
            cube_image(truth, f"{source.name} truth", **place),
            image(instrument.mask, f"{source.name} mask", "mask", record, visible=False, **place),
            image(capture.snapshot, f"{source.name} snapshot", "snapshot", record, **place),
        ):
            show(self._viewer, layer)
        self.runner.message.say(
            f"{instrument.geometry}. The Reconstruct widget takes it from here."
        )

    def _ask_to_save(self) -> None:
        if self.capture is None:
            raise InputError("Simulate a capture first.")
        if path := controls.ask_to_save(self.native, "Save capture", {".mat": "MATLAB file"}):
            io.write_capture(path, self.capture)
            self.runner.message.say(f"Saved {path}")
