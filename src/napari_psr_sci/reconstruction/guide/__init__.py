"""Using a second camera's picture of the scene as a guide.

`guiding.with_guide` takes a picture through `search` and `polishing` to its place on the cube,
and then each strip through `fusion`.
"""

from napari_psr_sci.reconstruction.guide.guiding import Guided, with_guide
from napari_psr_sci.reconstruction.guide.picture import Picture, read_guide
from napari_psr_sci.reconstruction.guide.simulating import GUIDE_KINDS, GuideKind, simulate_guide

__all__ = [
    "GUIDE_KINDS",
    "GuideKind",
    "Guided",
    "Picture",
    "read_guide",
    "simulate_guide",
    "with_guide",
]
