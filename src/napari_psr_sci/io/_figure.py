"""Figures for print, through matplotlib."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from napari_psr_sci.analysis.measuring import Measured
from napari_psr_sci.analysis.regions import Colour
from napari_psr_sci.analysis.spectra import Spectrum, common_axis
from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.errors import InputError
from napari_psr_sci.io._paths import PathLike, atomic

FIGURE_SUFFIXES = ".svg", ".pdf", ".png"
_MOST_CURVES = 48
_PLOT_INCHES = 3.3, 2.4
_LEGEND_ROWS = 16
_DASHES = "-", "--", ":", "-."
_STYLE = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    # Text stays text that can be edited, and a name with $ in it is no formula.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "text.parse_math": False,
}


def write_figure(
    path: PathLike,
    shown: Sequence[Spectrum] | Sequence[Measured],
    colours: Sequence[Colour | None] | None = None,
) -> None:
    """Plot spectra, or measurements against time, on white with the legend beside the axes.

    Shading is the 90% band, or for spectra that have none, the standard deviation.

    Parameters
    ----------
    path : str or path
        Ends in ``.svg``, ``.pdf`` or ``.png`` (300 dpi). An old file is replaced.
    shown : sequence of Spectrum, or of Measured
        Up to 48 curves. Each `Measured` gets a panel; that of a single cube has a bar a region.
    colours : sequence of (float, float, float), optional
        One for each spectrum, from 0 to 1.

    Examples
    --------
    >>> write_figure("dye.svg", [Spectrum("dye", np.array([450, 500.0]), np.array([1, 0.5]))])
    >>> "wavelength (nm)" in Path("dye.svg").read_text("utf-8")
    True
    """
    spectra = [each for each in shown if isinstance(each, Spectrum)]
    panels = [each for each in shown if isinstance(each, Measured)]
    curves = len(panels[0].names) if panels else len(spectra)
    if not 0 < curves <= _MOST_CURVES:
        raise InputError(f"A figure holds 1 to {_MOST_CURVES} curves; got {curves}.")
    with _figure(Path(path), len(panels) or 1) as rows:
        for axes, measured in zip(rows, panels, strict=False):
            (_draw_course if len(measured.values) > 1 else _draw_bars)(axes, measured)
            axes.set_ylabel(fill(measured.quantity, 40))
        if not panels:
            _draw_spectra(rows[0], spectra, colours or [None] * curves)


@contextmanager
def _figure(path: Path, panels: int) -> Iterator[Any]:
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise InputError(f"Cannot write {path.name}: end the name in .svg, .pdf or .png.")
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]):
        figure = Figure((_PLOT_INCHES[0], _PLOT_INCHES[1] * panels))
        yield figure.subplots(panels, squeeze=False, gridspec_kw={"hspace": 0.35})[:, 0]
        with atomic(path) as draft:
            figure.savefig(draft, format=path.suffix[1:].lower(), dpi=300, bbox_inches="tight")


def _draw_spectra(axes: Any, spectra: list[Spectrum], colours: Sequence[Colour | None]) -> None:
    banded = any(each.interval is not None for each in spectra)
    shades = [each.interval if banded else each.spread for each in spectra]
    curves = [(each.axis, each.values, shade) for each, shade in zip(spectra, shades, strict=True)]
    names = [e.name if e.frame is None else f"{e.name}, frame {e.frame}" for e in spectra]
    _draw_curves(axes, curves, names, colours, "90% band" if banded else "± 1 SD")
    axes.set(xlabel=common_axis(spectra), ylabel=spectra[0].quantity)


def _draw_course(axes: Any, measured: Measured) -> None:
    label, times = measured.axis
    shades = [None] * len(measured.names) if measured.intervals is None else measured.intervals.T
    curves = [(times, *each) for each in zip(measured.values.T, shades, strict=True)]
    _draw_curves(axes, curves, measured.names, measured.colours, "90% band")
    axes.set_xlabel(label)
    if measured.times is None:
        axes.xaxis.get_major_locator().set_params(integer=True)


def _draw_bars(axes: Any, measured: Measured) -> None:
    places = np.arange(len(measured.names))
    error = None if measured.intervals is None else _finite(measured.intervals[0])
    colours = [_legible(each, index) for index, each in enumerate(measured.colours)]
    bars = axes.bar(places, measured.values[0], 0.6, yerr=error, color=colours, capsize=2)
    axes.set_xticks(places, measured.names, rotation=30, ha="right", rotation_mode="anchor")
    if error is not None:
        _legend(axes, [bars.errorbar], ["90% band"])
    if measured.intervals is not None:
        notes = ["unbounded" if np.isinf(each) else "" for each in measured.intervals[0]]
        axes.bar_label(bars, notes, label_type="center", rotation=90, fontsize=6)


def _draw_curves(
    axes: Any,
    curves: Sequence[tuple[Floats, Floats, Any]],
    names: Sequence[str],
    colours: Sequence[Colour | None],
    shading: str,
) -> None:
    from matplotlib.patches import Patch

    dashes: dict[Any, Iterator[str]] = {}
    lines, names = [], list(names)
    for index, ((x, y, shade), given) in enumerate(zip(curves, colours, strict=True)):
        colour, order = _legible(given, index), np.argsort(x, kind="stable")
        x, y = x[order], y[order]
        lines += axes.plot(x, y, color=colour, ls=next(dashes.setdefault(colour, cycle(_DASHES))))
        if shade is not None:
            half, paint = _finite(shade[order]), {"color": colour, "alpha": 0.2, "lw": 0}
            axes.fill_between(x, y - half, y + half, **paint)
            # A ratio whose denominator may be zero may be anything.
            unbounded = np.isinf(shade[order])
            axes.fill_between(x, 0, 1, unbounded, transform=axes.get_xaxis_transform(), **paint)
    if any(shade is not None for *_, shade in curves):
        lines, names = [*lines, Patch(color="grey", alpha=0.3, lw=0)], [*names, shading]
    axes.margins(x=0)
    _legend(axes, lines, names)


def _legend(axes: Any, handles: list[Any], names: list[str]) -> None:
    axes.legend(
        handles, [fill(name, 32) for name in names], loc="upper left", bbox_to_anchor=(1.02, 1),
        frameon=False, borderaxespad=0, ncols=-(-len(names) // _LEGEND_ROWS),
    )  # fmt: skip


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _legible(colour: Colour | None, index: int) -> Colour | str:
    """The colour, darkened if it would be lost on white."""
    if colour is None:
        return f"C{index % 10}"
    gain = min(0.62 / max(float(np.dot(colour, (0.21, 0.72, 0.07))), 0.01), 1)
    return gain * colour[0], gain * colour[1], gain * colour[2]
