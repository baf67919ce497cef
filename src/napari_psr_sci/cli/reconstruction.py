"""The subcommands that start from a snapshot."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from napari_psr_sci.cli import options as shared
from napari_psr_sci.errors import InputError
from napari_psr_sci.reconstruction import warning_text

if TYPE_CHECKING:
    from napari_psr_sci.core.result import Reconstruction
    from napari_psr_sci.reconstruction.profiling import Profiled


def reconstruct(
    snapshots: Annotated[
        list[str],
        Argument(metavar="SNAPSHOT...", help="Files or folders; FILE::NAME picks an array."),
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="Ends in .ome.tif, .mat, .hdr or .npy; or is a folder.")
    ],
    mask: shared.Mask = None,
    profile: shared.Profile = None,
    quality: shared.Preset = None,
    model: Annotated[
        str | None, Option(metavar="FOLDER", help="A trained or adapted model, or gap-tv.")
    ] = None,
    refine: Annotated[
        str | None,
        Option(metavar="CUBE", help="Another method's cube, in place of the prediction."),
    ] = None,
    guide: Annotated[
        str | None,
        Option(metavar="IMAGE", help="A second camera's picture, or a folder of them by name."),
    ] = None,
    spectra: Annotated[
        str | None, Option(metavar="FILE", help="A CSV of the dyes' or the lamp's known spectra.")
    ] = None,
    device: shared.Where = "auto",
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    bands: shared.Bands = None,
    step: shared.Step = None,
    shifts: shared.Shifts = None,
    direction: shared.Way = None,
    wavelengths: shared.Wavelengths = None,
    dark: shared.Dark = None,
    flat: shared.Flat = None,
    noise: shared.Noise = None,
    black_level: Annotated[
        float | None, Option(help="In the snapshot's units. Default: estimated.")
    ] = None,
    calibrate: Annotated[bool | None, Option(help="Check and align the mask. Default: on.")] = None,
    steps: Annotated[int | None, Option(help="Diffusion steps.")] = None,
    guidance: Annotated[float | None, Option(help="Guidance scale, 0 to 2.")] = None,
    detail: Annotated[
        float | None, Option(help="Share of the generated detail to keep, 0 to 1.")
    ] = None,
    samples: Annotated[int | None, Option(help="Diffusion samples to average.")] = None,
    region: Annotated[
        str | None, Option(metavar="TOP,LEFT,BOTTOM,RIGHT", help="Only these pixels.")
    ] = None,
    reflectance: Annotated[
        bool, Option("--reflectance", help="Divide by the profile's white frame.")
    ] = False,
    transmittance: Annotated[
        bool, Option("--transmittance", help="The same, for light that passes through.")
    ] = False,
    kind: Annotated[
        Literal["ome.tif", "mat", "hdr", "npy"],
        Option("--format", help="For files written into a folder."),
    ] = "ome.tif",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A dask scheduler to share the files out.")
    ] = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Reconstruct the spectral cube of each snapshot."""
    from napari_psr_sci import io
    from napari_psr_sci.core.region import Region

    corners = shared.numbers(region, "--region")
    if corners is not None and len(corners) != 4:
        raise InputError("--region takes four numbers: top, left, bottom, right.")
    box = Region(*map(round, corners)) if corners else None
    single = len(snapshots) == 1 and not io.locate(snapshots[0])[0].is_dir()
    single = single and bool(output.suffix) and not output.is_dir()
    if single:
        inputs = [*snapshots, mask, profile, dark, flat, refine, guide, spectra]
        io.check_output(output, io.CUBE_SUFFIXES, inputs, overwrite)
    if scheduler and single:
        raise InputError("With --scheduler, the output is a folder.")

    with shared.importing():
        from napari_psr_sci.reconstruction import batch
        from napari_psr_sci.reconstruction.inputs import Inputs, ratio_of
        from napari_psr_sci.settings import Overrides

    settings = Overrides(
        quality=quality, steps=steps, guidance=guidance, detail=detail, samples=samples, seed=seed,
        noise=noise, black_level=black_level, calibrate=calibrate, device=device, model=model,
        spectra=spectra,
    )  # fmt: skip
    given = Inputs(
        mask, profile, refine, bands=bands, step=step, shifts=shared.numbers(shifts, "--shifts"),
        direction=direction, wavelengths=wavelengths, dark=dark, flat=flat, settings=settings,
        ratio=ratio_of(reflectance, transmittance), guide=guide,
    )  # fmt: skip
    if single:
        task = batch.Task(snapshots[0], output, given, box, in_batch=False)
        _tell(shared.with_progress_bar(task.carry_out()), output)
        return
    options = batch.BatchOptions(given, box, f".{kind}", overwrite, scheduler)
    summary = shared.with_progress_bar(batch.run(snapshots, output, options))
    for line in warning_text.under_names(summary.warnings):
        typer.echo(line, err=True)
    typer.echo("\n".join(summary.lines()))
    if summary.stopped or summary.failed:
        raise InputError(summary.stopped or f"{len(summary.failed)} of the snapshots failed.")


