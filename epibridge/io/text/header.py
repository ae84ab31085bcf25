"""From a table's first lines to its header, its orientation and its layout."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from epibridge.errors import InputError, count, some
from epibridge.io.axes import ID_COLUMNS, SampleColumns, is_id_name, probes_are_columns, sample_columns
from epibridge.io.probes import NO_PROBES, is_probe, probe_evidence
from epibridge.io.text import geo
from epibridge.io.text.head import Head, Line, decimal_mark, find_dialect, is_number
from epibridge.io.text.layout import Dialect, Layout
from epibridge.record import note

_TCGA_SECOND_HEADER = "composite element ref"
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_MOST_CELLS_LOOKED_AT = 20_000


@dataclass(frozen=True)
class Table:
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


def find_table(head: Head, name: str) -> Table:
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
    wordy = [line for line in lines[:-1] if not line.numbers]
    across = max(wordy, key=lambda line: _evidence(line.lead) or _evidence(_wide(line)), default=None)
    if across and probes_are_columns(ids, across.lead if _evidence(across.lead) else _wide(across)):
        first = lines.index(across) + 1
        return Table(name, dialect, _names(across, lines[first:], name), lines[first:], transposed=True)
    first = _first_row(lines, id_column if _evidence(ids) else None)
    if first is None:
        raise InputError(f"{name} has no rows of numbers below its first line, which starts {lines[0].lead[0][:60]!r}.")
    if first == 0:
        return Table(name, dialect, [], lines, id_column=id_column)
    at = max(range(first), key=lambda at: (*_header_rank(lines[at], _width(lines[first:])), at))
    if at and lines[at].lead[0].lower() == _TCGA_SECOND_HEADER and lines[at - 1].width == lines[at].width:
        at -= 1
    first = next(row for row in range(at + 1, first + 1) if row == first or lines[row].numbers)
    names = _names(lines[at], lines[first:], name)
    if lines[first - 1].lead[0].lower() == _TCGA_SECOND_HEADER and first - 1 > at:
        kinds = zip(names, lines[first - 1].cells, strict=False)
        names = [sample if kind.lower() == "beta_value" else _UNUSED for sample, kind in kinds]
        note(f"{name} is a merged TCGA table. Its Beta_value columns were read.")
    elif skipped := [str(line.raw.number) for line in lines[:first] if line is not lines[at]]:
        note(f"{name}: the header is line {lines[at].raw.number}. Text on line {some(skipped)} was skipped.")
    return Table(name, dialect, names, lines[first:], id_column=id_column)


# No cell of a line can hold a line break.
_UNUSED = "\n"


def _evidence(names: list[str]) -> tuple[bool, float] | tuple[()]:
    evidence = probe_evidence(names)
    return evidence if evidence > NO_PROBES else ()


def _wide(line: Line) -> list[str]:
    """The cells of a line that may have probe ids only after many other columns."""
    return line.cells if b"cg" in line.raw.text else []


def _id_column(lines: list[Line]) -> tuple[int, list[str]]:
    """The column that is most like probe ids, and its cells."""
    columns = {at: [line.lead[at] for line in lines if at < len(line.lead)] for at in range(ID_COLUMNS)}
    if lines and not any(map(_evidence, columns.values())):
        last = _width(lines) - 1
        columns[last] = [line.cells[last] for line in lines if line.width > last]
    best = max(columns, key=lambda at: probe_evidence(columns[at]))
    return best, columns[best]


def _first_row(lines: list[Line], id_column: int | None) -> int | None:
    """The first line that is surely data."""
    for at, line in enumerate(lines):
        if id_column is None:
            if at and line.numbers and line.width == _width(lines[at:]) and not is_id_name(line.lead[0]):
                return at
        elif id_column < line.width > 1:
            cell = (line.lead if id_column < len(line.lead) else line.cells)[id_column]
            # A short header starts with a sample's name, which can look like a probe id such as CG01.
            if is_probe(cell) and (line.numbers or probe_evidence([cell])[0]):
                return at
    return None


def _width(rows: list[Line]) -> int:
    return Counter(row.width for row in rows[:20]).most_common(1)[0][0]


def _header_rank(line: Line, width: int) -> tuple[bool, ...]:
    """How much a line looks like the header of lines of ``width`` fields, rather than a title or a row of units."""
    filled = [cell for cell in line.lead if cell]
    fits = abs(line.width - width) <= 1 and 2 * len(filled) >= min(width - 1, len(line.lead))
    return fits, line.width > 1 and is_id_name(line.lead[0]), not line.numbers, len(set(filled)) == len(filled)


def _names(header: Line, rows: list[Line], name: str) -> list[str]:
    """The header's names, one for each field of the data lines."""
    width = header.width if any(row.width == header.width for row in rows[:1]) else _width(rows)
    names = header.cells
    if any("\ufffd" in cell for cell in names) if not header.raw.text.isascii() else False:
        raise InputError(f"{name}, line {header.raw.number}: the header is not in UTF-8. Save the file as UTF-8.")
    if width == len(names) + 1:
        blank_end = not any(row.raw.text.rstrip(b'\r\n "')[-1:] not in b",;\t|" for row in rows)
        if blank_end and names[-1] and is_id_name(names[0]):
            return [*names, ""]
        if blank_end and names[-1]:
            raise InputError(
                f"{name}: its rows end with a separator and its header does not, so it is unclear whether "
                f"{names[0]!r} is a sample. Give the header as many fields as the rows."
            )
        note(f"{name}: the header has no name for the first column, as R writes it.")
        return ["", *names]
    return names[:width] if width < len(names) and not any(names[width:]) else names


