"""Tables too large to hold, read as blocks of chosen columns."""

from __future__ import annotations

import codecs
import csv
import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeAlias, TypeVar

import polars as pl

from epibridge.errors import InputError
from epibridge.io.results import to_polars
from epibridge.io.text.files import open_bytes
from epibridge.parallel import parallel_map
from epibridge.record import record_input
from epibridge_plugins.mr.files.values import MISSING

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | pl.DataFrame"
T = TypeVar("T")

BLOCK_BYTES = 16 << 20
BLOCK_ROWS = 250_000
_LONGEST_LINE = 1 << 20
_MOST_THREADS = 8


@dataclass
class LargeTable:
    """A delimited file, a parquet file or a data frame. ``comments`` are the ``##`` lines above a header."""

    name: str
    header: list[str]
    comments: list[str] = field(default_factory=list)
    path: Path | None = None
    separator: str = " "
    start: int = 0
    decimal_comma: bool = False
    frame: pl.LazyFrame | None = None

    def map(self, columns: Sequence[str], work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        """``work`` of each block of ``columns``, in order and in parallel. Cells of a text file arrive as text."""
        columns = list(dict.fromkeys(columns))
        for column in columns:
            if self.header.count(column) > 1:
                raise InputError(f"{self.name} has two columns named {column}.")
        if self.frame is not None:
            return map(work, self._batches(self.frame.select(pl.nth([self.header.index(name) for name in columns]))))
        return parallel_map(
            lambda data: work(self._parse(data, columns)), self._blocks(), local=True, most=_MOST_THREADS
        )

    def collect(self, columns: Sequence[str], work: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        """The blocks of `map` as one frame."""
        blocks = list(self.map(columns, work))
        if not blocks:
            raise InputError(f"{self.name} has no rows.")
        return pl.concat(blocks, rechunk=True)

    def _batches(self, frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        with _readable(self.name):
            yield from frame.collect_batches(chunk_size=BLOCK_ROWS)

    def _blocks(self) -> Iterator[bytes]:
        assert self.path
        with open_bytes(self.path, self.name) as file:
            file.read(self.start)
            while data := file.read(BLOCK_BYTES):
                data += _line(file, self.name)
                if not data.isspace():
                    yield data if data.endswith(b"\n") else data + b"\n"

    def _parse(self, data: bytes, columns: list[str]) -> pl.DataFrame:
        if self.separator == " ":
            data = _single_spaced(data)
        if self.decimal_comma:
            data = data.replace(b",", b".")
        # polars pads short rows, and ignores long ones when it reads only some columns.
        marks = data.translate(None, bytes(set(range(256)) - {ord(self.separator), ord("\n")}))
        if marks != (self.separator * (len(self.header) - 1) + "\n").encode() * marks.count(b"\n"):
            data = self._checked_rows(data)
        places = sorted(self.header.index(column) for column in columns)
        if not data:
            return pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
        with _readable(self.name):
            block = pl.read_csv(
                data,
                has_header=False,
                separator=self.separator,
                columns=places,
                infer_schema=False,
                null_values=MISSING,
                encoding="utf8-lossy",
            )
        if len(block) != data.count(b"\n"):
            raise InputError(f"{self.name} has a quote that is not closed on its line, which would swallow rows.")
        block.columns = [self.header[place] for place in places]
        return block

    def _checked_rows(self, data: bytes) -> bytes:
        """The rows without blank lines, or `InputError` if one has the wrong number of fields."""
        rows = [row for row in _rows(data, self.separator, self.name) if any(cell.strip() for cell in row)]
        for row in rows:
            if len(row) != len(self.header):
                shown = " ".join(row)[:60]
                raise InputError(f"{self.name}: the row {shown!r} has {len(row)} fields, not {len(self.header)}.")
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, lineterminator="\n").writerows(rows)
        return text.getvalue().encode()


def open_table(source: Source, name: str, header: Sequence[str] | None = None, spaced: bool = False) -> LargeTable:
    """Read the header of ``source``. ``name`` describes a data frame in messages.

    ``header`` names the columns of a file that has none. That file, or one that is ``spaced``, is split at any
    run of spaces and tabs.
    """
    if not isinstance(source, str | os.PathLike):
        with _readable(name):
            frame = as_frame(source)
        return LargeTable(name, frame.columns, frame=frame.lazy())
    path = record_input(source)
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if header:
        return LargeTable(path.name, list(header), path=path)
    if path.suffix.lower() in (".xlsx", ".rds"):
        from epibridge.io.tables import read_table

        return open_table(read_table(path).cells, path.name)
    if path.suffix.lower() == ".parquet":
        with _readable(path.name):
            scan = pl.scan_parquet(path, glob=False)
            return LargeTable(path.name, scan.collect_schema().names(), frame=scan)
    return _open_text(path, spaced)


def as_frame(source: pd.DataFrame | pl.DataFrame) -> pl.DataFrame:
    """A data frame in polars. A named index counts as a column."""
    if isinstance(source, pl.DataFrame):
        return source
    return to_polars(source if source.index.name in (None, *source.columns) else source.reset_index())


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{name} cannot be read: {str(error).splitlines()[0][:200]}.") from None


def _open_text(path: Path, spaced: bool) -> LargeTable:
    comments, start = [], 0
    with open_bytes(path, path.name) as file:
        while True:
            line = _line(file, path.name)
            start += len(line)
            line = line.removeprefix(codecs.BOM_UTF8)
            if not (line.isspace() or line.startswith((b"##", b"# "))):
                break
            comments.append(line.decode(errors="replace").strip())
        first = _line(file, path.name)
    if not line:
        raise InputError(f"{path.name} is empty.")
    if b"\0" in line or b"\r" in line.rstrip():
        raise InputError(f"{path.name} is not a table in UTF-8 text with a row on each line. Save it as CSV.")
    separator = " " if spaced else next((mark for mark in "\t,;" if mark.encode() in line), " ")
    if separator == " ":
        line, first = _single_spaced(line), _single_spaced(first)
    header = [cell.strip() for row in _rows(line, separator, path.name) for cell in row]
    row = next(iter(_rows(first, separator, path.name)), [])
    if len(row) == len(header) + 1:
        if not row[-1].strip():
            header.append("")
        elif first.startswith(b'"'):  # R's write.table gives its row names no heading
            header.insert(0, "")
    # Only a fraction below 1 shows a decimal comma. 1,234 could be a count, and beside such commas so could 1.234.
    commas, points = (any(re.fullmatch(number, cell) for cell in row) for number in (r"-?0,\d+", r"-?\d+\.\d+"))
    decimal_comma = separator in ";\t" and commas and not points
    return LargeTable(path.name, header, comments, path, separator, start, decimal_comma)


def _line(file: BinaryIO, name: str) -> bytes:
    line = file.readline(_LONGEST_LINE)
    if len(line) == _LONGEST_LINE:
        raise InputError(f"{name} has a line longer than the limit of {_LONGEST_LINE >> 20} MB.")
    return line


def _rows(data: bytes, separator: str, name: str) -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(data.decode(errors="replace")), delimiter=separator))
    except csv.Error:
        raise InputError(f"{name} has an unclosed quote or a stray line break.") from None


def _single_spaced(data: bytes) -> bytes:
    data = data.translate(bytes.maketrans(b"\t", b" "), b"\r")
    if data.startswith(b" ") or any(extra in data for extra in (b"  ", b" \n", b"\n ")):
        data = re.sub(rb"  +", b" ", data).replace(b" \n", b"\n").replace(b"\n ", b"\n").lstrip(b" ")
    return data
