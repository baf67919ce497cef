"""What a guide image gains, on simulated pairs: the tables of docs/guide.md.

python benchmarks/guide.py [accuracy | faults | speed]...
"""

import sys
import time

import numpy as np
import torch
import validation
from scipy import ndimage
from validation import SCENES, heading, psnr, row

import napari_psr_sci as psr
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.models.families import find_model
from napari_psr_sci.physics.device import Device
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import pipeline
from napari_psr_sci.reconstruction.guide import simulate_guide, with_guide
from napari_psr_sci.reconstruction.strips import solve_in_strips
from napari_psr_sci.reconstruction.window import Window


class Solved:
    """A capture, solved once, to try any number of guides on."""

    def __init__(self, capture, region=None, **options):
        settings = psr.Settings(model=validation.MODEL, **options)
        device, family = Device.named(settings.device), find_model(settings.model)
        self.prepared = prepared = finish(pipeline.calibrate(capture, settings))
        self.window = window = Window(prepared.measurement, prepared.geometry, region)

        def problem_of(measurement):
            return Problem.from_measurement(
                measurement, prepared.noise, family.networks(device).device
            )

        def sample(rows):
            return problem_of(window.measurement.brightest_rows(rows))

        self.problem = problem_of(window.measurement)
        solver = family.solver(settings, device, self.problem, prepared.unit)
        self.solution = finish(solve_in_strips(solver, self.problem, sample, 0, None))

    def guided(self, guide, **given):
        known = self.prepared, self.window, self.problem, self.solution
        return finish(with_guide(guide, *known, **given))

    def export(self, tensor):
        return self.window.export(tensor[0].numpy(), self.problem.unit * self.prepared.unit)

    def coverage(self, solution, truth):
        return np.mean(abs(self.export(solution.cube) - truth) <= self.export(solution.interval))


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


GUIDES = {"grey": lambda cube: simulate_guide(cube, "grey"), "RGB": simulate_guide, "photo": photo}
FAULTS = {
    "dust": lambda rgb: spotted(rgb, lambda values: 0.4 * values),
    "infrared spots": lambda rgb: spotted(rgb, lambda values: values + np.array([0.3, 0.1, 0.1])),
    "a tenth of it moved": part_moved,
    "a tenth of it saturated": lambda rgb: np.minimum(rgb, np.quantile(rgb.max(2), 0.9)),
    "vignetting": vignetted,
    "10% noise": lambda rgb: rgb + np.random.default_rng(1).normal(0, 0.1 * rgb.mean(), rgb.shape),
    "blurred by 2 px": lambda rgb: ndimage.gaussian_filter(rgb, (2, 2, 0)),
    "half the size": lambda rgb: rgb.reshape(128, 2, 128, 2, 3).mean((1, 3)),
    "a quarter of the field": lambda rgb: rgb[60:188, 50:178],
    "mirrored, turned by 125°": lambda rgb: ndimage.rotate(rgb[::-1], 125, mode="reflect"),
}


def accuracy(guides=GUIDES, title="PSNR in dB"):
    scores, covered = ({name: [] for name in ("no guide", *guides)} for _ in range(2))
    for scene in SCENES:
        truth = validation.cube(scene)
        solved = Solved(psr.simulate(truth, validation.mask()))
        for name in scores:
            guide = guides.get(name)
            solution = solved.guided(guide(truth)).solution if guide else solved.solution
            scores[name].append(psnr(solved.export(solution.cube), truth))
            covered[name].append(100 * solved.coverage(solution, truth))
    for label, table, form in ((title, scores, ".1f"), ("within the 90% band, %", covered, ".0f")):
        heading(label)
        for name, values in table.items():
            row(name, values, form)


def faults():
    spoilt = {name: lambda cube, f=f: f(simulate_guide(cube)) for name, f in FAULTS.items()}
    accuracy(spoilt, "PSNR in dB, RGB guide")


def speed():
    def seconds(action):
        start = time.perf_counter(), time.process_time()
        result = action()
        return (
            result,
            f"{time.perf_counter() - start[0]:.2f} ({time.process_time() - start[1]:.2f})",
        )

    heading("seconds (of CPU)", ("no guide", "a stored RGB guide adds", "with registration"))
    for side in (256, 660):
        cube = ndimage.zoom(validation.cube("feathers"), (1, side / 256, side / 256), order=1)
        capture, guide = psr.simulate(cube), simulate_guide(cube)
        solved = Solved(capture)
        alone = seconds(lambda capture=capture: psr.reconstruct(capture))[1]
        first, searching = seconds(lambda s=solved, g=guide: s.guided(g))
        stored = seconds(lambda s=solved, g=guide, p=first.placement: s.guided(g, placement=p))[1]
        print(f"| {side} x {side} | {alone} | {stored} | {searching} |")


if __name__ == "__main__":
    with torch.no_grad():
        for name in sys.argv[1:] or ("accuracy", "faults", "speed"):
            {"accuracy": accuracy, "faults": faults, "speed": speed}[name]()
