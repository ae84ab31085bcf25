"""From rows of cells, in delimited text or a worksheet, to a table's header and columns."""

from __future__ import annotations

import re
from collections.abc import Iterable
from statistics import median_low
from typing import NamedTuple

import polars as pl

from epibridge.errors import InputError, count
from epibridge.record import note

MOST_COLUMNS = 50_000
HEAD_ROWS = 200
# Illumina's sample sheets and manifests have a preamble, and may go on below the table.
DATA_SECTION = re.compile(r"\[(?:data|assay)\]", re.IGNORECASE)
SECTION = re.compile(r"\[[\w ]+\]")
_CONTROLS = re.compile(r"\[Controls\]")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")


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

    def is_only(self, pattern: re.Pattern[str]) -> bool:
        """Whether the first cell matches ``pattern``, and the others are empty."""
        return bool(pattern.fullmatch(self.cells[0])) and not any(self.cells[1:])


class Header(NamedTuple):
    """The columns' ``names``, the first rows of the ``body`` below them, and the row that would close the table."""

    names: list[str]
    body: list[Row]
    closing: re.Pattern[str] = _CONTROLS


def find_header(rows: list[Row], name: str) -> Header:
    """The header among a table's first rows, which may have titles above it."""
    start = next((at + 1 for at, row in enumerate(rows) if row.is_only(DATA_SECTION)), 0)
    closing = SECTION if start else _CONTROLS
    end = next((at for at in range(start, len(rows)) if rows[at].is_only(closing)), None)
    rows = rows[start:end]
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
    return Header(header, body, closing)


def columns_of(rows: Iterable[Row], header: Header, places: list[int], name: str) -> tuple[pl.DataFrame, bool]:
    """The cells at ``places``, in columns that are named by their position, and whether a row closed the table."""
    kept, width, closed = [], len(header.names), False
    for row in rows:
        line, cells = row
        if closed := row.is_only(header.closing):
            break
        if cells[0].startswith("#") and len(cells) < width:
            continue
        if len(cells) < width or any(cells[width:]):
            cause = "The file may be cut off." if len(cells) < width else "Put quotes round a cell with a separator."
            raise InputError(f"{name}: line {line} has {count(len(cells), 'field')}, not {width:,}. {cause}")
        kept.append([cells[at] or None for at in places])
    columns = zip(places, zip(*kept, strict=True) if kept else [()] * len(places), strict=True)
    return pl.DataFrame([pl.Series(str(at), cells, pl.String) for at, cells in columns]), closed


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
