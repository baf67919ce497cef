"""The geometry and wavelengths of an instrument, as a form."""

from __future__ import annotations

from typing import Any

from napari_psr_sci.core.geometry import DIRECTIONS, MAX_BANDS, MIN_BANDS
from napari_psr_sci.plugin.controls import Choice, number_in, numbers_in, text_box


class GeometryForm:
    """Each field may be left open. `open_text` says what happens then."""

    def __init__(self, open_text: str) -> None:
        self.bands = Choice(
            label="Bands",
            choices=[(open_text, None), *((str(n), n) for n in range(MIN_BANDS, MAX_BANDS + 1))],
        )
        self.step = text_box(
            "Step (px)", open_text,
            "The shift from band to band; 0 for a dual disperser. "
            "For a prism, list each band's shift.",
        )  # fmt: skip
        self.direction = Choice(
            label="Direction",
            choices=[(open_text, None), *((way, way) for way in DIRECTIONS)],
            tooltip="Which way later bands move.",
        )
        self.wavelengths = text_box(
            "Wavelengths", "such as 450-650", "In nm: a range, one value a band, or tsa or smem."
        )
        self.widgets: list[Any] = [self.bands, self.step, self.direction, self.wavelengths]

    def known(self) -> dict[str, Any]:
        """The fields of an `Instrument`; None where they are open."""
        table = len(self.step.value.replace(",", " ").replace(";", " ").split()) > 2
        return {
            "bands": self.bands.value,
            "step": None if table else number_in(self.step),
            "shifts": numbers_in(self.step) if table else None,
            "direction": self.direction.value,
            "wavelengths": self.wavelengths.value.strip() or None,
        }

    def clear(self) -> None:
        self.bands.value = self.direction.value = None
        self.step.value = self.wavelengths.value = ""
