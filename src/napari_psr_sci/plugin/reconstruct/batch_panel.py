"""A folder of snapshots, with the Reconstruct widget's settings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, FileEdit

from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.controls import Choice, form
from napari_psr_sci.plugin.runner import Runner
from napari_psr_sci.progress import Job, Progress
from napari_psr_sci.reconstruction.inputs import Inputs
from napari_psr_sci.settings import Overrides, Settings

if TYPE_CHECKING:
    from napari_psr_sci.reconstruction.batch import Summary


class BatchPanel:
    def __init__(
        self,
        runner: Runner,
        stated: Callable[[], tuple[Instrument | None, dict[str, Any], Settings]],
    ) -> None:
        """`stated` gives the chosen mask, the fields of `Instrument` as typed, and the settings."""
        self._runner, self._stated = runner, stated
        self.source, self.target = (
            FileEdit(label=label, mode=FileDialogMode.EXISTING_DIRECTORY)
            for label in ("Snapshots", "Cubes")
        )
        self.suffix = Choice(label="Format", choices=[".ome.tif", ".mat", ".hdr", ".npy"])
        self.chosen_mask = CheckBox(
            text="Use the mask chosen above", tooltip="Otherwise each file finds its own."
        )
        self.run_button = runner.message.button(
            "Reconstruct the folder", self._run, "Cubes that are already there are kept."
        )
        runner.disables(self.run_button)
        self.widget = form(
            form(self.source, self.target, self.suffix),
            self.chosen_mask,
            self.run_button,
            labels=False,
        )

    def _run(self) -> None:
        source, target = (each.line_edit.value.strip() for each in (self.source, self.target))
        if not (source and target):
            raise InputError("Choose the folder of snapshots, and one for the cubes.")
        (mask, known, settings), suffix = self._stated(), self.suffix.value
        if not self.chosen_mask.value:
            mask = None
        elif mask is None:
            raise InputError("Choose a mask above first.")

        def job() -> Job[Summary]:
            yield Progress(0.0, "Loading the model")
            from napari_psr_sci.reconstruction import batch

            order = batch.BatchOptions(
                Inputs(mask, settings=Overrides(**asdict(settings)), **known)
            )
            return (yield from batch.run([source], Path(target).expanduser(), order, suffix))

        self._runner.start(job, self._finish)

    def _finish(self, summary: Summary) -> None:
        self._runner.message.say("\n".join(summary.lines()), error=bool(summary.failed))
