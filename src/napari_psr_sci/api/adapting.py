"""Fine-tuning a model to an instrument."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from napari_psr_sci import io
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.datasets.folders import read_cubes
from napari_psr_sci.errors import InputError
from napari_psr_sci.progress import Job, Progress, finish
from napari_psr_sci.reconstruction.inputs import (
    Inputs,
    Source,
    as_cube,
    gather,
)
from napari_psr_sci.reconstruction.whole_frame import cropped
from napari_psr_sci.settings import Overrides
from napari_psr_sci.training.adapt import Adaptation
from napari_psr_sci.training.adapt import adapt as adapting


def adapt(
    folder: io.PathLike,
    mask: Source | Instrument | None = None,
    *,
    snapshots: Sequence[Source | Capture] = (),
    cubes: Sequence[Source | Cube] | io.PathLike = (),
    profile: io.PathLike | None = None,
    minutes: float = 5.0,
    model: io.PathLike | None = None,
    noise: float | None = None,
    device: str = "auto",
    progress: Callable[[Progress], object] | None = None,
) -> Adaptation:
    """Fine-tune a model to an instrument, and keep it if validation improves.

    It learns from `cubes` if there are any, and otherwise from `snapshots` alone.

    Parameters
    ----------
    folder : path
        Where to write the model. It must be new or empty.
    mask : array, path or Instrument, optional
        ``(y, x)``, or one plane a band, on any scale. A snapshot's file finds its own.
    snapshots : sequence of array, path or Capture, optional
        ``(y, x)`` captures or stacks. With `cubes`, they give the calibration and the noise.
    cubes : sequence of array, path or Cube, or a folder of them, optional
        True ``(band, y, x)`` scenes like those that the instrument will see.
    profile : path, optional
        An instrument and its settings, as ``psr-sci calibrate`` saves them.
    minutes : float, default 5
        How long to learn.
    model : path or str, optional
        The folder or installed model to start from; by default the built-in one.
    noise : float, optional
        The noise's RMS over the snapshot's. By default the snapshots', or without any, 0.
    device : str, optional
        "auto" (the default), "cpu", "mps", "cuda" or "cuda:N".
    progress : callable, optional
        Called with each `Progress` event.

    Returns
    -------
    Adaptation
        Validation `before` and `after`, in dB, and a `report`. Its `folder` is None if the model
        got no better, and then nothing is written.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> cube = np.ones((28, 32, 32)) * np.linspace(0.2, 1, 28)[:, None, None]
    >>> mask = psr.simulate(cube).instrument.mask
    >>> outcome = psr.adapt("my-model", mask, cubes=[cube, cube[::-1]], minutes=0.001)
    >>> outcome.after >= outcome.before
    True
    """
    inputs = Inputs(mask, profile, settings=Overrides(model=model, noise=noise, device=device))
    return finish(adaptation(snapshots, cubes, inputs, folder, minutes), progress)


def adaptation(
    snapshots: Sequence[Source | Capture],
    cubes: Sequence[Source | Cube] | io.PathLike,
    inputs: Inputs,
    folder: io.PathLike,
    minutes: float,
    stop: Callable[[], bool] = lambda: False,
) -> Job[Adaptation]:
    """`adapt` as a job, which ends early once `stop` is true."""
    captures = [cropped(gather(snapshot, inputs)[0]) for snapshot in snapshots]
    stated, settings = inputs.read()
    instrument = captures[0].instrument if captures else stated and inputs.applied_to(stated)
    if instrument is None:
        raise InputError("Give the instrument's snapshots, or its mask or profile and some cubes.")
    if isinstance(cubes, str | os.PathLike):
        cubes = list(read_cubes(Path(cubes)).values())
    truths = [as_cube(cube, prefer="truth") for cube in cubes]
    return adapting(instrument, captures, truths, Path(folder), minutes, settings, stop)
