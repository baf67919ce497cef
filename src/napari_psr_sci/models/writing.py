"""Writing a model folder of any family: ``config.json``, and one safetensors file a network."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from torch import Tensor

from napari_psr_sci import io


def write_folder(
    folder: Path, config: Mapping[str, Any], weights: Mapping[str, Mapping[str, Tensor]]
) -> None:
    """The weights keep their precision. The config comes last, and makes the folder a model."""
    folder.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256()
    for name, tensors in weights.items():
        with io.atomic(folder / f"{name}.safetensors") as draft:
            # safetensors puts a private file in the draft's place. It gets the draft's mode back.
            draft.touch()
            mode = draft.stat().st_mode
            save_file({key: each.contiguous() for key, each in tensors.items()}, draft)
            draft.chmod(mode)
            with draft.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    with io.atomic(folder / "config.json") as draft:
        stated = {**config, "sha256": digest.hexdigest()[:12]}
        draft.write_text(json.dumps(stated, indent=2) + "\n", encoding="utf-8")
