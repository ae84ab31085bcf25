"""From the lines of a small table to its columns: the separator, the header and the rows that hold data."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from statistics import median_low
from typing import NamedTuple

import polars as pl

from epibridge.errors import InputError, count
from epibridge.io.axes import states_ids
from epibridge.record import note

MOST_COLUMNS = 50_000
MOST_CELLS = 200_000_000
_HEAD_ROWS, _HEAD_CHARACTERS = 200, 1 << 21
_POLARS_FROM_CHARACTERS = 1 << 20
# In order of preference: commas also mark decimals.
_SEPARATORS = "\t;,|"
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")
_SECTION = re.compile(r"\[[\w ]+\]")
_DATA_SECTION = re.compile(r'^"?\[(?:data|assay)\]"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
_NEXT_SECTION = re.compile(r"\n\[[\w ]+\][,;\t ]*\n")


class Row(NamedTuple):
    """The cells of a line that is not empty, and the number of that line."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many cells hold something."""
        return len(self.cells) - self.cells.count("")

    @property
    def has_number(self) -> bool:
        """Whether any cell is a number, as a header's seldom is."""
        return any(len(cell) < 40 and _NUMBER.fullmatch(cell) for cell in self.cells)


def parse_text(text: str, name: str) -> tuple[list[pl.Series], str]:
    """The columns of delimited text whose lines end in ``\\n``, and its separator."""
    if data := _DATA_SECTION.search(text, 0, _HEAD_CHARACTERS):
        # Illumina's sample sheets and manifests. Empty lines stand in for the preamble, to keep line numbers.
        end = _NEXT_SECTION.search(text, data.end())
        text = "\n" * text.count("\n", 0, data.end()) + text[data.end() : end.start() if end else None]
    cut = text.find("\n", _HEAD_CHARACTERS)
    head = text[:cut] if cut >= 0 else text
    if len(head) > 4 * _HEAD_CHARACTERS:
        raise InputError(f"{name} has a line longer than the limit for a table, {3 * _HEAD_CHARACTERS >> 20} MB.")
    separator = _separator(head)
    first = _head_rows(head, separator)
    if separator == "," and _splits_decimals(first):
        raise InputError(
            f"{name}: its rows have one field more than its header, so commas may mark decimals as well as "
            "separate cells. Use decimal points, or name every column."
        )
    if len(text) >= _POLARS_FROM_CHARACTERS and len(first) > 1:
        header, body = _split_header(first, name)
        if (quick := _regular_columns(text, separator, header, body[0] if body else first[-1])) is not None:
            return quick, separator
    return columns_of(_rows(text, separator, name), name), separator


def _splits_decimals(rows: list[Row]) -> bool:
    """Whether rows such as ``S1,40,5`` stand under ``id,age``, which would pass for R's short header."""
    if len(rows) < 2 or not states_ids(rows[0].cells[0]) or all(row.cells[0].isdigit() for row in rows[1:]):
        return False
    width = len(rows[0].cells) + 1
    return all(len(cells) == width and cells[-1] and cells[1].isdigit() for _, cells in rows[1:])


def columns_of(rows: Iterable[Row], name: str) -> list[pl.Series]:
    """Named columns from rows of cells, among which are a header and perhaps titles above it."""
    rows = iter(rows)
    first = list(islice(rows, _HEAD_ROWS))
    start = next((at + 1 for at, row in enumerate(first) if _DATA_SECTION.fullmatch("".join(row.cells))), 0)
    header, first = _split_header(first[start:], name)
    width, body = len(header), []
    for line, cells in (row for part in (first, rows) for row in part):
        if not any(cells[1:]) and _SECTION.fullmatch(cells[0]):
            break
        if cells[0].startswith("#") and len(cells) < width:
            continue
        if len(cells) < width or any(cells[width:]):
            cause = "The file may be cut off." if len(cells) < width else "Put quotes round a cell with a separator."
            raise InputError(f"{name}: line {line} has {count(len(cells), 'field')}, not {width:,}. {cause}")
        body.append(cells[:width])
        if len(body) * width > MOST_CELLS:
            raise InputError(f"{name} has more cells than the limit for a table, {MOST_CELLS:,}.")
    columns = zip(*body, strict=True) if body else [()] * width
    return [pl.Series(title, cells, pl.String) for title, cells in zip(header, columns, strict=True)]


def _rows(text: str, separator: str, name: str) -> Iterator[Row]:
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from map(str.strip, io.StringIO(text)) if separator == " " else io.StringIO(text)
        ended = True

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if ended:
                raise InputError(f"{name}: line {line} opens a quote that is never closed. The file may be cut off.")
            if any(stripped := [cell.strip() for cell in cells]):
                yield Row(line, stripped)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}: line {line} cannot be read ({error}).") from None


