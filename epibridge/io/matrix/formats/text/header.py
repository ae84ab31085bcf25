"""From the first lines of a text table to its spelling, its header and its columns."""

import codecs
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import BinaryIO, NamedTuple

from epibridge.errors import InputError, count, some
from epibridge.io.delimited import (
    BLANK,
    LineError,
    decimal_mark,
    decimal_marks,
    find_separator,
    is_number,
    numbers_among,
    split_line,
)
from epibridge.io.files import decoded, read_line, refuse_foreign
from epibridge.io.labels import is_id_name, states_ids
from epibridge.io.matrix.formats.text.lines import unpadded
from epibridge.io.matrix.formats.text.numbers import Dialect, Layout
from epibridge.io.matrix.layout import (
    HEAD_ROWS,
    UNUSED,
    Grid,
    SampleColumns,
    no_header,
    probes_are_columns,
    sample_columns,
)
from epibridge.io.probes import NO_PROBES, is_probe, probe_evidence
from epibridge.io.tables import geo
from epibridge.record import note

MOST_COLUMNS = 5_000_000
MOST_LEADING_LINES = 100_000
_HEAD_LINES, _HEAD_BYTES, _LEAD_BYTES, _LEAD_CELLS = 100, 64 << 10, 4000, 60
_PROFILE = re.compile(rb'"?\[[\w ]*Methylation Profile\]', re.IGNORECASE)
_PROBE_START = re.compile(rb"(?:cg|CG|rs|ch\.\w+\.)\d")
_NEXT_BLOCK = b"["

_TCGA_SECOND_HEADER = "composite element ref"


_MOST_CELLS_LOOKED_AT, _MOST_BYTES_LOOKED_AT = 5000, 1 << 20


class RawLine(NamedTuple):
    """A line that is not blank, with its place in the file."""

    number: int
    start: int
    text: bytes


@dataclass
class Head:
    """A table's first lines. A line that starts with ``closing`` ends the table; ``sheet`` came above it.

    ``further`` are the next lines, for as long as the file is open.
    """

    further: Iterator[RawLine]
    lines: list[RawLine] = field(default_factory=list)
    closing: bytes | None = None
    sheet: dict[str, list[str]] | None = None


class Line:
    """A line split into cells. ``lead`` is the first few, which is all that most questions need of a wide line."""

    def __init__(self, raw: RawLine, dialect: Dialect, name: str) -> None:
        if len(raw.text) > MOST_COLUMNS and raw.text.count(dialect.separator) >= MOST_COLUMNS:
            raise InputError(f"{name} has more than the limit of {MOST_COLUMNS:,} columns.")
        self.raw, self._dialect, self._quoted = raw, dialect, b'"' in raw.text
        self._text = (unpadded(raw.text) if dialect.padded else raw.text).rstrip(b"\r\n")
        self.lead = [decoded(cell).strip() for cell in _lead(self._text, dialect.separator)]

    @cached_property
    def numbers(self) -> int:
        """How many of the first cells are numbers."""
        return sum(map(is_number, self.lead))

    @cached_property
    def width(self) -> int:
        """The number of fields."""
        if not self._quoted:
            return self._text.count(self._dialect.separator) + 1
        # Often only the id of a very long line is quoted.
        end = self._text.find(self._dialect.separator, self._text.rindex(b'"'))
        end = len(self._text) if end < 0 else end
        return len(_split(self._text[:end], self._dialect.separator)) + self._text.count(self._dialect.separator, end)

    @cached_property
    def cells(self) -> list[str]:
        """All the fields, stripped."""
        separator = self._dialect.separator.decode()
        text = decoded(self._text)
        cells = list(map(decoded, _split(self._text, separator.encode()))) if self._quoted else text.split(separator)
        bare = text.isascii() and not any(space in text for space in " \t\r" if space != separator or self._quoted)
        return cells if bare else [cell.strip() for cell in cells]

    @property
    def ends_with_separator(self) -> bool:
        """Whether the last field is empty."""
        return self._text.rstrip(b'"' if self._dialect.separator == b" " else b'" ').endswith(self._dialect.separator)


