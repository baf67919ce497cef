"""Spectra as CSV: one row a wavelength, one column a spectrum."""

from __future__ import annotations

import csv
import math
import re
from bisect import bisect
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from unicodedata import normalize

import numpy as np

from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.errors import InputError, reading
from napari_psr_sci.io._exports import INTERVAL, SPREAD
from napari_psr_sci.io._paths import PathLike, locate
from napari_psr_sci.io._units import mislabelled, nanometres, unit_in

_MOST_BYTES = 50_000_000
_MISSING = ("", "nan", "na", "n/a", "#n/a", "#div/0!", "#value!", "#num!", "null", "none", "-")
_WAVELENGTH = re.compile("wave|wellenl|lambda|λ|energy|frequency", re.IGNORECASE)
_AXIS = re.compile(
    rf"{_WAVELENGTH.pattern}|^\W*(nm|[µμu]m|å|ev|1/cm|cm\W*1)\W*(\.\d+)?$", re.IGNORECASE
)
_NEEDS_UNIT = re.compile(r"energy|frequency|time|pixel|(\(|\[)\s*(s|ms|hz|kev|mev)\s*(\)|\])", re.I)


def read_spectra(source: PathLike) -> list[Spectrum]:
    """Read a spectrometer's or a spreadsheet's table.

    Parameters
    ----------
    source : str or path
        UTF-8 text with a column of wavelengths, wavenumbers or energies, and one column a spectrum.
        Each further column of wavelengths holds for the spectra to its right.

    Returns
    -------
    list of Spectrum
        Each has a ``name``, rising ``wavelengths`` in nm, and ``values`` with NaN for empty cells.

    Examples
    --------
    >>> _ = Path("dyes.csv").write_text("nm,ex,nm,em\\n450,1,500,5\\n460,2,510,6\\n")
    >>> [(each.name, each.wavelengths.tolist()) for each in read_spectra("dyes.csv")]
    [('ex', [450.0, 460.0]), ('em', [500.0, 510.0])]
    """
    path, _ = locate(source)
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path.name} is past the limit of 50 MB for a table of spectra.")
    with reading(path):
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise InputError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.")
        # With decimal commas a comma splits as many lines as the true separator, so it comes late.
        splits = {separator: _split(text, separator) for separator in ";\t|, "}
    separator = max(splits, key=lambda each: _count_data(splits[each]))
    rows = splits[separator]
    names, units, table = _table(path, _ungrouped(_without_remarks(rows)), separator)
    used = [column for column in range(len(names)) if np.isfinite(table[:, column]).any()]
    first = next((column for column in used if _AXIS.search(names[column])), used[0])
    if _NEEDS_UNIT.search(names[first]) and not unit_in(f"{names[first]} {units[first]}"):
        first = used[0]
    axes = [first, *(c for c in used if c > first and _is_axis(names[c], units[c], table[:, c]))]
    # What stands before the wavelengths may be only the rows' numbers.
    columns = [
        c
        for c in used
        if c not in axes
        and not normalize("NFKC", names[c]).lower().endswith((SPREAD, INTERVAL))
        and (c > first or (names[c] and not np.all(np.abs(np.diff(table[:, c])) == 1)))
    ]
    spectra: list[Spectrum] = []
    # Where the table ends in wavelengths, each column of them holds for the spectra to its left.
    shift = int(bool(columns) and columns[0] < first and columns[-1] < axes[-1])
    for index, axis in enumerate(axes):
        own = [c for c in columns if max(bisect(axes, c) - 1 + shift, 0) == index]
        nm, values = _on_axis(path, f"{names[axis]} {units[axis]}".strip(), table[:, [axis, *own]])
        for column, each in zip(own, values.T, strict=True):
            name = names[column].removeprefix("'") or f"{path.stem} {len(spectra) + 1}"
            spectra.append(Spectrum(name, nm, each))
    if not spectra:
        raise InputError(f"{path.name} has wavelengths, but no values beside them.")
    return spectra


def _is_axis(name: str, unit: str, values: Floats) -> bool:
    """Whether a later column is named like wavelengths, and runs one way as they do."""
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    steady = max((steps >= 0).mean(), (steps <= 0).mean()) > 0.9 if steps.size else False
    named = _AXIS.search(name) and (unit_in(f"{name} {unit}") or not _NEEDS_UNIT.search(name))
    # A spectrum may be named for the light that excited it, as in "λ = 488 nm".
    return bool(
        named
        and steady
        and not re.search(r"\d{3}", name)
        and nanometres(values, f"{name} {unit}") is not None
    )


