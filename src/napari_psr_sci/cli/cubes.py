"""The subcommands that start from a cube."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from napari_psr_sci.cli import options as shared
from napari_psr_sci.errors import InputError

if TYPE_CHECKING:
    from napari_psr_sci.core.cube import Cube

_CubeFile = Annotated[str, Argument(help="A file, or a folder of band images.")]
CubeWavelengths = Annotated[
    str | None,
    Option(
        metavar="NM", help="The cube's own, such as 400-700, if its file has none or wrong ones."
    ),
]
BandAxis = Annotated[
    str | None,
    Option(metavar="AXIS", help="The stored axis of the bands: first, last, or its number from 0."),
]


def simulate(
    cube: _CubeFile,
    output: Annotated[Path, Option("--output", "-o", help="The capture to write; ends in .mat.")],
    mask: Annotated[
        str | None, Option(metavar="FILE", help="Default: a random binary mask.")
    ] = None,
    cube_wavelengths: CubeWavelengths = None,
    band_axis: BandAxis = None,
    wavelengths: shared.Wavelengths = None,
    bands: shared.Bands = None,
    step: shared.Step = None,
    shifts: shared.Shifts = None,
    direction: shared.Way = None,
    shot_noise: Annotated[float, Option(help="RMS over the snapshot's RMS.")] = 0.0,
    read_noise: Annotated[float, Option(help="RMS over the snapshot's RMS.")] = 0.0,
    bits: Annotated[int | None, Option(help="The sensor's bit depth.")] = None,
    guide: Annotated[
        Literal["rgb", "grey"] | None, Option(help="Also take a second camera's picture.")
    ] = None,
    guide_noise: Annotated[float, Option(help="RMS over the picture's RMS.")] = 0.01,
    seed: Annotated[int, Option(help="For the noise and the random mask.")] = 0,
    overwrite: shared.Overwrite = False,
) -> None:
    """Simulate a capture of a cube. The file holds snapshot, mask and ground truth."""
    from napari_psr_sci import io
    from napari_psr_sci.api import simulating
    from napari_psr_sci.core.arrays import describe_shape

    io.check_output(output, (".mat",), [cube, mask], overwrite)
    scene = io.read_cube(
        cube, "truth", band_axis=axis_number(band_axis), wavelengths=cube_wavelengths
    )
    capture = simulating.simulate(
        scene, mask, wavelengths=wavelengths, bands=bands,
        step=step, shifts=shared.numbers(shifts, "--shifts"), direction=direction,
        shot_noise=shot_noise, read_noise=read_noise, bits=bits, seed=seed,
        guide=guide, guide_noise=guide_noise,
    )  # fmt: skip
    io.write_capture(output, capture)
    size, snapshot = (
        describe_shape(capture.instrument.mask.shape[-2:]),
        describe_shape(capture.snapshot.shape),
    )
    typer.echo(
        f"{capture.instrument.geometry}: "
        f"a scene of {size} in a snapshot of {snapshot}.\nWrote {output}"
    )


def evaluate(
    cube: Annotated[str, Argument(help="The reconstruction, or a folder of benchmark scenes.")],
    truth: Annotated[
        str | None, Argument(help="The ground truth, unless it is in the same file.")
    ] = None,
    peak: Annotated[
        float | None, Option(help="Default: 1, or the truth's maximum if not 0.1 to 1.")
    ] = None,
    band_axis: BandAxis = None,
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
        ours, theirs = (
            io.read_cube(
                file, key, band_axis=None if stated else axis_number(band_axis), guess=False
            )
            for file, key in ((cube, "pred"), (truth or cube, "truth"))
            for stated in [io.inspect(io.locate(file)[0]).axes_known]
        )
        scores, convention = compare_cubes(ours, theirs, peak), CONVENTION
        labels = [str(number) for number in range(1, len(scores) + 1)]
    rows = [
        {"psnr": each.psnr, "ssim": each.ssim, "sam": each.sam, "peak": each.peak}
        for each in scores
    ]
    scored = [row for row, each in zip(rows, scores, strict=True) if each.missing < 1]
    mean = {name: fmean(row[name] for row in scored) for name in ("psnr", "ssim", "sam")}
    if missing := fmean(each.missing for each in scores):
        typer.echo(
            f"Warning: {100 * missing:.3g}% of the values are missing, and left out.", err=True
        )
    text = json_text({**mean, "scenes": rows, "convention": convention})
    if str(report) == "-":
        typer.echo(text)
        return
    typer.echo(_table([*labels, "mean"], [*rows, mean]) if len(rows) > 1 else _table(labels, rows))
    typer.echo(convention)
    if report:
        with io.atomic(report) as draft:
            draft.write_text(text + "\n", encoding="utf-8")


def convert(
    cube: _CubeFile,
    output: Annotated[
        Path, Option("--output", "-o", help="Ends in .ome.tif, .mat, .hdr or .npy; or in .png.")
    ],
    wavelengths: Annotated[
        str | None,
        Option(
            metavar="NM",
            help="Resample to these: a range such as 450-650, one value a band, or tsa or smem. "
            "A cube with no wavelengths is labelled with them.",
        ),
    ] = None,
    bands: Annotated[
        int | None, Option(min=1, help="How many bands a range has. Default: as many as the cube.")
    ] = None,
    cube_wavelengths: CubeWavelengths = None,
    band_axis: BandAxis = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Write a cube in another format or at other wavelengths, or its colour picture as PNG."""
    from napari_psr_sci import io
    from napari_psr_sci.analysis.colour import colour_picture, shows_true_colour

    io.check_output(output, (*io.CUBE_SUFFIXES, ".png"), [cube], overwrite)
    found = io.read_cube(
        cube, band_axis=axis_number(band_axis), wavelengths=cube_wavelengths, guess=not wavelengths
    )
    if wavelengths or bands:
        found = _at_wavelengths(found, wavelengths, bands)
    if output.suffix.lower() != ".png":
        io.write_cube(output, found)
    elif found.data.ndim == 4:
        raise InputError(f"A PNG shows one cube, but this is a stack of {len(found.data)}.")
    else:
        io.write_picture(output, colour_picture(found.data, found.wavelengths))
        if not shows_true_colour(found.wavelengths):
            typer.echo(
                "Warning: The picture is in false colour, as the cube has no wavelengths that "
                "reach from 480 to 600 nm. If it should have, give them with --cube-wavelengths.",
                err=True,
            )
    typer.echo(f"Wrote {output}")


