"""The guides of a stack's frames, and what comes of them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.guide import Guide, GuidePlacement
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.reconstruction import guides, pairing
from napari_psr_sci.reconstruction.provenance import identify, with_inputs


class StackGuides:
    """Each frame starts from the placement of the last. A capture with no guide passes through."""

    def __init__(self, capture: Capture) -> None:
        """All are read at once. A frame whose guide is damaged or blank does without."""
        self._count = len(capture.snapshot)
        self._guides: dict[int, Guide] = {}
        self._identities: dict[int, dict[str, Any]] = {}
        self._refusals: dict[int, InputError] = {}
        self._gains: dict[int, float] = {}
        self._placement: GuidePlacement | None = None
        given = pairing.frame_guides(capture.guided_by, self._count) if capture.guided_by else []
        for index, guide in enumerate(given):
            try:
                picture = guides.read(guide)
            except InputError as error:
                self._refusals[index] = error
                continue
            self._guides[index] = guide
            self._identities[index] = identify(picture.values, picture.name)
        if given and not self._guides:
            raise self._refusals[0]

    def frame(self, capture: Capture, index: int) -> Capture:
        """One frame of the stack, with its guide."""
        return replace(
            capture,
            snapshot=np.asarray(capture.snapshot[index]),
            instrument=capture.instrument.with_overrides(guide_placement=self._placement),
            guided_by=self._guides.get(index),
        )

    def note(self, index: int, result: Reconstruction) -> list[str]:
        """Take in a frame's result. Returns its warnings, with any of its guide's file."""
        if result.guide_placement:
            self._placement = result.guide_placement
            self._gains[index] = result.provenance["guide"]["gain_db"]
        refusal = self._refusals.get(index)
        return [*result.warnings, *([f"The guide was left out. {refusal}"] if refusal else [])]

    def recorded(self, result: Reconstruction) -> Reconstruction:
        """The stack's result, with a record of each frame's guide."""
        if not self._guides:
            return result
        identities, gains = (
            [each.get(index) for index in range(self._count)]
            for each in (self._identities, self._gains)
        )
        provenance = with_inputs(result.provenance, guide={"frames": identities})
        if self._placement is None:
            return replace(result, provenance=provenance | {"guide": None})
        note = (
            f"Guides sharpened {len(self._gains)} of the {self._count} frames, "
            f"by a median of {np.median(list(self._gains.values())):.1f} dB."
        )
        provenance |= {"guide": {"gain_db": gains}}
        result = replace(result, provenance=provenance, report=[*result.report, note])
        return guides.placed(result, self._placement)
