"""The ``psr-sci`` command. Each subcommand imports what it needs when it runs, so help is quick."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from napari_psr_sci.cli import benchmarking, cubes, models, reconstruction, training
from napari_psr_sci.errors import explain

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
    import napari

    from napari_psr_sci.plugin.demo import open_demo

    open_demo(sample)
    napari.run()


for command in (
    reconstruction.reconstruct,
    reconstruction.calibrate,
    cubes.simulate,
    cubes.evaluate,
    cubes.convert,
    cubes.fill,
    training.train,
    training.adapt,
    benchmarking.benchmark,
):
    app.command()(command)
app.add_typer(models.app, name="models")


def main() -> None:
    """Run the command; a failure is one message and exit status 1."""
    try:
        app()
    except Exception as error:
        sys.exit(f"Error: {explain(error)}")
