"""File > Open Sample."""

from __future__ import annotations

from functools import partial

from napari_psr_sci.datasets.examples import DOWNLOADS, example_path
from napari_psr_sci.plugin.layer_data import LayerData
from napari_psr_sci.plugin.reader import read


def load(name: str) -> list[LayerData]:
    path = example_path(name)
    layers = read(str(path))
    if name in DOWNLOADS:
        for _, options, _ in layers:
            options["metadata"]["credit"] = DOWNLOADS[name].credit
        layers[-1][1]["name"] = name
    return layers


chart, cells, stain, toys, fern, dyes = (
    partial(load, name) for name in ("chart", "cells", "stain", "toys", "fern", "dyes")
)
