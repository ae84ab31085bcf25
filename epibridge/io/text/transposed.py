"""A text table with samples in rows.

Opening it takes one pass, for the samples' names. That pass also takes the probes that the caller expects to want or,
so that a compressed file is unpacked only once, all of them. Values wait in a `Spill` to be read by probe.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import TypeVar

import numpy as np

from epibridge.arrays import Floats
from epibridge.errors import InputError
from epibridge.io.axes import MOST_SHEET_COLUMNS, probe_columns, sample_id_column
from epibridge.io.memory import ArraySource
from epibridge.io.probes import canonical
from epibridge.io.source import InOrder, Piece, Preview, Source, preview_rows, spread
from epibridge.io.spill import Spill, SpillSource
from epibridge.io.temporary import check_room
from epibridge.io.text.dialect import decimal_mark
from epibridge.io.text.fields import Fields
from epibridge.io.text.files import Run, runs, streamed_runs
from epibridge.io.text.header import Table
from epibridge.io.text.layout import Layout
from epibridge.io.text.lines import Lines, parse_rows, worth_compiling
from epibridge.parallel import parallel_map
from epibridge.progress import progress
from epibridge.record import note

Result = TypeVar("Result")

PIECE_BYTES = 4 << 20
_PREVIEW_PROBES = 100
# Picking a field out of a line costs as much as parsing this many in a row.
_COST_OF_PICKING = 10
# Each thread holds a whole line or two, and a line is megabytes long.
_MOST_THREADS = 4
# A folder may have more small tables than a process can keep temporary files open.
_MOST_HELD_VALUES = 100_000


class TransposedSource(Source):
    """Its columns other than probes are the samples' ids and their sheet."""

    shareable = False

    def __init__(self, path: Path, table: Table, plain: bool, expected: frozenset[str] | None) -> None:
        self.name, self._path, self._start, self._plain = table.name, path, table.start, plain
        names = table.names
        columns = probe_columns(names, self.name)
        self._ids = [names[at] for at in columns]
        numbers = [cell for row in table.rows[:20] for cell in row.lead[columns[0] :]] or table.rows[0].cells[-2000:]
        dialect = replace(table.dialect, decimal=decimal_mark(numbers, table.dialect.separator))
        self._layout = Layout(dialect, len(names), tuple(columns), tuple(self._ids))
        self._rough_samples = path.stat().st_size // len(table.rows[0].raw.text) + 1
        # The values that are at hand, and the probes that they were taken for; None is all.
        self._taken: tuple[Source, frozenset[str] | None] | None = None
        self._survey(names, expected)

    def _survey(self, names: list[str], expected: frozenset[str] | None) -> None:
        """Name the samples, and take the preview and the values that will be wanted."""
        others = np.flatnonzero(self._layout.slots < 0)[:MOST_SHEET_COLUMNS]
        shown = self._columns(spread(len(self._ids), min(_PREVIEW_PROBES, preview_rows(self._rough_samples))))
        taken = None if expected is None and self._plain else self._columns_of(expected)
        cells: list[list[str]] = []
        previews: list[Floats] = []

        def survey(lines: Lines) -> tuple[list[list[str]], Floats, Floats]:
            fields = Fields(lines, self._layout)
            values = taken.read(lines, fields) if taken else np.empty((0, 0))
            return fields.texts(others), shown.read(lines, fields), values

        def parts() -> Iterator[Floats]:
            for texts, preview, values in self._map(survey):
                cells.extend(texts)
                previews.append(preview)
                yield values

        spill = Spill.of_samples(parts())
        self._preview = Preview(shown.ids, np.concatenate(previews, axis=1))
        self._name_samples([(names[at], [row[place] for row in cells]) for place, at in enumerate(others)], len(cells))
        if taken:
            self._keep(taken.ids, spill, expected)

    def _name_samples(self, others: list[tuple[str, list[str]]], count: int) -> None:
        at = sample_id_column(others)
        if at is None:
            note(f"{self.name} has no column of sample ids, so its samples are named by their row.")
        self.samples = [f"row {row + 1}" for row in range(count)] if at is None else others[at][1]
        if any("\ufffd" in sample for sample in self.samples):
            raise InputError(f"{self.name}: its sample ids are not in UTF-8. Save the file as UTF-8.")
        sheet = {name: cells for place, (name, cells) in enumerate(others) if name and place != at}
        self.sheet = InOrder(sheet) or None

    def preview(self) -> Preview:
        """Probes from all along the lines."""
        return self._preview

    def narrowed(self, probes: frozenset[str]) -> Source:
        """The columns of ``probes``."""
        return self._take(probes)

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Runs of probes, read back from the spill."""
        if wanted == 0:
            return ArraySource(self.name, self._ids, [], np.empty((len(self._ids), 0))).pieces(0)
        return self._take(None).pieces(wanted)

    def _take(self, probes: frozenset[str] | None) -> Source:
        if self._taken and (self._taken[1] is None or (probes is not None and probes <= self._taken[1])):
            return self._taken[0]
        columns = self._columns_of(probes)
        check_room(8 * len(columns.ids) * len(self.samples))
        return self._keep(columns.ids, Spill.of_samples(self._map(columns.read)), probes)

    def _keep(self, ids: list[str], spill: Spill, probes: frozenset[str] | None) -> Source:
        source: Source = SpillSource(self.name, ids, self.samples, spill)
        if len(ids) * len(self.samples) <= _MOST_HELD_VALUES:
            source = ArraySource(self.name, ids, self.samples, spill.read(0, len(ids)))
        self._taken = source, probes
        return source

    def _columns_of(self, probes: frozenset[str] | None) -> _Columns:
        every = range(len(self._ids))
        if probes is None:
            return self._columns(every)
        return self._columns(list(compress(every, map(probes.__contains__, canonical(self._ids)))) or [0])

    def _columns(self, places: Sequence[int]) -> _Columns:
        return _Columns(self._layout, places, worth_compiling(self._rough_samples, self._layout.fields))

    def _map(self, work: Callable[[Lines], Result]) -> Iterator[Result]:
        def read(run: Run) -> tuple[float, list[Result]]:
            lines = Lines(run, self.name, self._layout.dialect)
            lines.check_ending()
            lines.keep([row for row in range(len(lines.starts)) if not lines.is_blank(row)])
            return run.done, [work(lines)] if len(lines.starts) else []

        pieces = (runs if self._plain else streamed_runs)(self._path, self.name, self._start, PIECE_BYTES)
        with progress(f"Reading {self.name}", 1) as show:
            for done, results in parallel_map(read, pieces, local=True, most=_MOST_THREADS):
                show(done)
                yield from results


class _Columns:
    """Some of the probes of a table whose lines have the layout ``whole``."""

    def __init__(self, whole: Layout, places: Sequence[int], compiled: bool) -> None:
        self._in_line, self._compiled = whole, compiled
        if len(places) < len(whole.columns):
            columns, names = [whole.columns[at] for at in places], [whole.names[at] for at in places]
            self._in_line = replace(whole, columns=tuple(columns), names=tuple(names))
        self.ids = list(self._in_line.names)
        few = len(places) <= whole.fields // _COST_OF_PICKING
        self._picked = replace(self._in_line, fields=len(places), columns=tuple(range(len(places)))) if few else None

    def read(self, lines: Lines, fields: Fields | None = None) -> Floats:
        """Shape (probes, samples). ``fields`` are those of the lines, if they have been found already."""
        if self._picked:
            rows = (fields or Fields(lines, self._in_line)).numbers(self._in_line.positions, self._picked)
        else:
            rows = parse_rows(lines, np.arange(len(lines.starts)), self._in_line, self._compiled)
        return np.ascontiguousarray(rows.T)
