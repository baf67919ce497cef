"""Write the bundled samples: python sample_data/make.py"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_psr_sci import Cube, io, simulate
from napari_psr_sci.datasets.synthetic import SCENES

for seed, (name, draw) in enumerate(SCENES.items()):
    scene = draw(256, seed)
    # Whole counts make small files, and through a binary mask an exact snapshot.
    truth = np.round(255 * scene.data).astype(np.uint8)
    capture = simulate(Cube(truth, scene.wavelengths), guide="rgb", seed=seed)
    photo = np.round(250 * capture.guide.clip(0, 1.02) ** (1 / 2.2)).astype(np.uint8)
    capture = replace(
        capture,
        snapshot=capture.snapshot.astype(np.uint16),
        instrument=replace(capture.instrument, mask=capture.instrument.mask.astype(np.uint8)),
        truth=replace(capture.truth, data=truth),
        guide=photo if name == "stain" else None,
    )
    io.write_capture(Path(__file__).with_name(f"{name}.mat"), capture)
