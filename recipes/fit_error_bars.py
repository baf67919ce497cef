"""Fit the error bars of regions on training scenes, once fit_band.py has fitted those of pixels.

python recipes/fit_error_bars.py MODEL [--device cuda]

It rewrites analysis/error_law.json in the package, which serves every model.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch

import napari_psr_sci as psr
from napari_psr_sci.analysis import error_law
from napari_psr_sci.datasets.folders import read_cubes
from napari_psr_sci.training import sources
from napari_psr_sci.training.config import read_config
from napari_psr_sci.training.error_bars import fit_powers, squares
from napari_psr_sci.training.scenes import SceneGenerator
from napari_psr_sci.training.textures import Textures

SIDES, SQUARES = (1, 2, 4, 8, 16, 32, 48, 96, 160), 16
DRAWN = ("photo", "fluorescent", "stained") * 6
"""The networks have seen the real cubes, and none of those is from a microscope."""


def scenes(recipe):
    cubes = [sources.on_grid(each) for each in read_cubes(recipe.cubes, recipe.only).values()]
    yield from (torch.nn.functional.avg_pool2d(cube, 2) for cube in cubes)
    torch.manual_seed(0)
    photos, spectra = sources.read_photos(recipe.photos), sources.read_reflectances(recipe.spectra)
    generator = SceneGenerator(Textures(256, torch.device("cpu"), 0), cubes, photos, spectra)
    yield from (getattr(generator, kind)() for kind in DRAWN)


def main(model, device, recipe):
    recipe, rng = read_config(recipe), np.random.default_rng(0)
    terms, misses = [], []
    for index, scene in enumerate(scenes(recipe)):
        cube, noise = psr.Cube(scene.numpy(), sources.GRID), 0.03 * (index % 2)
        capture = psr.simulate(cube, recipe.masks[0], wavelengths="tsa", shot_noise=noise)
        result = psr.reconstruct(capture, model=model, device=device, noise=noise, calibrate=False)
        for side in SIDES:
            for square in squares(result.cube, capture.truth.data, side, SQUARES, rng):
                terms.append(square.law_terms(result.interval))
                misses.append(square.misses)
    rows = [json.dumps([float(f"{p:.3g}") for p in row]) for row in fit_powers(terms, misses)]
    error_law.FILE.write_text('{"powers": [\n  ' + ",\n  ".join(rows) + "\n]}\n")
    print(error_law.FILE.read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--recipe", type=Path, default=Path(__file__).with_name("builtin.toml"))
    main(**vars(parser.parse_args()))
