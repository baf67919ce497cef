"""What a family of models provides to reconstruct with."""

from __future__ import annotations

from abc import ABC, abstractmethod

from torch import Generator, Tensor

from napari_psr_sci.method.problem import BandMap, Problem
from napari_psr_sci.method.solution import Solution
from napari_psr_sci.method.subspace import Subspace
from napari_psr_sci.progress import Job
from napari_psr_sci.settings import Preset


class Solver(ABC):
    """A model, set up for one capture. `given` is a cube to take the prediction's place."""

    preset: Preset
    digest: str
    """The start of the weights' SHA-256."""

    @abstractmethod
    def predict(self, problem: Problem, given: Tensor | None) -> Job[Solution]:
        """The cube that diffusion starts from."""

    @abstractmethod
    def embed(self, problem: Problem, prediction: Solution, high: Tensor) -> Subspace:
        """The space that diffusion runs in, around a prediction with these high frequencies."""

    @abstractmethod
    def solve(self, problem: Problem, generator: Generator, given: Tensor | None) -> Job[Solution]:
        """Run `psr_sci` on the capture or a strip of it, in whatever pieces the networks need."""

    @abstractmethod
    def count_steps(self, problem: Problem) -> int:
        """The most that `solve` yields."""

    def trained_on(self, problem: Problem, generator: Generator) -> Job[tuple[Solver, BandMap]]:
        """A solver for this scene, and its light's spikes, if the preset has `training_steps`."""
        raise NotImplementedError
