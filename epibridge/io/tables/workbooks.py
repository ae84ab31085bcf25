"""The table in an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from epibridge.errors import InputError, some
from epibridge.io.tables.rows import HEAD_ROWS, Row, columns_of, find_header
from epibridge.io.tables.stored import check_size
from epibridge.record import note

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_PROSE = re.compile(
    r"[\W\d_]*(?:read[ _-]?me.*|about|cover|(?:table of )?contents|descriptions?|instructions|legends?|notes?|"
    r"code ?book|(?:data )?dictionary)",
    re.IGNORECASE,
)
_FAR_CELL = re.compile(rb"""r=["'](?:[A-Z]{3}\d|[A-Z]+\d{5})""")
_FILLED_CELL = re.compile(rb"""(<(?:\w+:)?c (?:[^<>]{0,80} )?r=["'])([A-Z]+)(\d+)(?=[^<>]{0,200}(?<!/)>)""")
# A worksheet is read as a full rectangle, at about 100 bytes a cell.
_SMALL_AREA, _MOST_EMPTY_CELLS = 1_000_000, 20_000_000


def worksheet_columns(rows: list[Row], name: str) -> list[tuple[str, pl.Series]]:
    """The table among `worksheet_rows`."""
    header = find_header(rows[:HEAD_ROWS], name)
    body = [row for row in rows if header.body and row.line >= header.body[0].line]
    block, _ = columns_of(body, header, list(range(len(header.names))), name)
    return list(zip(header.names, block.fill_null(""), strict=True))


def worksheet_rows(
    path: Path, wanted: str | None, flag: str, most_bytes: int, sought: Callable[[str], bool] | None
) -> list[Row]:
    """One worksheet as text, with every digit of its numbers. ``flag`` is the option that gives ``wanted``.

    Otherwise it is the first with a ``sought`` cell, or the first. One with a name such as README comes last.
    """
    import fastexcel

    try:
        book = fastexcel.read_excel(_compacted(path, most_bytes))
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"{path.name} has no worksheet {wanted}. It has {some(book.sheet_names, 20)}.")
        title, texts = _choose(book, wanted, sought, path.name)
        numbers = pl.DataFrame(book.load_sheet(title, header_row=None, skip_rows=0, dtypes="float"))
    except InputError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # zipfile alone raises five kinds
        raise InputError(f"{path.name} is a damaged, locked or cut-off workbook ({error!s:.100}).") from None
    if wanted is None and len(book.sheet_names) > 1:
        note(f"{path.name}: read the worksheet {title}, among {some(book.sheet_names)}; see {flag}.")
    # As text, numbers come rounded to nine decimals.
    cells = pl.DataFrame(
        [
            number.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != number).fill_null(False), text)
            for text, number in zip(texts, numbers, strict=True)
        ]
    ).select(pl.all().str.strip_chars().fill_null(""))
    rows = [Row(line, list(row)) for line, row in enumerate(cells.iter_rows(), start=1) if any(row)]
    while len(rows) > 2 and _is_stray(rows):
        stray = max(rows.pop().cells)
        note(f"{path.name}: set aside a lone cell below and beside the table.", private=f" It holds {stray[:40]!r}.")
    return rows


def _choose(
    book: ExcelReader, wanted: str | None, sought: Callable[[str], bool] | None, name: str
) -> tuple[str, pl.DataFrame]:
    first = None
    for title in [wanted] if wanted else sorted(book.sheet_names, key=lambda title: bool(_PROSE.fullmatch(title))):
        sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
        if sheet.height and (wanted or sheet.visible == "visible"):
            texts = pl.DataFrame(sheet)
            cells = filter(None, chain.from_iterable(texts.iter_rows()))
            if sought is None or any(sought(cell.strip()) for cell in cells):
                return title, texts
            first = first or (title, texts)
    if first is None:
        raise InputError(f"{name} is empty.")
    return first


def _is_stray(rows: list[Row]) -> bool:
    """Whether the last row is one cell, in a column that is otherwise empty."""
    at = rows[-1].cells.index(max(rows[-1].cells))
    return rows[-1].filled == 1 and not any(row.cells[at] for row in rows[:-1])


def _compacted(path: Path, most_bytes: int) -> bytes:
    """The workbook, without the empty rows and columns that lie between a table and a stray cell far from it."""
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), most_bytes, path)
        sheets = (part for part in archive.namelist() if "worksheets/" in part)
        changed = {part: xml for part in sheets if (xml := _without_gaps(archive.read(part), path.name))}
        if not changed:
            return path.read_bytes()
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as copy:
            for part in archive.namelist():
                copy.writestr(part, changed.get(part) or archive.read(part))
    return packed.getvalue()


def _without_gaps(xml: bytes, name: str) -> bytes | None:
    """A worksheet with its filled rows and columns side by side; None if that would save little."""
    if not _FAR_CELL.search(xml):
        return None
    from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

    letters, rows, filled = set(), set(), 0
    for cell in _FILLED_CELL.finditer(xml):
        letters.add(cell[2])
        rows.add(cell[3])
        filled += 1
    columns = {column: xl_cell_to_rowcol(f"{column.decode()}1")[1] + 1 for column in letters}
    if len(rows) * len(columns) > 4 * filled + _MOST_EMPTY_CELLS:
        raise InputError(f"{name} has cells scattered too far down and to the right to read. Save the table as csv.")
    if not filled or max(map(int, rows)) * max(columns.values()) < 2 * len(rows) * len(columns) + _SMALL_AREA:
        return None
    new = {old: xl_col_to_name(at).encode() for at, old in enumerate(sorted(columns, key=columns.__getitem__))}
    new |= {old: b"%d" % at for at, old in enumerate(sorted(rows, key=int), start=1)}
    return _FILLED_CELL.sub(lambda cell: cell[1] + new[cell[2]] + new[cell[3]], xml)
