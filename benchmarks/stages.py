"""Accuracy against time, as the predictor is cut short: python benchmarks/stages.py"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from validation import MODEL, SCENES, cube, heading, mask, row

import napari_psr_sci as psr
from napari_psr_sci.models.installed import read_card
from napari_psr_sci.reconstruction import benchmark

card = read_card(MODEL)
captures = benchmark.captures_of([psr.Cube(cube(name)) for name in SCENES], mask(), 256, 0)
heading("Stages", ("Seconds", "PSNR, mean of the validation cubes"))
for stages in range(4, card.config["predictor"]["stages"] + 1, 2):
    with TemporaryDirectory() as scratch:
        folder = shutil.copytree(card.folder, Path(scratch) / "model")
        config = card.config | {"predictor": card.config["predictor"] | {"usual": stages}}
        (folder / "config.json").write_text(json.dumps(config))
        method = benchmark.preset("balanced", "cpu", str(folder), 0)
        found = benchmark.measure(method, captures, 1, cuda=False)
    row(stages, [found.seconds, found.mean["psnr"]], mean=False)
