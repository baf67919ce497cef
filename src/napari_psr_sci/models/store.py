"""Model folders: a versioned ``config.json`` and one safetensors file a network."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from safetensors.torch import load

from napari_psr_sci.errors import InputError
from napari_psr_sci.models.predictor import ErrorScale, Predictor
from napari_psr_sci.models.refiner import Refiner
from napari_psr_sci.models.urse import URSe

BUILTIN = Path(__file__).parent / "builtin"
FORMAT_VERSION = 1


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


@lru_cache(maxsize=2)
def load_model(device: torch.device, dtype: torch.dtype, folder: Path = BUILTIN) -> Model:
    """Load a model folder. Only the U-Nets take `dtype`; all else stays float32."""
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    if config["version"] > FORMAT_VERSION:
        raise InputError(f"The model in {folder} needs a newer release of napari-psr-sci.")
    with torch.device("meta"):
        predictor, urse = Predictor(**config["predictor"]), URSe()
        refiner = Refiner(**config["refiner"])
    predictor.error_scale = ErrorScale(**config["error_scale"])
    digest = hashlib.sha256()
    for name, network in {"predictor": predictor, "urse": urse, "refiner": refiner}.items():
        weights = (folder / f"{name}.safetensors").read_bytes()
        digest.update(weights)
        network.load_state_dict(load(weights), assign=True)
        network.requires_grad_(False).eval()
        network.to(device, torch.float32, memory_format=torch.channels_last)  # type: ignore[call-overload]
    predictor.unet.to(dtype)
    refiner.unet.to(dtype)
    return Model(config["name"], digest.hexdigest()[:12], device, predictor, urse, refiner)
