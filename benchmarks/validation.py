"""The data and the helpers that the benchmarks share. The data is not part of the project."""

import os
from pathlib import Path

import numpy as np

import napari_psr_sci as psr
from napari_psr_sci import io

DATA = Path(os.environ.get("PSR_SCI_DATA", Path(__file__).parents[2] / "shared" / "data"))
CAVE = ("feathers", "oil_painting", "glass_tiles")
SCENES = (*CAVE, "bladder", "cells")
MODEL = os.environ.get("PSR_SCI_MODEL")
"""A model folder to measure in place of the built-in model."""


def cube(name):
    return io.read_cube(DATA / "validation" / f"{name}.npz").data.astype(np.float32)


def mask(name="benchmark_256"):
    return io.read_instrument(DATA / "masks" / f"{name}.mat").mask.astype(np.float32)


def psnr(result, truth):
    return psr.compare(result, truth, peak=1).psnr


def heading(title, columns=(*SCENES, "mean")):
    print(f"\n| {title} | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")


def row(label, values, form=".2f", mean=True):
    values = [*values, np.mean(values)] if mean else values
    print(f"| {label} | {' | '.join(format(value, form) for value in values)} |", flush=True)
