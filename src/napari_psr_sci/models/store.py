"""Model folders: a versioned ``config.json`` and one safetensors file a network."""

from __future__ import annotations

import copy
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from napari_psr_sci import io
from napari_psr_sci.errors import InputError
from napari_psr_sci.models.predictor import Predictor
from napari_psr_sci.models.refiner import Refiner
from napari_psr_sci.models.urse import URSe

BUILTIN = Path(__file__).parent / "builtin"
FORMAT, FORMAT_VERSION = "psr-sci-model", 1
_NETWORKS = ("predictor", "urse", "refiner")


@dataclass(frozen=True)
class Model:
    """The three networks, ready to run on `device`."""

    name: str
    digest: str
    """The start of the weights' SHA-256, which tells two trainings of one name apart."""
    device: torch.device
    predictor: Predictor
    urse: URSe
    refiner: Refiner

    @property
    def networks(self) -> nn.ModuleDict:
        return nn.ModuleDict({name: getattr(self, name) for name in _NETWORKS})


def load_model(
    device: torch.device, dtype: torch.dtype, folder: io.PathLike | None = None
) -> Model:
    """A model to share and not to change. Only the U-Nets take `dtype`; all else is float32."""
    path = _located(folder)
    return _cached(device, dtype, path, tuple(file.stat().st_mtime_ns for file in path.glob("*.*")))


def read_model(folder: io.PathLike | None) -> Model:
    """A folder's model, or the built-in one, in float32 on the CPU."""
    path = _located(folder)
    with io.reading(path):
        stated = json.loads((path / "config.json").read_text(encoding="utf-8-sig"))
        if stated.get("format") != FORMAT:
            raise InputError(f"{path} is not a model folder of napari-psr-sci.")
        if stated["version"] > FORMAT_VERSION:
            raise InputError(f"The model in {path} needs a newer release of napari-psr-sci.")
        files = {name: (path / f"{name}.safetensors").read_bytes() for name in _NETWORKS}
        weights = {
            f"{n}.{key}": value for n, file in files.items() for key, value in load(file).items()
        }
        digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:12]
        return replace(assemble(stated, weights), digest=digest)


def assemble(stated: Mapping[str, Any], weights: Mapping[str, Tensor]) -> Model:
    """The model of a `config` and its `tensors`."""
    with torch.device("meta"):
        networks = Predictor(**stated["predictor"]), URSe(), Refiner(**stated["refiner"])
    model = Model(str(stated["name"]), "", torch.device("cpu"), *networks)
    own = {key: weights[key].float() for key in model.networks.state_dict()}
    model.networks.load_state_dict(own, assign=True)
    return model


def untrained(widths: Sequence[int]) -> Model:
    return Model(
        "untrained", "", torch.device("cpu"), Predictor(10, widths), URSe(), Refiner(widths)
    )


def copied(model: Model, device: torch.device) -> Model:
    """A frozen copy on a device."""
    model = replace(copy.deepcopy(model), device=device)
    model.networks.requires_grad_(False).eval()
    model.networks.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return model


def config(model: Model) -> dict[str, Any]:
    predictor = model.predictor
    return {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "name": model.name,
        "predictor": {
            "stages": len(predictor.codes),
            "widths": predictor.unet.widths,
            "interval": predictor.interval,
        },
        "refiner": {"widths": model.refiner.unet.widths},
    }


def tensors(model: Model) -> dict[str, Tensor]:
    return {key: value.contiguous() for key, value in model.networks.state_dict().items()}


def save_model(model: Model, folder: Path, notes: Mapping[str, Any]) -> None:
    """Write a model in half precision. `notes` go into its config."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, network in model.networks.items():
        with io.atomic(folder / f"{name}.safetensors") as draft:
            draft.write_bytes(
                save({k: v.half().contiguous() for k, v in network.state_dict().items()})
            )
    with io.atomic(folder / "config.json") as draft:
        draft.write_text(json.dumps({**config(model), **notes}, indent=2) + "\n", encoding="utf-8")


def _located(folder: io.PathLike | None) -> Path:
    path = BUILTIN if folder is None else Path(folder).expanduser().resolve()
    for name in ("config.json", *(f"{name}.safetensors" for name in _NETWORKS)):
        if not (path / name).is_file():
            raise InputError(f"{folder} is not a model folder: it has no {name}.")
    return path


@lru_cache(maxsize=2)
def _cached(device: torch.device, dtype: torch.dtype, folder: Path, _: tuple[int, ...]) -> Model:
    model = copied(read_model(folder), device)
    model.predictor.unet.to(dtype)
    model.refiner.unet.to(dtype)
    return model
