"""One capture, flipped and moved against the networks' grid of pixels.

The networks err a little differently in each view, so the mean of their cubes is the better.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from napari_psr_sci.method.problem import SIDE_MULTIPLE, Problem


@dataclass(frozen=True)
class View:
    flipped: bool = False
    """Upside down. Left to right would reverse the spectra."""
    down: int = 0
    right: int = 0

    def of(self, problem: Problem) -> Problem:
        """The rows that it gains mirror their neighbours."""
        if self == View():
            return problem
        height = problem.size[0]
        rows = np.arange(height)[:: -1 if self.flipped else 1]
        rows = np.pad(rows, (self.down, -(height + self.down) % SIDE_MULTIPLE), "symmetric")
        index = torch.tensor(rows.copy(), device=problem.planes.device)
        return problem.rearranged(index, (self.right, -self.right % SIDE_MULTIPLE))

    def undo(self, problem: Problem, image: Tensor) -> Tensor:
        """Take an image of this view of the problem back to the problem's own pixels."""
        if self == View():
            return image
        (height, width), last = problem.planes.shape[2:], problem.size[0] - 1
        rows = torch.arange(height, device=image.device).clamp(max=last)
        rows = self.down + (last - rows if self.flipped else rows)
        return image[..., self.right : self.right + width].index_select(-2, rows)


VIEWS = View(), View(True, 1, 1), View(False, 7, 2), View(True, 10, 7)
"""They hold every phase of a 2 x 2 grid. More views gain next to nothing."""
