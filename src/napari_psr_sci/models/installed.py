"""The user's own models. Listing them needs no torch."""

from __future__ import annotations

from itertools import count
from pathlib import Path

import platformdirs


def home() -> Path:
    return platformdirs.user_data_path("napari-psr-sci", appauthor=False) / "models"


def installed() -> list[Path]:
    return sorted(path.parent for path in home().glob("*/config.json"))


def unused_folder(stem: str) -> Path:
    return next(path for n in count(1) if not (path := home() / f"{stem}-{n}").exists())
