"""One array of a file, and the role that its name and shape allow."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.geometry import MIN_BANDS

Role: TypeAlias = Literal["snapshot", "mask", "cube"]

_KEYS: dict[Role, tuple[str, ...]] = {
    "snapshot": ("meas_real", "meas", "simulation_test", "measurement", "snapshot"),
    "mask": ("mask", "mask_3d_shift", "mask_3d"),
    "cube": ("img", "img_expand", "data_slice", "hsi", "orig", "res", "pred", "truth", "cube"),
}
_DIMENSIONS: dict[Role, tuple[int, ...]] = {"snapshot": (2, 3), "mask": (2, 3), "cube": (3, 4)}


@dataclass(frozen=True)
class Entry:
    """An array that is not loaded yet.

    Parameters
    ----------
    name : str
        Its name in the file, with the structs around it.
    shape : tuple of int
        As it is stored.
    load : callable
        Reads it.

    Examples
    --------
    >>> import numpy as np
    >>> entry = Entry("run.Meas", (1, 64, 118), lambda: np.ones((1, 64, 118)))
    >>> entry.role, entry.sides
    ('snapshot', (64, 118))
    """

    name: str
    shape: tuple[int, ...]
    load: Callable[[], Array]

    @property
    def key(self) -> str:
        """The name without the structs around it, in lower case."""
        return self.name.rpartition(".")[2].lower()

    @property
    def sides(self) -> tuple[int, ...]:
        return tuple(side for side in self.shape if side != 1)

    @property
    def role(self) -> Role | None:
        """The role that its name gives it, if its shape allows that."""
        return next(
            (role for role, keys in _KEYS.items() if self.key in keys and self.fits(role)), None
        )

    @property
    def plane(self) -> tuple[int, ...] | None:
        """Its height and width, if it is one grey or colour image."""
        return self.sides[:2] if len(self.sides) == 2 or self.sides[2:] == (3,) else None

    def fits(self, role: Role) -> bool:
        sides = self.sides
        if len(sides) not in _DIMENSIONS[role] or min(sides) < 2:
            return False
        if role == "cube":
            return min(sides[-3:]) > 4
        return sorted(sides)[-2] >= MIN_BANDS
