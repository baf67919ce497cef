"""The subcommand that checks an installation."""

from __future__ import annotations

import platform
import time

import typer

from napari_psr_sci import __version__
from napari_psr_sci.cli import options as shared
from napari_psr_sci.errors import InputError

_LEAST_PSNR = 20


def doctor(device: shared.Where = "auto") -> None:
    """Say which device will be used and why, and try a small reconstruction on it."""
    typer.echo(
        f"napari-psr-sci {__version__}, Python {platform.python_version()}, {platform.platform()}"
    )
    try:
        import torch
    except (ImportError, OSError) as error:
        raise InputError(
            f"torch does not load ({error}). Install it again: https://pytorch.org/get-started"
        ) from error
    import napari_psr_sci as psr
    from napari_psr_sci.datasets.synthetic import colour_chart
    from napari_psr_sci.physics.device import Device

    build = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    typer.echo(f"torch {torch.__version__}, built {build}. CPU threads: {torch.get_num_threads()}")
    found = Device.find(device)
    typer.echo(found.explanation(device))

    scene, began = colour_chart(96), time.monotonic()
    result = psr.reconstruct(psr.simulate(scene), device=str(found.torch_device))
    psnr, seconds = psr.compare(result.cube, scene.data).psnr, time.monotonic() - began
    if not psnr > _LEAST_PSNR:
        raise InputError(f"A small reconstruction came out wrong on {found}, at {psnr:.1f} dB.")
    typer.echo(f"A small reconstruction succeeded: {psnr:.1f} dB in {seconds:.1f} s.")
