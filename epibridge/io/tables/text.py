"""A table in delimited text, read as a stream so that unwanted columns take no memory.

polars parses the blocks of lines that it cannot misread, in parallel. Python's csv module takes the others.
"""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TextIO

import numpy as np
import polars as pl

from epibridge.errors import InputError
from epibridge.io.delimited import MISSING, decimal_marks, find_separator
from epibridge.io.files import encoding_of, open_bytes
from epibridge.io.labels import states_ids
from epibridge.io.tables.rows import DATA_SECTION, HEAD_ROWS, SECTION, Header, Row, columns_of, find_header
from epibridge.io.tables.stored import MOST_THREADS, StoredTable, T
from epibridge.parallel import parallel_map
from epibridge.record import note

BLOCK_BYTES, _LONGEST_LINE = 8 << 20, 6 << 20
_MOST_HEAD_LINES = 100_000
_DATA_LINE = re.compile(rf'^"?{DATA_SECTION.pattern}"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
_SECTION_LINE = re.compile(rf'\n"?{SECTION.pattern}"?[,;\t ]*\n')
_MEASURE, _MEASURES_AS_TEXT = re.compile(r"-?\d+\.\d{5,}"), 10
_QUOTE, _NEWLINE = b'"\n'


class TextTable(StoredTable):
    """``header`` names the columns of a file that has none. With ``spaced``, spaces and tabs separate the cells."""

    separator: str

    def __init__(self, path: Path, encoding: str, header: Sequence[str] | None = None, spaced: bool = False) -> None:
        self.name, self.path, self._encoding = path.name, path, encoding
        with self._open() as file:
            lines = map(self._decoded, iter(partial(self._read, file), b""))
            self.comments, head = _head(lines, self.name)
            table = _SECTION_LINE.split(_DATA_LINE.split(head, 1)[-1], 1)[0]
            spaced = spaced or header is not None or _has_spaced_header(table)
            self.separator = " " if spaced else find_separator(table.encode(errors="replace"))
            rows = list(_Rows(self, lines, len(self.comments)).of(head))
            # Decoding takes a tenth of the time of a large table, so plain lines go to polars as they are stored.
            self._as_stored = file.encoding == "utf-8-sig" and file.newlines in ("\n", "\r\n")
            if self.separator == "," and _splits_decimals(rows):
                raise InputError(
                    f"{self.name}: its rows have one field more than its header, so commas may mark decimals as well "
                    "as separate cells. Use decimal points, or name every column."
                )
            self._header = Header(list(header), rows) if header else find_header(rows, self.name)
            self.header = self._header.names
            "".join(self.header).encode()  # raises for bytes that fit no encoding

    def read(self, places: list[int]) -> list[pl.Series]:
        parts, cells = [columns_of([], self._header, places, self.name)[0]], 0
        for block in self.parts(places):
            self.check_cells(cells := cells + block.height * block.width)
            parts.append(block)
        whole = pl.concat(parts[len(parts) > 1 :], how="vertical_relaxed").with_columns(pl.col(pl.String).fill_null(""))
        return [column.alias(self.header[int(column.name)]) for column in whole]

    def _measures(self, places: list[int]) -> list[str]:
        """The columns to hold as numbers, which take a sixth of the memory of their text.

        So many decimals are no id and no thousands. The first few such columns stay text, to show the decimal mark.
        """
        rows = [row.cells for row in self._header.body]
        found = (at for at in places if any(_MEASURE.fullmatch(cells[at]) for cells in rows if at < len(cells)))
        return list(map(str, found))[_MEASURES_AS_TEXT:]

    def parts(self, places: list[int]) -> Iterator[pl.DataFrame]:
        # What is read stays in memory, which leaves less room for lines in waiting.
        return self._blocks(places, partial(_with_numbers, self._measures(places)), BLOCK_BYTES // 4, 2)

    def blocks(self, places: list[int], work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        def with_points(block: pl.DataFrame) -> T:
            return work(block.select(pl.all().str.replace_all(",", ".", literal=True)))

        cells = [row.cells[at] for row in self._header.body for at in places if at < len(row.cells)]
        # Beside decimal commas, 1.234 could be a count.
        commas = self.separator != "," and "," in decimal_marks(cell for cell in cells if "," in cell)
        commas = commas and not any(decimal_marks(cell for cell in cells if "." in cell))
        return self._blocks(places, with_points if commas else work, BLOCK_BYTES, MOST_THREADS)

    def _blocks(self, places: list[int], work: Callable[[pl.DataFrame], T], size: int, threads: int) -> Iterator[T]:
        def quickly(text: bytes) -> tuple[bytes, int, list[T]]:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
            block = self._regular(text, places)
            return (text, 0, []) if block is None else (text, block.height, [work(block)])

        if not self._header.body:
            return
        above = self._header.body[0].line - 1
        with self._open() as decoded:
            file = decoded.buffer if self._as_stored else decoded
            deque(islice(file, above), maxlen=0)
            texts = iter(partial(self._read, file, size), b"")
            with closing(parallel_map(quickly, texts, local=True, most=threads)) as results:
                rows = _Rows(self, (self._decoded(text) for text, _, _ in results), above)
                for text, height, worked in results:
                    rows.line += height
                    yield from worked
                    if not worked:
                        block, closed = columns_of(rows.of(self._decoded(text)), self._header, places, self.name)
                        yield from [work(block)] if block.height else []
                        if closed:
                            return

    def _regular(self, lines: bytes, places: list[int]) -> pl.DataFrame | None:
        """The cells at ``places`` by polars; None unless each line is plainly a row of the table."""
        separator = self.separator
        if separator == " " and b"\t" in lines:
            separator, lines = (" ", lines.replace(b"\t", b" ")) if b" " in lines else ("\t", lines)
        # Rows may end with separators that the header lacks.
        width = max(len(self.header), len(self._header.body[0].cells))
        columns = [*places, *range(len(self.header), width)]
        block = regular_columns(lines, separator, width, columns)
        if block is None and separator == " " and b'"' not in lines:
            lines = re.sub(rb"  +", b" ", lines).replace(b" \n", b"\n").replace(b"\n ", b"\n").lstrip(b" ")
            block = regular_columns(lines, separator, width, columns)
        if block is None or any(spare.count() for spare in block.get_columns()[len(places) :]):
            return None
        # A row whose first cell is blank may be empty, and one with a bracket may end the table.
        odd = block.filter(((first := block.to_series()) < "!").fill_null(True) | first.str.starts_with("["))
        cells = pl.all().str.strip_chars().fill_null("")
        if (
            len(odd)
            and odd.select((pl.all_horizontal(cells == "") | pl.first().str.contains("[", literal=True)).any()).item()
        ):
            return None
        return block[:, : len(places)]

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        """Bytes that are not UTF-8 are let through to `_decoded`."""
        utf8 = codecs.lookup(self._encoding).name == "utf-8"
        with open_bytes(self.path, self.name) as file:
            try:
                yield io.TextIOWrapper(file, *(("utf-8-sig", "surrogateescape") if utf8 else (self._encoding,)))
            except UnicodeError:
                raise InputError(
                    f"{self.name} is not a table in {self._encoding.upper()} text. Save it as CSV UTF-8 or xlsx, or "
                    "name a sample sheet's encoding with --sheet-encoding."
                ) from None

    def _read(self, file: IO[Any], least: int = 0) -> bytes:
        """Whole lines in UTF-8, of at least this length unless the file ends."""
        text = file.read(least) + (rest := file.readline(_LONGEST_LINE))
        if len(rest) == _LONGEST_LINE:
            raise InputError(f"{self.name} has a line longer than the limit for a table, {_LONGEST_LINE >> 20} MB.")
        lines: bytes = text.encode(errors="surrogateescape") if isinstance(text, str) else text
        if b"\0" in lines:
            raise UnicodeError
        return lines.removeprefix(codecs.BOM_UTF8) + b"\n" * (lines[-1:] not in b"\n")

    def _decoded(self, lines: bytes) -> str:
        """Bytes that fit no encoding are an error only in a cell that is read."""
        if (encoding := encoding_of(lines)) != "utf_8":
            note(f"{self.name} is not in UTF-8, and was read as Windows-1252.")
        return lines.decode(encoding, "surrogateescape")


def _with_numbers(columns: list[str], block: pl.DataFrame) -> pl.DataFrame:
    """``block`` with these ``columns`` as numbers, except any with a cell that is neither a number nor missing."""
    missing = [word.decode() for word in MISSING]
    return block.with_columns(
        numbers
        for numbers in block.select(pl.col(columns).cast(pl.Float64, strict=False))
        if not numbers.has_nulls() or block[numbers.name].filter(numbers.is_null()).is_in(missing).all()
    )


def _head(lines: Iterator[str], name: str) -> tuple[list[str], str]:
    """The comments at the top of a file, and the text of its next `HEAD_ROWS` rows or so."""
    comments: list[str] = []
    lines = islice(lines, _MOST_HEAD_LINES)
    line = next(lines, "")
    while line.startswith(("##", "# ")) or line.isspace():
        comments.append(line)
        line = next(lines, "")
    # numpy writes its header as a comment.
    head = [comments.pop()] if comments and comments[-1].startswith("# ") else []
    filled = size = 0
    for text in chain([line], lines):
        head.append(text)
        if text.strip(' \t\n,;|"'):
            filled, size = filled + 1, size + len(text)
        if filled == HEAD_ROWS or size > _LONGEST_LINE:
            break
    if filled < 2 and len(comments) + len(head) >= _MOST_HEAD_LINES:
        raise InputError(f"{name} has no rows within the limit of {_MOST_HEAD_LINES:,} lines from its start.")
    return [comment.strip() for comment in comments], "".join(head)


def _has_spaced_header(text: str) -> bool:
    """Whether names with spaces between them were typed above rows of numbers with tabs between them."""
    header, row, *_ = *text.split("\n", 2), ""
    cells = row.split("\t")
    return "\t" not in header and len(header.split()) == len(row.split()) == len(cells) > 2 and Row(2, cells).has_number


def _splits_decimals(rows: list[Row]) -> bool:
    """Whether rows such as ``S1,40,5`` stand under ``id,age``, which would pass for R's short header."""
    if len(rows) < 2 or not states_ids(rows[0].cells[0]) or all(row.cells[0].isdigit() for row in rows[1:]):
        return False
    width = len(rows[0].cells) + 1
    return all(len(cells) == width and cells[-1] and cells[1].isdigit() for _, cells in rows[1:])


class _Rows:
    """Splits lines into cells. ``line`` were read so far; a quoted cell that is left open goes on in ``more``."""

    def __init__(self, table: TextTable, more: Iterator[str], line: int) -> None:
        self.line, self._name, self._separator, self._more = line, table.name, table.separator, more
        self._waiting: deque[str] = deque()
        self._taken: list[str] = []

    def of(self, text: str) -> Iterator[Row]:
        """The rows that begin in ``text`` and are not empty."""
        # A spreadsheet may save a million empty rows below its table. They wait as one piece.
        blank = f" \n{self._separator}"
        end = text.find("\n", len(text.rstrip(blank))) + 1 or len(text)
        self._waiting.extend([*io.StringIO(text[:end]), *filter(None, [text[end:]])])
        reader = csv.reader(iter(self._take, None), delimiter=self._separator, skipinitialspace=True)
        while self._waiting:
            if not self._waiting[0].strip(blank):
                self.line += self._waiting.popleft().count("\n")
                continue
            self._taken.clear()
            try:
                cells = [cell.strip() for cell in next(reader)]
            except csv.Error as error:
                raise self._error(f"cannot be read ({error})") from None
            # Two stray quotes would make one row of all the rows between them.
            if len(self._taken) > 1 and min(line.count(self._separator) for line in self._taken) >= len(cells) - 1 > 1:
                raise self._error("opens a quote that runs on over the next row")
            if any(cells):
                yield Row(self.line + 1, cells)
            self.line += "".join(self._taken).count("\n")

    def _take(self) -> str:
        if not self._waiting:
            self._waiting.extend(io.StringIO(next(self._more, "")))
        if not self._waiting:
            raise self._error("opens a quote that is never closed. The file may be cut off")
        self._taken.append(line := self._waiting.popleft())
        return line.replace("\t", " ").strip() if self._separator == " " else line

    def _error(self, problem: str) -> InputError:
        return InputError(f"{self._name}: line {self.line + 1} {problem}.")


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
    with suppress(pl.exceptions.PolarsError):
        block = pl.read_csv(
            row + lines, skip_lines=1, has_header=False, separator=separator, schema=schema, columns=places
        )
        return block if block.height == height else None
    return None


def _quotes_enclose_cells(lines: bytes, separator: int) -> bool:
    """Whether each quote opens a cell, closes one, or is doubled inside one."""
    text = np.frombuffer(lines, np.uint8)
    quotes = np.flatnonzero(text == _QUOTE)
    beside = np.concatenate([text[quotes[::2] - 1], text.take(quotes[1::2] + 1, mode="clip")])
    return bool(np.isin(beside, (separator, _QUOTE, _NEWLINE)).all())
