"""A part of a scene."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Region:
    """The scene's pixels ``[top:bottom, left:right]``."""

    top: int
    left: int
    bottom: int
    right: int
