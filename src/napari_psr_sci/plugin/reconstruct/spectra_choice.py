"""The menu of known spectra."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from qtpy.QtCore import QSignalBlocker

from napari_psr_sci import io
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.controls import TABLES, Choice, ask_to_open
from napari_psr_sci.settings import Spectra

TICKED, _BROWSE, _HELD = "ticked in Spectrum", "Choose a CSV file…", "held"


class SpectraChoice(Choice):
    """None, the Spectrum widget's `ticked` ones, or those of a file or profile."""

    def __init__(self, ticked: Callable[[], Sequence[Spectrum]]) -> None:
        self._ticked = ticked
        self._held: Spectra | None = None
        super().__init__(
            label="Spectra",
            choices=[("none known", None), (TICKED, TICKED), (_BROWSE, _BROWSE)],
            tooltip="Known spectra of the scene's dyes, materials or lamp. They count as far as "
            "the snapshot bears them out.",
        )
        self.changed.connect(self._browse)

    @property
    def spectra(self) -> Spectra | None:
        """As they are now. A file is read, so that a profile holds its spectra and not its path."""
        if self.value == TICKED:
            if spectra := self._ticked():
                return spectra
            raise InputError("Tick the known spectra in the Spectrum widget, or choose none here.")
        held = self._held if self.value == _HELD else None
        return io.read_spectra(held) if isinstance(held, str) else held

    def hold(self, spectra: Spectra | None) -> None:
        """Offer a file, or a profile's spectra, and choose that."""
        menu, self._held = self.native, str(spectra) if isinstance(spectra, Path) else spectra
        with QSignalBlocker(menu):
            menu.removeItem(menu.findData(_HELD))
            if isinstance(self._held, str):
                menu.insertItem(1, Path(self._held).name, _HELD)
            elif isinstance(spectra, Sequence):
                menu.insertItem(1, f"the profile's {len(spectra)}", _HELD)
            menu.setCurrentIndex(max(menu.findData(_HELD), 0))
        self.changed.emit(self.value)

    def reset_choices(self, *_: object) -> None:
        """napari calls this when its layers change, and magicgui's would drop the held entry."""
        if not self.native.count():
            super().reset_choices()

    def _browse(self) -> None:
        if self.value == _BROWSE:
            self.hold(ask_to_open(self.native, "Known spectra", TABLES) or self._held)
