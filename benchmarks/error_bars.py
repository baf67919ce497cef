"""How often the 90% bands of regions hold the truth: python benchmarks/error_bars.py [DEVICE]

The fitted law, and diffusion samples if the model's have a scale, on the same random squares.
"""

import sys
import time
from collections import defaultdict
from itertools import product

import numpy as np
from validation import MODEL, SCENES, cube, heading, mask, row

import napari_psr_sci as psr
from napari_psr_sci.analysis.error_bars import region_error
from napari_psr_sci.models.installed import read_card
from napari_psr_sci.training.error_bars import MEASURES, squares

SIDES, SQUARES, NOISES = (4, 16, 48), 300, (0, 0.03)
RULES = ("law", "samples") if read_card(MODEL).config["refiner"].get("variances") else ("law",)


def measure(device):
    """``(square, measure)`` misses and bands, by scene, noise and side; and seconds of sampling."""
    found, seconds, rng = defaultdict(dict), [], np.random.default_rng(0)
    for name, noise in product(SCENES, NOISES):
        truth, given = cube(name), {"law": None}
        capture = psr.simulate(truth, mask(), shot_noise=noise)
        result = psr.reconstruct(capture, model=MODEL, device=device)
        if "samples" in RULES:
            began, given["samples"] = time.perf_counter(), psr.sample_errors(result)
            seconds.append(time.perf_counter() - began)
        for side in SIDES:
            drawn = list(squares(result.cube, truth, side, SQUARES, rng))
            found["misses"][name, noise, side] = np.abs([each.misses for each in drawn])
            for rule, samples in given.items():
                found[rule][name, noise, side] = np.array(
                    [
                        region_error(result.interval, s.region, samples).weighted(s.weights)
                        for s in drawn
                    ]
                )
    return found, seconds


def main(device="auto"):
    found, seconds = measure(device)

    def held(rule, key, what):
        return 100 * (found["misses"][key] < found[rule][key])[:, what == MEASURES].mean()

    heading("Mean spectrum, % held")
    for rule, noise, side in product(RULES, NOISES, SIDES):
        values = [held(rule, (name, noise, side), "spectrum") for name in SCENES]
        row(f"{rule}, {side} px, {noise:.0%} noise", values, ".0f")
    kinds = list(dict.fromkeys(MEASURES))
    heading("All cubes, % held", kinds)
    for rule, side in product(RULES, SIDES):
        keys = list(product(SCENES, NOISES, [side]))
        values = [np.mean([held(rule, key, what) for key in keys]) for what in kinds]
        row(f"{rule}, {side} px", values, ".0f", mean=False)
    if seconds:
        heading("Median band of the samples over the law's", kinds)
        for side in SIDES:
            keys = product(SCENES, NOISES, [side])
            ratios = np.concatenate([found["samples"][key] / found["law"][key] for key in keys])
            row(
                f"{side} px", [np.median(ratios[:, what == MEASURES]) for what in kinds], mean=False
            )
        print(f"\nDrawing the samples of a cube took {np.median(seconds):.1f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