def _on_axis(path: Path, label: str, table: Floats) -> tuple[Floats | None, Floats]:
    """The first column as rising wavelengths, and the others in that order."""
    table = table[np.isfinite(table[:, 0])]
    # A row that was pasted twice counts once.
    table = table[np.sort(np.unique(np.nan_to_num(table, nan=np.inf), True, axis=0)[1])]
    column = f"The column {label!r} of {path.name}" if label else f"The first column of {path.name}"
    if re.search("raman|shift", label, re.IGNORECASE):
        raise InputError(f"{column} is a shift from a laser's line. Give wavelengths in nm.")
    if _NEEDS_UNIT.search(label) and not unit_in(label):
        raise InputError(f"{column} is not in a unit of wavelength, or in eV, 1/cm or THz.")
    nm = nanometres(table[:, 0], "" if mislabelled(table[:, 0], label) else label)
    if nm is None and label.lower() != "band":
        raise InputError(f"{column} is not a list of wavelengths, from 100 nm up.")
    if 2 * len(np.unique(table[:, 0])) <= len(table):
        raise InputError(f"{column} repeats its wavelengths. Give each spectrum its own column.")
    order = np.argsort(table[:, 0] if nm is None else nm, kind="stable")
    return None if nm is None else nm[order], table[order, 1:]


def _table(
    path: Path, rows: list[list[str]], separator: str
) -> tuple[list[str], list[str], Floats]:
    """The columns' names, units and numbers, without the titles above them and the notes below."""
    data = [index for index, row in enumerate(rows) if _is_data(row)]
    if len(data) < 2:
        raise InputError(f"{path.name} has no rows of a wavelength followed by values.")
    width = max(len(rows[index]) for index in data)
    above = next((row for row in reversed(rows[: data[0]]) if row), [])
    whole = all(cell.lstrip("-").isdigit() for index in data for cell in rows[index])
    if whole and separator == "," and 2 <= len(above) < width and not above[0].startswith("sep="):
        raise InputError(
            f"{path.name} seems to use commas both between values and as decimal marks."
        )
    wide = [index for index in range(data[0]) if len(rows[index]) >= max(2, width - 1)]
    # The row that names the wavelengths is the header, even with a row of units under it.
    naming = [
        i for i in wide[-2:] if _WAVELENGTH.search(rows[i][0]) and not _count_numbers(rows[i])
    ]
    start = max(naming or wide, default=data[0] - 1)
    header = rows[start] if wide else []
    body = [
        [_value(path, index + 1, cell) for cell in [*row, *[""] * width][:width]]
        for index, row in enumerate(rows[: data[-1] + 1])
        if index > start and row != header and (_count_numbers(row) or (row and index > data[0]))
    ]
    units = rows[start + 1] if wide and not _count_numbers(rows[start + 1]) else []
    return [*header, *[""] * width][:width], [*units, *[""] * width][:width], np.array(body)


def _without_remarks(rows: list[list[str]]) -> list[list[str]]:
    """Blank the columns that hold text beside the numbers."""
    numeric = [row for row in rows if _count_numbers(row) >= 2]
    columns = enumerate(zip_longest(*numeric, fillvalue=""))
    text = {index for index, cells in columns if not _count_numbers(cells)}
    return [
        ["" if i in text else cell for i, cell in enumerate(row)] if _count_numbers(row) else row
        for row in rows
    ]


def _ungrouped(rows: list[list[str]]) -> list[list[str]]:
    """Take the mark out of 1,050 or 1.050, if the other numbers show that it groups thousands."""
    grouped = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}(\1\d{3})*")
    plain = [
        cell
        for row in filter(_is_data, rows)
        for cell in row
        if not grouped.fullmatch(cell) and _number(cell) is not None
    ]
    marks = {max(",.", key=cell.rfind) for cell in plain if "," in cell or "." in cell}
    if len(marks) != 1:
        return rows
    other = "," if marks == {"."} else "."
    return [[c.replace(other, "") if grouped.fullmatch(c) else c for c in row] for row in rows]


def _split(text: str, separator: str) -> list[list[str]]:
    rows = []
    for cells in csv.reader(text.splitlines(), delimiter=separator, skipinitialspace=True):
        row = [cell.strip() for cell in cells]
        while row and not row[-1]:
            row.pop()
        rows.append([] if row and row[0].startswith("#") and _number(row[-1]) is not None else row)
    return rows


def _number(cell: str) -> float | None:
    text = re.sub(r"\s*(nm|[µμu]m|%)$", "", cell).replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"(?<=\d)[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}](?=\d{3})", "", text)
    if "," in text and "." in text:
        text = text.replace(min(",.", key=text.rfind), "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def _is_data(row: list[str]) -> bool:
    cells = [cell for cell in row if cell.lower() not in _MISSING]
    return len(cells) >= 2 and all(_number(cell) is not None for cell in cells)


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(_number(cell) is not None for cell in cells)


def _count_data(rows: list[list[str]]) -> int:
    return sum(map(_is_data, _without_remarks(rows)))


def _value(path: Path, line: int, cell: str) -> float:
    value = math.nan if cell.lower() in _MISSING else _number(cell)
    if value is None:
        raise InputError(f"Line {line} of {path.name} has {cell!r} where a number belongs.")
    return value if math.isfinite(value) else math.nan
