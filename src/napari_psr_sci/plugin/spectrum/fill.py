"""Filling in a painted part of the chosen cube."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Labels

from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.controls import LayerChoice, form, row
from napari_psr_sci.plugin.display import show
from napari_psr_sci.plugin.layer_data import cube_image
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.plugin.spectrum.cube_choice import CubeChoice
from napari_psr_sci.plugin.spectrum.rasters import label_plane
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.settings import Settings

if TYPE_CHECKING:
    from napari.components import ViewerModel


class Fill:
    def __init__(self, viewer: ViewerModel, choice: CubeChoice) -> None:
        self._viewer, self._choice = viewer, choice
        self.runner = Runner()
        button = self.runner.message.button
        self.painting = LayerChoice(viewer, lambda layer: isinstance(layer, Labels))
        self.paint_button = button("Paint", self._paint, "Paint over dust, glare or a scratch.")
        self.fill_button = button("Fill in", self._fill, "Make up the painted pixels, in a copy.")
        self.widget = form(
            self.painting,
            row(self.paint_button, self.fill_button),
            self.runner.widget,
            labels=False,
        )

    def _paint(self) -> None:
        cube = self._choice.needed().layer
        blank = np.zeros(cube.data.shape[-2:], np.uint8)
        self.painting.value = self._viewer.add_labels(blank, name="to fill", **plane_options(cube))
        self.painting.value.mode = "paint"

    def _fill(self) -> None:
        source, painting = self._choice.needed(), self.painting.value
        if painting is None:
            raise InputError("Paint the part to fill first.")
        cube, painted = source.current(), label_plane(painting, source).copy()
        plain = replace(cube, data=np.asarray(cube.data), interval=None, uncertainty=None)

        def job() -> Job[Cube]:
            yield Progress(0.0, "Loading the model")
            from napari_psr_sci.reconstruction.filling import fill

            return (yield from fill(plain, painted, Settings()))

        def done(filled: Cube) -> None:
            place, painting.visible = plane_options(source.layer), False
            show(self._viewer, cube_image(filled, f"{source.layer.name} filled", **place))
            self.runner.message.say("The painted pixels are made up. Do not measure on them.")

        self.runner.start(job, done)
