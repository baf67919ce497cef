"""The subcommand that measures."""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import Annotated, cast

import typer
from typer import Option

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
) -> None:
    """Print accuracy, time and peak memory for each preset, size and device, beside any peers."""
    from napari_psr_sci import io
    from napari_psr_sci.datasets import synthetic
    from napari_psr_sci.datasets.folders import read_cubes
    from napari_psr_sci.physics.device import Device
    from napari_psr_sci.physics.simulation import random_mask
    from napari_psr_sci.reconstruction import benchmark as bench
    from napari_psr_sci.settings import QUALITIES, Quality, Settings

    presets = [Settings(cast(Quality, name)).quality for name in quality or QUALITIES]
    devices = [Device.named(name).torch_device for name in device or ["auto"]]
    peers = {name: bench.peer(name) for name in peer or []}
    scenes = (
        [*read_cubes(cubes).values()] if cubes else [f(256, 0) for f in synthetic.SCENES.values()]
    )
    failures = 0
    typer.echo(f"{'method':<24}  size  device  PSNR dB    SSIM  seconds  peak MB")
    for side, where in product(size or [256], devices):
        pattern = io.read_instrument(mask).mask if mask else random_mask((side, side))
        captures = bench.captures_of(scenes, pattern, side, noise)
        methods = {str(name): bench.preset(name, str(where), model, noise) for name in presets}
        for name, method in (methods | peers).items():
            label = f"{name:<24}{side:>6}{'its own' if name in peers else str(where):>8}"
            try:
                row = bench.measure(method, captures, repeats, where.type == "cuda")
            except Exception as error:
                failures += 1
                typer.echo(f"{label}  failed: {explain(error)}")
            else:
                typer.echo(
                    f"{label}{row.psnr:9.2f}{row.ssim:8.4f}{row.seconds:9.3f}{row.megabytes:9.0f}"
                )
    if failures:
        raise InputError(f"{failures} of the rows failed.")
