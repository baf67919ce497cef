"""Reading other people's weight files, without running anything in them."""

from __future__ import annotations

import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch._weights_only_unpickler import get_globals_in_pkl
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from napari_psr_sci import io
from napari_psr_sci.errors import InputError

Weights: TypeAlias = dict[str, Tensor]


class _StandIn:
    """Takes the place of every class and function that a pickle names. It only holds data."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


class _DictStandIn:
    """For ``defaultdict``, ``AttributeDict`` and the like: torch fills only its own few dicts."""

    def __new__(cls, *_: object) -> Any:
        return OrderedDict()


class MismatchError(Exception):
    """The file holds other weights than it should."""


def read_weights(path: Path) -> Weights:
    """The tensors of a safetensors file, a state dict, a Lightning checkpoint or a whole module."""
    with io.reading(path):
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        zipped = zipfile.is_zipfile(path)
        try:
            named = get_unsafe_globals_in_checkpoint(path) if zipped else _globals_of_legacy(path)
            with safe_globals([(_stand_in(name), name) for name in named]):
                content = torch.load(path, "cpu", weights_only=True, mmap=zipped)
        except pickle.UnpicklingError:
            # torch's own message goes on to explain how to run the file's code.
            raise InputError(f"{path.name} is not a file of weights, and was not run.") from None
    if isinstance(content, Mapping):
        content = content.get("state_dict", content)
    return {key.removeprefix("module."): value for key, value in _tensors(content, "")}


def _globals_of_legacy(path: Path) -> list[str]:
    """Before torch 1.6, a file was three pickles of header, that of its content, and raw data."""
    with path.open("rb") as file:
        return [name for _ in range(4) for name in get_globals_in_pkl(file)]


def _stand_in(name: str) -> type:
    """torch keeps its allowed globals by class, so each name needs a class of its own."""
    return type("StandIn", (_DictStandIn if name.lower().endswith("dict") else _StandIn,), {})


def _tensors(content: Any, name: str) -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Tensor):
        yield name, content.detach()
    elif isinstance(content, Mapping):
        for key, value in content.items():
            yield from _tensors(value, f"{name}.{key}" if name else str(key))
    if isinstance(content, _StandIn | OrderedDict):
        for group in ("_parameters", "_buffers", "_modules"):
            yield from _tensors(vars(content).get(group), name)


def under(weights: Mapping[str, Tensor], prefix: str) -> Weights:
    return {key.removeprefix(prefix): w for key, w in weights.items() if key.startswith(prefix)}


def renamed(weights: Mapping[str, Tensor], rules: Sequence[tuple[str, str]]) -> Weights:
    """Every rule, a pattern and its replacement, is applied in turn."""

    def rename(key: str) -> str:
        for pattern, replacement in rules:
            key = re.sub(pattern, replacement, key)
        return key

    return {rename(key): weight for key, weight in weights.items()}


def count(weights: Mapping[str, Tensor], prefix: str) -> int:
    """The length of the list of layers whose names go on from `prefix` with a number."""
    return len({key.partition(".")[0] for key in under(weights, f"{prefix}.")})


def fitted(weights: Mapping[str, Tensor], network: nn.Module) -> Weights:
    """The weights, once they are known to be exactly the network's, and finite."""
    wanted = network.state_dict()
    if missing := wanted.keys() - weights.keys():
        raise MismatchError(f"it lacks {len(missing)} of the {len(wanted)} tensors")
    if extra := weights.keys() - wanted.keys():
        raise MismatchError(f"it has {len(extra)} tensors too many")
    for key, place in wanted.items():
        if weights[key].shape != place.shape:
            found, shape = tuple(weights[key].shape), tuple(place.shape)
            raise MismatchError(f"its tensor for {key} has shape {found}, not {shape}")
        if not weights[key].isfinite().all():
            raise MismatchError(f"its tensor for {key} holds NaN or infinite values")
    return dict(weights)
