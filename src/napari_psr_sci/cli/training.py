"""The subcommands that make a model."""

from __future__ import annotations

import os
import signal
import threading
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from napari_psr_sci.cli import options as shared
from napari_psr_sci.errors import InputError

_Folder = Annotated[Path, Option("--output", "-o", help="The model folder to write.")]


def train(
    output: _Folder,
    cubes: Annotated[Path | None, Argument(help="A folder of cubes.")] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="A TOML file of more settings.")
    ] = None,
    network: Annotated[
        Literal["all", "predictor", "urse", "refiner", "quick", "vae", "joint", "controlnet"],
        Option(help="Which to train. The last three are of the paper's models."),
    ] = "all",
    minutes: Annotated[float | None, Option(min=0.001, help="In all. Default: 10.")] = None,
    start: Annotated[
        str | None, Option(metavar="MODEL", help="builtin (the default), scratch, or a model.")
    ] = None,
    mask: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A measured mask to train with. Repeatable.")
    ] = None,
    device: shared.Where = "auto",
) -> None:
    """Train the networks on a folder of cubes. The same command goes on after a kill."""
    if not (find_spec("accelerate") and find_spec("tensorboard")):
        raise InputError('Training needs two more packages: pip install "napari-psr-sci[train]"')
    from napari_psr_sci.training import run
    from napari_psr_sci.training.config import TrainConfig, read_config
    from napari_psr_sci.training.schedule import scheduled

    read = read_config(config) if config else TrainConfig()
    stated = replace(
        read, cubes=cubes or read.cubes, start=start or read.start, masks=tuple(mask or read.masks)
    )
    stated = scheduled(stated, minutes, None if network == "all" else network)
    first = os.environ.get("RANK", "0") == "0"
    report = shared.with_progress_bar(run.train(stated, output, device), shown=first)
    if first:
        typer.echo("\n".join([*report, f"Wrote {output}"]))


def adapt(
    output: _Folder,
    snapshots: Annotated[
        list[str] | None, Argument(metavar="[SNAPSHOT]...", help="Captures from the instrument.")
    ] = None,
    cubes: Annotated[
        Path | None, Option(metavar="FOLDER", help="True cubes like those that it will see.")
    ] = None,
    mask: shared.Mask = None,
    profile: shared.Profile = None,
    minutes: Annotated[float, Option(help="How long to learn.")] = 5.0,
    model: Annotated[str | None, Option(metavar="FOLDER", help="The model to start from.")] = None,
    bands: shared.Bands = None,
    step: shared.Step = None,
    shifts: shared.Shifts = None,
    direction: shared.Way = None,
    wavelengths: shared.Wavelengths = None,
    noise: shared.Noise = None,
    device: shared.Where = "auto",
) -> None:
    """Fine-tune the model to an instrument; it is kept only if better. Ctrl+C ends early."""
    from napari_psr_sci.api.adapting import adaptation
    from napari_psr_sci.reconstruction.inputs import Inputs
    from napari_psr_sci.settings import Overrides

    stop = threading.Event()

    def on_interrupt(*_: object) -> None:
        stop.set()
        signal.signal(signal.SIGINT, usual)

    inputs = Inputs(
        mask, profile, bands=bands, step=step, shifts=shared.numbers(shifts, "--shifts"),
        direction=direction, wavelengths=wavelengths,
        settings=Overrides(model=model, noise=noise, device=device),
    )  # fmt: skip
    job = adaptation(snapshots or [], cubes or [], inputs, output, minutes, stop.is_set)
    usual = signal.signal(signal.SIGINT, on_interrupt)
    try:
        typer.echo("\n".join(shared.with_progress_bar(job).report))
    finally:
        signal.signal(signal.SIGINT, usual)
