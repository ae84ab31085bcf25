"""Small tables such as sample sheets, scores and weights, read as text."""

import csv
import io
import os
from typing import TypeAlias

import numpy as np
import pandas as pd

from epibridge.arrays import Floats
from epibridge.errors import InputError, some, suggestion
from epibridge.io.text.cells import MISSING
from epibridge.io.text.files import open_bytes
from epibridge.record import record_input

TableLike: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"

_MISSING_TEXT = [word.decode() for word in MISSING]


class Table:
    """Named columns of text, from which numbers are taken on request. An id such as ``007`` stays as typed."""

    def __init__(self, cells: pd.DataFrame, name: str) -> None:
        self.cells, self.name = cells, name

    @property
    def columns(self) -> list[str]:
        """The column names."""
        return list(self.cells.columns)

    def find(self, *names: str) -> str | None:
        """The first of ``names`` that is a column, in any letter case, as the table spells it."""
        spellings = {column.lower(): column for column in self.columns} | {c: c for c in self.columns}
        found = (spellings.get(name) or spellings.get(name.lower()) for name in names)
        return next(filter(None, found), None)

    def text(self, column: str) -> pd.Series:
        """A column as text, with missing cells NaN."""
        found = self.find(column)
        if found is None:
            hint = suggestion(column, self.columns) or f" It has {some(self.columns, 8)}."
            raise InputError(f"{self.name} has no column {column}.{hint}")
        cells = self.cells[found]
        return cells.mask(cells.isin(_MISSING_TEXT))

    def is_numeric(self, column: str) -> bool:
        """Whether every cell of a column is a number or missing."""
        try:
            self.numbers(column)
        except InputError:
            self.text(column)
            return False
        return True

    def numbers(self, column: str) -> Floats:
        """A column as numbers, shape (rows,), NaN where missing; `InputError` for other text."""
        cells = self.text(column)
        try:
            return np.array(cells.to_numpy(dtype=object, na_value=np.nan), dtype=float)
        except ValueError:
            text = cells[pd.to_numeric(cells, errors="coerce").isna() & cells.notna()]
            raise InputError(f"{self.name}: column {column} must hold numbers, but has {text.iloc[0]!r}.") from None


def read_table(table: TableLike, name: str = "the table") -> Table:
    """Read a delimited text file, or take a data frame, whose index counts as a column unless it is row numbers."""
    if isinstance(table, pd.DataFrame):
        frame = table if isinstance(table.index, pd.RangeIndex) else table.reset_index(allow_duplicates=True)
        cells = frame.astype(object).map(lambda cell: "" if pd.isna(cell) else str(cell).strip())
        return _table(list(map(str, frame.columns)), cells.to_numpy().tolist(), name)
    path = record_input(table)
    with open_bytes(path, path.name) as file:
        try:
            text = file.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path.name} is not a table in UTF-8 text.") from None
    separator = max(",\t", key=text.partition("\n")[0].count)
    rows = [[cell.strip() for cell in row] for row in csv.reader(io.StringIO(text), delimiter=separator)]
    rows = [row for row in rows if any(row)]
    if not rows:
        raise InputError(f"{path.name} is empty.")
    return _table(rows[0], rows[1:], path.name)


def _table(header: list[str], rows: list[list[str]], name: str) -> Table:
    for number, row in enumerate(rows, start=1):
        if len(row) != len(header):
            raise InputError(f"{name}: row {number} has {len(row)} fields where {len(header)} are expected.")
    if len(set(header)) < len(header):
        raise InputError(f"{name} repeats the column {next(c for c in header if header.count(c) > 1)!r}.")
    return Table(pd.DataFrame(rows, columns=header, dtype=object), name)
