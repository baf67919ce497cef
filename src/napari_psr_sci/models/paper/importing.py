"""Turning the authors' files into a model folder."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import torch

from napari_psr_sci import io
from napari_psr_sci.errors import InputError
from napari_psr_sci.models import installed
from napari_psr_sci.models.paper import folder as paper_folder
from napari_psr_sci.models.paper import names, stable_diffusion
from napari_psr_sci.models.paper.checkpoints import MismatchError, Weights, fitted, read_weights
from napari_psr_sci.models.paper.urse import PaperURSe
from napari_psr_sci.models.trained_mask import TrainedMask
from napari_psr_sci.models.writing import write_folder
from napari_psr_sci.progress import Job, Progress

_AUTHORS = "the weights linked from https://github.com/SMARK2022/PSR-SCI"


@dataclass(frozen=True)
class _Part:
    title: str
    patterns: tuple[str, ...]
    """The published file names, in lower case."""
    source: str


PARTS = {
    "predictor": _Part(
        "a predictor",
        ("mst_[sml].pth", "dauhst_*stg.pth"),
        "mst_l.pth or dauhst_3stg.pth, of the simulation models linked from "
        "https://github.com/caiyuanhao1998/MST",
    ),
    "urse": _Part("the authors' URSe", ("model_sevae*.pt",), f"model_SeVAE_….pt, of {_AUTHORS}"),
    "vae": _Part("the authors' VAE", ("vae_sample*.pt",), f"vae_sample0012000.pt, of {_AUTHORS}"),
    "controlnet": _Part(
        "the authors' ControlNet",
        ("controlnet_sample*.pt",),
        f"controlnet_sample0160000.pt, of {_AUTHORS}",
    ),
    "stable_diffusion": _Part(
        "Stable Diffusion 2.1-base",
        ("v2-1_512-ema-pruned.ckpt", "v2-1_512-ema-pruned.safetensors", "model_index.json"),
        "v2-1_512-ema-pruned.ckpt or .safetensors, or a diffusers folder of that model with its "
        "unet, vae and text_encoder",
    ),
}
_TRAINABLE = ("urse", "vae", "controlnet")


def locate(
    given: Mapping[str, Path | None], folders: Sequence[Path], for_training: bool
) -> dict[str, Path]:
    """Each part's file: the one given, or else the one of its published name under `folders`."""
    around = [
        Path(parent, name)
        for folder in folders
        for parent, _, files in os.walk(io.locate(folder)[0])
        for name in sorted(files)
    ]
    found, faults = {}, []
    for name, part in PARTS.items():
        option = f"--{name.replace('_', '-')}"
        if (path := given.get(name)) is not None:
            if not path.exists():
                faults.append(f"{option}: there is no {path}. It is {part.source}.")
            found[name] = path
            continue
        matches = [p for each in part.patterns for p in around if fnmatch(p.name.lower(), each)]
        # A download of Stable Diffusion holds the same weights in several forms.
        if len(matches) > 1 and name != "stable_diffusion":
            faults.append(f"{option}: choose one of {', '.join(map(str, matches))}.")
        elif matches:
            found[name] = matches[0].parent if matches[0].suffix == ".json" else matches[0]
        elif not (for_training and name in _TRAINABLE):
            faults.append(f"{option}: {part.title} is missing. It is {part.source}.")
    if faults:
        raise InputError("\n".join(["Nothing was imported.", *faults]))
    return found


def convert(files: Mapping[str, Path], mask: TrainedMask, output: Path | None) -> Job[Path]:
    """Check every file, then write the model, by default among the installed ones.

    A URSe or ControlNet that `files` lacks is left to be trained, and the VAE is then the base's.
    """
    if output:
        io.check_empty(output)
    config: dict[str, Any] = {}
    yield Progress(0.0, "Reading the predictor and URSe")
    with _blaming(files, "predictor") as path:
        config["predictor"], predictor = names.predictor(read_weights(path))
        fitted(predictor, paper_folder.blank(config, "predictor"))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        urse: Weights = PaperURSe().state_dict()
    if "urse" in files:
        with _blaming(files, "urse") as path:
            urse = fitted(names.urse(read_weights(path)), paper_folder.blank(config, "urse"))

    yield Progress(0.05, "Reading Stable Diffusion")
    with _blaming(files, "stable_diffusion") as path:
        base = stable_diffusion.read(path)
        config["refiner"] = stable_diffusion.configs(base.unet, base.vae)
        blank = paper_folder.blank(config, "refiner")
        parts = {"unet": fitted(base.unet, blank.unet), "vae": fitted(base.vae, blank.vae)}
        if base.prompt.shape != blank.prompt.shape:
            raise MismatchError("its text encoder does not fit its UNet")
    yield Progress(0.4, "Reading the VAE and the ControlNet")
    renamers = {"vae": stable_diffusion.vae_of, "controlnet": stable_diffusion.controlnet_of}
    for name, renamed in renamers.items():
        if name in files:
            with _blaming(files, name) as path:
                parts[name] = fitted(renamed(read_weights(path)), getattr(blank, name))
    if "controlnet" not in files:
        parts["controlnet"] = stable_diffusion.fresh_controlnet(base.unet, blank.controlnet)

    variant = {"mst": "psr-sci-t", "dauhst": "psr-sci-d"}[config["predictor"]["design"]]
    output = output or installed.unused_folder(variant)
    config = {
        "format": installed.FORMAT,
        "version": installed.FORMAT_VERSION,
        "family": installed.PAPER,
        "name": output.resolve().name,
        "mask": mask.stated(),
        "untrained": [name for name in ("urse", "controlnet") if name not in files],
        "imported": {name: path.resolve().name for name, path in files.items()},
        **config,
    }
    yield Progress(0.6, f"Writing {output}")
    refiner = {f"{name}.{key}": w for name, part in parts.items() for key, w in part.items()}
    refiner["prompt"] = base.prompt
    write_folder(output, config, {"predictor": predictor, "urse": urse, "refiner": refiner})
    return output


@contextmanager
def _blaming(files: Mapping[str, Path], name: str) -> Iterator[Path]:
    """Say which file is at fault, and where the right one is."""
    path, part = files[name], PARTS[name]
    try:
        yield path
    except InputError as error:
        raise InputError(f"{error} You need {part.source}.") from error
    except (MismatchError, LookupError, AttributeError, ValueError) as error:
        cause = error if isinstance(error, MismatchError) else "its tensors are another network's"
        raise InputError(f"{path} is not {part.title}: {cause}. You need {part.source}.") from error
