"""Spectra as CSV: one row a wavelength, one column a spectrum."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.errors import InputError, reading
from napari_psr_sci.io._contents import nanometres
from napari_psr_sci.io._paths import PathLike, atomic, locate

_MOST_BYTES = 50_000_000
_SPREAD = " (sd)"
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
_WAVELENGTH = re.compile("wave|lambda|λ", re.IGNORECASE)
_AXIS = re.compile(rf"{_WAVELENGTH.pattern}|^\W*(nm|[µμu]m)\W*$", re.IGNORECASE)
_FORMULA = "=+-@\t\r\n"


def read_spectra(source: PathLike) -> list[Spectrum]:
    """Read a spectrometer's or a spreadsheet's table, with wavelengths in nm or µm."""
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
    names, table = _table(path, _without_remarks(rows), separator)
    width = len(names)
    used = [column for column in range(width) if np.isfinite(table[:, column]).any()]
    axis = next((column for column in used if _AXIS.search(names[column])), used[0])
    table = table[np.isfinite(table[:, axis])]
    table = np.unique(np.nan_to_num(table, nan=np.inf), axis=0)
    table = np.where(np.isinf(table), np.nan, table)[np.argsort(table[:, axis])]
    nm = nanometres(table[:, axis])
    if nm is None and names[axis].lower() != "band":
        raise InputError(
            f"The column {names[axis] or axis + 1!r} of {path.name} is not a "
            "list of distinct wavelengths in nm or µm."
        )
    columns = [
        c for c in used if c != axis and not names[c].endswith(_SPREAD) and (c > axis or names[c])
    ]
    columns = [c for c in columns if c > axis or not np.all(np.abs(np.diff(table[:, c])) == 1)]
    return [
        Spectrum(names[c].removeprefix("'") or f"{path.stem} {number}", nm, table[:, c])
        for number, c in enumerate(columns, 1)
    ]


def write_spectra(path: PathLike, spectra: Sequence[Spectrum]) -> None:
    """Write each spectrum, and its spread if it has one. Cells outside its bands are empty."""
    if not spectra:
        raise InputError("There are no spectra to export.")
    if len({spectrum.wavelengths is None for spectrum in spectra}) > 1:
        raise InputError("Spectra with and without wavelengths cannot share a table.")
    header = ["band" if spectra[0].wavelengths is None else "wavelength (nm)"]
    columns = []
    for spectrum in spectra:
        # A spreadsheet would run a cell that starts like a formula.
        name = f"'{spectrum.name}" if spectrum.name.lstrip(" ")[:1] in _FORMULA else spectrum.name
        for label, values in ((name, spectrum.values), (name + _SPREAD, spectrum.spread)):
            if values is not None:
                header.append(label)
                columns.append(dict(zip(spectrum.axis.tolist(), values.tolist(), strict=True)))
    with atomic(Path(path)) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerow(header)
        rows = (
            [x, *(column.get(x, math.nan) for column in columns)]
            for x in sorted(set().union(*columns))
        )
        csv.writer(file).writerows([v if math.isfinite(v) else "" for v in row] for row in rows)


def _table(path: Path, rows: list[list[str]], separator: str) -> tuple[list[str], Floats]:
    """The columns' names and numbers, without the titles above them and the notes below."""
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
    return [*header, *[""] * width][:width], np.array(body)


def _without_remarks(rows: list[list[str]]) -> list[list[str]]:
    """Blank the columns that hold text beside the numbers."""
    numeric = [row for row in rows if _count_numbers(row) >= 2]
    columns = enumerate(zip_longest(*numeric, fillvalue=""))
    text = {index for index, cells in columns if not _count_numbers(cells)}
    return [
        ["" if i in text else cell for i, cell in enumerate(row)] if _count_numbers(row) else row
        for row in rows
    ]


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
    return value
