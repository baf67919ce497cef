"""The table of line frames, which fills itself in from the layers' names."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from magicgui.widgets import Container, PushButton

from napari_psr_sci.core.wavelengths import LOWEST_NM
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.controls import LayerChoice, form, is_image, number_in, row, text_box

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.layers import Image

_HIGHEST_NM = 2000
_FIRST_ROWS = 2


def wavelength_in(name: str) -> float | None:
    """That of a name such as ``laser_532``, ``Hg 546.1 nm`` or ``633``; else None."""
    number = r"(?<![\d.])([1-9]\d{2,3}(?:\.\d+)?)(?!\d)"
    forms = rf"{number}[ _-]?nm", rf"(?:laser|line|led|filter)[ _-]*{number}", rf"^{number}$"
    found = next(filter(None, (re.search(each, name, re.IGNORECASE) for each in forms)), None)
    return float(found[1]) if found and LOWEST_NM <= float(found[1]) <= _HIGHEST_NM else None


class LineRow:
    def __init__(self, viewer: ViewerModel) -> None:
        self.frame = LayerChoice(viewer, is_image, "none", tooltip="The mask under one wavelength.")
        self.nm = text_box("A line's wavelength", "nm")
        self.nm.max_width = 64
        self.widget = row(self.frame, self.nm)
        self.frame.changed.connect(self._read_name)

    def _read_name(self) -> None:
        nm = None if self.frame.value is None else wavelength_in(self.frame.value.name)
        self.nm.value = "" if nm is None else f"{nm:g}"


class LineTable:
    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.rows: list[LineRow] = []
        self._column: Container[Any] = form(labels=False)
        self.add_button = PushButton(text="Add a line")
        self.widget = form(self._column, self.add_button, labels=False)
        self.add_button.clicked.connect(self.add_row)
        for _ in range(_FIRST_ROWS):
            self.add_row()

    def add_row(self) -> LineRow:
        self.rows.append(added := LineRow(self._viewer))
        self._column.append(added.widget)
        return added

    def offer(self, layer: Image) -> None:
        """Take a layer whose name gives a wavelength."""
        if wavelength_in(layer.name) is not None:
            free = next((each for each in self.rows if each.frame.value is None), None)
            (free or self.add_row()).frame.value = layer

    @property
    def value(self) -> list[tuple[float, Image]]:
        lines = []
        for each in self.rows:
            if (layer := each.frame.value) is None:
                continue
            if (nm := number_in(each.nm)) is None:
                raise InputError(f"Type the wavelength of {layer.name}, in nm.")
            lines.append((nm, layer))
        return lines
