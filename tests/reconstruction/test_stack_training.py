import numpy as np

import napari_psr_sci as psr
from napari_psr_sci.datasets.synthetic import colour_chart


def test_the_frames_of_a_stack_are_not_trained_on():
    capture = psr.simulate(colour_chart(32))
    frames = np.stack([capture.snapshot] * 2)
    options = {"quality": "best", "steps": 0, "calibrate": False, "noise": 0}
    settings = psr.reconstruct(frames, capture.instrument, **options).provenance["settings"]
    assert (settings["training_steps"], settings["views"]) == (0, 4)
