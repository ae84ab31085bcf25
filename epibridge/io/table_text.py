"""The columns of a table in delimited text, read as a stream so that unwanted columns take no memory."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import TextIO

import numpy as np
import polars as pl

from epibridge.errors import InputError
from epibridge.io.axes import states_ids
from epibridge.io.table_rows import DATA_SECTION, HEAD_ROWS, SECTION, Choose, Row, columns_of, every_column
from epibridge.io.text.dialect import find_separator

_BLOCK_CHARACTERS, _LONGEST_LINE = 2 << 20, 6 << 20
_DATA_LINE = re.compile(rf'^"?{DATA_SECTION.pattern}"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
_SECTION_LINE = re.compile(rf'\n"?{SECTION.pattern}"?[,;\t ]*\n')
_QUOTE, _NEWLINE = b'"\n'


def text_columns(file: TextIO, name: str, choose: Choose = every_column) -> tuple[list[pl.Series], str]:
    """The columns of text whose lines end in ``\\n``, and its separator. `UnicodeError` if it is not text."""
    text = _Text(file, name)
    separator = find_separator(_SECTION_LINE.split(_DATA_LINE.split(text.head(), 1)[-1], 1)[0].encode())
    rows = text.rows(separator)
    first = list(islice(rows, HEAD_ROWS))
    if separator == "," and _splits_decimals(first):
        raise InputError(
            f"{name}: its rows have one field more than its header, so commas may mark decimals as well as "
            "separate cells. Use decimal points, or name every column."
        )
    return columns_of(chain(first, rows), name, choose, partial(text.regular_blocks, separator)), separator


def _splits_decimals(rows: list[Row]) -> bool:
    """Whether rows such as ``S1,40,5`` stand under ``id,age``, which would pass for R's short header."""
    if len(rows) < 2 or not states_ids(rows[0].cells[0]) or all(row.cells[0].isdigit() for row in rows[1:]):
        return False
    width = len(rows[0].cells) + 1
    return all(len(cells) == width and cells[-1] and cells[1].isdigit() for _, cells in rows[1:])


class _Text:
    """A file's lines, taken row by row or block by block."""

    def __init__(self, file: TextIO, name: str) -> None:
        self._file, self._name = file, name
        self._ahead = io.StringIO()
        self._taken, self._ended = 0, False

    def head(self) -> str:
        """The first lines, which `rows` will give again. They are no more than `HEAD_ROWS` rows."""
        filled = 0
        while filled < HEAD_ROWS and self._ahead.tell() < _BLOCK_CHARACTERS and (line := self._read()):
            self._ahead.write(line if self._ahead.tell() else line.removeprefix("\ufeff"))
            filled += not line.isspace()
        self._ahead.seek(0)
        return self._ahead.getvalue()

    def rows(self, separator: str) -> Iterator[Row]:
        """The rows that are not empty."""
        lines = iter(self._take_line, "")
        reader = csv.reader(
            map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
        )
        line = 1
        try:
            for cells in reader:
                if self._ended:
                    raise InputError(
                        f"{self._name}: line {line} opens a quote that is never closed. The file may be cut off."
                    )
                if any(stripped := [cell.strip() for cell in cells]):
                    yield Row(line, stripped)
                line = self._taken + 1
        except csv.Error as error:
            raise InputError(f"{self._name}: line {line} cannot be read ({error}).") from None

    def regular_blocks(self, separator: str, width: int, places: list[int]) -> Iterator[pl.DataFrame]:
        """The next lines by polars, up to a block that it might misread. `rows` goes on from there."""
        while text := self._read(_BLOCK_CHARACTERS):
            block = regular_columns(text.encode(), separator, width, places)
            if block is None or (block := _trimmed(block)) is None:
                self._ahead = io.StringIO(text)
                return
            self._taken += block.height
            yield block

    def _take_line(self) -> str:
        line = self._ahead.readline() or self._read()
        self._taken, self._ended = self._taken + 1, not line
        return line

    def _read(self, least: int = 0) -> str:
        """At least this many characters, up to the end of a line."""
        text = self._file.read(least) + (rest := self._file.readline(_LONGEST_LINE))
        if len(rest) == _LONGEST_LINE:
            raise InputError(f"{self._name} has a line longer than the limit for a table, {_LONGEST_LINE >> 20} MB.")
        if "\0" in text:
            raise UnicodeError
        return text


def _trimmed(block: pl.DataFrame) -> pl.DataFrame | None:
    """Cells without the spaces around them; None if a row may be empty or end the table."""
    block = block.select(pl.all().str.strip_chars().fill_null(""))
    odd = pl.all_horizontal(pl.all() == "") | pl.first().str.starts_with("[")
    return None if block.select(odd.any()).item() else block


def regular_columns(lines: bytes, separator: str, width: int, places: list[int]) -> pl.DataFrame | None:
    """The fields at the rising ``places`` as text, in columns named by position, with empty cells null.

    None unless every line ends with a line feed and is one row of ``width`` fields, which polars does not check:
    it pads short rows, and ignores long ones when it reads only some columns.
    """
    mark = separator.encode()
    if mark == b" " and (lines.startswith(b" ") or any(gap in lines for gap in (b"  ", b" \n", b"\n "))):
        return None
    skeleton = lines.translate(None, bytes(set(range(256)) - {*mark, _QUOTE, _NEWLINE}))
    if b'"' in skeleton:
        if not _quotes_enclose_cells(lines, mark[0]):
            return None
        skeleton = re.sub(rb'"[^"\n]*"', b"", skeleton.replace(b'""', b""))
    row = mark * (width - 1) + b"\n"
    if not lines.endswith(b"\n") or skeleton != row * (height := len(skeleton) // len(row)):
        return None
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    # polars would take text that starts with x^ for a zlib stream.
    block = pl.read_csv(row + lines, skip_lines=1, has_header=False, separator=separator, schema=schema, columns=places)
    return block if block.height == height else None


def _quotes_enclose_cells(lines: bytes, separator: int) -> bool:
    """Whether each quote opens a cell, closes one, or is doubled inside one."""
    text = np.frombuffer(lines, np.uint8)
    quotes = np.flatnonzero(text == _QUOTE)
    beside = np.concatenate([text[quotes[::2] - 1], text.take(quotes[1::2] + 1, mode="clip")])
    return bool(np.isin(beside, (separator, _QUOTE, _NEWLINE)).all())
