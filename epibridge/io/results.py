"""Result tables, written at full precision in the format that the extension names."""

from __future__ import annotations

import csv
import io
import json
import math
import os
from collections.abc import Callable, Mapping
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TextIO, TypeAlias

from epibridge.errors import InputError, UsageError
from epibridge.io.atomic import together, whole_file
from epibridge.record import RunRecord

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_XLSX_ROWS, _XLSX_COLUMNS, _XLSX_TEXT = 1_048_575, 16_384, 32_767
# Below this, the table is written before polars would have been imported.
_POLARS_FROM_CELLS = 200_000
_ROWS_AT_ONCE = 10_000


class Columns(dict[str, Any]):
    """A table as named lists or arrays, for commands that can finish sooner than pandas can be imported."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        super().__init__(columns)
        self.attrs: dict[str, Any] = {}

    def frame(self) -> pd.DataFrame:
        """The same table, and its run record, as a data frame."""
        import pandas as pd

        frame = pd.DataFrame(dict(self))
        frame.attrs.update(self.attrs)
        return frame


Result: TypeAlias = "pd.DataFrame | Columns"
P = ParamSpec("P")


def returning_frame(function: Callable[P, Columns]) -> Callable[P, pd.DataFrame]:
    """The public form of a function that returns `Columns`."""

    @wraps(function)
    def framed(*args: P.args, **kwargs: P.kwargs) -> pd.DataFrame:
        return function(*args, **kwargs).frame()

    return framed


def write_table(table: Result, path: str | os.PathLike[str]) -> None:
    """Write ``table`` without its index as csv, tsv (either also .gz), parquet, xlsx or rds.

    The file appears whole or not at all. The table's run record, if it has one, goes to ``path + ".json"``.
    """
    write = table_writer(Path(path))
    with together():
        with whole_file(path) as draft:
            write(table, draft)
        if isinstance(record := table.attrs.get("run"), RunRecord):
            write_record(record, path)


def write_record(record: RunRecord, result: str | os.PathLike[str]) -> None:
    """Write the run record of the file ``result`` beside it."""
    with whole_file(f"{os.fspath(result)}.json") as draft:
        draft.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def table_writer(path: Path) -> Callable[[Result, Path], None]:
    """The writer for the extension of ``path``, or `UsageError`."""
    for extension, write in _WRITERS.items():
        if path.name.lower().endswith(extension):
            return write
    raise UsageError(f"Cannot tell the format of {path}. End its name with {', '.join(_WRITERS)}.")


def to_polars(table: Result) -> pl.DataFrame:
    """``table`` as a polars frame with nulls for missing values. Unlike ``from_pandas`` it needs no pyarrow."""
    import numpy as np
    import polars as pl

    return pl.DataFrame(
        pl.Series(str(name), np.asarray(column), nan_to_null=True)
        if isinstance(getattr(column, "dtype", None), np.dtype) and column.dtype != object
        else pl.Series(str(name), _cells(column), strict=False)
        for name, column in table.items()
    )


def write_delimited(table: Result, file: TextIO, separator: str = ",") -> None:
    """Write ``table`` as text, with every digit of its numbers and empty cells for missing values."""
    if sum(len(column) for _, column in table.items()) > _POLARS_FROM_CELLS:
        frame = to_polars(table)
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            file.write(frame.slice(start, _ROWS_AT_ONCE).write_csv(separator=separator, include_header=not start))
        return
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerow(table.keys())
    writer.writerows(zip(*(_cells(column) for _, column in table.items()), strict=True))


def _cells(column: Any) -> list[Any]:
    """A column as Python values, with None for missing."""
    if hasattr(column, "notna"):
        column = column.astype(object).where(column.notna(), None)
    return [None if cell != cell else cell for cell in (column if isinstance(column, list) else column.tolist())]


def _write_text(separator: str, table: Result, path: Path) -> None:
    from xopen import xopen

    with xopen(path, "wt", encoding="utf-8", newline="", threads=0) as file:
        write_delimited(table, file, separator)


def _write_parquet(table: Result, path: Path) -> None:
    encoded = io.BytesIO()
    to_polars(table).write_parquet(encoded)
    path.write_bytes(encoded.getbuffer())


def _write_xlsx(table: Result, path: Path) -> None:
    import polars as pl
    import xlsxwriter

    frame = to_polars(table)
    if frame.height > _XLSX_ROWS or frame.width > _XLSX_COLUMNS:
        raise InputError("This table is too large for a spreadsheet. Write csv or parquet.")
    if any((column.str.len_chars() > _XLSX_TEXT).any() for column in frame if column.dtype == pl.String):
        raise InputError("This table has text that is too long for a spreadsheet's cell. Write csv or parquet.")
    encoded = io.BytesIO()
    with xlsxwriter.Workbook(encoded, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, _write_xlsx_text)
        sheet.add_write_handler(float, _write_xlsx_infinity)
        sheet.freeze_panes(1, 1)
        for number, row in enumerate([frame.columns, *frame.rows()]):
            sheet.write_row(number, 0, row)
    path.write_bytes(encoded.getbuffer())


def _write_xlsx_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    """Left to itself, xlsxwriter makes a formula of =1+1, and copies text between <r> and </r> as markup."""
    if text.startswith("<r>") and text.endswith("</r>"):
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text)


def _write_xlsx_infinity(sheet: Any, row: int, column: int, number: float, *style: Any) -> Any:
    """A spreadsheet has no infinite number. Returning None leaves other numbers to xlsxwriter."""
    return None if math.isfinite(number) else sheet.write_string(row, column, str(number))


def _write_rds(table: Result, path: Path) -> None:
    from epibridge.io.rds_writer import write_data_frame

    write_data_frame(to_polars(table), path)


_WRITERS: dict[str, Callable[[Result, Path], None]] = {
    ".csv": partial(_write_text, ","),
    ".csv.gz": partial(_write_text, ","),
    ".tsv": partial(_write_text, "\t"),
    ".tsv.gz": partial(_write_text, "\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_xlsx,
    ".rds": _write_rds,
}
