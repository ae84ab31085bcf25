"""The first lines of a text table, and the way that they are spelled."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import BinaryIO

from epibridge.errors import InputError
from epibridge.io.foreign import refuse_foreign
from epibridge.io.text import geo
from epibridge.io.text.cells import LineError, is_number, split_line
from epibridge.io.text.dialect import BLANK, find_separator
from epibridge.io.text.files import read_line
from epibridge.io.text.layout import Dialect
from epibridge.io.text.lines import unpadded

MOST_COLUMNS = 5_000_000
MOST_LEADING_LINES = 100_000
_HEAD_LINES, _HEAD_BYTES, _LEAD_BYTES, _LEAD_CELLS = 100, 64 << 10, 4000, 60
_PROFILE = re.compile(rb'"?\[[\w ]*Methylation Profile\]', re.IGNORECASE)
_NEXT_BLOCK = b"["


@dataclass(frozen=True)
class RawLine:
    """A line that is not blank, with its place in the file."""

    number: int
    start: int
    text: bytes


@dataclass
class Head:
    """A table's first lines. A line that starts with ``closing`` ends the table; ``sheet`` came above it."""

    lines: list[RawLine] = field(default_factory=list)
    closing: bytes | None = None
    sheet: dict[str, list[str]] | None = None


class Line:
    """A line split into cells. ``lead`` is the first few, which is all that most questions need of a wide line."""

    def __init__(self, raw: RawLine, dialect: Dialect, name: str) -> None:
        if len(raw.text) > MOST_COLUMNS and raw.text.count(dialect.separator) >= MOST_COLUMNS:
            raise InputError(f"{name} has more than the limit of {MOST_COLUMNS:,} columns.")
        self.raw, self._dialect, self._quoted = raw, dialect, b'"' in raw.text
        self._text = (unpadded(raw.text) if dialect.padded else raw.text).rstrip(b"\r\n")
        self.lead = [cell.decode(errors="replace").strip() for cell in _lead(self._text, dialect.separator)]
        self.numbers = sum(map(is_number, self.lead))

    @cached_property
    def width(self) -> int:
        """The number of fields."""
        if not self._quoted:
            return self._text.count(self._dialect.separator) + 1
        # Often only the id of a very long line is quoted.
        end = self._text.find(self._dialect.separator, self._text.rindex(b'"'))
        end = len(self._text) if end < 0 else end
        return len(self._split(end)) + self._text.count(self._dialect.separator, end)

    @cached_property
    def cells(self) -> list[str]:
        """All the fields, stripped. Bytes that are not UTF-8 become U+FFFD."""
        separator = self._dialect.separator.decode()
        text = self._text.decode(errors="replace")
        cells = [cell.decode(errors="replace") for cell in self._split()] if self._quoted else text.split(separator)
        bare = text.isascii() and not any(space in text for space in " \t\r" if space != separator or self._quoted)
        return cells if bare else [cell.strip() for cell in cells]

    @property
    def last(self) -> str:
        """The last field, if it has no separator in it."""
        return self._text[-100:].rpartition(self._dialect.separator)[2].decode(errors="replace").strip(' \t"')

    @property
    def has_open_quote(self) -> bool:
        """Whether a quoted cell runs on past the end of the line."""
        return self._text.count(b'"') % 2 == 1

    @property
    def ends_with_separator(self) -> bool:
        """Whether the last field is empty."""
        return self._text.rstrip(b'"' if self._dialect.separator == b" " else b'" ').endswith(self._dialect.separator)

    def _split(self, end: int | None = None) -> list[bytes]:
        try:
            return split_line(self._text[:end], self._dialect.separator)
        except LineError:
            return self._text[:end].split(self._dialect.separator)


def read_head(file: BinaryIO, name: str) -> Head:
    """Skip the preamble of a GEO series matrix or a GenomeStudio report, and take the lines that follow."""
    head, lines = Head(), _lines(file, name)
    size = 0
    for line in lines:
        if not (head.lines or head.closing) and geo.is_series(line.text):
            head.closing = geo.TABLE_END
            head.sheet = geo.series_columns(_texts(line, lines), name) or None
        elif _PROFILE.match(line.text) and not head.closing:
            head.lines, head.closing, size = [], _NEXT_BLOCK, 0
        elif head.closing and line.text.lstrip(b'"').startswith(head.closing):
            break
        else:
            head.lines.append(line)
            if b"avg_beta" in line.text[:_LEAD_BYTES].lower() and not head.closing:
                head.closing = _NEXT_BLOCK
            if len(head.lines) >= _HEAD_LINES or size > _HEAD_BYTES:
                break
            size += len(line.text)
    return head


def _texts(first: RawLine, rest: Iterator[RawLine]) -> Iterator[bytes]:
    yield first.text
    for line in rest:
        yield line.text


def _lines(file: BinaryIO, name: str) -> Iterator[RawLine]:
    refuse_foreign(file.peek(_LEAD_BYTES)[:_LEAD_BYTES], name)  # type: ignore[attr-defined]
    start = 0
    for line in count(1):
        if not (text := read_line(file, name)):
            return
        if line > MOST_LEADING_LINES:
            raise InputError(f"{name} has no table within the limit of {MOST_LEADING_LINES:,} lines from its start.")
        if line == 1 and text.startswith(codecs.BOM_UTF8):
            start, text = len(codecs.BOM_UTF8), text[len(codecs.BOM_UTF8) :]
        if not BLANK.fullmatch(text):
            yield RawLine(line, start, text)
        start += len(text)


def _lead(text: bytes, separator: bytes) -> list[bytes]:
    start = text[:_LEAD_BYTES]
    try:
        cells = split_line(start + b'"' * (start.count(b'"') % 2), separator)
    except LineError:
        cells = start.split(separator)
    return cells[: min(_LEAD_CELLS, max(1, len(cells) - (len(start) < len(text))))]


def find_dialect(lines: list[RawLine]) -> Dialect:
    """The lines' separator, and whether they are padded with it."""
    separator = find_separator(b"".join(line.text for line in lines)).encode()
    if separator != b" ":
        return Dialect(separator)
    # Two spaces are an empty cell if that gives every line the same number of fields, and else they are padding.
    rows = [line.text for line in lines[-12:]][1:]
    even = len({text.count(b" ") for text in rows}) == 1 and not any(text.startswith(b" ") for text in rows)
    gaps = {tuple(at for at, cell in enumerate(_lead(text, b" ")) if not cell.strip()) for text in rows}
    return Dialect(separator, padded=not even or (len(gaps) == 1 and gaps != {()}))