def _head_rows(head: str, separator: str) -> list[Row]:
    """The first rows, up to any that cannot be read: reading the whole text reports that one."""
    rows: list[Row] = []
    try:
        for row in islice(_rows(head, separator, ""), _HEAD_ROWS):
            rows.append(row)
    except InputError:
        pass
    return rows


def _separator(head: str) -> str:
    """The mark that cuts the most lines evenly. Spaces separate only where no other mark cuts the header."""
    mark = max(_SEPARATORS, key=lambda mark: _regularity(head, mark))
    cut = [row for row in _head_rows(head, mark) if len(row.cells) > 1]
    if len(cut) > 1 and not cut[0].has_number:
        return mark
    widths = {len(row.cells) for row in _head_rows(head, " ")[-2:]}
    return " " if len(widths) == 1 and _regularity(head, " ") > max(0.5, _regularity(head, mark)) else mark


def _regularity(head: str, separator: str) -> float:
    """The share of the first rows that ``separator`` cuts into the same number of cells."""
    rows = _head_rows(head, separator) if separator in head else []
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    if not widths:
        return 0
    width, lines = max(widths.items(), key=lambda pair: pair[::-1])
    # R's header is one cell short.
    return (lines + 0.9 * (len(rows[0].cells) == width - 1)) / len(rows)


def _split_header(rows: list[Row], name: str) -> tuple[list[str], list[Row]]:
    """The column names, and the rows below them."""
    if not rows:
        raise InputError(f"{name} is empty.")
    usual = median_low(row.filled for row in rows[len(rows) // 2 :])
    at = 0
    while at + 1 < len(rows) and _is_title(rows[at], rows[at + 1], usual, rows[at + 2 :]):
        at += 1
    if at:
        note(f"{name}: skipped {count(at, 'line')} above the header, which is line {rows[at].line}.")
    header, body = rows[at].cells, rows[at + 1 :]
    if len(header) > MOST_COLUMNS:
        raise InputError(f"{name} has more columns than the limit for a table, {MOST_COLUMNS:,}.")
    if body and all(len(row.cells) == len(header) + 1 for row in body) and any(row.cells[-1] for row in body):
        if len({row.cells[0] for row in body}) < len(body):
            raise InputError(f"{name}: its header has one field fewer than its rows. Name every column.")
        note(f"{name}: the header is one field short, as R writes it, so the first column is row names.")
        header = ["", *header]
    while len(header) > 1 and not header[-1] and not any(any(row.cells[len(header) - 1 :]) for row in body):
        header = header[:-1]
    return header, body


def _is_title(row: Row, following: Row, usual: int, rest: list[Row]) -> bool:
    """Whether ``row`` stands above the header. A header is at least as full as a usual row, but for R's gap."""
    unnamed = next(at for at, cell in enumerate(row.cells) if cell)
    if 0 < unnamed < row.filled and unnamed + row.filled >= usual and following.has_number:
        return False
    if row.filled < usual - 1 or (row.cells[0].startswith("#") and not following.has_number):
        return True
    if not row.cells[0] and row.filled > 1:
        return False
    heads_numbers = not following.has_number and any(other.has_number for other in rest)
    if row.filled < following.filled:
        return heads_numbers or (row.filled == 1 and bool(row.cells[0]) and not following.has_number)
    is_apart = following.line > row.line + 1 or row.has_number or row.cells[0].endswith(":")
    return is_apart and heads_numbers and following.filled >= usual and all(other.has_number for other in rest)


def _regular_columns(text: str, separator: str, header: list[str], first: Row) -> list[pl.Series] | None:
    """A large table by polars; None unless every line is one full row, which polars itself does not check."""
    body = text.split("\n", first.line - 1)[-1].rstrip("\n")
    if body.count("\n") * len(header) > MOST_CELLS or "\n[" in body or "\n#" in body or ' "' in body:
        return None
    if separator == " " and any(gap in body for gap in ("  ", " \n", "\n ")):
        return None
    schema = dict.fromkeys(map(str, range(len(header))), pl.String)
    try:
        frame = pl.read_csv(body.encode(), has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    quoted = frame.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0) if '"' in body else ()
    if frame.height != body.count("\n") + 1 or body.count(separator) != frame.height * (frame.width - 1) + sum(quoted):
        return None
    frame = frame.select(pl.all().str.strip_chars().fill_null(""))
    frame = frame.filter(pl.any_horizontal(pl.all() != ""))
    return [column.alias(title) for title, column in zip(header, frame, strict=True)]
