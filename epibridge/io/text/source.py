"""A text table with probes in rows, as pieces of whole lines."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError
from epibridge.io.options import ReadOptions
from epibridge.io.source import Piece, Source
from epibridge.io.text.cells import MISSING, LineError, parse_line
from epibridge.io.text.files import is_plain, line_number, open_bytes, read_line
from epibridge.io.text.layout import Layout, find_layout

PIECE_BYTES = 4 << 20
# Loading the compiled parser takes as long as parsing this many values without it.
COMPILED_FROM_VALUES = 8_000_000
_CACHED_BYTES = 2 << 20
_LONGEST_ID = 256
_NEWLINE = ord("\n")
_WHOLE_ARRAY_PROBES = 500_000
_LINE_COST_IN_VALUES = 50


@dataclass(frozen=True)
class _Table:
    path: Path
    name: str
    layout: Layout
    compiled: bool


class TextSource(Source):
    """A plain or compressed text file. Workers read a plain one directly."""

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        with open_bytes(path, name) as file:
            self._layout = find_layout(file, name)
        self.name, self.samples = name, list(self._layout.samples)
        self._path = path.resolve()

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Runs of whole lines."""
        size = self._path.stat().st_size
        rows = _WHOLE_ARRAY_PROBES if wanted is None else wanted
        # Even compressed, a value takes more than a byte, so a small file is never much work.
        work = min(rows * (len(self.samples) + _LINE_COST_IN_VALUES), size)
        table = _Table(self._path, self.name, self._layout, work >= COMPILED_FROM_VALUES)
        start = self._layout.start
        with open_bytes(self._path, self.name) as file:
            file.seek(start)
            if is_plain(file):
                # Skimming wide lines costs so little that it pays to take more at once.
                step = PIECE_BYTES * (4 if wanted is not None and self._layout.fields > 100 else 1)
                while start < size:
                    end = min(size, file.seek(start + step) + len(read_line(file, self.name)))
                    yield _TextPiece(table, start, end, None, end / size)
                    start = end
                return
            while data := file.read(PIECE_BYTES) + read_line(file, self.name):
                yield _TextPiece(table, start, start + len(data), data, os.lseek(file.fileno(), 0, os.SEEK_CUR) / size)
                start += len(data)


@dataclass(frozen=True)
class _TextPiece:
    table: _Table
    start: int
    end: int
    data: bytes | None
    done: float

    def open(self) -> _Lines:
        if self.data is not None:
            return _Lines(self.table, self.start, self.data)
        with self.table.path.open("rb", buffering=0) as file:
            file.seek(self.start)
            return _Lines(self.table, self.start, file.read(self.end - self.start))


class _Lines:
    def __init__(self, table: _Table, offset: int, data: bytes) -> None:
        self._table, self._offset = table, offset
        self._data = data if data.endswith(b"\n") else data + b"\n"
        self._starts, self.ids = _line_ids(self._data, table.layout.separator)
        if len(self._data) > len(data):
            self._check_last_value()

    def values(self, rows: Sequence[int]) -> Floats:
        layout = self._table.layout
        starts = self._starts if len(rows) == len(self.ids) else self._starts[list(rows)]
        if self._table.compiled:
            from epibridge.io.text.compiled import parse_lines

            values, parsed = parse_lines(self._data, starts, layout)
        else:
            values, parsed = np.empty((len(rows), len(layout.columns))), np.zeros(len(rows), bool)
        for row in np.flatnonzero(~parsed).tolist():
            try:
                values[row] = parse_line(self._line(starts[row]), layout)
            except LineError as error:
                raise self._error(starts[row], str(error)) from None
        return values

    def _line(self, start: int) -> bytes:
        return self._data[start : self._data.index(b"\n", start)]

    def _error(self, start: int, problem: str) -> InputError:
        number = line_number(self._table.path, self._offset + start)
        return InputError(f"{self._table.name}, line {number}: {problem}")

    def _check_last_value(self) -> None:
        """A file cut inside its last value still has every field; only that value's length gives it away."""
        cells = [self._line(start).rpartition(self._table.layout.separator)[2].strip() for start in self._starts[-200:]]
        lengths = [len(cell) for cell in cells[:-1] if cell not in MISSING]
        if len(lengths) >= 50 and cells[-1] not in MISSING[1:] and len(cells[-1]) < min(lengths):
            raise self._error(
                self._starts[-1],
                "the file is cut off in the middle of a line. If it is whole, end it with a line break.",
            )


def _line_ids(data: bytes, separator: bytes) -> tuple[Ints, list[str]]:
    """Where each line that is not blank starts, and its first field. ``data`` ends with a line feed.

    This is most of the cost of finding a few probes in a large file. In numpy it runs on all the threads.
    """
    text = np.frombuffer(data, np.uint8)
    steps = range(0, len(text), _CACHED_BYTES)
    ends = np.concatenate([(text[at : at + _CACHED_BYTES] == _NEWLINE).nonzero()[0] + at for at in steps])
    starts = np.concatenate([[0], ends[:-1] + 1])
    width = 16
    while True:
        heads = text.take(starts[:, None] + np.arange(width), mode="clip")
        stops = (heads == separator[0]) | (heads == _NEWLINE)
        if stops.any(axis=1).all() or width >= _LONGEST_ID:
            break
        width *= 2
    stops[:, -1] = True
    lengths = stops.argmax(axis=1)
    heads[np.arange(len(heads)), lengths] = _NEWLINE
    joined = heads[np.arange(width) <= lengths[:, None]].tobytes().decode(errors="replace").replace('"', "")
    ids = joined.split("\n")[:-1]
    if " " in joined or "\r" in joined:
        ids = [name.strip() for name in ids]
    if "" not in ids:
        return starts, ids
    kept = [at for at, name in enumerate(ids) if name or data[starts[at] : ends[at]].strip(separator + b'" \r')]
    return starts[kept], [ids[at] for at in kept]
