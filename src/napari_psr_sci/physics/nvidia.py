"""Why torch cannot use an NVIDIA card, and the command that mends it."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

import torch

_TESTED = "2.13.0"


@dataclass(frozen=True)
class Card:
    name: str
    capability: float


def unseen() -> str | None:
    """For when torch finds no GPU: the reason, if there is an NVIDIA driver all the same."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return None
    if not (card := first_card()):
        return "The NVIDIA driver reports no card. If there is one, update the driver and restart."
    if torch.version.cuda:
        return f"torch's CUDA {torch.version.cuda} cannot start on the {card.name}. {cure()}"
    return f"The {card.name} is unused, because this torch was built without CUDA. {cure()}"


def cure() -> str:
    """CUDA 12.6 serves the cards from Maxwell to Hopper, on old drivers too. Later ones need 13."""
    card = first_card()
    if card and card.capability < 5:
        return "The card is too old for torch."
    cuda = card and ("12.6" if card.capability < 10 else "13.0")
    if not cuda or cuda == torch.version.cuda:
        return "Update the NVIDIA driver, and restart."
    own = torch.__version__.partition("+")[0]
    # These releases are published for both.
    release = own if own.split(".")[:2] in [["2", str(n)] for n in range(9, 15)] else _TESTED
    build = "cu" + cuda.replace(".", "")
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return (
        f"To mend that, close napari and run:\n{python} -m pip install torch=={release}+{build} "
        f"--index-url https://download.pytorch.org/whl/{build}"
    )


@cache
def first_card() -> Card | None:
    """As the driver's own tool reports it, whatever torch was built for."""
    try:
        listed = subprocess.check_output(
            ["nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader"],
            text=True,
            stderr=subprocess.DEVNULL,
            timeout=20,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        name, _, capability = listed.partition("\n")[0].rpartition(",")
        return Card(name, float(capability))
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
