"""The list of spectra: which are plotted, how they are scaled, and how alike they are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem
from superqt.utils import signals_blocked

from napari_psr_sci.analysis.spectra import Scaling, Spectrum, similarity
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.controls import Choice, form, row
from napari_psr_sci.plugin.spectrum.trace import Trace

_TICKED_AT_FIRST = 24
"""Of each layer's regions. A thousand curves would hide each other and slow the hover."""


class TraceChoice(Choice):
    """One of the table's spectra, or none."""

    def __init__(self, table: SpectraTable, none: str, **options: str) -> None:
        self._table = table
        super().__init__(
            choices=lambda _: [(none, None), *((t.spectrum.name, t.key) for t in table.offered())],
            **options,
        )
        table.listed.connect(self._update)

    @property
    def spectrum(self) -> Spectrum | None:
        return next((t.spectrum for t in self._table.traces if t.key == self.value), None)

    def key_of(self, name: str | None) -> tuple[int, int] | None:
        return next((t.key for t in self._table.offered() if t.spectrum.name == name), None)

    def _update(self) -> None:
        with self.changed.blocked():
            self.reset_choices()


class SpectraTable:
    listed = Signal()
    """The spectra that can be chosen have changed."""

    def __init__(
        self, changed: Callable[[], None], renamed: Callable[[tuple[int, int], str], None]
    ) -> None:
        """`changed` is called when the user alters what is to be plotted."""
        self._renamed = renamed
        self.traces: Sequence[Trace] = ()
        self._ticks: dict[tuple[int, int], bool] = {}
        self._changed = changed
        self.tree = QTreeWidget(rootIsDecorated=False, uniformRowHeights=True)
        self.tree.setHeaderLabels(["Spectrum (double-click to rename)", "r", "Angle"])
        self.tree.setMinimumHeight(70)
        self.tree.header().setStretchLastSection(False)
        self.tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column in (1, 2):
            self.tree.setColumnWidth(column, 58)
        self.tree.itemChanged.connect(self._on_edit)
        self.scaling = Choice(choices=get_args(Scaling), tooltip="How the spectra are scaled.")
        self.white = TraceChoice(self, "white: none", tooltip="The spectrum to divide by.")
        self.reference = TraceChoice(
            self, "compare to…", tooltip="Show each spectrum's correlation and angle to this one."
        )
        self.controls = form(row(self.scaling, self.white, self.reference), labels=False)
        self.white.hide()
        self._chosen = self.white, self.reference
        for control in (self.scaling, *self._chosen):
            control.changed.connect(self._on_choice)

    def show(self, traces: Sequence[Trace]) -> None:
        counts: Counter[int] = Counter()
        for trace in traces:
            counts[trace.key[0]] += 1
            self._ticks.setdefault(trace.key, counts[trace.key[0]] <= _TICKED_AT_FIRST)
        self.traces = traces
        self._ticks = {trace.key: self._ticks[trace.key] for trace in traces}
        scroll = self.tree.verticalScrollBar().value()
        with signals_blocked(self.tree):
            self.tree.clear()
            self.tree.addTopLevelItems([self._item(trace) for trace in traces])
        self.tree.verticalScrollBar().setValue(scroll)
        self.listed.emit()

    def ticked(self) -> list[Trace]:
        return [trace for trace in self.traces if self._ticks[trace.key]]

    def untick_all(self) -> None:
        self._ticks = dict.fromkeys(self._ticks, False)

    def state(self) -> dict[str, Any]:
        """The ticks and the scaling, as JSON values."""
        white = self.white.spectrum
        ticked = [trace.spectrum.name for trace in self.ticked()]
        return {"ticked": ticked, "scaling": self.scaling.value, "white": white and white.name}

    def restore(self, state: dict[str, Any]) -> None:
        ticked = set(state["ticked"])
        self._ticks = {trace.key: trace.spectrum.name in ticked for trace in self.traces}
        self.show(self.traces)
        self.white.value = self.white.key_of(state["white"])
        self.scaling.value = state["scaling"]

    def offered(self) -> list[Trace]:
        """All the spectra, or of very many only the ticked ones."""
        return list(self.traces) if len(self.traces) <= 4 * _TICKED_AT_FIRST else self.ticked()

    def scaler(self, white: Spectrum | None = None) -> Callable[[Spectrum], Spectrum]:
        """`white` stands in for the chosen one, as in another frame."""
        chosen = (t.with_interval().spectrum for t in self.traces if t.key == self.white.value)
        scaling, white = self.scaling.value, white or next(chosen, None)
        return lambda spectrum: spectrum.scaled(scaling, white)

    def scaled(self, traces: Sequence[Trace]) -> list[Trace]:
        """An imported spectrum is not divided by the white: it is taken to be a ratio already."""
        scale = self.scaler()
        return [
            trace
            if trace.imported and self._divides()
            else replace(
                trace, spectrum=scale(trace.spectrum), others=tuple(map(scale, trace.others))
            )
            for trace in traces
        ]

    def show_similarity(self) -> None:
        """Fill in each row's correlation and angle to the reference, as they are scaled."""
        chosen = self.reference.spectrum is not None
        for column in (1, 2):
            self.tree.setColumnHidden(column, not chosen)
        if not chosen:
            return
        traces = self.scaled(self.traces)
        reference = next(t.spectrum for t in traces if t.key == self.reference.value)
        with signals_blocked(self.tree):
            for index, trace in enumerate(traces):
                correlation = angle = np.nan
                with suppress(InputError):
                    pair = sorted((trace.spectrum, reference), key=lambda each: len(each.values))
                    correlation, angle = similarity(*pair)
                item = self.tree.topLevelItem(index)
                item.setText(1, f"{correlation:.3f}" if np.isfinite(correlation) else "")
                item.setText(2, f"{angle:.1f}°" if np.isfinite(angle) else "")

    def _item(self, trace: Trace) -> QTreeWidgetItem:
        item = QTreeWidgetItem([trace.spectrum.name])
        item.setData(0, Qt.ItemDataRole.DecorationRole, QColor.fromRgbF(*trace.colour))
        item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
        item.setCheckState(
            0, Qt.CheckState.Checked if self._ticks[trace.key] else Qt.CheckState.Unchecked
        )
        return item

    def _divides(self) -> bool:
        return self.scaling.value in ("reflectance", "absorbance")

    def _on_edit(self, item: QTreeWidgetItem, column: int) -> None:
        trace = self.traces[self.tree.indexOfTopLevelItem(item)]
        if column or item.text(0) != trace.spectrum.name:
            self._renamed(trace.key, item.text(0).strip())
            return
        self._ticks[trace.key] = item.checkState(0) == Qt.CheckState.Checked
        self.listed.emit()
        self._changed()

    def _on_choice(self) -> None:
        self.white.visible = self._divides()
        self._changed()
