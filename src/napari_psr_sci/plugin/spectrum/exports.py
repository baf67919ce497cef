"""Saving the table, the figure, and the cube with all the work on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_psr_sci import io
from napari_psr_sci.analysis.measuring import Measured, region_spectra
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.analysis.unmixing import abundance_maps, components, unmixed_from
from napari_psr_sci.core.cube import VIEW
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.cube_layer import CubeLayer, full_size
from napari_psr_sci.plugin.layer_data import own_axes
from napari_psr_sci.plugin.spectrum.table import SpectraTable
from napari_psr_sci.plugin.spectrum.trace import Trace

FIGURE_KINDS = {suffix: f"{suffix[1:].upper()} figure" for suffix in io.FIGURE_SUFFIXES}
CUBE_KINDS = {".ome.tif": "OME-TIFF", ".mat": "MATLAB", ".hdr": "ENVI", ".npy": "NumPy"}
_SAMPLED = ", from samples (90% band)"


def write_table(path: io.PathLike, table: SpectraTable, cube: CubeLayer | None) -> None:
    """All the spectra, scaled as they are plotted; of a time-lapse, in each frame."""
    measured = [each for each in table.traces if each.roi]
    stack = cube.over_time() if cube and measured else None
    if stack is None or stack.data.ndim == 3:
        traces = table.scaled([each.with_interval() for each in table.traces])
        io.write_spectra(path, [each for trace in traces for each in _columns(trace)])
        return
    spectra, rows = region_spectra(stack, [each.roi for each in measured if each.roi]), []
    for start in range(0, len(spectra), len(measured)):
        frame = {t.key: each for t, each in zip(measured, spectra[start:], strict=False)}
        white = frame.get(table.white.value, table.white.spectrum)
        rows += [table.scaler(white)(each) for each in frame.values()]
    io.write_spectra(path, rows + _spectra(table.scaled([t for t in table.traces if t.imported])))


def write_measured(path: io.PathLike, measured: Sequence[Measured], sampled: bool) -> None:
    """If the bands are `sampled`, their columns say so."""
    columns = []
    for each in measured:
        if sampled and each.intervals is not None:
            bare = replace(each, intervals=None)
            columns += [
                bare,
                replace(bare, quantity=each.quantity + _SAMPLED, values=each.intervals),
            ]
        else:
            columns.append(each)
    io.write_measured(path, columns)


def write_figure(path: io.PathLike, table: SpectraTable, plotted: Sequence[Trace]) -> None:
    traces = table.scaled([each.with_interval() for each in plotted])
    colours = [trace.colour for trace in traces for _ in (trace.spectrum, *trace.others)]
    io.write_figure(path, _spectra(traces), colours)


def write_work(
    path: io.PathLike,
    source: CubeLayer,
    table: SpectraTable,
    regions: Sequence[Trace],
    references: Sequence[Spectrum],
) -> None:
    """With the cube's topmost abundance maps, and the table's ticks and scaling."""
    cube, layer = source.over_time(), source.layer
    if cube.data.size < own_axes(full_size(layer), layer.metadata).size:
        raise InputError(f"{layer.name} has {layer.ndim} axes. A cube has frames, bands, y and x.")
    view = cube.provenance.get(VIEW, {}) | {"table": table.state()}
    cube = replace(cube, data=np.asarray(cube.data), provenance=cube.provenance | {VIEW: view})
    maps = source.abundances()
    if maps and not unmixed_from(maps, cube):
        # They were made of one frame, or before the cube was edited.
        anew = abundance_maps(cube, components(maps, cube.wavelengths))
        maps = replace(anew, provenance=maps.provenance | anew.provenance)
    maps = maps and replace(maps, pixel_size=cube.pixel_size)
    io.write_work(path, io.Work(cube, [each.roi for each in regions if each.roi], references, maps))


def _columns(trace: Trace) -> list[Spectrum]:
    """A band from samples goes under a heading that says so."""
    own = trace.spectrum
    if not trace.sampled or own.interval is None:
        return _spectra([trace])
    band = Spectrum(own.name + _SAMPLED, own.wavelengths, own.interval, quantity=own.quantity)
    return [replace(own, interval=None), band, *trace.others]


def _spectra(traces: Sequence[Trace]) -> list[Spectrum]:
    return [each for trace in traces for each in (trace.spectrum, *trace.others)]
