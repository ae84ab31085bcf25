"""A text table with samples in rows.

Opening it takes one pass, for the samples' names; a compressed file is unpacked to a temporary one on the way.
A few probes are then picked out of each line. For all probes, the values go to a `Spill`.
"""

from __future__ import annotations

import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError
from epibridge.io.axes import MOST_SHEET_COLUMNS, probe_columns, sample_id_column
from epibridge.io.memory import ArraySource
from epibridge.io.probes import canonical
from epibridge.io.source import InOrder, Piece, Preview, Source, spread
from epibridge.io.spill import Spill, needing_room
from epibridge.io.text.cells import LineError, check_fields, parse_line, parse_plain, split_line
from epibridge.io.text.files import Run, open_bytes, runs, streamed_runs
from epibridge.io.text.head import decimal_mark
from epibridge.io.text.header import Table
from epibridge.io.text.layout import Layout
from epibridge.io.text.lines import Lines, parse_rows, worth_compiling
from epibridge.parallel import parallel_map
from epibridge.progress import progress
from epibridge.record import note

Result = TypeVar("Result")

PIECE_BYTES = 4 << 20
_PREVIEW_PROBES, _MOST_PICKED_VALUES = 100, 10_000_000
# Each thread holds a whole line or two, and a line is megabytes long.
_MOST_THREADS = 4
_QUOTE = ord('"')


