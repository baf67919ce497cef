"""Telling the user what is doubtful about a file that was opened."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence

from napari_psr_sci.core.notices import InputWarning


def notify(name: str, sentences: Sequence[str]) -> None:
    """One napari notification; with no viewer, a Python warning."""
    if not sentences:
        return
    text = f"{name}: {' '.join(sentences)}"
    if "napari.viewer" in sys.modules and sys.modules["napari"].current_viewer():
        from napari.utils.notifications import show_warning

        # Qt would take what looks like a tag for one.
        show_warning(text.replace("<", "<\N{WORD JOINER}"))
    else:
        warnings.warn(text, InputWarning, stacklevel=2)
