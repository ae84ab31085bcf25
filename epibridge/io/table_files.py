"""The columns of a table in any file format."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from epibridge.errors import InputError, some
from epibridge.io.axes import spelled
from epibridge.io.containers.arrow_files import reading_arrow, scan_arrow
from epibridge.io.containers.r_tables import only_table
from epibridge.io.containers.signatures import binary_format
from epibridge.io.rfile import is_r_file, read_r_file
from epibridge.io.sheet_options import SheetOptions
from epibridge.io.table_rows import Choose, Row, check_cells, columns_of, every_column
from epibridge.io.table_text import text_columns
from epibridge.io.text.files import is_plain, open_bytes
from epibridge.io.text.geo import is_series, series_columns
from epibridge.record import note

# A worksheet is read as a full rectangle, so one cell far down and far to the right would take all memory.
_FAR_CELL = re.compile(rb"""<(?:\w+:)?c [^<>]{0,80}\br=["'](?:[A-Z]{3}\d{5}|[A-Z]{2}\d{6})""")


def file_columns(
    path: Path, options: SheetOptions, most_bytes: int, choose: Choose
) -> tuple[list[pl.Series], str | None]:
    """A file's columns, and its separator if it is text. ``most_bytes`` limits what is held in memory whole."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the table as a file, not a folder or a pipe.")
    kind = binary_format(path)
    if kind == "workbook":
        return chosen(workbook_columns(path, options.worksheet, "--worksheet", most_bytes), choose), None
    if options.worksheet is not None:
        note(f"{path.name} is not a workbook, so --worksheet chooses nothing in it.")
    if kind in ("parquet", "feather"):
        with reading_arrow(path.name):
            frame = scan_arrow(path, kind)
            places = choose(frame.collect_schema().names())
            check_cells(frame.select(pl.len()).collect().item() * len(places), path.name)
            return frame.select(pl.nth(places)).collect().get_columns(), None
    if kind:
        raise InputError(f"{path.name} is in {kind} format, not a table. Save the table as csv, xlsx or parquet.")
    if is_r_file(path):
        return chosen(as_columns(only_table(read_r_file(path), path.name)), choose), None
    with open_bytes(path, path.name) as file:
        starts_as_series = is_series(file.read(1 << 12))
    if starts_as_series:
        with open_bytes(path, path.name) as file:
            return chosen(as_columns(series_columns(file, path.name).items()), choose), None
    if choose is every_column:
        _check_size(_unpacked_size(path, most_bytes), most_bytes, path)
    return _text_columns(path, options.sheet_encoding, choose)


def chosen(columns: list[pl.Series], choose: Choose) -> list[pl.Series]:
    """Those of the columns that are to be kept."""
    return [columns[at] for at in choose([column.name for column in columns])]


def as_columns(named: Iterable[tuple[object, Any]]) -> list[pl.Series]:
    """Lists, arrays or pandas columns as polars columns of numbers or text. It needs no pyarrow."""
    columns = []
    for name, column in named:
        if isinstance(column, pl.Series):
            columns.append(column.alias(str(name)))
        elif isinstance(getattr(column, "dtype", None), np.dtype) and column.dtype.kind in "fiu":
            columns.append(pl.Series(str(name), np.asarray(column)))
        else:
            cells = column.to_numpy(dtype=object, na_value=None) if hasattr(column, "isna") else column
            texts = [cell if type(cell) is str else spelled(cell) for cell in cells]
            columns.append(pl.Series(str(name), texts, pl.String))
    return columns


def _text_columns(path: Path, encoding: str, choose: Choose) -> tuple[list[pl.Series], str]:
    with open_bytes(path, path.name) as file:
        try:
            return text_columns(io.TextIOWrapper(file, encoding), path.name, choose)
        except UnicodeError:
            raise InputError(
                f"{path.name} is not a table in {encoding.upper()} text. Save it as CSV UTF-8 or xlsx, or name a "
                "sample sheet's encoding with --sheet-encoding (Excel on Windows uses cp1252, or utf-16 for Unicode "
                "text)."
            ) from None


def _unpacked_size(path: Path, most_bytes: int) -> int:
    with open_bytes(path, path.name) as file:
        size = path.stat().st_size if is_plain(file) else 0
        while not is_plain(file) and size <= most_bytes and (data := file.read(1 << 20)):
            size += len(data)
    return size


def _check_size(size: int, most_bytes: int, path: Path) -> None:
    if size > most_bytes:
        raise InputError(f"{path.name} is larger than the limit for such a table, {most_bytes >> 20:,} MB.")


def workbook_columns(path: Path, wanted: str | None, flag: str, most_bytes: int) -> list[pl.Series]:
    """One worksheet as text, with every digit of its numbers. ``flag`` is the option that gives ``wanted``."""
    import fastexcel

    try:
        if zipfile.is_zipfile(path):
            _check_workbook(path, most_bytes)
        book = fastexcel.read_excel(path.read_bytes())
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"{path.name} has no worksheet {wanted}. It has {some(book.sheet_names, 20)}.")
        sheets = (
            book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            for title in ([wanted] if wanted else book.sheet_names)
        )
        sheet = next((sheet for sheet in sheets if sheet.height and (wanted or sheet.visible == "visible")), None)
        if sheet is None:
            raise InputError(f"{path.name} is empty.")
        texts = pl.DataFrame(sheet)
        numbers = pl.DataFrame(book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float"))
    except InputError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # zipfile alone raises five kinds
        raise InputError(f"{path.name} is a damaged, locked or cut-off workbook ({error!s:.100}).") from None
    if wanted is None and len(book.sheet_names) > 1:
        note(f"{path.name}: read the worksheet {sheet.name}, among {some(book.sheet_names)}; see {flag}.")
    # As text, numbers come rounded to nine decimals.
    cells = pl.DataFrame(
        [
            number.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != number).fill_null(False), text)
            for text, number in zip(texts, numbers, strict=True)
        ]
    ).select(pl.all().str.strip_chars().fill_null(""))
    rows = (Row(line, list(row)) for line, row in enumerate(cells.iter_rows(), start=1) if any(row))
    return columns_of(rows, path.name)


def _check_workbook(path: Path, most_bytes: int) -> None:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(part.file_size for part in archive.infolist()), most_bytes, path)
        if any(_FAR_CELL.search(archive.read(part)) for part in archive.namelist() if "worksheets/" in part):
            raise InputError(f"{path.name} has cells too far down and to the right to read. Save the table as csv.")