class TransposedSource(Source):
    """Its columns other than probes are the samples' ids and their sheet."""

    shareable = False

    def __init__(self, path: Path, table: Table, plain: bool) -> None:
        self.name, self._path, self._start, self._plain = table.name, path, table.start, plain
        names = table.names
        columns = probe_columns(names, self.name)
        self._ids = [names[at] for at in columns]
        numbers = [cell for row in table.rows[:20] for cell in row.lead[columns[0] :]] or table.rows[0].cells[-2000:]
        dialect = replace(table.dialect, decimal=decimal_mark(numbers, table.dialect.separator))
        self._layout = Layout(dialect, len(names), tuple(columns), tuple(self._ids))
        self._spill: Spill | None = None
        others = np.flatnonzero(self._layout.slots < 0)[:MOST_SHEET_COLUMNS]
        cells = self._survey(others)
        self._name_samples([(names[at], [row[place] for row in cells]) for place, at in enumerate(others)], len(cells))

    def _survey(self, others: Ints) -> list[list[str]]:
        """Each line's cells at ``others``. The same pass takes the preview."""
        shown = spread(len(self._ids), _PREVIEW_PROBES)
        unpacked = None if self._plain else self._start_unpacking()
        parts = list(self._map(partial(self._survey_lines, others, self._picker(shown)), unpacked))
        self._path, self._plain = unpacked or self._path, True
        self._preview = Preview([self._ids[at] for at in shown], np.concatenate([values for _, values in parts]).T)
        return [line for cells, _ in parts for line in cells]

    def _start_unpacking(self) -> Path:
        """A private file, holding the header so far, that lives as long as this source."""
        with open_bytes(self._path, self.name) as file:
            header = file.read(self._start)
        with needing_room():
            folder = tempfile.TemporaryDirectory(prefix="epibridge-")
            weakref.finalize(self, folder.cleanup)
            Path(folder.name, "unpacked").write_bytes(header)
        return Path(folder.name, "unpacked")

    def _survey_lines(self, others: Ints, pick: _Picker, lines: Lines) -> tuple[list[list[str]], Floats]:
        cells, preview = [], np.empty((len(lines.starts), len(pick.layout.columns)))
        for row in range(len(lines.starts)):
            fields = _Fields(lines, row, self._layout)
            cells.append(fields.texts(others))
            preview[row] = pick.values(fields)
        return cells, preview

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
        """The columns of ``probes``, in memory."""
        if len(probes) > len(self._ids) // 10 and len(self.samples) * len(probes) > _MOST_PICKED_VALUES:
            return self
        places = list(compress(range(len(self._ids)), map(probes.__contains__, canonical(self._ids)))) or [0]
        values = np.concatenate(list(self._map(partial(self._picker(places).lines, self._layout)))).T
        return ArraySource(self.name, [self._ids[at] for at in places], self.samples, values)

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Runs of probes, read back from the spill."""
        if wanted == 0:
            return ArraySource(self.name, self._ids, [], np.empty((len(self._ids), 0))).pieces(0)
        if self._spill is None:
            spill = Spill()
            for values in self._map(self._all_values):
                spill.add_samples(values)
            self._spill = spill
        return self._spill.pieces(self._ids)

    def _all_values(self, lines: Lines) -> Floats:
        """Shape (probes, samples)."""
        compiled = worth_compiling(len(self.samples), self._layout.fields)
        return np.ascontiguousarray(parse_rows(lines, np.arange(len(lines.starts)), self._layout, compiled).T)

    def _picker(self, places: list[int]) -> _Picker:
        names = tuple(self._ids[at] for at in places)
        layout = Layout(self._layout.dialect, len(places), tuple(range(len(places))), names)
        return _Picker(self._layout.positions[places], layout)

    def _map(self, work: Callable[[Lines], Result], copy_to: Path | None = None) -> Iterator[Result]:
        def read(run: Run) -> tuple[float, Result]:
            if copy_to:
                with needing_room(), copy_to.open("r+b") as file:
                    file.seek(run.start)
                    file.write(run.read())
            lines = Lines(run, self.name, self._layout.dialect)
            lines.check_ending()
            lines.keep([row for row in range(len(lines.starts)) if not lines.is_blank(row)])
            return run.done, work(lines)

        pieces = (runs if self._plain else streamed_runs)(self._path, self.name, self._start, PIECE_BYTES)
        with progress(f"Reading {self.name}", 1) as show:
            for done, result in parallel_map(read, pieces, local=True, most=_MOST_THREADS):
                show(done)
                yield result


@dataclass(frozen=True)
class _Picker:
    """Parses the ``fields`` of a line, which together have ``layout``."""

    fields: Ints
    layout: Layout

    def values(self, fields: _Fields) -> Floats:
        text = fields.joined(self.fields)
        try:
            plain = parse_plain(text, self.layout)
            return np.array(parse_line(text, self.layout)) if plain is None else plain[0]
        except LineError as error:
            raise fields.error(error) from None

    def lines(self, whole: Layout, lines: Lines) -> Floats:
        rows = [self.values(_Fields(lines, row, whole)) for row in range(len(lines.starts))]
        return np.array(rows).reshape(len(rows), len(self.fields))


class _Fields:
    """The fields of a long line, found by counting its separators 64 bytes at a time."""

    def __init__(self, lines: Lines, row: int, layout: Layout) -> None:
        self._text = lines.text[lines.starts[row] : lines.ends[row] + 1]
        self._separator = layout.dialect.separator
        self.error = partial(lines.error, row)
        ends = _bits(self._text == self._separator[0])
        if (quotes := self._text == _QUOTE).any():
            ends &= ~_between(_bits(quotes))
        last = len(self._text) - 1
        ends[last // 64] |= np.uint64(1 << last % 64)
        self._ends, self._counts = ends, np.cumsum(np.bitwise_count(ends), dtype=np.int32)
        try:
            check_fields(int(self._counts[-1]), layout.fields)
        except LineError as error:
            raise self.error(error) from None

    def joined(self, fields: Ints) -> bytes:
        """These fields, which rise, as a line of their own."""
        if not len(fields):
            return b""
        starts, stops = np.where(fields, self._end_of(np.maximum(fields - 1, 0)) + 1, 0), self._end_of(fields) + 1
        lengths = stops - starts
        return bytes(self._text[np.arange(lengths.sum()) + np.repeat(stops - np.cumsum(lengths), lengths)][:-1])

    def texts(self, fields: Ints) -> list[str]:
        """These fields as text."""
        try:
            cells = split_line(self.joined(fields), self._separator)
            check_fields(len(cells), max(1, len(fields)))
        except LineError:
            raise self.error("its quotes cannot be read") from None
        return [cell.decode(errors="replace").strip() for cell in cells]

    def _end_of(self, fields: Ints) -> Ints:
        words = np.searchsorted(self._counts, fields.astype(np.int32), side="right")
        bits = self._ends[words]
        earlier = fields - self._counts[words] + np.bitwise_count(bits)
        for step in range(earlier.max()):
            bits &= bits - (earlier > step)
        return words * 64 + np.bitwise_count(~bits & (bits - np.uint64(1)))


def _bits(mask: NDArray[np.bool_]) -> NDArray[np.uint64]:
    packed = np.packbits(mask, bitorder="little")
    return np.concatenate([packed, np.zeros(-len(packed) % 8, np.uint8)]).view("<u8")


def _between(quotes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The bits that have an odd number of quotes at or before them."""
    inside = np.zeros_like(quotes)
    words = np.flatnonzero(quotes)[-1] + 1
    flags = np.unpackbits(quotes[:words].view(np.uint8), bitorder="little").view(bool)
    inside[:words] = _bits(np.logical_xor.accumulate(flags))
    return inside
