"""What a guide image gains, on simulated pairs: the tables of docs/guide.md.

python benchmarks/guide.py [accuracy | faults | speed]...
"""

import sys
import time
from dataclasses import replace
from functools import partial

import numpy as np
import validation
from scipy import ndimage
from validation import SCENES, heading, psnr, row

import napari_psr_sci as psr
from napari_psr_sci.reconstruction.guide import simulate_guide

SIDES = 4, 16, 48
reconstruct = partial(psr.reconstruct, model=validation.MODEL)


def photo(cube):
    """8 bits with a gamma, 1.5 times as large, turned by 1.5°, and showing more than the scene."""
    picture = ndimage.zoom(simulate_guide(cube, noise=0), (1.5, 1.5, 1))
    picture = np.pad(picture, ((21, 30), (40, 13), (0, 0)), mode="reflect")
    picture = ndimage.rotate(picture, 1.5, reshape=False, mode="reflect")
    return np.round(255 * picture.clip(0, 1) ** (1 / 2.2)).astype(np.uint8)


def spotted(picture, change):
    """With twelve discs of 6 to 14 pixels across changed."""
    rng, (y, x), picture = np.random.default_rng(0), np.indices(picture.shape[:2]), picture.copy()
    for row_, column, radius in zip(
        *rng.uniform(20, 236, (2, 12)), rng.uniform(3, 7, 12), strict=True
    ):
        disc = np.hypot(y - row_, x - column) < radius
        picture[disc] = change(picture[disc])
    return picture


def part_moved(picture):
    picture = picture.copy()
    picture[90:170, 90:170] = picture[95:175, 98:178].copy()
    return picture


def vignetted(picture):
    radius = np.hypot(*(np.indices(picture.shape[:2]) / 128 - 1))
    return picture * (1 - 0.2 * radius**2)[..., None]


def defocused(picture, sigma):
    """A lens blurs the light, and not the sensor's noise, so that is added again."""
    noise = np.random.default_rng(1).normal(0, 0.01 * np.sqrt(np.mean(picture**2)), picture.shape)
    return ndimage.gaussian_filter(picture, (sigma, sigma, 0)) + noise


GUIDES = {"grey": lambda cube: simulate_guide(cube, "grey"), "RGB": simulate_guide, "photo": photo}
FAULTS = {
    "dust": lambda rgb: spotted(rgb, lambda values: 0.4 * values),
    "infrared spots": lambda rgb: spotted(rgb, lambda values: values + np.array([0.3, 0.1, 0.1])),
    "a tenth of it moved": part_moved,
    "a tenth of it saturated": lambda rgb: np.minimum(rgb, np.quantile(rgb.max(2), 0.9)),
    "vignetting": vignetted,
    "10% noise": lambda rgb: rgb + np.random.default_rng(1).normal(0, 0.1 * rgb.mean(), rgb.shape),
    "blurred by 1 px": partial(defocused, sigma=1),
    "blurred by 2 px": partial(defocused, sigma=2),
    "half the size": lambda rgb: rgb.reshape(128, 2, 128, 2, 3).mean((1, 3)),
    "a quarter of the field": lambda rgb: rgb[60:188, 50:178],
    "mirrored, turned by 125°": lambda rgb: ndimage.rotate(rgb[::-1], 125, mode="reflect"),
}


def regions_held(result, truth, side):
    """How often, in %, the 90% band of a random square holds its true mean spectrum."""
    error, held = result.cube - truth, []
    for y, x in np.random.default_rng(0).integers(0, 256 - side, (200, 2)).tolist():
        square, guided = psr.Region(y, x, y + side, x + side), result.guide_share is not None
        band = psr.region_error(result.interval, square, guided=guided).spectrum
        held.append(abs(error[:, y : y + side, x : x + side].mean((1, 2))) <= band)
    return 100 * np.mean(held)


def measure(guides, scenes, sides=()):
    titles = ["PSNR in dB", "values held, %", *(f"{side} px squares held, %" for side in sides)]
    figures = {name: [] for name in ("no guide", *guides)}
    for scene in scenes:
        truth = validation.cube(scene)
        capture = psr.simulate(truth, validation.mask())
        for name, values in figures.items():
            result = reconstruct(capture, guide=guides[name](truth) if name in guides else None)
            held = 100 * np.mean(abs(result.cube - truth) <= result.interval)
            squares = [regions_held(result, truth, side) for side in sides]
            values.append([psnr(result.cube, truth), held, *squares])
    for index, title in enumerate(titles):
        heading(title, (*scenes, "mean"))
        for name, values in figures.items():
            row(name, [each[index] for each in values], ".0f" if index else ".1f")


def accuracy():
    measure(GUIDES, SCENES, SIDES)


def faults():
    spoilt = {name: lambda cube, f=f: f(simulate_guide(cube)) for name, f in FAULTS.items()}
    measure(spoilt, ("feathers", "bladder"))


def speed():
    def timed(*given, **options):
        start = time.process_time()
        return reconstruct(*given, **options), time.process_time() - start

    reconstruct(psr.simulate(validation.cube("feathers")[:, :64, :64]))
    heading("seconds of CPU", ("no guide", "a stored RGB guide", "with registration"))
    for side in (256, 660):
        cube = ndimage.zoom(validation.cube("feathers"), (1, side / 256, side / 256), order=1)
        capture = psr.simulate(cube, guide="rgb")
        first, searching = timed(capture, guide=capture.guide)
        placed = replace(capture.instrument, guide_placement=first.guide_placement)
        stored = timed(replace(capture, instrument=placed), guide=capture.guide)[1]
        row(f"{side} x {side}", [timed(capture)[1], stored, searching], ".1f", mean=False)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("accuracy", "faults", "speed"):
        {"accuracy": accuracy, "faults": faults, "speed": speed}[name]()
