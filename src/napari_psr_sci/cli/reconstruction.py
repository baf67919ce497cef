"""The subcommands that start from a snapshot."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from napari_psr_sci.cli import options as shared
from napari_psr_sci.errors import InputError, explain


def reconstruct(
    snapshots: Annotated[
        list[str], Argument(metavar="SNAPSHOT...", help="Files; FILE::NAME picks an array.")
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
    kind: Annotated[
        Literal["ome.tif", "mat", "hdr", "npy"],
        Option("--format", help="For files written into a folder."),
    ] = "ome.tif",
    overwrite: shared.Overwrite = False,
) -> None:
    """Reconstruct the spectral cube of each snapshot."""
    from napari_psr_sci import io
    from napari_psr_sci.region import Region

    corners = shared.numbers(region, "--region")
    if corners is not None and len(corners) != 4:
        raise InputError("--region takes four numbers: top, left, bottom, right.")
    box = Region(*map(round, corners)) if corners else None
    table = shared.numbers(shifts, "--shifts")
    inputs = [*snapshots, mask, profile, dark, flat, refine]
    outputs = _outputs(snapshots, output, kind)
    for path in outputs:
        shared.check_output(path, io.CUBE_SUFFIXES, inputs, overwrite)

    from napari_psr_sci import api, stack

    failures = 0
    for snapshot, path in zip(snapshots, outputs, strict=True):
        try:
            capture, settings = api.gather(
                snapshot, mask, profile, refine, bands=bands, step=step, shifts=table,
                direction=direction, wavelengths=wavelengths, dark=dark, flat=flat,
            )  # fmt: skip
            settings = settings.told(
                quality=quality, steps=steps, guidance=guidance, detail=detail, samples=samples,
                seed=seed, noise=noise, black_level=black_level, calibrate=calibrate, device=device,
                model=model,
            )  # fmt: skip
            shared.check_output(path, io.CUBE_SUFFIXES, [capture.mask_file], overwrite)
            if capture.snapshot.ndim == 3 and path.suffix.lower() == ".hdr":
                raise InputError(
                    "ENVI holds one cube, not a stack. Write .ome.tif, .mat or .npy instead."
                )
            result = shared.with_progress_bar(stack.run(capture, settings, box))
            io.write_cube(path, result.as_cube())
        except Exception as error:
            if len(snapshots) == 1:
                raise
            failures += 1
            typer.echo(f"Error in {snapshot}: {explain(error)}", err=True)
        else:
            typer.echo("\n".join([*result.report, f"Wrote {path}"]))
    if failures:
        raise InputError(f"{failures} of {len(snapshots)} snapshots failed.")


def calibrate(
    snapshot: Annotated[str, Argument(help="A well-lit snapshot from the instrument.")],
    output: Annotated[
        Path, Option("--output", "-o", help="The profile to write; ends in .psrsci.")
    ],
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
    """Work out an instrument from one snapshot, and save it as a profile."""
    from napari_psr_sci import api, io, stack

    capture, settings = api.gather(
        snapshot, mask, None, bands=bands, step=step, shifts=shared.numbers(shifts, "--shifts"),
        direction=direction, wavelengths=wavelengths, dark=dark, flat=flat,
    )  # fmt: skip
    shared.check_output(output, (io.PROFILE_SUFFIX,), [snapshot, mask, dark, flat], overwrite)
    settings = settings.told(quality=quality, noise=noise, device=device)
    prepared = shared.with_progress_bar(stack.calibrate(capture, settings))
    io.write_profile(output, prepared.instrument, settings)
    typer.echo("\n".join([*prepared.report, f"Wrote {output}"]))


def _outputs(snapshots: list[str], output: Path, kind: str) -> list[Path]:
    from napari_psr_sci import io

    if len(snapshots) == 1 and output.suffix and not output.is_dir():
        return [output]
    if output.suffix.lower() in io.CUBE_SUFFIXES and not output.is_dir():
        raise InputError("With several snapshots, the output is a folder.")
    names = [
        "-".join(filter(None, [io.stem(path), name])) for path, name in map(io.locate, snapshots)
    ]
    name, count = Counter(name.lower() for name in names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} snapshots are named {name}, and would be written to one file.")
    output.mkdir(parents=True, exist_ok=True)
    return [output / f"{name}.{kind}" for name in names]
