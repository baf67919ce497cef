"""From a capture as the user gave it to a measurement that the networks can trust."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from napari_psr_sci.calibration.aligning import align_mask, judge_alignment
from napari_psr_sci.calibration.checks import check_code, check_fit, check_saturation
from napari_psr_sci.calibration.dispersion import choose_step, slide_mask
from napari_psr_sci.calibration.laying_out import find_defects, lay_out
from napari_psr_sci.calibration.levels import read_levels
from napari_psr_sci.calibration.narrow_band import fit_lines
from napari_psr_sci.calibration.orientation import find_mask, read_light
from napari_psr_sci.calibration.prepared import Given, Prepared
from napari_psr_sci.calibration.summary import label_bands, recall_doubts, summarise
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.progress import Job, Progress

Step: TypeAlias = Callable[[Given, Prepared], Prepared]
"""Takes a measurement and its findings to a better one. It may have nothing to do."""

STEPS: dict[str, tuple[Step, ...]] = {
    "Checking the mask": (find_mask, read_light, choose_step, slide_mask, fit_lines, label_bands),
    "Aligning the mask": (align_mask, find_defects, read_levels),
    "Testing the calibration": (judge_alignment, read_light),
    "Checking the fit": (check_fit, check_code, check_saturation, recall_doubts, summarise),
}


def prepare(given: Given, sketch: Callable[[Prepared], Cube] | None = None) -> Job[Prepared]:
    """Run the steps. `sketch` makes a rough cube to look at while the mask is aligned."""
    state = lay_out(given)
    for done, (message, steps) in enumerate(STEPS.items()):
        aligning = align_mask in steps
        if state.placement or not aligning:
            slow = aligning and not given.instrument.calibration
            preview = partial(sketch, state) if sketch and slow else None
            yield Progress(done / len(STEPS), message, preview)
        for step in steps:
            state = step(given, state)
    return state
