"""The networks of the built-in design, and the model folders that hold them."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import torch
from safetensors.torch import load
from torch import Tensor, nn

from napari_psr_sci import io
from napari_psr_sci.models.builtin.predictor import Predictor, QuickPredictor
from napari_psr_sci.models.builtin.refiner import Refiner, untrained_refiner
from napari_psr_sci.models.builtin.urse import URSe
from napari_psr_sci.models.installed import FORMAT, FORMAT_VERSION, NETWORKS, read_card
from napari_psr_sci.models.writing import write_folder
from napari_psr_sci.physics.device import conv_layout

T = TypeVar("T")
Loader: TypeAlias = Callable[[torch.device, torch.dtype, Path], T]


@dataclass(frozen=True)
class Model:
    """The networks, ready to run on `device`."""

    name: str
    digest: str
    """The start of the weights' SHA-256, which tells two trainings of one name apart."""
    device: torch.device
    predictor: Predictor
    urse: URSe
    refiner: Refiner
    quick: QuickPredictor | None = None
    """Without one, the `fast` preset stops the predictor halfway."""

    @property
    def networks(self) -> nn.ModuleDict:
        return nn.ModuleDict({k: v for k, v in vars(self).items() if isinstance(v, nn.Module)})

    def predicting(self, quickly: bool, fully: bool = False) -> tuple[Predictor, int]:
        """The network to predict with, and how many of its stages to run."""
        network = self.quick if quickly and self.quick else self.predictor
        if quickly and not self.quick:
            return network, network.halfway
        return network, len(network.codes) if fully else network.usual


def cached_until_rewritten(load: Loader[T]) -> Loader[T]:
    """Keep the last two models that a function loads, for as long as their files do not change."""

    @lru_cache(maxsize=2)
    def cached(device: torch.device, dtype: torch.dtype, folder: Path, _: tuple[int, ...]) -> T:
        return load(device, dtype, folder)

    return lambda device, dtype, folder: cached(
        device, dtype, folder, tuple(file.stat().st_mtime_ns for file in folder.glob("*.*"))
    )


def load_model(
    device: torch.device, dtype: torch.dtype, folder: io.PathLike | None = None
) -> Model:
    """A model to share and not to change. Only its large networks take `dtype`."""
    return _load(device, dtype, read_card(folder).folder)


def read_model(folder: io.PathLike | None) -> Model:
    """A folder's model, or the built-in one, in float32 on the CPU."""
    card = read_card(folder)
    with io.reading(card.folder):
        names = NETWORKS + ("quick",) * ("quick" in card.config)
        files = {name: (card.folder / f"{name}.safetensors").read_bytes() for name in names}
        weights = {
            f"{n}.{key}": value for n, file in files.items() for key, value in load(file).items()
        }
        digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:12]
        return replace(assemble(card.config, weights), digest=digest)


def assemble(stated: Mapping[str, Any], weights: Mapping[str, Tensor]) -> Model:
    """The model of a `config` and its `tensors`."""
    # Building on the meta device would import torch's compiler, which takes a second.
    with torch.random.fork_rng(devices=[]):
        networks = Predictor(**stated["predictor"]), URSe(), Refiner(**stated["refiner"])
        quick = QuickPredictor(**stated["quick"]) if "quick" in stated else None
    model = Model(str(stated["name"]), "", torch.device("cpu"), *networks, quick)
    fresh = model.networks.state_dict()
    if stated["version"] < 4:
        # Such a model treats all instruments alike, as rig codes of zero do.
        weights = {key: fresh[key] for key in fresh if key.endswith(".rig_codes")} | dict(weights)
    own = {key: weights[key].float() for key in fresh}
    model.networks.load_state_dict(own, assign=True)
    return model


def untrained(widths: Sequence[int]) -> Model:
    predictor = Predictor(12, widths, usual=8, early=4, tail=1)
    return Model("untrained", "", torch.device("cpu"), predictor, URSe(), untrained_refiner())


def untrained_quick() -> QuickPredictor:
    return QuickPredictor(5, (32, 48, 64, 96), early=2)


def copied(model: Model, device: torch.device) -> Model:
    """A frozen copy on a device."""
    model = replace(copy.deepcopy(model), device=device)
    model.networks.requires_grad_(False).eval()
    model.networks.to(device, memory_format=conv_layout(device))  # type: ignore[call-overload]
    return model


def config(model: Model) -> dict[str, Any]:
    shapes = {
        name: each.config()
        for name, each in model.networks.items()
        if isinstance(each, Predictor | Refiner)
    }
    return {"format": FORMAT, "version": FORMAT_VERSION, "name": model.name, **shapes}


def tensors(model: Model) -> dict[str, Tensor]:
    return {key: value.contiguous() for key, value in model.networks.state_dict().items()}


def save_model(model: Model, folder: Path, notes: Mapping[str, Any]) -> None:
    """Write a model in half precision. `notes` go into its config."""
    weights = {
        name: {key: value.half() for key, value in network.state_dict().items()}
        for name, network in model.networks.items()
    }
    write_folder(folder, {**config(model), **notes}, weights)


@cached_until_rewritten
def _load(device: torch.device, dtype: torch.dtype, folder: Path) -> Model:
    model = copied(read_model(folder), device)
    model.predictor.lower(dtype)
    model.refiner.unet.to(dtype)
    return model
