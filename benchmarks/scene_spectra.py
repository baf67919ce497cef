"""Dyes, a fluorescent tube and a laser: python benchmarks/scene_spectra.py [QUALITY...]"""

import sys

import numpy as np
from validation import DATA, MODEL, cube, heading, mask, psnr, row

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.datasets.examples import example_path
from napari_psr_sci.datasets.synthetic import fluorescent_cells

NM = io.read_cube(DATA / "validation" / "cells.npz").wavelengths
LINES = (487, 0.5), (545, 1), (588, 0.3), (612, 1)
TUBE = 0.25 + sum(height * np.exp(-0.5 * ((NM - line) / 4) ** 2) for line, height in LINES)
TUBE = (TUBE / TUBE.max()).astype(np.float32)[:, None, None]
LASER = (np.arange(len(NM)) == 14)[:, None, None]


def reconstructed(truth, quality, noise=0.0):
    snapshot = psr.simulate(truth, mask(), shot_noise=noise).snapshot
    return psr.reconstruct(snapshot, mask(), quality=quality, model=MODEL).cube


SCENES = {
    "cells": (cube("cells"), 0.0),
    "cells, 3% noise": (cube("cells"), 0.03),
    "feathers, tube": (cube("feathers") * TUBE, 0.0),
    "bladder, tube": (cube("bladder") * TUBE, 0.0),
}
laser = cube("feathers").mean(0) * LASER
drawn = fluorescent_cells(256, seed=1)
band = np.abs(drawn.wavelengths - 575).argmin()
dye = 255 * drawn.data[band]
vesicles = dye > dye.max() / 2

for quality in sys.argv[1:] or ("fast", "balanced"):
    heading(quality, SCENES)
    figures = [psnr(reconstructed(x, quality, noise), x) for x, noise in SCENES.values()]
    row("PSNR", figures, mean=False)
    miss = np.linalg.norm(reconstructed(laser, quality) - laser) / np.linalg.norm(laser)
    print(f"\nA laser line: the error is {miss:.2f} of the cube's norm.")
    result = psr.reconstruct(example_path("cells"), quality=quality, model=MODEL)
    found, true = result.cube[band][vesicles], dye[vesicles]
    held = np.mean(np.abs(found - true) <= result.interval[band][vesicles])
    print(
        f"The sample's vesicles: {found.mean():.0f} of {true.mean():.0f}, {held:.0%} in the band."
    )