def read_head(file: BinaryIO, name: str) -> Head:
    """Skip the preamble of a GEO series matrix or a GenomeStudio report, and take the lines that follow."""
    lines = _lines(file, name)
    head, size = Head(lines), 0
    for line in lines:
        if not (head.lines or head.closing) and geo.is_series(line.text):
            head.closing = geo.TABLE_END
            head.sheet = geo.series_columns((raw.text for raw in itertools.chain([line], lines)), name) or None
        elif _PROFILE.match(line.text) and not head.closing:
            head.lines, head.closing, size = [], _NEXT_BLOCK, 0
        elif head.closing and line.text.lstrip(b'"').startswith(head.closing):
            head.further = iter(())
            break
        else:
            head.lines.append(line)
            if b"avg_beta" in line.text[:_LEAD_BYTES].lower() and not head.closing:
                head.closing = _NEXT_BLOCK
            if len(head.lines) >= _HEAD_LINES or size > _HEAD_BYTES:
                break
            size += len(line.text)
    return head


def _lines(file: BinaryIO, name: str) -> Iterator[RawLine]:
    refuse_foreign(file.peek(_LEAD_BYTES)[:_LEAD_BYTES], name)  # type: ignore[attr-defined]
    start = filled = 0
    for line in itertools.count(1):
        if not (text := read_line(file, name)):
            return
        if line > MOST_LEADING_LINES:
            if filled > 1 and BLANK.fullmatch(text):
                return
            raise InputError(f"{name} has no table within the limit of {MOST_LEADING_LINES:,} lines from its start.")
        if line == 1 and text.startswith(codecs.BOM_UTF8):
            start, text = len(codecs.BOM_UTF8), text[len(codecs.BOM_UTF8) :]
        if not BLANK.fullmatch(text):
            filled += 1
            yield RawLine(line, start, text)
        start += len(text)


def _split(text: bytes, separator: bytes) -> list[bytes]:
    """Quotes that cannot be read are reported later, with their line."""
    try:
        return split_line(text, separator)
    except LineError:
        return text.split(separator)


def _lead(text: bytes, separator: bytes) -> list[bytes]:
    start = text[:_LEAD_BYTES]
    cells = _split(start + b'"' * (start.count(b'"') % 2), separator)
    return cells[: min(_LEAD_CELLS, max(1, len(cells) - (len(start) < len(text))))]


def find_dialect(lines: list[RawLine]) -> Dialect:
    """The lines' separator, and whether they are padded with it."""
    separator = find_separator(b"".join(line.text for line in lines)).encode()
    if separator != b" ":
        return Dialect(separator)
    # Two spaces are an empty cell if that gives every line the same number of fields, and else they are padding.
    rows = [line.text for line in lines[-12:]][1:]
    even = len({text.count(b" ") for text in rows}) == 1 and not any(text.startswith(b" ") for text in rows)
    gaps = {tuple(at for at, cell in enumerate(_lead(text, b" ")) if not cell.strip()) for text in rows}
    return Dialect(separator, padded=not even or (len(gaps) == 1 and gaps != {()}))


@dataclass(frozen=True)
class TextMatrix:
    """A table with a name for each field (none if it has no header), and its first ``rows`` of data."""

    name: str
    dialect: Dialect
    names: list[str]
    rows: list[Line]
    transposed: bool = False
    id_column: int = 0

    @property
    def start(self) -> int:
        """The offset of the first data line."""
        return self.rows[0].raw.start