def calibrate(
    output: Annotated[
        Path, Option("--output", "-o", help="The profile to write; ends in .psrsci.")
    ],
    snapshots: Annotated[
        list[str] | None,
        Argument(metavar="[SNAPSHOT...]", help="Well-lit snapshots, each of another scene."),
    ] = None,
    lines: Annotated[
        list[str] | None,
        Option(
            "--line", metavar="NM=FILE", help="The mask under one wavelength. Give two or more."
        ),
    ] = None,
    white: Annotated[
        str | None, Option(metavar="FILE", help="A frame of a white tile or an empty slide.")
    ] = None,
    guide: Annotated[
        str | None,
        Option(metavar="IMAGE", help="A second camera's picture of the first snapshot's scene."),
    ] = None,
    disperser: Annotated[
        Literal["prism", "grating"] | None, Option(help="Default: whichever the lines support.")
    ] = None,
    pixel_size: Annotated[
        float | None, Option(metavar="UM", help="In µm. Default: what the files say.")
    ] = None,
    mask: shared.Mask = None,
    bands: shared.Bands = None,
    step: shared.Step = None,
    shifts: shared.Shifts = None,
    direction: shared.Way = None,
    wavelengths: shared.Wavelengths = None,
    dark: shared.Dark = None,
    flat: shared.Flat = None,
    quality: shared.Preset = None,
    noise: shared.Noise = None,
    device: shared.Where = "auto",
    overwrite: shared.Overwrite = False,
) -> None:
    """Work out an instrument and save it as a profile.

    Give whole frames of the mask under two or more lines, or a snapshot and its mask.
    """
    with shared.importing():
        from napari_psr_sci import io
        from napari_psr_sci.reconstruction.inputs import Inputs
        from napari_psr_sci.reconstruction.profiling import Recordings, make_profile
        from napari_psr_sci.settings import Overrides

    inputs = Inputs(
        mask, bands=bands, step=step, shifts=shared.numbers(shifts, "--shifts"),
        direction=direction, wavelengths=wavelengths, dark=dark, flat=flat,
        settings=Overrides(quality=quality, noise=noise, device=device), guide=guide,
    )  # fmt: skip
    size = None if pixel_size is None else (pixel_size, pixel_size)
    recordings = Recordings(snapshots or (), list(map(_line, lines or ())), white, disperser, size)
    io.check_output(output, (io.PROFILE_SUFFIX,), [*recordings.files, *inputs.files], overwrite)
    made = shared.with_progress_bar(make_profile(recordings, inputs))
    io.write_profile(output, made.instrument, made.settings)
    _tell(made, output)


def _line(text: str) -> tuple[float, str]:
    nm, _, file = text.partition("=")
    with suppress(ValueError):
        if file:
            return float(nm.lower().removesuffix("nm").replace(",", ".")), file
    raise InputError(f"--line takes a wavelength in nm and a file, as 532=green.tif; got {text!r}.")


def _tell(outcome: Profiled | Reconstruction, output: Path) -> None:
    """The warnings come last, where they are seen."""
    typer.echo("\n".join([*outcome.report, f"Wrote {output}"]))
    for line in warning_text.marked(outcome.warnings):
        typer.echo(line, err=True)
