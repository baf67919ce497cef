"""The subcommands that measure on cubes."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from napari_psr_sci.cli import options as shared
from napari_psr_sci.cli.cubes import BandAxis, CubeWavelengths, axis_number
from napari_psr_sci.errors import InputError, explain

if TYPE_CHECKING:
    from napari_psr_sci.core.cube import Cube

_Cubes = Annotated[str, Argument(help="A cube, or a folder of cubes.")]


def unmix(
    cube: _Cubes,
    spectra: Annotated[str, Argument(help="A table of the components' spectra.")],
    output: Annotated[
        Path, Option("--output", "-o", help="Ends in .ome.tif; for a folder of cubes, a folder.")
    ],
    cube_wavelengths: CubeWavelengths = None,
    band_axis: BandAxis = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Unmix cubes into abundance maps: one named channel a spectrum, and the residual."""
    from napari_psr_sci import analysis, io

    components = io.read_spectra(spectra)

    def work(source: str, target: Path) -> list[Path]:
        io.check_output(target, io.CUBE_SUFFIXES, [source, spectra], overwrite)
        found = _read(source, band_axis, cube_wavelengths)
        io.write_cube(target, analysis.abundance_maps(found, components))
        return [target]

    _each(cube, output, ".abundances.ome.tif", work)


def spectra(
    cube: _Cubes,
    output: Annotated[
        Path, Option("--output", "-o", help="Ends in .csv; for a folder of cubes, a folder.")
    ],
    labels: Annotated[
        str | None,
        Argument(help="A label image, or saved regions. Default: those saved with each cube."),
    ] = None,
    measure: Annotated[
        list[str] | None,
        Option(
            metavar="NM",
            help="In place of spectra: a band (520), a sum (500-550) or a ratio (520/600). "
            "Repeatable.",
        ),
    ] = None,
    abundances: Annotated[
        str | None,
        Option(metavar="FILE", help="In place of spectra: the abundances of this table's spectra."),
    ] = None,
    figure: Annotated[
        str | None, Option(metavar="svg|pdf|png", help="Also draw a figure, beside the table.")
    ] = None,
    cube_wavelengths: CubeWavelengths = None,
    band_axis: BandAxis = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Write each region's mean spectrum, or its bands, ratios or abundances, with 90% bands."""
    from napari_psr_sci import analysis, io

    if figure and f".{figure.lower()}" not in io.FIGURE_SUFFIXES:
        raise InputError(f"--figure takes svg, pdf or png; got {figure!r}.")
    given = io.read_regions(labels) if labels else None
    components = io.read_spectra(abundances) if abundances else []

    def work(source: str, table: Path) -> list[Path]:
        drawn = [table.with_suffix(f".{figure.lower()}")] if figure else []
        for target, suffixes in ((table, (".csv",)), *((f, io.FIGURE_SUFFIXES) for f in drawn)):
            io.check_output(target, suffixes, [source, labels, abundances], overwrite)
        own = io.work_files(io.locate(source)[0])["regions"]
        if given is None and not own.exists():
            raise InputError(f"Give the labels as well: there is no {own.name}.")
        regions = io.read_regions(own) if given is None else given
        found = _read(source, band_axis, cube_wavelengths)
        if measure or components:
            measured = analysis.measure(found, regions, *measure or (), spectra=components)
            io.write_measured(table, measured)
            for target in drawn:
                io.write_figure(target, measured)
        else:
            means = analysis.region_spectra(found, regions)
            io.write_spectra(table, means)
            for target in drawn:
                io.write_figure(target, means, [e.colour for e in regions] * len(found.frames()))
        return [table, *drawn]

    _each(cube, output, ".measured.csv" if measure or components else ".spectra.csv", work)


def _read(source: str, band_axis: str | None, wavelengths: str | None) -> Cube:
    """The cube, with the warnings that it was saved with: they hold for what is measured on it."""
    from napari_psr_sci import io

    path = io.locate(source)[0]
    for warning in io.inspect(path).provenance.get("warnings", []):
        typer.echo(f"Warning: {path.name}: {warning}", err=True)
    return io.read_cube(source, "pred", band_axis=axis_number(band_axis), wavelengths=wavelengths)


def _each(source: str, output: Path, ending: str, work: Callable[[str, Path], list[Path]]) -> None:
    """Work on one cube, or on each of a folder's, where one failure does not stop the rest."""
    from napari_psr_sci import io

    def run(cube: str, target: Path) -> None:
        typer.echo(f"Wrote {', '.join(map(str, work(cube, target)))}")

    cubes = io.cubes_in(source)
    if cubes is None:
        return run(source, output)
    if not cubes:
        raise InputError(f"There are no cubes in {source}.")
    if output.is_file() or (not output.exists() and output.suffix.lower() in (".csv", ".tif")):
        raise InputError(f"For a folder of cubes, the output is a folder; got {output}.")
    output.mkdir(parents=True, exist_ok=True)
    stems, failures = [io.stem(path).casefold() for path in cubes], 0
    for path in cubes:
        name = io.stem(path) if stems.count(io.stem(path).casefold()) == 1 else path.name
        try:
            run(str(path), output / (name + ending))
        except (InputError, OSError) as error:
            failures += 1
            typer.echo(f"{path.name} failed: {explain(error)}", err=True)
    if failures:
        raise InputError(f"{failures} of the {len(cubes)} cubes failed.")