def find_table(head: Head, name: str) -> TextMatrix:
    """Tell titles, the header and the data apart."""
    if len(head.lines) < 2 and head.closing == geo.TABLE_END:
        raise InputError(
            f"{name} is a GEO series matrix with no values: they are in the series' supplementary files. "
            "Give one of those as the matrix, and this file as --samples."
        )
    if not head.lines:
        raise InputError(f"{name} is empty.")
    dialect = find_dialect(head.lines)
    lines = [Line(raw, dialect, name) for raw in head.lines]
    id_column, ids = _id_column([line for line in lines if line.numbers] or lines[1:])
    wordy = [line for line in lines[:-1] if 4 * line.numbers < len(line.lead)]
    across = max(wordy, key=lambda line: probe_evidence(_probe_cells(line)), default=None)
    if across and probes_are_columns(ids, _probe_cells(across)):
        rows = lines[lines.index(across) + 1 :]
        _check_quotes(name, [across, rows[0]])
        _note_titles(name, across, lines[: -len(rows)])
        return TextMatrix(name, dialect, _names(across, rows, name, transposed=True), rows, transposed=True)
    has_probes = probe_evidence(ids) > NO_PROBES
    first = _first_probe_row(lines, id_column) if has_probes else _first_feature_row(lines)
    if first is None:
        raise InputError(f"{name} has no rows of numbers below its first line, which starts {lines[0].lead[0][:60]!r}.")
    if first == 0:
        if lines[0].width != 2:
            raise no_header(name)
        return TextMatrix(name, dialect, [], lines, id_column=id_column)
    width = _width(lines[first:])
    at = max(range(first), key=lambda at: _header_rank(lines[at], width))
    first = next(row for row in range(at + 1, first + 1) if row == first or lines[row].numbers)
    _check_quotes(name, lines[at : first + 1])
    names, rows = _names(lines[at], lines[first:], name), lines[first:]
    if (
        lines[first - 1].lead[0].lower() == _TCGA_SECOND_HEADER
        and first - 1 > at
        and lines[first - 1].width == len(names)
    ):
        kinds = lines[first - 1].cells
        names = [sample if kind.lower() == "beta_value" else UNUSED for sample, kind in zip(names, kinds, strict=True)]
        note(f"{name} is a merged TCGA table. Its Beta_value columns were read.")
    else:
        _note_titles(name, lines[at], lines[:first])
    return TextMatrix(name, dialect, names, rows, id_column=id_column)


def _check_quotes(name: str, lines: list[Line]) -> None:
    for line in lines:
        if line.raw.text.count(b'"') % 2:
            raise InputError(f"{name}, line {line.raw.number}: a quote is never closed. A cell must be on one line.")


def _note_titles(name: str, header: Line, above_data: list[Line]) -> None:
    if skipped := [line.raw.number for line in above_data if line is not header]:
        note(f"{name}: the header is line {header.raw.number}. Text on line {some(skipped)} was skipped.")


def _probe_cells(line: Line) -> list[str]:
    """The first cells of a line, or all of them if it may have probe ids only further on."""
    if probe_evidence(line.lead) > NO_PROBES or not any(letter in line.raw.text for letter in b"cCr"):
        return line.lead
    return line.cells if _PROBE_START.search(line.raw.text) else line.lead


def _id_column(lines: list[Line]) -> tuple[int, Sequence[str]]:
    """The column that is most like probe ids, and its cells."""
    columns = enumerate(itertools.zip_longest(*map(_probe_cells, lines), fillvalue=""))
    return max(columns, key=lambda column: probe_evidence(column[1]), default=(0, ()))


def _first_probe_row(lines: list[Line], id_column: int) -> int | None:
    for at, line in enumerate(lines):
        if max(id_column, 1) < line.width:
            cell = (line.lead if id_column < len(line.lead) else line.cells)[id_column]
            # A short header starts with a sample's name, which can look like a probe id such as CG01.
            if is_probe(cell) and (line.numbers or probe_evidence([cell])[0]):
                return at
    return None


def _first_feature_row(lines: list[Line]) -> int | None:
    """The first full line of numbers, other than a header whose samples are numbered."""
    rows = [at for at, line in enumerate(lines) if at and line.numbers and line.width == _width(lines[at:])]
    return min(rows, key=lambda at: is_id_name(lines[at].lead[0]), default=None)


def _width(rows: list[Line]) -> int:
    return Counter(row.width for row in rows[:20]).most_common(1)[0][0]


