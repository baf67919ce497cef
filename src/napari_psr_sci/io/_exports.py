"""Spectra and measurements as CSV."""

from __future__ import annotations

import csv
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from napari_psr_sci.analysis.measuring import Measured
from napari_psr_sci.analysis.spectra import Spectrum, common_axis
from napari_psr_sci.errors import InputError
from napari_psr_sci.io._paths import PathLike, atomic

SPREAD, INTERVAL = " (sd)", " (90% band)"
_FORMULA = "=+-@\t\r\n"


def write_spectra(path: PathLike, spectra: Sequence[Spectrum]) -> None:
    """Write each spectrum, with any spread and 90% band. Cells outside its bands are empty.

    Parameters
    ----------
    path : str or path
        The CSV file. An old one is replaced.
    spectra : sequence of Spectrum
        All with wavelengths in nm, or all without. Those of a stack's frames give a ``frame``
        column, and one block of rows each, in which those of no frame are repeated.

    Examples
    --------
    >>> import numpy as np
    >>> write_spectra("dye.csv", [Spectrum("dye", np.array([450, 500.0]), np.array([1, 0.5]))])
    >>> Path("dye.csv").read_text("utf-8-sig").split("\\n")[:2]
    ['"wavelength (nm)","dye"', '450.0,1.0']
    """
    if not spectra:
        raise InputError("There are no spectra to export.")
    frames: dict[int | None, list[Spectrum]] = {}
    for each in spectra:
        frames.setdefault(each.frame, []).append(each)
    fixed = frames.pop(None, [])
    blocks = [[*block, *fixed] for block in frames.values()] or [fixed]
    if len({tuple(each.name for each in block) for block in blocks}) > 1:
        raise InputError("Each frame of a table must have the same spectra.")
    parts = [
        (index, part, _text(each.name) + ending)
        for index, each in enumerate(blocks[0])
        for part, ending in (("values", ""), ("spread", SPREAD), ("interval", INTERVAL))
        if getattr(each, part) is not None
    ]

    def rows(block: list[Spectrum]) -> Iterator[list[Any]]:
        columns = [
            dict(zip(_row_keys(block[index]), getattr(block[index], part).tolist(), strict=True))
            for index, part, _ in parts
        ]
        for key in sorted(set().union(*columns)):
            yield [*_when(block[0]).values(), key[0], *(c.get(key, math.nan) for c in columns)]

    header = [*_when(blocks[0][0]), common_axis(spectra), *(name for *_, name in parts)]
    _write(path, header, (row for block in blocks for row in rows(block)))


def write_measured(path: PathLike, measured: Sequence[Measured]) -> None:
    """Write one row for each frame and region, and a column for each quantity and its 90% band.

    Parameters
    ----------
    path : str or path
        The CSV file. An old one is replaced.
    measured : sequence of Measured
        As one call of `analysis.measure` gives them.

    Examples
    --------
    >>> import numpy as np
    >>> from napari_psr_sci import Cube, analysis
    >>> found = analysis.measure(Cube(np.ones((8, 4, 4))), np.ones((4, 4), int), "0-2")
    >>> write_measured("sums.csv", found)
    >>> Path("sums.csv").read_text("utf-8-sig").split("\\n")[1]
    '0,"label 1",3.0'
    """
    if not measured:
        raise InputError("There are no measurements to export.")
    columns = [
        (_text(each.quantity) + ending, values.tolist())
        for each in measured
        for ending, values in (("", each.values), (INTERVAL, each.intervals))
        if values is not None
    ]
    first = measured[0]
    when = {"frame": list(range(len(first.values)))}
    if first.times is not None:
        when[first.axis[0]] = first.times.tolist()
    rows = (
        [*moment, _text(name), *(values[moment[0]][region] for _, values in columns)]
        for moment in zip(*when.values(), strict=True)
        for region, name in enumerate(first.names)
    )
    _write(path, [*when, "region", *(name for name, _ in columns)], rows, csv.QUOTE_NONNUMERIC)


def _write(
    path: PathLike, header: list[str], rows: Iterable[list[Any]], quoting: Any = csv.QUOTE_MINIMAL
) -> None:
    with atomic(Path(path)) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerow(header)
        csv.writer(file, quoting=quoting).writerows(
            ["" if isinstance(cell, float) and math.isnan(cell) else cell for cell in row]
            for row in rows
        )


def _text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if name.lstrip(" ")[:1] in _FORMULA else name


def _when(spectrum: Spectrum) -> dict[str, float]:
    when: dict[str, float] = {} if spectrum.frame is None else {"frame": spectrum.frame}
    return when | ({f"time ({spectrum.time[1]})": spectrum.time[0]} if spectrum.time else {})


def _row_keys(spectrum: Spectrum) -> list[tuple[float, int]]:
    """Each wavelength, and how often it has come, so that one which repeats gets two rows."""
    seen: Counter[float] = Counter()
    keys = []
    for nm in spectrum.axis.tolist():
        seen[nm] += 1
        keys.append((nm, seen[nm]))
    return keys
