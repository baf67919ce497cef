"""`Settings` as a form: the preset in view, the rest for a fold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

from magicgui.widgets import CheckBox, FloatSpinBox, SpinBox
from qtpy.QtCore import QSignalBlocker
from qtpy.QtWidgets import QFileDialog

from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.errors import InputError
from napari_psr_sci.models.families import BY_NAME, family_of
from napari_psr_sci.models.installed import installed, named, read_card
from napari_psr_sci.plugin.controls import Choice, number_in, text_box
from napari_psr_sci.plugin.reconstruct.device_line import DeviceLine
from napari_psr_sci.plugin.reconstruct.spectra_choice import SpectraChoice
from napari_psr_sci.settings import LIMITS, QUALITIES, Preset, Settings

_BROWSE = "Choose a folder…"


class ModelChoice(Choice):
    """The built-in model and the user's own; unless `adaptable`, also the paper's and GAP-TV."""

    _open: ClassVar[WeakSet[ModelChoice]] = WeakSet()
    _elsewhere: ClassVar[list[Path]] = []

    def __init__(self, adaptable: bool = False) -> None:
        self._adaptable = adaptable
        self._masks: list[Array] = []
        super().__init__(label="Model", choices=[("built-in", None)])
        self.reset_choices()
        self._open.add(self)
        self.native.destroyed.connect(partial(self._open.discard, self))
        self.changed.connect(self._browse)

    @classmethod
    def announce(cls, folder: Path) -> None:
        """Offer a folder in every model menu."""
        cls._elsewhere.append(folder.resolve())
        for each in cls._open:
            each.reset_choices()

    def reset_choices(self, *_: object) -> None:
        """magicgui's own would move a renamed entry to the end, and choose another."""
        folders = dict.fromkeys([*installed(), *self._elsewhere])
        usable = [f for f in folders if not self._adaptable or family_of(str(f)).adaptable]
        entries = [
            ("built-in", None),
            *((self._name(folder), str(folder)) for folder in usable),
            *((family.design, name) for name, family in BY_NAME.items() if not self._adaptable),
            (_BROWSE, _BROWSE),
        ]
        menu, chosen = self.native, self.native.currentData()
        with QSignalBlocker(menu):
            menu.clear()
            for entry in entries:
                menu.addItem(*entry)
            menu.setCurrentIndex(max(menu.findData(chosen), 0))

    def check_against(self, mask: Array | None) -> None:
        """Mark the models that were trained for another mask than this."""
        self._masks = [] if mask is None else [mask]
        self.reset_choices()

    def choose(self, model: str | None) -> None:
        if model is not None and model not in BY_NAME:
            model = str(Path(named(model)).resolve())
            self.announce(Path(model))
        self.value = model

    def _name(self, folder: Path) -> str:
        with suppress(InputError, OSError):
            if read_card(folder).warning(*self._masks):
                return f"{folder.name} (for another mask)"
        return folder.name

    def _browse(self) -> None:
        if self.value == _BROWSE:
            self.choose(QFileDialog.getExistingDirectory(self.native, "Model folder") or None)


class SettingsForm:
    def __init__(self, ticked: Callable[[], Sequence[Spectrum]] = tuple) -> None:
        """`ticked` gives the spectra that are ticked in the Spectrum widget."""
        self.spectra = SpectraChoice(ticked)
        self.quality = Choice(
            label="Quality",
            choices=list(QUALITIES),
            value=Settings.quality,
            tooltip="fast: prediction only. balanced: with diffusion. best: averages several runs.",
        )
        self.model = ModelChoice()
        self.steps = SpinBox(label="Steps", tooltip="Diffusion steps. 0 stops at the prediction.")
        self.guidance = FloatSpinBox(
            label="Guidance", step=0.1, tooltip="The pull toward the snapshot and the prediction."
        )
        self.detail = FloatSpinBox(
            label="Detail", step=0.05, tooltip="The share of the generated detail that is kept."
        )
        self.samples = SpinBox(label="Samples", tooltip="Diffusion samples to average.")
        self.seed = SpinBox(
            label="Seed", tooltip="The same seed gives the same cube; on a GPU, up to rounding."
        )
        self.noise = text_box("Noise (%)", "estimated", "The noise's RMS over the snapshot's.")
        self.black_level = text_box("Black level", "estimated", "In the snapshot's units.")
        self.device = Choice(label="Device", choices=["auto", "cpu", "cuda", "mps"])
        self.device_line = DeviceLine(self.device)
        self.calibrate = CheckBox(
            text="Self-calibrate",
            value=True,
            tooltip="Check and align the mask, and find the black level.",
        )
        self._of_preset = {
            name: getattr(self, name) for name in ("steps", "guidance", "detail", "samples")
        }
        for name, box in (self._of_preset | {"seed": self.seed}).items():
            box.range = LIMITS[name]
        self.expert = [
            *self._of_preset.values(),
            self.seed,
            self.noise,
            self.black_level,
            self.device,
        ]
        self.widgets = [self.quality, self.model, self.spectra, self.calibrate, *self.expert]
        for choice in (self.quality, self.model):
            choice.changed.connect(self._show_preset)
        self._show_preset()

    @property
    def value(self) -> Settings:
        preset, noise = self._preset(), number_in(self.noise)
        changed = {
            n: box.value for n, box in self._of_preset.items() if box.value != getattr(preset, n)
        }
        return Settings(
            self.quality.value,
            seed=self.seed.value,
            noise=None if noise is None else noise / 100,
            black_level=number_in(self.black_level),
            calibrate=self.calibrate.value,
            device=self.device.value,
            model=self.model.value,
            spectra=self.spectra.spectra,
            **changed,
        )

    @value.setter
    def value(self, settings: Settings) -> None:
        self.quality.value = settings.quality
        self.model.choose(settings.model)
        self.spectra.hold(settings.spectra)
        for name, box in self._of_preset.items():
            box.value = getattr(family_of(settings.model).preset(settings), name)
        self.seed.value, self.calibrate.value = settings.seed, settings.calibrate
        self.noise.value = "" if settings.noise is None else f"{100 * settings.noise:.10g}"
        self.black_level.value = (
            "" if settings.black_level is None else f"{settings.black_level:.10g}"
        )

    def _preset(self) -> Preset:
        return family_of(self.model.value).presets[self.quality.value]

    def _show_preset(self) -> None:
        for name, box in self._of_preset.items():
            box.value = getattr(self._preset(), name)
