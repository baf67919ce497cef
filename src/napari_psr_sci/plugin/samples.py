"""File > Open Sample."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.datasets.examples import DOWNLOADS, example_path
from napari_psr_sci.datasets.rig import DrawnRig
from napari_psr_sci.datasets.synthetic import colour_chart
from napari_psr_sci.plugin.layer_data import LayerData, image
from napari_psr_sci.plugin.reader import read


def load(name: str) -> list[LayerData]:
    path = example_path(name)
    layers = read(str(path))
    if name in DOWNLOADS:
        for _, options, _ in layers:
            options["metadata"]["credit"] = DOWNLOADS[name].credit
        layers[-1][1]["name"] = name
    return layers


def rig() -> list[LayerData]:
    """What a home-built camera records of the colour chart."""
    return frame_layers(DrawnRig().record(colour_chart()))


def frame_layers(frames: Mapping[str, Array]) -> list[LayerData]:
    """A rig's frames, of which the last is shown."""
    last = list(frames)[-1]
    return [image(frame, name, "snapshot", visible=name == last) for name, frame in frames.items()]


chart, cells, stain, toys, fern, dyes = (
    partial(load, name) for name in ("chart", "cells", "stain", "toys", "fern", "dyes")
)