def _at_wavelengths(cube: Cube, wanted: str | None, bands: int | None) -> Cube:
    from napari_psr_sci.analysis.spectra import resample
    from napari_psr_sci.core.wavelengths import count_wavelengths, resolve_wavelengths

    own, present = cube.wavelengths, cube.data.shape[-3]
    bands = bands or count_wavelengths(wanted) or present
    if own is None:
        if not wanted or bands != present:
            raise InputError(
                f"The cube has {present} bands of unknown wavelengths. "
                f"To resample it to {bands}, give its own with --cube-wavelengths."
            )
        return replace(cube, wavelengths=resolve_wavelengths(wanted, bands, ordered=False))
    nm = resolve_wavelengths(wanted or f"{own.min()}-{own.max()}", bands, ordered=False)
    resampled = resample(cube, nm)
    typer.echo(f"Resampled {present} bands to {bands}, from {nm.min():g} to {nm.max():g} nm.")
    return resampled


def fill(
    cube: _CubeFile,
    painted: Annotated[
        str, Argument(help="An image that is not 0 where the cube is to be filled.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="Ends in .ome.tif, .mat, .hdr or .npy.")],
    band_axis: BandAxis = None,
    seed: Annotated[int, Option()] = 0,
    device: shared.Where = "auto",
    overwrite: shared.Overwrite = False,
) -> None:
    """Make up a painted part of a cube from its surroundings."""
    from napari_psr_sci import io

    io.check_output(output, io.CUBE_SUFFIXES, [cube, painted], overwrite)
    from napari_psr_sci.api import filling

    found = io.read_cube(cube, "pred", band_axis=axis_number(band_axis))
    found = replace(found, interval=None, uncertainty=None)
    io.write_cube(output, filling.fill(found, painted, seed=seed, device=device))
    typer.echo(f"Wrote {output}")


def axis_number(text: str | None) -> int | None:
    """In a stack, the first axis that could hold the bands is the one after the frames."""
    try:
        return None if text is None else {"first": -3, "last": -1}.get(text.lower()) or int(text)
    except ValueError:
        raise InputError(f"--band-axis takes first, last or a number; got {text!r}.") from None


def json_text(figures: dict[str, Any]) -> str:
    """With null for NaN, and for infinity, which is the PSNR of equal cubes."""
    return json.dumps(json.loads(json.dumps(figures), parse_constant=lambda _: None), indent=2)


def _table(labels: list[str], rows: list[dict[str, float]]) -> str:
    """Columns as wide as their longest cell."""
    styles = {"psnr": ".2f", "ssim": ".4f", "sam": ".2f", "peak": ".4g"}
    lines = [["scene", "PSNR dB", "SSIM", "SAM deg", "peak"]] + [
        [label, *(format(row[key], style) if key in row else "" for key, style in styles.items())]
        for label, row in zip(labels, rows, strict=True)
    ]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for label, *cells in lines
    )
