"""Fit a model's 90% bands on whole training cubes: python recipes/fit_band.py MODEL

`psr-sci train` fits them on small crops of a few cubes, which is quicker and less exact.
The band is made wide enough for the clean captures and for the noisy ones, each alone.
"""

import json
import sys
from pathlib import Path

import numpy as np

import napari_psr_sci as psr
from napari_psr_sci.datasets.folders import read_cubes
from napari_psr_sci.training.config import read_config

model, recipe = Path(sys.argv[1]), read_config(Path(__file__).with_name("builtin.toml"))
config = json.loads((model / "config.json").read_text())
presets = {"predictor": "balanced"} | ({"quick": "fast"} if "quick" in config else {})
ratios = {network: [] for network in presets}
for index, cube in enumerate(read_cubes(recipe.cubes, recipe.only).values()):
    halved = psr.Cube(cube.data.reshape(31, 256, 2, 256, 2).mean((2, 4)), cube.wavelengths)
    noise = 0.03 * (index % 2)
    capture = psr.simulate(halved, recipe.masks[0], wavelengths="tsa", shot_noise=noise)
    for network, quality in presets.items():
        result = psr.reconstruct(
            capture, model=model, quality=quality, steps=0, noise=noise, calibrate=False
        )
        missed = np.abs(result.cube - capture.truth.data) / result.interval
        ratios[network].append(missed.ravel()[::37])

for network, each in ratios.items():
    clean, noisy = (float(np.quantile(np.concatenate(each[k::2]), 0.9)) for k in (0, 1))
    factor = config[network]["interval"] * max(clean, noisy)
    config[network]["interval"] = round(factor, 3)
    print(f"The factor of {network} is {factor:.3f}.")
(model / "config.json").write_text(json.dumps(config, indent=2) + "\n")
