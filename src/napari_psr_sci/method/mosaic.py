"""Joining the solutions of overlapping pieces of a scene, whether strips or tiles."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from napari_psr_sci.method.solution import Solution


@dataclass(frozen=True)
class Piece:
    rows: slice
    columns: slice
    shares: Callable[[int], Tensor]
    """Its share of each of its pixels, at a zoom. The shares of all pieces add up to 1."""


class Mosaic:
    """The solution of a whole scene, built up a piece at a time."""

    def __init__(self, height: int, width: int) -> None:
        self._height, self._width = height, width
        self._tensors: dict[str, Any] = {}

    @property
    def solution(self) -> Solution:
        return Solution(**self._tensors)

    def add(self, piece: Piece, solution: Solution) -> None:
        """Any padding below or to the right of the piece is dropped."""
        for name, part in solution.tensors().items():
            self._tensors[name] = self._added(self._tensors.get(name), piece, part, solution.cube)

    def cube_with(self, piece: Piece, cube: Tensor) -> Tensor:
        """The cube so far and one more piece, which is not kept."""
        return self._added(self.solution.cube.clone() if self._tensors else None, piece, cube, cube)

    def _added(self, whole: Tensor | None, piece: Piece, part: Tensor, cube: Tensor) -> Tensor:
        # A subspace image is twice the cube's size, and a residual is wider by the dispersion.
        zoom = part.shape[2] // cube.shape[2]
        span = part.shape[3] - zoom * cube.shape[3]
        if whole is None:
            whole = part.new_zeros(1, part.shape[1], zoom * self._height, zoom * self._width + span)
        rows = slice(zoom * piece.rows.start, zoom * piece.rows.stop)
        place = whole[..., rows, zoom * piece.columns.start : zoom * piece.columns.stop + span]
        place.addcmul_(part[..., : place.shape[2], : place.shape[3]], piece.shares(zoom).to(part))
        return whole
