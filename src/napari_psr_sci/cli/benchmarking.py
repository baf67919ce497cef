"""The subcommand that measures."""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer import Option

from napari_psr_sci.cli import options as shared
from napari_psr_sci.cli.cubes import json_text
from napari_psr_sci.errors import InputError, explain


def benchmark(
    quality: Annotated[list[str] | None, Option(help="Repeatable. Default: all presets.")] = None,
    size: Annotated[
        list[int] | None, Option(min=32, max=8192, help="Repeatable. Default: 256.")
    ] = None,
    device: Annotated[list[str] | None, Option(help="Repeatable. Default: auto.")] = None,
    peer: Annotated[
        list[str] | None,
        Option(metavar="MODULE:FUNCTION", help="function(snapshot, mask) gives (band, y, x)."),
    ] = None,
    cubes: Annotated[
        Path | None, Option(metavar="FOLDER", help="Default: the bundled scenes.")
    ] = None,
    mask: Annotated[str | None, Option(metavar="FILE", help="Default: random, half open.")] = None,
    noise: Annotated[float, Option(help="Shot noise RMS over the snapshot's RMS.")] = 0.0,
    model: Annotated[str | None, Option(metavar="FOLDER", help="A model, or gap-tv.")] = None,
    repeats: Annotated[int, Option(min=1, help="Timed runs on each cube.")] = 1,
    per_scene: Annotated[bool, Option("--scenes", help="Also print each scene's row.")] = False,
    report: Annotated[
        Path | None,
        Option("--json", help="Also write JSON here, with each scene; - prints only that."),
    ] = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Print accuracy, time and peak memory for each preset, size and device, beside any peers."""
    from napari_psr_sci import io
    from napari_psr_sci.analysis.metrics import CONVENTION
    from napari_psr_sci.datasets import synthetic
    from napari_psr_sci.datasets.folders import read_cubes
    from napari_psr_sci.physics.device import Device
    from napari_psr_sci.physics.simulation import random_mask
    from napari_psr_sci.reconstruction import benchmark as bench
    from napari_psr_sci.settings import QUALITIES, Quality, Settings

    quiet = str(report) == "-"
    if report and not quiet:
        io.check_output(report, (".json",), [mask], overwrite)
    presets = [Settings(cast(Quality, name)).quality for name in quality or QUALITIES]
    devices = [Device.named(name).torch_device for name in device or ["auto"]]
    peers = {name: bench.peer(name) for name in peer or []}
    scenes = read_cubes(cubes) if cubes else {n: f(256, 0) for n, f in synthetic.SCENES.items()}
    rows: list[dict[str, Any]] = []
    if not quiet:
        typer.echo(f"{'method':<24}  size  device  SAM deg  PSNR dB    SSIM  seconds  peak MB")
    for side, where in product(size or [256], devices):
        pattern = io.read_instrument(mask).mask if mask else random_mask((side, side))
        captures = bench.captures_of([*scenes.values()], pattern, side, noise)
        methods = {str(name): bench.preset(name, str(where), model, noise) for name in presets}
        for name, method in (methods | peers).items():
            row = {
                "method": name,
                "size": side,
                "device": "its own" if name in peers else str(where),
            }
            rows.append(row)
            try:
                found = bench.measure(method, captures, repeats, where.type == "cuda")
            except Exception as error:
                row["failed"] = explain(error)
            else:
                each = [{"scene": n} | s for n, s in zip(scenes, found.scenes, strict=True)]
                row |= {**found.mean, "megabytes": found.megabytes, "scenes": each}
            if not quiet:
                typer.echo(_lines(row, per_scene))
    text = json_text({"rows": rows, "noise": noise, "convention": CONVENTION})
    if quiet:
        typer.echo(text)
    elif report:
        with io.atomic(report) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
    if failures := sum("failed" in row for row in rows):
        raise InputError(f"{failures} of the rows failed.")


def _lines(row: dict[str, Any], per_scene: bool) -> str:
    label = "{method:<24}{size:>6}{device:>8}".format(**row)
    if "failed" in row:
        return f"{label}  failed: {row['failed']}"
    figures = "{sam:9.2f}{psnr:9.2f}{ssim:8.4f}{seconds:9.3f}"
    lines = [label + (figures + "{megabytes:9.0f}").format(**row)]
    lines += [("  {scene:<36}" + figures).format(**each) for each in row["scenes"] if per_scene]
    return "\n".join(lines)
