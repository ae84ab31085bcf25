"""A run of data lines: where they start, their ids, and their numbers."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Bools, Floats, Ints
from epibridge.errors import InputError
from epibridge.io.delimited import MISSING, LineError, split_line
from epibridge.io.files import LineRun, decoded, line_number
from epibridge.io.matrix.formats.text.numbers import Dialect, Layout, parse_line, parse_plain

# Loading the compiled parser takes as long as parsing this many values without it.
COMPILED_FROM_VALUES = 8_000_000
_LINE_COST_IN_VALUES = 2
_BATCH_VALUES = 20_000
_NEWLINE, _QUOTE, _C, _ZERO = b'\n"c0'
_PADDING = re.compile(rb'("[^"\n]*")|(?<![^\n]) +| +(?=\r?\n)|(?<= ) +')


def worth_compiling(lines: int, columns: int) -> bool:
    """Whether the compiled parser is the quicker way through this much work."""
    work = lines * (columns + _LINE_COST_IN_VALUES)
    return work >= COMPILED_FROM_VALUES // (100 if "epibridge.io.matrix.formats.text.compiled" in sys.modules else 1)


def unpadded(data: bytes) -> bytes:
    """Lines of columns aligned with spaces, with one space between fields."""
    return _PADDING.sub(rb"\1", data)


def _without_blank_end(data: bytes, separator: bytes) -> bytes:
    """At least one line. A spreadsheet may save a million empty rows below its table."""
    blank = b" \r\n" + separator
    return data if data[-64:].strip(blank) else data[: data.find(b"\n", len(data.rstrip(blank))) + 1 or None]


class Lines:
    """The lines of a run. ``starts`` and ``ends`` index ``text``, which ends with a line feed."""

    def __init__(self, run: LineRun, name: str, dialect: Dialect) -> None:
        self._run, self._name, self._dialect = run, name, dialect
        data = _without_blank_end(run.read(), dialect.separator)
        self._unfinished = data[-1] != _NEWLINE
        data += b"\n" * self._unfinished
        self.data = unpadded(data) if dialect.padded else data
        self.text = np.frombuffer(self.data, np.uint8)
        # This is most of the cost of finding a few probes in a large file, and thrice as quick as numpy's search.
        self.ends: Ints = np.fromiter(map(len, io.BytesIO(self.data)), int).cumsum() - 1
        self.starts: Ints = np.concatenate([[0], self.ends[:-1] + 1])

    def keep(self, rows: Sequence[int] | NDArray[np.bool_]) -> None:
        """Forget all lines but these."""
        self.starts, self.ends = self.starts[rows], self.ends[rows]

    def line(self, row: int) -> bytes:
        """One line, without its line feed."""
        return self.data[self.starts[row] : self.ends[row]]

    def joined(self, rows: Ints) -> bytes:
        """Some lines, with line feeds between them."""
        starts, ends = self.starts[rows], self.ends[rows]
        if (starts[1:] == ends[:-1] + 1).all():
            return self.data[starts[0] : ends[-1]]
        return b"\n".join([self.data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)])

    def is_blank(self, row: int) -> bool:
        """Whether a line has only empty fields."""
        filler = re.compile(rb'[%s"\s]*' % re.escape(self._dialect.separator))
        return filler.fullmatch(self.data, self.starts[row], self.ends[row]) is not None

    def error(self, row: int, problem: object) -> InputError:
        """The error that names a line."""
        number = line_number(self._run.path, self._run.start) + np.sum(self.text[: self.starts[row]] == _NEWLINE)
        return InputError(f"{self._name}, line {number}: {str(problem).removesuffix('.')}.")

    def check_ending(self) -> None:
        """A file cut inside its last value still has every field; only that value's length gives it away."""
        if not self._unfinished:
            return
        separator = self._dialect.separator
        *beside, last = self.line(-1)[-4000:].split(separator)
        above = [self.line(row).rpartition(separator)[2] for row in range(len(self.starts))[-200:-1]]
        lengths = [len(cell.strip()) for cell in beside[1:] + above if cell.strip() not in MISSING]
        filled = last.strip() or any(cell.strip() for cell in above)
        if len(lengths) >= 50 and filled and last.strip() not in MISSING[1:] and len(last.strip()) < min(lengths):
            raise self.error(
                -1, "the file is cut off in the middle of a line. If it is whole, end it with a line break."
            )

    def heads(self, width: int, skipped: Ints | int = 0) -> NDArray[np.uint8]:
        """The first ``width`` bytes from each line's start, shape (lines, width), running on past a short line."""
        starts, last = self.starts + skipped, len(self.text) - width
        inside = np.searchsorted(starts, last, side="right")
        rest = self.text.take(starts[inside:, None] + np.arange(width), mode="clip")
        if not inside:
            return rest
        # numpy gathers single items several times faster than rows of bytes.
        windows: NDArray[np.void] = np.ndarray(last + 1, f"V{width}", self.text, strides=1)
        return np.concatenate([windows[starts[:inside]].view(np.uint8).reshape(-1, width), rest])