def _header_rank(line: Line, width: int) -> tuple[int, ...]:
    """How much a line looks like the header of lines of ``width`` fields, rather than a title or a row of units."""
    filled = [cell for cell in line.lead[line.width >= width :] if cell]
    fits = abs(line.width - width) <= 1 and 2 * len(filled) >= min(width - 1, len(line.lead))
    corner = line.width > 1 and is_id_name(line.lead[0])
    distinct = len(set(filled)) == len(filled)
    place = -line.raw.number if corner else line.raw.number
    return fits, corner and states_ids(line.lead[0]), corner or not line.numbers, distinct, corner, place


def _names(header: Line, rows: list[Line], name: str, transposed: bool = False) -> list[str]:
    """The header's names, one for each field of the data lines."""
    names, where = header.cells, f"{name}, line {header.raw.number}"
    if not header.raw.text.isascii() and any("\ufffd" in cell for cell in names):
        raise InputError(f"{where}: the header is in an unknown encoding. Save the file as UTF-8.")
    width = len(names) if rows[0].width == len(names) else _width(rows)
    if width == len(names) or (width < len(names) and not any(names[width:])):
        return names[:width]
    if width == len(names) + 1 and names[-1] and all(row.ends_with_separator for row in rows):
        if is_id_name(names[0]):
            return [*names, ""]
        raise InputError(
            f"{name}: its rows end with a separator and its header does not, so it is unclear whether "
            f"{names[0]!r} is a sample. Give the header as many fields as the rows."
        )
    # If the first name is that of the ids and yet falls on values, it is another name that the header lacks.
    second = [cell for row in rows for cell in row.lead[1:2] if is_number(cell)]
    shifted = states_ids(names[0]) and any(not (transposed and cell.isdigit()) for cell in second)
    if width != len(names) + 1 or shifted:
        cause = " The file may be cut off." if width < len(names) else ""
        raise InputError(
            f"{where}: the header has {count(len(names), 'field')}, but line "
            f"{next(row for row in rows if row.width == width).raw.number} has {width:,}.{cause}"
        )
    note(f"{name}: the header has no name for the first column, as R writes it.")
    return ["", *names]


def find_layout(table: TextMatrix, further: Iterator[RawLine], lone_sample: str) -> tuple[Layout, SampleColumns]:
    """The layout of a table with probes in rows. ``lone_sample`` names the values of a file with no header."""
    names = table.names or ["", lone_sample]

    def columns_of(rows: list[Line]) -> list[tuple[str, ...]]:
        return list(zip(*(row.cells for row in rows if row.width == len(names)), strict=True)) or [()] * len(names)

    cells = columns_of(table.rows[: 2 + _MOST_CELLS_LOOKED_AT // len(names)])
    texts = [
        at for at, column in enumerate(cells) if at == table.id_column or next(numbers_among(column), None) is None
    ]
    heads = cells
    if len(texts) > 1:
        # A few rows cannot tell sparse annotation, or a sample with gaps or flaws, from text.
        most = min(HEAD_ROWS, _MOST_BYTES_LOOKED_AT // len(table.rows[0].raw.text))
        more = itertools.islice(further, max(0, most - len(table.rows)))
        heads = columns_of([*table.rows, *(Line(raw, table.dialect, table.name) for raw in more)])
    chosen = sample_columns(Grid(table.name, names, texts, lambda places: [heads[at] for at in places]))
    numbers = [cell for at in chosen.positions[:200] for cell in cells[at]]
    dialect = replace(table.dialect, decimal=decimal_mark(numbers[:2000], table.dialect.separator))
    large = chosen.unmethylated or probe_evidence(cells[chosen.ids]) == NO_PROBES
    if large and dialect.decimal == b"," and (marks := decimal_marks(numbers))[".,"] and not marks[","]:
        raise InputError(f"{table.name}: its commas may mark decimals or thousands. Save it with neither.")
    labels = tuple(f"sample {names[at]}" for at in chosen.positions)
    return Layout(dialect, len(names), chosen.positions, labels, chosen.ids, len(chosen.detection)), chosen
