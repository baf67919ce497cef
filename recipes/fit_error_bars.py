"""Fit the error bars of regions on training scenes, once fit_band.py has fitted those of pixels.

python recipes/fit_error_bars.py MODEL [--device cuda] [--only law|samples] [--every N]

The law goes to analysis/error_law.json in the package, and serves every model. The scale of the
diffusion samples goes to the model's config.json. Drawing them is slow without a GPU: `--every 3`
then takes every third scene.
"""

import argparse
import json
import shutil
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

import napari_psr_sci as psr
from napari_psr_sci.analysis import error_law
from napari_psr_sci.core.error_samples import SIDES as SCALED_SIDES
from napari_psr_sci.datasets.folders import read_cubes
from napari_psr_sci.training import sources
from napari_psr_sci.training.config import read_config
from napari_psr_sci.training.error_bars import fit_powers, squares
from napari_psr_sci.training.scenes import SceneGenerator
from napari_psr_sci.training.textures import Textures

SIDES, SQUARES = (1, 2, 4, 8, 16, 32, 48, 96, 160), 16
DRAWN = ("photo", "stained", "fluorescent", "fluorescent", "stained") * 4
"""The networks have seen the real cubes, and none of those is from a microscope."""


def scenes(recipe):
    cubes = [sources.on_grid(each) for each in read_cubes(recipe.cubes, recipe.only).values()]
    yield from (torch.nn.functional.avg_pool2d(cube, 2) for cube in cubes)
    torch.manual_seed(0)
    photos, spectra = sources.read_photos(recipe.photos), sources.read_reflectances(recipe.spectra)
    generator = SceneGenerator(Textures(256, torch.device("cpu"), 0), cubes, photos, spectra)
    yield from (getattr(generator, kind)() for kind in DRAWN)


def rounded(values):
    return [float(f"{value:.3g}") for value in values]


def store_variances(model, variances):
    file = model / "config.json"
    config = json.loads(file.read_text())
    config["refiner"]["variances"] = variances
    file.write_text(json.dumps(config, indent=2) + "\n")


def main(model, device, recipe, only, every):
    recipe, rng = read_config(recipe), np.random.default_rng(0)
    law, sampled, misses = [], [], []
    with TemporaryDirectory() as folder:
        # Only a model with some scale draws samples. A fit that is cut short must leave none.
        copy = shutil.copytree(model, Path(folder) / "model")
        store_variances(copy, [1] * len(SCALED_SIDES))
        for index, scene in enumerate(islice(scenes(recipe), 0, None, every)):
            cube, noise = psr.Cube(scene.numpy(), sources.GRID), 0.03 * (index % 2)
            capture = psr.simulate(cube, recipe.masks[0], wavelengths="tsa", shot_noise=noise)
            options = {"model": str(copy), "device": device, "noise": noise, "calibrate": False}
            result = psr.reconstruct(capture, **options)
            samples = only != "law" and psr.sample_errors(result)
            for side in SIDES:
                count = min(SQUARES, 1024 // side)
                for square in squares(result.cube, capture.truth.data, side, count, rng):
                    misses.append(square.misses)
                    law.append(square.law_terms(result.interval))
                    if samples:
                        sampled.append(square.sample_terms(result.interval, samples))
    if only != "samples":
        rows = [json.dumps(rounded(row)) for row in fit_powers(law, misses)]
        error_law.FILE.write_text('{"powers": [\n  ' + ",\n  ".join(rows) + "\n]}\n")
        print(error_law.FILE.read_text())
    if sampled:
        store_variances(model, variances := rounded(fit_powers(sampled, misses)))
        print(f"The factors of the samples' variance are {variances}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--recipe", type=Path, default=Path(__file__).with_name("builtin.toml"))
    parser.add_argument("--only", choices=("law", "samples"))
    parser.add_argument("--every", type=int, default=1)
    main(**vars(parser.parse_args()))
