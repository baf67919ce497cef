"""A random cube to analyse, and a copy that lacks its first band and its top four rows."""

import numpy as np

NM = np.linspace(450, 650, 21)
CUBE = np.random.default_rng(0).random((21, 24, 30), np.float32)
HOLED = CUBE.copy()
HOLED[0] = HOLED[:, :4] = np.nan


def peak(centre):
    return np.exp(-0.5 * ((NM - centre) / 12) ** 2)
