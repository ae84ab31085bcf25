"""A text table with probes in rows, as pieces of whole lines."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from epibridge.errors import InputError
from epibridge.io.files import LineRun, is_plain, open_bytes, runs, streamed_runs
from epibridge.io.matrix.formats.text.header import Head, TextMatrix, find_layout, find_table, read_head
from epibridge.io.matrix.formats.text.lines import CpgSieve, Lines, ProbeLines, cpg_keys, worth_compiling
from epibridge.io.matrix.formats.text.numbers import Layout
from epibridge.io.matrix.formats.text.transposed import TransposedSource
from epibridge.io.matrix.source import Preview, Source, preview_rows, spread
from epibridge.io.probes import canonical
from epibridge.io.tables import geo
from epibridge.parallel import parallel_map
from epibridge.record import note

PIECE_BYTES = 4 << 20
_PREVIEW_RUNS, _PREVIEW_LINES, _PREVIEW_BYTES = 8, 20, 512 << 10
_USUAL_COMPRESSION = 3


def text_source(path: Path, name: str, lone_sample: str, expected: frozenset[str] | None) -> Source:
    """A plain or compressed text table. ``lone_sample`` names the values of a file with no header.

    ``expected`` are the probes that will be selected, if that is known.
    """
    with open_bytes(path, name) as file:
        head, plain = read_head(file, name), is_plain(file)
        table = find_table(head, name)
        if not table.transposed:
            return TextSource(path.resolve(), head, table, plain, lone_sample)
    return TransposedSource(path.resolve(), table, plain, expected)


class TextSource(Source):
    """Workers read their own part of a plain file. One that is compressed, or goes on below the table, is streamed."""

    def __init__(self, path: Path, head: Head, table: TextMatrix, plain: bool, lone_sample: str) -> None:
        self._layout, columns = find_layout(table, head.further, lone_sample)
        self.name, self.samples, self.extras = table.name, list(columns.samples), columns.extras
        self.sheet = head.sheet
        self._path, self._start, self._closing = path, table.start, head.closing
        self._direct = plain and not head.closing
        self._size = path.stat().st_size * (1 if plain else _USUAL_COMPRESSION)
        self._lines = self._size * len(table.rows) // sum(len(row.raw.text) for row in table.rows) + 1
        self._sieve: CpgSieve | None = None
        if self._layout.dialect.decimal == b",":
            note(f"{self.name} was read with decimal commas.")

    def narrowed(self, probes: frozenset[str]) -> Source:
        """The same file, passing over most lines of other probes."""
        narrow = copy.copy(self)
        narrow._sieve = None if self._layout.id_column else CpgSieve.of(probes)
        return narrow

    def narrowed_to_repeats(self) -> Source:
        """The file narrowed to the CpGs whose digits recur and to all other ids, found without making many strings."""
        if not self._direct or self._layout.id_column:
            return self
        found = list(parallel_map(_TextPiece.keys_and_other_ids, self.pieces(0), local=not self.shareable, most=4))
        keys = np.sort(np.concatenate([keys for keys, _ in found]))
        recurring = [f"cg{key.to_bytes(8).decode()}" for key in keys[1:][keys[1:] == keys[:-1]].tolist()]
        return self.narrowed(frozenset(chain(recurring, *(ids for _, ids in found))))

    def pieces(self, wanted: int | None) -> Iterator[_TextPiece]:
        """Runs of whole lines."""
        compiled = worth_compiling(self._lines if wanted is None else min(wanted, self._lines), self._layout.fields)
        # Skimming wide lines costs so little that it pays to take more at once; narrow ones make many ids.
        skim = self._direct and wanted is not None and 8 * wanted < self._lines and self._layout.fields > 100
        step = PIECE_BYTES * 2 if skim else PIECE_BYTES // (4 if self._layout.fields < 10 else 1)
        for run in self._runs(step):
            yield _TextPiece(run, self.name, self._layout, compiled, self._sieve)

    def preview(self) -> Preview:
        """Rows from all over a plain file, or from the start of a stream."""
        step = max(_PREVIEW_BYTES, _PREVIEW_LINES * self._size // self._lines)
        if self._direct and self._size > step:
            stride = (self._size - step) // _PREVIEW_RUNS
            chosen = list(runs(self._path, self.name, self._start, step // _PREVIEW_RUNS, stride=stride))
        else:
            chosen = [next(self._runs(step))]
        ids, values = [], []
        for run in chosen:
            rows = _TextPiece(run, self.name, self._layout, False, None).open()
            taken = spread(len(rows.ids), preview_rows(len(self.samples)) // len(chosen) + 1)
            ids += [rows.ids[row] for row in taken]
            values.append(rows.values(taken))
        return Preview(ids, np.concatenate(values))

    def _runs(self, step: int) -> Iterator[LineRun]:
        if self._direct:
            yield from runs(self._path, self.name, self._start, step)
            return
        closed = False
        # Reading on to the end lets the decompressor check the stream.
        for run in streamed_runs(self._path, self.name, self._start, step):
            if not closed:
                end = _line_starting(run.data or b"", self._closing) if self._closing else None
                closed = end is not None
                if end != 0:
                    yield run if end is None else replace(run, data=(run.data or b"")[:end])
        if self._closing == geo.TABLE_END and not closed:
            raise InputError(f"{self.name} is cut off: it does not end with {geo.TABLE_END.decode()}.")


def _line_starting(data: bytes, start: bytes) -> int | None:
    """The position of the first line that starts so. Searching for one rare byte is many times quicker."""
    at = -1
    while (at := data.find(start[:1], at + 1)) >= 0:
        line = at - (data[at - 1 : at] == b'"')
        if data.startswith(start, at) and data[max(0, line - 1) : line] in (b"", b"\n"):
            return line
    return None


@dataclass(frozen=True)
class _TextPiece:
    run: LineRun
    name: str
    layout: Layout
    compiled: bool
    sieve: CpgSieve | None

    @property
    def done(self) -> float:
        return self.run.done

    def open(self) -> ProbeLines:
        lines = Lines(self.run, self.name, self.layout.dialect)
        lines.check_ending()
        if self.sieve:
            self.sieve.sift(lines)
        return ProbeLines(lines, self.layout, self.compiled)

    def keys_and_other_ids(self) -> tuple[NDArray[np.uint64], list[str]]:
        lines = Lines(self.run, self.name, self.layout.dialect)
        cpgs, keys = cpg_keys(lines)
        lines.keep(~cpgs)
        return keys[cpgs], canonical(ProbeLines(lines, self.layout, False).ids)
