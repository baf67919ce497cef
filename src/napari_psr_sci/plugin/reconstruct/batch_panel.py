"""A folder of snapshots, with the Reconstruct widget's settings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, FileEdit

from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.controls import Choice, form
from napari_psr_sci.plugin.reconstruct.warning_box import WarningBox
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.reconstruction.inputs import Inputs

if TYPE_CHECKING:
    from napari_psr_sci.reconstruction.batch import Summary


class BatchPanel:
    def __init__(self, runner: Runner, warnings: WarningBox, stated: Callable[[], Inputs]) -> None:
        """`stated` gives the chosen mask, and the instrument and settings as they are typed."""
        self._runner, self._warnings, self._stated = runner, warnings, stated
        self.source, self.target = (
            FileEdit(label=label, mode=FileDialogMode.EXISTING_DIRECTORY)
            for label in ("Snapshots", "Cubes")
        )
        self.guides = FileEdit(
            label="Guides", mode=FileDialogMode.EXISTING_DIRECTORY,
            tooltip="A folder of guide images, named as their snapshots are. Optional.",
        )  # fmt: skip
        self.suffix = Choice(label="Format", choices=[".ome.tif", ".mat", ".hdr", ".npy"])
        self.chosen_mask = CheckBox(
            text="Use the mask chosen above", tooltip="Otherwise each file finds its own."
        )
        self.overwrite = CheckBox(
            text="Overwrite existing cubes", tooltip="Otherwise they are left as they are."
        )
        self.run_button = runner.message.button("Reconstruct the folder", self._run)
        runner.disables(self.run_button)
        self.widget = form(
            form(self.source, self.guides, self.target, self.suffix),
            self.chosen_mask,
            self.overwrite,
            self.run_button,
            labels=False,
        )

    def _run(self) -> None:
        self._warnings.clear()
        source, target = (each.line_edit.value.strip() for each in (self.source, self.target))
        if not (source and target):
            raise InputError("Choose the folder of snapshots, and one for the cubes.")
        inputs, suffix, overwrite = self._stated(), self.suffix.value, self.overwrite.value
        if guides := self.guides.line_edit.value.strip():
            inputs = replace(inputs, guide=Path(guides).expanduser())
        if not self.chosen_mask.value:
            inputs = replace(inputs, mask=None)
        elif inputs.mask is None:
            raise InputError("Choose a mask above first.")

        def job() -> Job[Summary]:
            yield Progress(0.0, "Loading the model")
            from napari_psr_sci.reconstruction import batch

            options = batch.BatchOptions(inputs, suffix=suffix, overwrite=overwrite)
            return (yield from batch.run([source], Path(target).expanduser(), options))

        self._runner.start(job, self._finish)

    def _finish(self, summary: Summary) -> None:
        self._warnings.tell(summary.warnings)
        lines = filter(None, [summary.stopped, *summary.lines()])
        self._runner.message.say("\n".join(lines), error=bool(summary.failed))
