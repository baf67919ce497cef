"""Colour views of the chosen cube."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from magicgui.widgets import CheckBox, FloatSlider

from napari_psr_sci.core.arrays import Array, as_json
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.companions import colour_layer, draw_picture
from napari_psr_sci.plugin.controls import Choice, form, row
from napari_psr_sci.plugin.cube_layer import CubeLayer
from napari_psr_sci.plugin.display import show, show_overlaid
from napari_psr_sci.plugin.layer_data import contrast_limits, image, record_of
from napari_psr_sci.plugin.palette import tint
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.plugin.spectrum.cube_choice import CubeChoice
from napari_psr_sci.plugin.spectrum.table import SpectraTable, TraceChoice

if TYPE_CHECKING:
    from napari.layers import Image

_MOST_LAYERS = 64


class Views:
    def __init__(self, choice: CubeChoice, table: SpectraTable) -> None:
        self._choice = choice
        self._stale = False
        self._labelled: tuple[object, object] = None, None
        self.runner = Runner()
        button = self.runner.message.button
        self.kind = Choice(label="Picture", choices=["true colour", "three bands"])
        self.white = TraceChoice(table, "a flat spectrum", label="White")
        self.bands = [
            Choice(choices=self._bands, tooltip=f"The band shown in {name}.")
            for name in ("red", "green", "blue")
        ]
        self._band_row = row(*self.bands, label="R, G, B")
        self.exposure = FloatSlider(
            label="Exposure", min=-4, max=4, step=0.1, value=0, tooltip="In stops."
        )
        self.show_button = button("Show picture", self._show)
        self.split_button = button(
            "Split into bands", self._split, "One layer a band, each in its colour."
        )
        self.tinted = CheckBox(text="Tint the band by its wavelength")
        self.widget = form(
            form(self.kind, self.white, self._band_row, self.exposure),
            row(self.show_button, self.split_button),
            self.tinted,
            self.runner.widget,
            labels=False,
        )
        self._band_row.hide()
        for control in (self.kind, self.white, self.exposure, *self.bands):
            control.changed.connect(self._on_change)
        self.tinted.changed.connect(self._tint)

    def follow(self) -> None:
        """Offer the bands of the chosen cube."""
        cube = self._choice.cube
        for box, share in zip(self.bands, (5 / 6, 1 / 2, 1 / 6), strict=True):
            count = len(box.choices)
            with box.changed.blocked():
                box.reset_choices()
                if cube and count != cube.bands:
                    box.value = int(share * cube.bands)
        with self.tinted.changed.blocked():
            self.tinted.value = bool(cube and cube.layer.metadata.get("tinted"))
        if cube:
            old, self._labelled = self._labelled, (cube.layer.unique_id, str(cube.wavelengths))
            views = (record_of(each.metadata) for each in cube.viewer.layers if each.visible)
            shown = any(each.get("of") == old[0] and "kind" in each for each in views)
            # Its colours were those of other wavelengths.
            if shown and old[0] == self._labelled[0] and old != self._labelled:
                self._on_change()

    def restore(self, view: dict[str, Any]) -> None:
        """Set the controls as a saved cube's picture was drawn."""
        values: dict[Any, Any] = {self.exposure: view.get("exposure", 0), self.kind: "true colour"}
        if view.get("bands"):
            values |= {
                self.kind: "three bands",
                **dict(zip(self.bands, view["bands"], strict=True)),
            }
        values[self.white] = self.white.key_of(view.get("white_name"))
        for control, value in values.items():
            with control.changed.blocked():
                control.value = value
        self._show_controls()

    def _bands(self, _: object) -> list[tuple[str, int]]:
        cube = self._choice.cube
        return [(cube.band_label(band), band) for band in range(cube.bands)] if cube else []

    def _show_controls(self) -> None:
        chosen = self.kind.value == "three bands"
        self._band_row.visible, self.white.visible = chosen, not chosen

    def _on_change(self) -> None:
        self._show_controls()
        with self.runner.message.catching():
            self._show()

    def _show(self) -> None:
        source = self._choice.needed()
        self._stale = self.runner.busy
        view: dict[str, Any] = {
            "exposure": self.exposure.value,
            "bands": None,
            "white": None,
            "white_name": None,
        }
        if self.kind.value == "three bands":
            view["bands"] = [box.value for box in self.bands]
        elif white := self.white.spectrum:
            view["white_name"] = white.name
            view["white"] = as_json(white.at(source.wavelengths, source.bands))
        source.keep_view(view)
        cube = source.whole()
        self.runner.call(partial(draw_picture, cube), partial(self._put, source, cube))

    def _put(self, source: CubeLayer, cube: Cube, picture: Array) -> None:
        origin = source.layer.name, source.layer.unique_id, plane_options(source.layer)
        made = colour_layer(cube, picture, *origin)
        record = record_of(made[1]["metadata"])
        old: Image | None = next(
            (each for each in source.viewer.layers
             if all(record_of(each.metadata).get(key) == record[key] for key in ("of", "kind"))),
            None,
        )  # fmt: skip
        layer = show(source.viewer, made, old)
        layer.name = made[1]["name"]
        source.viewer.layers.move(
            source.viewer.layers.index(layer), source.viewer.layers.index(source.layer) + 1
        )
        for each in source.viewer.layers:
            if record_of(each.metadata).get("of") == record["of"]:
                each.visible = each is layer
        if self._stale:
            self._show()

    def _tint(self, on: bool) -> None:
        self.runner.message.say("")
        with self.runner.message.catching():
            cube = self._choice.needed()
            if on and cube.wavelengths is None:
                raise InputError("Give the cube's wavelengths first.")
            if not on:
                cube.layer.colormap = "gray"
            cube.layer.metadata = cube.layer.metadata | {"tinted": on, "band_axis": cube.axis}
            cube.uncover()

    def _split(self) -> None:
        source = self._choice.needed()
        if source.bands > _MOST_LAYERS:
            raise InputError(
                f"Splitting makes at most {_MOST_LAYERS} layers; this has {source.bands} bands."
            )
        cube, place = source.whole(), plane_options(source.layer)
        low, high = contrast_limits(cube.data)
        # The layers add up, and about a third of them feed each of red, green and blue.
        place["contrast_limits"] = low, high * max(source.bands / 3, 1)
        layers = []
        for band in range(source.bands):
            place["colormap"] = "gray" if cube.wavelengths is None else tint(cube.wavelengths[band])
            name = f"{source.layer.name} {source.band_label(band)}"
            layers.append(image(cube.data[..., band, :, :], name, "map", **place))
        show_overlaid(source.viewer, layers)
