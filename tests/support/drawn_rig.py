"""The drawn rig's frames, as the tests of calibration use them."""

from functools import cache

import numpy as np
import tifffile
from scipy.interpolate import interp1d

import napari_psr_sci as psr
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.datasets.rig import DrawnRig

SCENE = synthetic.colour_chart(96)
LINES = 473, 532, 589, 633


@cache
def frames(**design):
    return DrawnRig(**design).record(SCENE)


def lines(recorded, wavelengths=LINES):
    return {nm: recorded[f"laser_{nm}"] for nm in wavelengths}


def calibrate(recorded, **changes):
    given = {"lines": lines(recorded), "white": recorded["white"], "dark": recorded["dark"]}
    return psr.calibrate(**given | changes)


@cache
def instrument(**design):
    return calibrate(frames(**design))


def truth(wavelengths):
    return interp1d(SCENE.wavelengths, SCENE.data, axis=0, fill_value="extrapolate")(wavelengths)


def write(folder, **design):
    for name, frame in frames(**design).items():
        tifffile.imwrite(folder / f"{name}.tif", frame)


def true_wavelengths(found, rig):
    """What the drawn disperser sends to each band of an instrument that was found for it."""
    first, last = SCENE.wavelengths[[0, -1]]
    nm = np.linspace(380, 800, 2000)
    shifts = found.crop.corner[1] - rig.margins[1][0] + np.array(found.shifts)
    return np.interp(shifts, rig.shifts(nm, first, last), nm)
