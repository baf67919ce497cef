"""The subcommands that start from a cube."""

from __future__ import annotations

import json
import math
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from typer import Argument, Option

from napari_psr_sci.cli import options as shared
from napari_psr_sci.errors import InputError

_CubeFile = Annotated[str, Argument(help="A file, or a folder of band images.")]


def simulate(
    cube: _CubeFile,
    output: Annotated[Path, Option("--output", "-o", help="The capture to write; ends in .mat.")],
    mask: Annotated[
        str | None, Option(metavar="FILE", help="Default: a random binary mask.")
    ] = None,
    cube_wavelengths: Annotated[
        str | None,
        Option(metavar="NM", help="The cube's own, such as 400-700, if its file has none."),
    ] = None,
    wavelengths: shared.Wavelengths = None,
    bands: shared.Bands = None,
    step: shared.Step = None,
    shifts: shared.Shifts = None,
    direction: shared.Way = None,
    shot_noise: Annotated[float, Option(help="RMS over the snapshot's RMS.")] = 0.0,
    read_noise: Annotated[float, Option(help="RMS over the snapshot's RMS.")] = 0.0,
    bits: Annotated[int | None, Option(help="The sensor's bit depth.")] = None,
    seed: Annotated[int, Option(help="For the noise and the random mask.")] = 0,
    overwrite: shared.Overwrite = False,
) -> None:
    """Simulate a capture of a cube. The file holds snapshot, mask and ground truth."""
    from napari_psr_sci import api, io
    from napari_psr_sci.core.arrays import describe_shape

    io.check_output(output, (".mat",), [cube, mask], overwrite)
    capture = api.simulate(
        cube, mask, cube_wavelengths=cube_wavelengths, wavelengths=wavelengths, bands=bands,
        step=step, shifts=shared.numbers(shifts, "--shifts"), direction=direction,
        shot_noise=shot_noise, read_noise=read_noise, bits=bits, seed=seed,
    )  # fmt: skip
    io.write_capture(output, capture)
    scene, snapshot = (
        describe_shape(capture.instrument.mask.shape[-2:]),
        describe_shape(capture.snapshot.shape),
    )
    typer.echo(
        f"{capture.instrument.geometry}: "
        f"a scene of {scene} in a snapshot of {snapshot}.\nWrote {output}"
    )


def evaluate(
    cube: Annotated[str, Argument(help="The reconstruction, or a folder of benchmark scenes.")],
    truth: Annotated[
        str | None, Argument(help="The ground truth, unless it is in the same file.")
    ] = None,
    peak: Annotated[
        float | None, Option(help="Default: 1, or the truth's maximum if not 0.1 to 1.")
    ] = None,
    mask: Annotated[str | None, Option(metavar="FILE", help="For a folder of scenes.")] = None,
    quality: shared.Preset = None,
    model: Annotated[str | None, Option(metavar="FOLDER", help="For a folder of scenes.")] = None,
    report: Annotated[
        Path | None, Option("--json", help="Also write JSON here; - prints only that.")
    ] = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Score a cube, or each of a stack, against the truth: PSNR, SSIM and SAM.

    A folder alone holds true scenes, such as the ten of KAIST. Each is simulated through the mask,
    reconstructed, and scored as the field's tables are.
    """
    from napari_psr_sci import io
    from napari_psr_sci.analysis.metrics import BENCHMARK_CONVENTION, CONVENTION, compare_cubes

    if report and str(report) != "-":
        io.check_output(report, (".json",), [cube, truth, mask], overwrite)
    path = io.locate(cube)[0]
    if truth is None and path.is_dir():
        from napari_psr_sci.reconstruction.benchmark import score_folder

        named, convention = score_folder(path, mask, quality, model), BENCHMARK_CONVENTION
        labels, scores = list(named), list(named.values())
    elif truth is None and len(io.inspect(path).candidates("cube")) < 2:
        raise InputError("Give the ground truth's file as well.")
    else:
        pair = io.read_cube(cube, "pred"), io.read_cube(truth or cube, "truth")
        scores, convention = compare_cubes(*pair, peak), CONVENTION
        labels = [str(number) for number in range(1, len(scores) + 1)]
    rows = [
        {"psnr": each.psnr, "ssim": each.ssim, "sam": each.sam, "peak": each.peak}
        for each in scores
    ]
    mean = {name: fmean(row[name] for row in rows) for name in ("psnr", "ssim", "sam")}
    # JSON has no infinity, which is the PSNR of equal cubes.
    finite = [{k: v if math.isfinite(v) else None for k, v in row.items()} for row in (mean, *rows)]
    text = json.dumps({**finite[0], "scenes": finite[1:], "convention": convention}, indent=2)
    if str(report) == "-":
        typer.echo(text)
        return
    typer.echo(f"{'scene':<14}{'PSNR dB':>9}{'SSIM':>8}{'SAM deg':>9}{'peak':>9}")
    for label, row in [*zip(labels, rows, strict=True), *[("mean", mean)] * (len(rows) > 1)]:
        shown = f"{row['peak']:9.4g}" if "peak" in row else ""
        typer.echo(f"{label:<14}{row['psnr']:9.2f}{row['ssim']:8.4f}{row['sam']:9.2f}{shown}")
    typer.echo(convention)
    if report:
        with io.atomic(report) as draft:
            draft.write_text(text + "\n", encoding="utf-8")


def convert(
    cube: _CubeFile,
    output: Annotated[Path, Option("--output", "-o", help="Ends in .ome.tif, .mat, .hdr or .npy.")],
    wavelengths: shared.Wavelengths = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Write a cube in another format."""
    from napari_psr_sci import io
    from napari_psr_sci.core.wavelengths import resolve_wavelengths

    io.check_output(output, io.CUBE_SUFFIXES, [cube], overwrite)
    found = io.read_cube(cube)
    if wavelengths:
        found = replace(found, wavelengths=resolve_wavelengths(wavelengths, found.data.shape[-3]))
    io.write_cube(output, found)
    typer.echo(f"Wrote {output}")


def fill(
    cube: _CubeFile,
    painted: Annotated[
        str, Argument(help="An image that is not 0 where the cube is to be filled.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="Ends in .ome.tif, .mat, .hdr or .npy.")],
    seed: Annotated[int, Option()] = 0,
    device: shared.Where = "auto",
    overwrite: shared.Overwrite = False,
) -> None:
    """Make up a painted part of a cube from its surroundings."""
    from napari_psr_sci import io

    io.check_output(output, io.CUBE_SUFFIXES, [cube, painted], overwrite)
    from napari_psr_sci import api

    io.write_cube(output, api.fill(cube, painted, seed=seed, device=device))
    typer.echo(f"Wrote {output}")
