"""The ``psr-sci`` command. Each subcommand imports what it needs when it runs, so help is quick."""

from __future__ import annotations

import atexit
import gc
import sys
import warnings
from typing import Annotated

import typer

from napari_psr_sci.cli import (
    analysing,
    benchmarking,
    cubes,
    doctor,
    models,
    reconstruction,
    training,
)
from napari_psr_sci.errors import explain
from napari_psr_sci.reconstruction import memory

app = typer.Typer(
    help="Spectral cubes from CASSI snapshots.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def demo(
    sample: Annotated[
        str, typer.Argument(help="chart, cells or stain; or toys or fern, to download.")
    ] = "chart",
) -> None:
    """Open napari with a sample loaded and the widgets docked."""
    from napari_psr_sci.plugin.demo import run_demo

    memory.own_process(False)
    run_demo(sample)


for command in (
    reconstruction.reconstruct,
    reconstruction.calibrate,
    cubes.simulate,
    cubes.evaluate,
    cubes.convert,
    cubes.fill,
    analysing.unmix,
    analysing.spectra,
    training.train,
    training.adapt,
    benchmarking.benchmark,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(models.app, name="models")


def main() -> None:
    """Run the command; a failure is one message and exit status 1."""
    memory.own_process()
    # Searching all of torch's objects for garbage would delay the exit by half a second.
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app()
    except Exception as error:
        sys.exit(f"Error: {explain(error)}")
