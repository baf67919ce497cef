"""How often self-calibration finds the geometry of random captures, and warns when it does not.

python benchmarks/geometry_sweep.py [--count N] [--seed N] [--device NAME] [--fractional]
"""

import argparse
from collections import Counter

import numpy as np
from scipy import ndimage

import napari_psr_sci as psr
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import stack

BANDS = np.arange(28)[:, None, None]


def broad(rng, side):
    draw = rng.choice(list(synthetic.SCENES.values()))
    return draw(side, rng.integers(1000)).data


def laser(rng, side):
    """One to three lines, each lighting a scene of its own colour."""
    lines = rng.choice(28, rng.choice([1, 1, 2, 3]), replace=False)
    cube = broad(rng, side)
    return (cube + cube.mean(0)) * np.isin(BANDS, lines)


def sparse(rng, side):
    """Five to forty beads of three dyes."""
    y, x = np.indices((side, side))
    dyes, radius = rng.uniform(3, 24, 3), rng.uniform(1, 2.5)
    cube = np.zeros((28, side, side), np.float32)
    for row, column in rng.uniform(5, side - 5, (rng.integers(5, 41), 2)):
        spectrum = np.exp(-0.5 * ((BANDS - rng.choice(dyes)) / rng.uniform(1.5, 3)) ** 2)
        cube += spectrum * np.exp(-0.5 * ((y - row) ** 2 + (x - column) ** 2) / radius**2)
    return cube


def draw(rng, fractional=False):
    """A scene's kind, its snapshot, the mask's file, the step, and the mask's true shift."""
    kind, side, step = rng.choice([broad, laser, sparse]), rng.integers(96, 257), rng.integers(1, 5)
    shift = rng.integers(-8, 9, 2) * (rng.random() < 0.6)
    whole = 1.0 * (rng.random((side + 16, side + 16)) < 0.5)
    whole = ndimage.gaussian_filter(whole, rng.choice([0, 0.5]))
    noise = rng.choice([0, 0.01, 0.03])
    if fractional and shift.any():
        shift = np.clip(shift + rng.uniform(-0.5, 0.5, 2), -8, 8)
    seen = ndimage.shift(whole, shift, order=1)[8:-8, 8:-8]
    capture = psr.simulate(kind(rng, side), seen, step=step, shot_noise=noise)
    return kind.__name__, capture.snapshot, whole[8:-8, 8:-8], step, shift


def judge(snapshot, mask, step, shift, settings):
    try:
        found = finish(stack.calibrate(psr.Capture(snapshot, psr.Instrument(mask)), settings))
    except psr.InputError:
        return {"refused": True}
    calibration = found.instrument.calibration
    across, along = np.subtract(calibration.shift if calibration else (0, 0), shift)
    stepped = found.geometry.step == step
    coded = stepped and max(abs(across), abs(along - step * round(along / step))) < 0.5
    right = coded and abs(along) < 0.5
    return {
        "step right": stepped,
        "step right, and shift but for whole bands": coded,
        "step and shift right": right,
        "wrong in silence": not (right or found.warnings),
        "right, warned of the fit": right and any("explain" in w for w in found.warnings),
        "right, warned at all": right and bool(found.warnings),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--fractional", action="store_true", help="shift by parts of a pixel too")
    options = parser.parse_args()
    settings = psr.Settings(device=options.device)
    totals = {name: Counter(captures=0) for name in ("broad", "laser", "sparse", "all")}
    for number in range(options.count):
        kind, *capture = draw(np.random.default_rng([options.seed, number]), options.fractional)
        verdict = {name: int(value) for name, value in judge(*capture, settings).items()}
        totals[kind].update(verdict, captures=1)
        totals["all"].update(verdict, captures=1)
    print("| | " + " | ".join(totals) + " |\n|" + " --- |" * 5)
    for name in totals["all"]:
        print(f"| {name} | " + " | ".join(str(total[name]) for total in totals.values()) + " |")
