"""The options and helpers that several subcommands share."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from typer import Option

from napari_psr_sci.errors import InputError
from napari_psr_sci.settings import Quality

if TYPE_CHECKING:
    from napari_psr_sci.progress import Job

T = TypeVar("T")

Mask = Annotated[
    str | None, Option(metavar="FILE", help="The mask, if not a mask.mat near the snapshot.")
]
Profile = Annotated[str | None, Option(metavar="FILE", help="An instrument profile.")]
Bands = Annotated[int | None, Option(help="Number of bands, 8 to 64.")]
Step = Annotated[
    float | None, Option(help="Shift from band to band in pixels; 0 for a dual disperser.")
]
Shifts = Annotated[str | None, Option(metavar="0,1.8,...", help="Each band's shift in pixels.")]
Way = Annotated[
    Literal["right", "left", "down", "up"] | None, Option(help="Which way later bands move.")
]
Wavelengths = Annotated[
    str | None,
    Option(metavar="NM", help="A range such as 450-650, one value a band, or tsa or smem."),
]
Dark = Annotated[str | None, Option(metavar="FILE", help="A frame with no light.")]
Flat = Annotated[
    str | None, Option(metavar="FILE", help="A frame of the bare sensor under even light.")
]
Preset = Annotated[Quality | None, Option(help="Default: balanced.")]
Noise = Annotated[
    float | None, Option(help="Noise RMS over the snapshot's RMS. Default: estimated.")
]
Where = Annotated[str, Option(help="auto, cpu, mps, cuda or cuda:N.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing output.")]


def numbers(text: str | None, option: str) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{option} takes numbers separated by commas; got {text!r}.") from None


@contextmanager
def importing() -> Iterator[None]:
    """Pause the garbage collector, which would spend a fifth of torch's import finding nothing."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This makes the new objects old, and so seldom searched.
        gc.freeze()
        gc.unfreeze()
        if enabled:
            gc.enable()


def with_progress_bar(job: Job[T], shown: bool = True) -> T:
    from tqdm import tqdm

    from napari_psr_sci.progress import Progress, finish

    with tqdm(
        total=1.0,
        bar_format="{percentage:3.0f}%|{bar:30}| {elapsed} {desc}",
        leave=False,
        disable=None if shown else True,
    ) as bar:

        def show(event: Progress) -> None:
            bar.n = event.fraction
            bar.set_description_str(event.message)

        return finish(job, show)
