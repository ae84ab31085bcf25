"""A table from a file of any format, or from a data frame."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from epibridge.errors import InputError
from epibridge.io.files import binary_format, is_plain, is_utf16, open_bytes
from epibridge.io.options import SheetOptions
from epibridge.io.r.values import is_r_file, only_table, read_r_file
from epibridge.io.tables.geo import is_series, series_columns
from epibridge.io.tables.stored import ArrowTable, HeldTable, StoredTable, check_size
from epibridge.io.tables.table import Table, TableLike
from epibridge.io.tables.text import TextTable
from epibridge.io.tables.workbooks import worksheet_columns, worksheet_rows
from epibridge.record import note, record_input, recording

LARGEST_TABLE = 1 << 30


@recording()
def read_table(
    table: TableLike,
    name: str = "the table",
    options: SheetOptions | None = None,
    most_bytes: int = LARGEST_TABLE,
    *,
    columns: Iterable[str] | None = None,
    sought: Callable[[str], bool] | None = None,
) -> Table:
    """Read a table from delimited text, a workbook, parquet, feather, an R file or a GEO series matrix.

    A data frame or a dict of columns is taken too, and called ``name`` in messages. A pandas index counts as a
    column unless it is row numbers. With ``columns``, only the first two and any of those names are read, whatever
    their letter case and punctuation, and text may be of any size. Among several worksheets, one with a
    ``sought`` cell is preferred.
    """
    if isinstance(table, Table):
        return table
    options = options or SheetOptions()
    stored = open_table(table, name, options, most_bytes, sought=sought)
    if columns is None and isinstance(stored, TextTable):
        check_size(_unpacked_size(stored.path, most_bytes), most_bytes, stored.path)
    places = list(range(len(stored.header))) if columns is None else stored.places(columns)
    unread = [stored.header[at] for at in sorted({*range(len(stored.header))}.difference(places))]
    read = stored.read(places)
    return Table(read, stored.name, decimal=options.sheet_decimal, separator=stored.separator, unread=unread)


def open_table(
    table: TableLike,
    name: str = "the table",
    options: SheetOptions | None = None,
    most_bytes: int = LARGEST_TABLE,
    *,
    header: Sequence[str] | None = None,
    spaced: bool = False,
    sought: Callable[[str], bool] | None = None,
) -> StoredTable:
    """The header of anything that `read_table` takes, so that a large table can be read in blocks.

    ``header`` names the columns of a text file that has none. That file, or one that is ``spaced``, is split at any
    run of spaces and tabs. ``most_bytes`` limits the size of a workbook.
    """
    if not isinstance(table, str | os.PathLike):
        return HeldTable(name, _named_columns(table, name))
    path, options = record_input(table), options or SheetOptions()
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the table as a file, not a folder or a pipe.")
    kind = binary_format(path)
    if kind == "workbook":
        rows = worksheet_rows(path, options.worksheet, "--worksheet", most_bytes, sought)
        return HeldTable(path.name, worksheet_columns(rows, path.name))
    if options.worksheet is not None:
        note(f"{path.name} is not a workbook, so --worksheet chooses nothing in it.")
    if kind in ("parquet", "feather"):
        return ArrowTable(path, kind)
    if kind == "hdf5":
        from epibridge.io.hdf5 import opened, store_format, stored_sheet

        with opened(path) as store:
            if store_format(store):
                samples, columns = stored_sheet(store)
                return HeldTable(path.name, [("", samples), *columns.items()])
    if kind:
        raise InputError(f"{path.name} is in {kind} format, not a table. Save the table as csv, xlsx or parquet.")
    if is_r_file(path):
        return HeldTable(path.name, only_table(read_r_file(path), path.name))
    encoding = options.sheet_encoding or ("utf-16" if is_utf16(path, path.name) else "utf-8")
    with open_bytes(path, path.name) as file:
        text = io.TextIOWrapper(file, encoding, "surrogateescape" if encoding == "utf-8" else "replace")
        # `TextTable` reports an encoding that does not fit.
        with suppress(UnicodeError):
            if is_series((start := text.read(1 << 12)).encode(errors="replace")):
                lines = chain(io.StringIO(start + text.readline()), text)
                columns = series_columns((line.encode(errors="surrogateescape") for line in lines), path.name)
                return HeldTable(path.name, columns.items())
    return TextTable(path, encoding, header, spaced)


def _named_columns(table: Any, name: str) -> Iterable[tuple[object, Any]]:
    if isinstance(table, Table):
        return [(title, table.series(title)) for title in table.columns]
    if isinstance(table, pl.DataFrame):
        return table.to_dict().items()
    if isinstance(table, Mapping):
        return table.items()
    if not hasattr(table, "reset_index"):
        raise InputError(f"Cannot read {name} from a {type(table).__name__}. Give a path or a data frame.")
    index = table.index
    numbered = index.name is None and type(index).__name__ == "RangeIndex"
    idle = table.ndim == 2 and (numbered or (index.name in table and list(index) == list(table[index.name])))
    return list((table if idle else table.reset_index(allow_duplicates=True)).items())


def _unpacked_size(path: Path, most_bytes: int) -> int:
    with open_bytes(path, path.name) as file:
        size = path.stat().st_size if is_plain(file) else 0
        while not is_plain(file) and size <= most_bytes and (data := file.read(1 << 20)):
            size += len(data)
    return size
