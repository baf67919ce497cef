"""The subcommands that install and list models."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from napari_psr_sci.cli import options as shared
from napari_psr_sci.errors import InputError

app = typer.Typer(help="Install the paper's models, and list all.", no_args_is_help=True)


@app.command("import")
def import_model(
    folders: Annotated[
        list[Path] | None,
        Argument(
            metavar="[FOLDER]...", help="Where to look for the files, by their published names."
        ),
    ] = None,
    predictor: Annotated[Path | None, Option(help="mst_l.pth or dauhst_3stg.pth.")] = None,
    urse: Annotated[Path | None, Option(help="The authors' model_SeVAE_….pt.")] = None,
    vae: Annotated[Path | None, Option(help="The authors' vae_sample….pt.")] = None,
    controlnet: Annotated[Path | None, Option(help="The authors' controlnet_sample….pt.")] = None,
    stable_diffusion: Annotated[
        Path | None, Option(help="Version 2.1-base, as one file or a diffusers folder.")
    ] = None,
    mask: Annotated[
        str | None,
        Option(metavar="FILE", help="The mask they were trained for. Default: the benchmark's."),
    ] = None,
    for_training: Annotated[
        bool, Option("--for-training", help="Do without the authors' three files, to train anew.")
    ] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The folder to write. Default: install it.")
    ] = None,
) -> None:
    """Turn the files of the published PSR-SCI into a model."""
    from napari_psr_sci import io
    from napari_psr_sci.models.paper import importing
    from napari_psr_sci.models.trained_mask import TrainedMask

    given = dict(
        zip(importing.PARTS, (predictor, urse, vae, controlnet, stable_diffusion), strict=True)
    )
    files = importing.locate(given, folders or [], for_training)
    trained_for = TrainedMask.benchmark()
    if mask:
        trained_for = TrainedMask.of(io.locate(mask)[0].name, io.read_instrument(mask).mask)
    written = shared.with_progress_bar(importing.convert(files, trained_for, output))
    option = "--start" if for_training else "--model"
    typer.echo(f"Wrote {written}\nUse it with {option} {output or written.name}")


@app.command("list")
def list_models(
    mask: Annotated[
        str | None, Option(metavar="FILE", help="Your mask or profile, to check each against.")
    ] = None,
) -> None:
    """Show the installed models, and the mask that each was trained for."""
    from napari_psr_sci import io
    from napari_psr_sci.models import installed
    from napari_psr_sci.models.families import find_model

    masks = [io.read_instrument(mask).mask] if mask else []
    typer.echo(f"{'built-in':<16}  {'the default':<24}  any mask")
    for folder in installed.installed():
        try:
            model = find_model(str(folder))
        except InputError as error:
            typer.echo(f"{folder.name:<16}  {error}")
            continue
        card = model.card
        remark = f"trained for {card.mask.name}" if card.mask else "any mask"
        remark = card.warning(*masks) or remark
        if card.config.get("untrained"):
            remark += "; awaits psr-sci train"
        typer.echo(f"{folder.name:<16}  {model.design:<24}  {remark}")
    typer.echo(f"Models are installed in {installed.home()}")
