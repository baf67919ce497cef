"""What training needs of a family of model: its phases, and how it is stored meanwhile."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor

from napari_psr_sci.training.batches import Batch
from napari_psr_sci.training.config import TrainConfig
from napari_psr_sci.training.loop import Clock
from napari_psr_sci.training.optimiser import Optimiser


@dataclass(frozen=True)
class Phase:
    """The training of one network."""

    optimiser: Optimiser
    loss: Callable[[Batch], Tensor]
    score: Callable[[Batch], Tensor]
    """In dB."""
    rate: Callable[[int], float]
    """The peak learning rate, for a number of processes."""
    capturable: bool
    """Whether a step can be captured in a CUDA graph."""


@dataclass(frozen=True)
class ModelState:
    """A model in training, in full precision."""

    config: dict[str, Any]
    tensors: dict[str, Tensor]


class TrainingTask(ABC):
    minutes: ClassVar[dict[str, float]]
    """Its phases in order, and how they share ten minutes by default."""
    ideal: ClassVar[bool]
    """Whether its captures are clean, and all through one mask."""

    @abstractmethod
    def __init__(self, config: TrainConfig, name: str, resumed: ModelState | None) -> None: ...

    @staticmethod
    @abstractmethod
    def sized(config: TrainConfig, device: torch.device) -> TrainConfig:
        """With any batch size and scene count that it leaves open, to suit the device."""

    @abstractmethod
    def begin(self, name: str, clock: Clock, device: torch.device, dtype: torch.dtype) -> Phase: ...

    @abstractmethod
    def keep(self, name: str, weights: Mapping[str, Tensor]) -> None:
        """Take the optimiser's float32 weights into the model."""

    @abstractmethod
    def end(self, name: str, validation: list[Batch]) -> None: ...

    @abstractmethod
    def state(self) -> ModelState: ...

    @abstractmethod
    def write(self, folder: Path, notes: Mapping[str, Any]) -> None: ...
