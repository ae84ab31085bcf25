"""A few fields of a line that has very many."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Floats, Ints
from epibridge.io.text.cells import LineError, check_fields, parse_line, parse_plain, split_line
from epibridge.io.text.layout import Layout
from epibridge.io.text.lines import Lines

_QUOTE = ord('"')


class Fields:
    """The fields of a long line, found by counting its separators 64 bytes at a time."""

    def __init__(self, lines: Lines, row: int, layout: Layout) -> None:
        self._text = lines.text[lines.starts[row] : lines.ends[row] + 1]
        self._separator = layout.dialect.separator
        self._error = partial(lines.error, row)
        ends = _bits(self._text == self._separator[0])
        if (quotes := self._text == _QUOTE).any():
            ends &= ~_between(_bits(quotes))
        last = len(self._text) - 1
        ends[last // 64] |= np.uint64(1 << last % 64)
        self._ends, self._counts = ends, np.cumsum(np.bitwise_count(ends), dtype=np.int32)
        try:
            check_fields(int(self._counts[-1]), layout.fields)
        except LineError as error:
            raise self._error(error) from None

    def _joined(self, fields: Ints) -> bytes:
        """These fields, which rise, as a line of their own."""
        if not len(fields):
            return b""
        starts, stops = np.where(fields, self._end_of(np.maximum(fields - 1, 0)) + 1, 0), self._end_of(fields) + 1
        lengths = stops - starts
        return bytes(self._text[np.arange(lengths.sum()) + np.repeat(stops - np.cumsum(lengths), lengths)][:-1])

    def numbers(self, fields: Ints, layout: Layout) -> Floats:
        """These fields as numbers. ``layout`` is that of a line of only them."""
        text = self._joined(fields)
        try:
            plain = parse_plain(text, layout)
            return np.array(parse_line(text, layout)) if plain is None else plain[0]
        except LineError as error:
            raise self._error(error) from None

    def texts(self, fields: Ints) -> list[str]:
        """These fields as text."""
        try:
            cells = split_line(self._joined(fields), self._separator)
            check_fields(len(cells), max(1, len(fields)))
        except LineError:
            raise self._error("its quotes cannot be read") from None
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
