import numpy as np
import pytest

import napari_psr_sci as psr
from napari_psr_sci.physics.simulation import random_mask
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import stack


@pytest.fixture(scope="session")
def mask():
    return random_mask((96, 96), seed=1).astype(np.float32)


@pytest.fixture(scope="session")
def prepare(mask):
    """Calibrate a snapshot, by default with `mask`."""

    def prepare(snapshot, mask=mask, calibrate=True, **known):
        instrument = mask if isinstance(mask, psr.Instrument) else psr.Instrument(mask, **known)
        settings = psr.Settings(calibrate=calibrate)
        return finish(stack.calibrate(psr.Capture(snapshot, instrument), settings))

    return prepare


@pytest.fixture(scope="session")
def laser(scene):
    """The chart under one line, in band 14."""
    return scene.data.mean(0) * (np.arange(28) == 14)[:, None, None]


@pytest.fixture(scope="session")
def beads():
    rng, (y, x) = np.random.default_rng(0), np.indices((96, 96))
    cube = np.zeros((28, 96, 96), np.float32)
    for row, column in rng.uniform(8, 88, (8, 2)):
        spectrum = np.exp(-((np.arange(28) - rng.choice([8, 14, 20])) ** 2) / 4.5)
        cube += spectrum[:, None, None] * np.exp(-((y - row) ** 2 + (x - column) ** 2) / 4.5)
    return cube
