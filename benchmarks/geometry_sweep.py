"""How often self-calibration finds the geometry of random captures, and warns when it does not.

python benchmarks/geometry_sweep.py [COUNT [SEED]]
"""

import sys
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


def draw(rng):
    """A scene's kind, its snapshot, the mask's file, the step, and the mask's true shift."""
    kind, side, step = rng.choice([broad, laser, sparse]), rng.integers(96, 257), rng.integers(1, 5)
    shift = rng.integers(-8, 9, 2) * (rng.random() < 0.6)
    whole = 1.0 * (rng.random((side + 16, side + 16)) < 0.5)
    whole = ndimage.gaussian_filter(whole, rng.choice([0, 0.5]))
    seen = np.roll(whole, shift, (0, 1))[8:-8, 8:-8]
    noise = rng.choice([0, 0.01, 0.03])
    capture = psr.simulate(kind(rng, side), seen, step=step, shot_noise=noise)
    return kind.__name__, capture.snapshot, whole[8:-8, 8:-8], step, shift


def judge(snapshot, mask, step, shift):
    try:
        found = finish(stack.calibrate(psr.Capture(snapshot, psr.Instrument(mask)), psr.Settings()))
    except psr.InputError:
        return {"refused": True}
    calibration = found.instrument.calibration
    miss = np.subtract(calibration.shift if calibration else (0, 0), shift)
    stepped = found.geometry.step == step
    right = stepped and np.abs(miss).max() < 0.5
    return {
        "step right": stepped,
        "step and shift right": right,
        "wrong in silence": not (right or found.warnings),
        "right, warned of the fit": right and any("explain" in w for w in found.warnings),
        "right, warned at all": right and bool(found.warnings),
    }


if __name__ == "__main__":
    count, seed = (*map(int, sys.argv[1:]), 0)[:2] if sys.argv[1:] else (300, 0)
    totals = {name: Counter() for name in ("broad", "laser", "sparse", "all")}
    for number in range(count):
        kind, *capture = draw(np.random.default_rng([seed, number]))
        verdict = Counter({name: int(value) for name, value in judge(*capture).items()}, captures=1)
        totals[kind].update(verdict)
        totals["all"].update(verdict)
    print("| | " + " | ".join(totals) + " |\n|" + " --- |" * 5)
    for name in totals["all"]:
        print(f"| {name} | " + " | ".join(str(total[name]) for total in totals.values()) + " |")
