"""A model folder of the paper's family."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
import torch
from safetensors.torch import load_file
from torch import Tensor

from napari_psr_sci import io
from napari_psr_sci.errors import InputError
from napari_psr_sci.models.installed import read_card
from napari_psr_sci.models.paper.dauhst import DAUHST
from napari_psr_sci.models.paper.hourglass import SIDE
from napari_psr_sci.models.paper.mst import MST
from napari_psr_sci.models.paper.urse import PaperURSe
from napari_psr_sci.models.store import cached_until_rewritten
from napari_psr_sci.physics.device import conv_layout

if TYPE_CHECKING:
    from napari_psr_sci.models.paper.refiner import LatentRefiner

_GUIDANCE_VALUES = 18e6
"""Held at once in a guided step on a whole tile, for each channel of the VAE's first level."""


def blank(config: Mapping[str, Any], name: str) -> Any:
    """One of the `NETWORKS`, with shapes but no weights."""
    stated = dict(config.get(name, {}))
    if name == "refiner":
        # diffusers takes seconds to import, and the predictor does without it.
        from napari_psr_sci.models.paper.refiner import LatentRefiner

        design: Any = LatentRefiner
    else:
        design = {"mst": MST, "dauhst": DAUHST, "urse": PaperURSe}[stated.pop("design", name)]
    with torch.device("meta"):
        return design(**stated)


@dataclass(frozen=True, eq=False)
class Paper:
    """Each network is read when it is first needed. Only the refiner takes `dtype`."""

    folder: Path
    config: dict[str, Any]
    device: torch.device
    dtype: torch.dtype

    @cached_property
    def predictor(self) -> MST | DAUHST:
        return self._read("predictor", torch.float32)

    @cached_property
    def urse(self) -> PaperURSe:
        return self._read("urse", torch.float32)

    @cached_property
    def refiner(self) -> LatentRefiner:
        return self._read("refiner", self.dtype)

    def check_can_refine(self, height: int, width: int) -> None:
        """Out of main memory, the system would kill napari without a word."""
        if waiting := self.config.get("untrained"):
            raise InputError(
                f"{self.folder.name} cannot refine until psr-sci train has trained its "
                f"{' and '.join(waiting)}. With steps 0 it only predicts."
            )
        share = min(height, SIDE) * min(width, SIDE) / SIDE**2
        values = _GUIDANCE_VALUES * share * self.config["refiner"]["vae"]["block_out_channels"][0]
        if "refiner" not in vars(self):
            values += sum(each.numel() for each in blank(self.config, "refiner").parameters())
        needed, free = values * self.dtype.itemsize, psutil.virtual_memory().available
        if self.device.type != "cuda" and needed > free:
            raise InputError(
                f"Not enough memory: {self.folder.name} needs about {needed / 1e9:.1f} GB and "
                f"{free / 1e9:.1f} GB is free. Reconstruct a smaller region, or set steps to 0."
            )

    def _read(self, name: str, dtype: torch.dtype) -> Any:
        path = self.folder / f"{name}.safetensors"
        with io.reading(path):
            network = blank(self.config, name)
            weights = {key: _placed(w, self.device, dtype) for key, w in load_file(path).items()}
            network.load_state_dict(weights, assign=True)
        return network.requires_grad_(False).eval()


@cached_until_rewritten
def load_paper(device: torch.device, dtype: torch.dtype, folder: Path) -> Paper:
    return Paper(folder, read_card(folder).config, device, dtype)


def _placed(weight: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    layout = conv_layout(device) if weight.ndim == 4 else torch.contiguous_format
    return weight.to(device, dtype, memory_format=layout)
