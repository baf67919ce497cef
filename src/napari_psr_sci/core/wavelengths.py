"""Wavelength tables in nm: the published ones, the user's, and resampling between them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.errors import InputError

TSA = (
    453.5, 457.5, 462.0, 466.0, 471.5, 476.5, 481.5, 487.0, 492.5, 498.0, 504.0, 510.0,
    516.0, 522.5, 529.5, 536.5, 544.0, 551.5, 558.5, 567.5, 575.5, 584.5, 594.5, 604.0,
    614.5, 625.0, 636.5, 648.0,
)  # fmt: skip
"""The camera of Meng, Ma and Yuan (ECCV 2020), whose bands the field's benchmark uses."""

SMEM = (
    454.4, 459.5, 464.9, 470.5, 476.2, 482.1, 488.4, 494.8, 501.5, 508.5, 515.8, 523.4,
    531.4, 539.7, 548.4, 557.5, 567.0, 577.0, 587.6, 598.7, 610.3, 622.6, 635.6, 649.3,
)  # fmt: skip
"""The endomicroscope of Meng et al. (Optics Letters 2020)."""

WavelengthsLike: TypeAlias = str | Sequence[float] | Floats

_NAMED = {"tsa": TSA, "smem": SMEM}
_RANGE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:-|–|:|\.\.|to)\s*(\d+(?:\.\d+)?)")
LOWEST_NM = 100


def count_wavelengths(given: WavelengthsLike | None) -> int | None:
    """How many bands `given` lists, or None if it leaves that open."""
    if given is None or (isinstance(given, str) and _RANGE.fullmatch(_clean(given))):
        return None
    return len(_listed(given))


def resolve_wavelengths(given: WavelengthsLike, bands: int, ordered: bool = True) -> Floats:
    """One wavelength a band, from numbers or from text.

    An instrument's are `ordered`. A cube's may repeat or overlap, as where two detectors meet.

    >>> resolve_wavelengths("400-700", 4).tolist()
    [400.0, 500.0, 600.0, 700.0]
    >>> resolve_wavelengths("450, 520.5 nm", 2).tolist()
    [450.0, 520.5]
    >>> resolve_wavelengths("tsa", 28)[-1].item()
    648.0
    """
    ends = _RANGE.fullmatch(_clean(given)) if isinstance(given, str) else None
    values = np.linspace(float(ends[1]), float(ends[2]), bands) if ends else _listed(given)
    if len(values) != bands:
        raise InputError(f"There are {len(values)} wavelengths for {bands} bands.")
    if len(wrong := values[~np.isfinite(values) | (values < LOWEST_NM)]):
        raise InputError(f"Wavelengths are in nanometres, from {LOWEST_NM} up; got {wrong[0]:g}.")
    steps = np.diff(values)
    if ordered and not ((steps > 0).all() or (steps < 0).all()):
        raise InputError("The wavelengths must rise, or fall, from each band to the next.")
    return values


def resampling_matrix(source: Floats, target: Floats) -> Floats:
    """The float32 ``(target, source)`` matrix that resamples spectra.

    It interpolates linearly, and averages where the target's bands are the wider. Target bands
    beyond the source's range repeat its nearest band. Either may be in any order, and repeat.
    """
    distinct, rank, repeats = np.unique(source, return_inverse=True, return_counts=True)
    wanted, rows = np.unique(target, return_inverse=True)
    position = np.interp(wanted, distinct, np.arange(len(distinct)))
    reach = np.maximum(np.gradient(position), 1) if len(wanted) > 1 else np.ones(1)
    weights = np.maximum(1 - np.abs(position[:, None] - rank) / reach[:, None], 0) / repeats[rank]
    matrix: Floats = (weights / weights.sum(1, keepdims=True)).astype(np.float32)[rows]
    return matrix


def _clean(text: str) -> str:
    text = re.sub("nm|[\"'\ufeff]", "", text.lower()).strip(" \t\r\n[](){},;")
    # No wavelength has under three digits, so what follows such a comma is a fraction.
    return re.sub(r"(?<=\d),(?=\d)" if ";" in text else r"(?<=\d),(?=\d\d?(?![\d.e]))", ".", text)


def _listed(given: WavelengthsLike) -> Floats:
    if not isinstance(given, str):
        return np.asarray(given, float).ravel()
    text = _clean(given)
    try:
        return np.array(_NAMED.get(text) or re.split(r"[\s,;]+", text), float)
    except ValueError:
        raise InputError(
            f"Cannot read the wavelengths {given!r}. Give a range such as 450-650, "
            "one value a band such as 450, 457.5, 465, or the name tsa or smem."
        ) from None
