"""The chosen cube scored against another."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from napari_psr_sci.analysis.metrics import CONVENTION, Scores, compare_cubes
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.controls import LayerChoice, form, row
from napari_psr_sci.plugin.cube_layer import CubeLayer, could_be_cube
from napari_psr_sci.plugin.display import show
from napari_psr_sci.plugin.layer_data import image
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.plugin.spectrum.cube_choice import CubeChoice
from napari_psr_sci.plugin.spectrum.plot import ThemedPlot

if TYPE_CHECKING:
    from napari.components import ViewerModel


class Compare:
    def __init__(self, viewer: ViewerModel, choice: CubeChoice) -> None:
        self._viewer, self._choice = viewer, choice
        self.scores: Scores | None = None
        self.runner = Runner()
        self.reference = LayerChoice(
            viewer, lambda layer: could_be_cube(layer) and layer is not choice.layer.value,
            tooltip="The reference, such as the ground truth.",
        )  # fmt: skip
        self.compare_button = self.runner.message.button("Compare", self._compare, CONVENTION)
        self.plot = ThemedPlot(viewer)
        self.plot.setFixedHeight(170)
        self.widget = form(
            row(self.reference, self.compare_button), self.runner.widget, labels=False
        )
        self.widget.native.layout().addWidget(self.plot)
        self.plot.hide()
        choice.layer.changed.connect(self.reference.reset_choices)

    def _compare(self) -> None:
        source = self._choice.needed()
        if self.reference.value is None:
            raise InputError("Open a second cube to compare this one with.")
        reference = CubeLayer.needed(self.reference.value, self._viewer)
        work = partial(compare_cubes, source.current(), reference.current())
        self.runner.call(work, lambda scores: self._show(source, reference, scores[0]))

    def _show(self, source: CubeLayer, reference: CubeLayer, scores: Scores) -> None:
        self.scores, nm = scores, source.wavelengths
        self.runner.message.say(
            f"PSNR {scores.psnr:.2f} dB (peak {scores.peak:.4g}), SSIM {scores.ssim:.4f}, "
            f"SAM {scores.sam:.2f}°"
            + (
                f". {100 * scores.missing:.3g}% of the values are missing."
                if scores.missing
                else ""
            )
        )
        self.plot.clear()
        self.plot.label_axes(nm is not None, "PSNR (dB)")
        axis = np.arange(source.bands) if nm is None else nm
        self.plot.plot(axis, scores.band_psnr, pen="#3d9bff", connect="finite", antialias=True)
        self.plot.show()
        name = f"{source.layer.name} against {reference.layer.name}"
        show(
            self._viewer,
            image(scores.error, name, "map", colormap="inferno", **plane_options(source.layer)),
        )
