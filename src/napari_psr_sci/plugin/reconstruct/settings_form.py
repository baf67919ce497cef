"""`Settings` as a form: the preset in view, the rest for a fold."""

from __future__ import annotations

from magicgui.widgets import CheckBox, FloatSpinBox, SpinBox

from napari_psr_sci.plugin.controls import Choice, number_in, text_box
from napari_psr_sci.settings import LIMITS, PRESETS, Settings


class SettingsForm:
    def __init__(self) -> None:
        self.quality = Choice(
            label="Quality",
            choices=list(PRESETS),
            value=Settings.quality,
            tooltip="fast: prediction only. balanced: with diffusion. best: averages several runs.",
        )
        self.steps = SpinBox(label="Steps", tooltip="Diffusion steps. 0 stops at the prediction.")
        self.guidance = FloatSpinBox(
            label="Guidance", step=0.1, tooltip="The pull toward the snapshot and the prediction."
        )
        self.detail = FloatSpinBox(
            label="Detail", step=0.05, tooltip="The share of the generated detail that is kept."
        )
        self.samples = SpinBox(label="Samples", tooltip="Diffusion samples to average.")
        self.seed = SpinBox(label="Seed", tooltip="The same seed gives the same cube.")
        self.noise = text_box("Noise (%)", "estimated", "The noise's RMS over the snapshot's.")
        self.black_level = text_box("Black level", "estimated", "In the snapshot's units.")
        self.device = Choice(label="Device", choices=["auto", "cpu", "cuda", "mps"])
        self.calibrate = CheckBox(
            text="Self-calibrate",
            value=True,
            tooltip="Check and align the mask, and find the black level.",
        )
        self._recipe = {
            name: getattr(self, name) for name in ("steps", "guidance", "detail", "samples")
        }
        for name, box in (self._recipe | {"seed": self.seed}).items():
            box.range = LIMITS[name]
        self.expert = [*self._recipe.values(), self.seed, self.noise, self.black_level, self.device]
        self.quality.changed.connect(self._show_preset)
        self._show_preset()

    @property
    def value(self) -> Settings:
        preset, noise = PRESETS[self.quality.value], number_in(self.noise)
        changed = {
            n: box.value for n, box in self._recipe.items() if box.value != getattr(preset, n)
        }
        return Settings(
            self.quality.value,
            seed=self.seed.value,
            noise=None if noise is None else noise / 100,
            black_level=number_in(self.black_level),
            calibrate=self.calibrate.value,
            device=self.device.value,
            **changed,
        )

    @value.setter
    def value(self, settings: Settings) -> None:
        self.quality.value = settings.quality
        for name, box in self._recipe.items():
            box.value = getattr(settings.recipe, name)
        self.seed.value, self.calibrate.value = settings.seed, settings.calibrate
        self.noise.value = "" if settings.noise is None else f"{100 * settings.noise:.10g}"
        self.black_level.value = (
            "" if settings.black_level is None else f"{settings.black_level:.10g}"
        )

    def _show_preset(self) -> None:
        for name, box in self._recipe.items():
            box.value = getattr(PRESETS[self.quality.value], name)
