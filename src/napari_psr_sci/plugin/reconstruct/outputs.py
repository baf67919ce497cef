"""The layers of one run, from its first preview to its result."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from napari_psr_sci.analysis.colour import colour_picture
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.companions import colour_layer, error_layer
from napari_psr_sci.plugin.cube_layer import CubeLayer, pixel_size
from napari_psr_sci.plugin.display import remove, show
from napari_psr_sci.plugin.layer_data import (
    DRAW_SAMPLES,
    OUTLINE,
    LayerData,
    contrast_limits,
    cube_image,
    image,
    record_of,
)
from napari_psr_sci.plugin.overlay import lay_on, shift
from napari_psr_sci.plugin.pixel_size import set_pixel_size
from napari_psr_sci.progress import Progress

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Image

EXTRAS = {
    "prediction": "prediction",
    "subspace before diffusion": "subspace_before",
    "subspace after diffusion": "subspace_after",
    "snapshot residual": "residual",
    "spread of the samples": "spread",
    "guide's share": "guide_share",
}
_NEEDS = {"spread": "several samples, as best has", "guide_share": "a guide"}
_PREVIEW_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Preview:
    cube: Cube
    picture: Array | None


class Outputs:
    def __init__(
        self,
        viewer: ViewerModel,
        inputs: list[Image],
        region: Region | None,
        origin: tuple[int, int] = (0, 0),
    ) -> None:
        """`inputs` are hidden while there is a result to see.

        The first is the snapshot, and `origin` is the scene's corner in it.
        """
        self._viewer = viewer
        outlines = [layer for layer in viewer.layers if OUTLINE in layer.metadata]
        self._hidden = [layer for layer in inputs + outlines if layer.visible]
        self._name = inputs[0].name.removesuffix(" meas") + (" region" if region else "")
        top, left = (region.top, region.left) if region else (0, 0)
        self._from_scene = shift(-top, -left)
        self._place = plane_options(inputs[0], (origin[0] + top, origin[1] + left))
        self._next_preview = 0.0
        self._cube: Image | None = None
        self._colour: Image | None = None
        self.result: Reconstruction | None = None

    def prepare(self, event: Progress) -> Preview | None:
        """Runs in the worker. All of a stack's frames are shown, and some of a cube's stages."""
        if event.preview is None:
            return None
        began = time.monotonic()
        if not event.settled and began < self._next_preview:
            return None
        cube = event.preview()
        picture = None if event.settled else colour_picture(cube.data, cube.wavelengths)
        # However large the cube, previews take only a small part of the time.
        self._next_preview = began + max(_PREVIEW_SECONDS, 15 * (time.monotonic() - began))
        return Preview(cube, picture)

    def preview(self, preview: Preview) -> None:
        self._show(preview)

    def finish(self, result: Reconstruction, picture: Array) -> None:
        self.result, cube = result, result.as_cube()
        if result.guide_placement:
            for layer in filter(None, (self._cube, self._colour)):
                kind = layer.name.removeprefix(self._name).split(" [")[0]
                layer.name = f"{self._name} guided{kind}"
            self._name += " guided"
        self._show(Preview(cube, picture))
        assert self._cube is not None
        if result.sample_errors and result.provenance["settings"]["quality"] == "best":
            record_of(self._cube.metadata)[DRAW_SAMPLES] = result.sample_errors
        show(self._viewer, error_layer(cube, self._cube.name, self._cube.unique_id, self._place))
        source = CubeLayer.needed(self._cube, self._viewer)
        if cube.pixel_size and not pixel_size(self._cube.scale, self._cube.units):
            set_pixel_size(source, cube.pixel_size)
        self._viewer.layers.selection.active = self._cube

    def overlay(self, guide: Image) -> bool:
        """Lay the guide's layer on the finished cube, if it was used. Returns whether it was."""
        placement = self.result and self.result.guide_placement
        if placement:
            lay_on(guide, self._cube, self._from_scene @ placement.affine)
        return bool(placement)

    def abandon(self) -> bool:
        """Take the previews away. A stack's finished frames stay; returns whether there are any."""
        if self._cube is not None and self._colour is None:
            self._cube.name = f"{self._name} cube (unfinished)"
            return True
        for layer in (self._colour, self._cube):
            if layer in self._viewer.layers:
                remove(self._viewer, layer)
        for layer in self._hidden:
            layer.visible = True
        return False

    def add_extra(self, label: str) -> Image:
        assert self.result is not None
        if self._cube in self._viewer.layers:
            self._place = plane_options(self._cube)
        data = getattr(self.result, EXTRAS[label])
        if data is None:
            cure = _NEEDS.get(EXTRAS[label], "diffusion steps")
            raise InputError(f"This run has no {label}. That needs {cure}.")
        if label == "prediction":
            cube = replace(self.result.as_cube(), data=data, interval=None, uncertainty=None)
            cube = replace(cube, provenance=cube.provenance | {"output": label})
            layer = cube_image(cube, f"{self._name} {label}", **self._place)
        elif label.startswith("subspace"):
            layer = self._subspace(data, label)
        elif label.endswith("residual"):
            reach = max(map(abs, contrast_limits(np.abs(data))))
            layer = self._map(
                data, label, colormap="twilight_shifted", contrast_limits=(-reach, reach)
            )
        elif label.endswith("share"):
            layer = self._map(data, label, colormap="viridis", contrast_limits=(0, 1))
        else:
            layer = self._map(data, label, colormap="inferno")
        return show(self._viewer, layer)

    def _show(self, preview: Preview) -> None:
        first = self._cube is None
        cube = cube_image(preview.cube, f"{self._name} cube", **self._place)
        self._cube = show(self._viewer, cube, self._cube)
        if first and (shown := CubeLayer.of(self._cube, self._viewer)) and shown.band == 0:
            shown.go_to(shown.bands // 2)
        if preview.picture is not None:
            origin = self._name, self._cube.unique_id, self._place
            colour = colour_layer(preview.cube, preview.picture, *origin)
            self._colour = show(self._viewer, colour, self._colour)
        if first:
            for layer in self._hidden:
                layer.visible = False
            if self._hidden:
                self._viewer.fit_to_view(layers=[self._cube])

    def _map(self, data: Array, label: str, **options: object) -> LayerData:
        assert self.result is not None
        record = {"provenance": self.result.provenance | {"output": label}}
        return image(data, f"{self._name} {label}", "map", record, **self._place | options)

    def _subspace(self, data: Array, label: str) -> LayerData:
        """Three signed channels at twice the size, as a picture about mid-grey."""
        assert self.result is not None
        assert self.result.subspace_before is not None
        reach = 4 * float(np.nanstd(self.result.subspace_before)) or 1.0
        levels = 127.5 * (1 + np.nan_to_num(data) / reach)
        picture = np.moveaxis(levels, -3, -1).clip(0, 255).astype(np.uint8)
        scale = np.divide(self._place["scale"], 2)
        corner = self._place["translate"] - self._place["rotate"] @ scale / 2
        place = self._place | {"scale": tuple(scale), "translate": tuple(corner)}
        record = {"provenance": self.result.provenance | {"output": label}}
        return image(picture, f"{self._name} {label}", "colour", record, **place)
