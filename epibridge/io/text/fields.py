"""A few fields of lines that have very many."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Floats, Ints
from epibridge.io.text.cells import LineError, check_fields, parse_line, parse_plain, split_line
from epibridge.io.text.layout import Layout
from epibridge.io.text.lines import Lines

_QUOTE, _NEWLINE = b'"\n'


class Fields:
    """The fields of long lines, found by counting their separators 64 bytes at a time."""

    def __init__(self, lines: Lines, layout: Layout) -> None:
        self._lines, self._separator = lines, layout.dialect.separator
        ends = _bits(lines.text == self._separator[0])
        words, bits = lines.ends // 64, np.uint64(1) << (lines.ends % 64).astype(np.uint64)
        if (quotes := lines.text == _QUOTE).any():
            quoted = _between(_bits(quotes))
            for row in np.flatnonzero(quoted[words] & bits)[:1]:
                raise lines.error(row, "a quote is never closed")
            ends &= ~quoted
        np.bitwise_or.at(ends, words, bits)
        self._ends, self._counts = ends, np.cumsum(np.bitwise_count(ends), dtype=np.int32)
        self._firsts = self._before(lines.starts)
        for row, found in enumerate((self._before(lines.ends) - self._firsts + 1).tolist()):
            with self._naming(row):
                check_fields(found, layout.fields)

    def numbers(self, fields: Ints, layout: Layout) -> Floats:
        """These fields as numbers, shape (lines, fields). ``layout`` is that of a line of only them."""
        text = self._joined(fields)
        if (values := parse_plain(text, layout)) is None:
            values = np.empty((len(self._firsts), len(fields)))
            for row, line in enumerate(text.split(b"\n")):
                with self._naming(row):
                    plain = parse_plain(line, layout)
                    values[row] = parse_line(line, layout) if plain is None else plain
        return values

    def texts(self, fields: Ints) -> list[list[str]]:
        """These fields of each line as text."""
        if not len(fields):
            return [[] for _ in self._firsts]
        texts = []
        for row, line in enumerate(self._joined(fields).split(b"\n")):
            with self._naming(row):
                if len(cells := split_line(line, self._separator)) != len(fields):
                    raise LineError("its quotes cannot be read")
            texts.append([cell.decode(errors="replace").strip() for cell in cells])
        return texts

    @contextmanager
    def _naming(self, row: int) -> Iterator[None]:
        try:
            yield
        except LineError as error:
            raise self._lines.error(row, error) from None

    def _joined(self, fields: Ints) -> bytes:
        """These fields, which rise, as lines of their own."""
        places = self._firsts[:, None] + fields
        starts = np.where(fields, self._end_of(np.maximum(places - 1, 0)) + 1, self._lines.starts[:, None])
        stops = self._end_of(places) + 1
        lengths = (stops - starts).ravel()
        filled = np.cumsum(lengths)
        text = self._lines.text[np.arange(filled[-1]) + np.repeat(stops.ravel() - filled, lengths)]
        text[filled[len(fields) - 1 :: len(fields)] - 1] = _NEWLINE
        return bytes(text[:-1])

    def _before(self, positions: Ints) -> Ints:
        """How many fields end before each position."""
        words = positions // 64
        later = np.bitwise_count(self._ends[words] >> (positions % 64).astype(np.uint64))
        return np.asarray(self._counts[words] - later, dtype=np.int64)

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
    inside[words:] -= inside[words - 1] >> np.uint64(63)
    return inside