@dataclass(frozen=True)
class CpgSieve:
    """Finds the lines that may hold some CpGs by the eight digits of their ids, before any id becomes a string."""

    keys: NDArray[np.uint64]

    @classmethod
    def of(cls, probes: Iterable[str]) -> CpgSieve:
        """The sieve for ``probes``."""
        digits = [key for probe in probes if probe[:2].lower() == "cg" and len(key := probe.encode()[2:10]) == 8]
        return cls(np.sort(np.frombuffer(b"".join([*digits, b"\xff" * 8]), ">u8").astype(np.uint64)))

    def sift(self, lines: Lines) -> None:
        """Drop the lines of other CpGs, except the last."""
        cpgs, keys = cpg_keys(lines)
        kept = ~cpgs | (self.keys[np.searchsorted(self.keys, keys)] == keys)
        kept[np.flatnonzero(cpgs)[-1:]] = True
        lines.keep(kept)


def cpg_keys(lines: Lines) -> tuple[Bools, NDArray[np.uint64]]:
    """Which lines start with ``cg`` and eight digits, and those digits as one word."""
    heads = lines.heads(10, (lines.text[lines.starts] == _QUOTE).astype(int))
    digits = np.ascontiguousarray(heads[:, 2:])
    cpgs = (heads[:, 0] | 32 == _C) & (heads[:, 1] | 32 == ord("g")) & ((digits - _ZERO > 9).view(np.uint64)[:, 0] == 0)
    return cpgs, digits.view(">u8")[:, 0].astype(np.uint64)


class ProbeLines:
    """Lines with a probe each, as `Rows`."""

    def __init__(self, lines: Lines, layout: Layout, compiled: bool) -> None:
        self._lines, self._layout, self._compiled = lines, layout, compiled
        self.ids = _first_fields(lines, layout) or _any_fields(lines, layout)
        if "" in self.ids:
            kept = [row for row, name in enumerate(self.ids) if name or not lines.is_blank(row)]
            lines.keep(kept)
            self.ids = [self.ids[row] for row in kept]

    def values(self, rows: Sequence[int]) -> Floats:
        """The numbers on these lines."""
        chosen = np.arange(len(rows)) if len(rows) == len(self.ids) else np.asarray(rows, dtype=int)
        return parse_rows(self._lines, chosen, self._layout, self._compiled)


def parse_rows(lines: Lines, rows: Ints, layout: Layout, compiled: bool) -> Floats:
    """The numbers on some of ``lines``, shape (rows, columns), by the quickest parser that understands each."""
    if compiled:
        from epibridge.io.matrix.formats.text.compiled import parse_lines

        values, parsed = parse_lines(lines.text, lines.starts[rows], layout)
        left = np.flatnonzero(~parsed)
    else:
        values, left = np.empty((len(rows), len(layout.columns))), np.arange(len(rows))
    step = max(1, _BATCH_VALUES // (layout.fields + _LINE_COST_IN_VALUES))
    for first in range(0, len(left), step):
        batch = left[first : first + step]
        text = lines.joined(rows[batch])
        if (plain := parse_plain(text, layout)) is not None:
            values[batch] = plain
            continue
        for at, line in zip(batch.tolist(), text.split(b"\n"), strict=True):
            try:
                values[at] = parse_line(line, layout)
            except LineError as error:
                raise lines.error(rows[at], error) from None
    return values


def _first_fields(lines: Lines, layout: Layout) -> list[str] | None:
    """The ids, if they are short first fields with no separator inside quotes."""
    if layout.id_column:
        return None
    for width in (16, 24, 64):
        heads = lines.heads(width)
        stops = (heads == layout.dialect.separator[0]) | (heads == _NEWLINE)
        lengths, rows = stops.argmax(axis=1), np.arange(len(heads))
        if stops[rows, lengths].all():
            break
    else:
        return None
    quoted = (heads[:, 0] == _QUOTE) & (heads[rows, lengths - 1] == _QUOTE) & (lengths > 1)
    heads[rows, lengths] = _NEWLINE
    joined = heads[np.arange(width) <= lengths[:, None]].tobytes()
    if joined.count(b'"') != 2 * quoted.sum():
        return None
    text = decoded(joined.replace(b'"', b""))
    ids = text.split("\n")[:-1]
    bare = text.isascii() and not any(space in text for space in " \r\t")
    return ids if bare else [name.strip() for name in ids]


def _any_fields(lines: Lines, layout: Layout) -> list[str]:
    separator = layout.dialect.separator
    field = rb'(?:[^%s"\n]++|"[^"\n]*+")*+' % re.escape(separator)
    pattern = re.compile(rb"(?:%s%s){%d}(%s)" % (field, re.escape(separator), layout.id_column, field))
    ids = []
    for row, start in enumerate(lines.starts.tolist()):
        cell = found[1] if (found := pattern.match(lines.data, start)) else b""
        if b'"' in cell:
            with suppress(LineError):
                cell = split_line(cell, separator)[0]
        if not (cell or lines.is_blank(row) or found):
            raise lines.error(row, "it has too few fields. The file may be cut off.")
        ids.append(decoded(cell).strip())
    return ids