def find_layout(table: Table, lone_sample: str) -> tuple[Layout, SampleColumns]:
    """The layout of a table with probes in rows. ``lone_sample`` names the values of a file with no header."""
    names = table.names or ["", lone_sample]
    if not table.names and table.rows[0].width != 2:
        raise InputError(f"{table.name} has no header, so its samples have no names. Add a first line that names them.")
    rows = [row.cells for row in table.rows[: 2 + _MOST_CELLS_LOOKED_AT // len(names)] if row.width == len(names)]
    cells = list(zip(*rows, strict=True)) or [()] * len(names)
    usable = _value_columns(table, names, cells)
    chosen = sample_columns([names[at] for at in usable], table.name)
    columns = tuple(usable[at] for at in chosen.positions)
    numbers = [cell for at in columns[:200] for cell in cells[at]]
    dialect = replace(table.dialect, decimal=decimal_mark(numbers[:2000], table.dialect.separator))
    large = chosen.unmethylated or not _evidence(list(cells[table.id_column]))
    if large and dialect.decimal == b"," and {bool(_THOUSANDS.fullmatch(c)) for c in numbers if "," in c} == {True}:
        raise InputError(f"{table.name}: its commas may mark decimals or thousands. Save it with neither.")
    labels = tuple(f"sample {names[at]}" for at in columns)
    return Layout(dialect, len(names), columns, labels, table.id_column, len(chosen.detection)), chosen


def _value_columns(table: Table, names: list[str], cells: list[tuple[str, ...]]) -> list[int]:
    """All columns but the ids, row numbers, empty ones with no name, and text before or after the numbers."""

    def is_text(at: int) -> bool:
        words = [cell for cell in cells[at] if cell and cell != "NA"]
        return len(cells[at]) > 1 and bool(words) and not any(map(is_number, words))

    def is_numbering(at: int) -> bool:
        distinct = all(map(str.isdigit, cells[at])) and len(set(cells[at])) == len(cells[at]) > 2
        return at < table.id_column and (not names[at] or distinct)

    def is_filler(at: int) -> bool:
        return names[at] == _UNUSED or not (names[at] or any(cells[at])) or is_numbering(at)

    usable = [at for at in range(len(names)) if at != table.id_column and not is_filler(at)]
    first = next((place for place, at in enumerate(usable) if not is_text(at)), None)
    if first is None:
        return usable
    last = next(place for place in reversed(range(len(usable))) if not is_text(usable[place]))
    if text := [names[at] or "one with no name" for at in usable[:first] + usable[last + 1 :]]:
        note(f"{table.name}: set aside {count(len(text), 'column')} of text: {some(text)}.")
    if not names[usable[last]] and not is_id_name(names[table.id_column]):
        raise InputError(
            f"{table.name}: its last column has no name. If {names[table.id_column]!r} is a sample, "
            "the header must move one column to the right."
        )
    return usable[first : last + 1]
