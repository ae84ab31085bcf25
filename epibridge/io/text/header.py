"""From a table's first lines to its header and its orientation."""

from collections import Counter
from dataclasses import dataclass

from epibridge.errors import InputError, count, some
from epibridge.io.axes import (
    ID_COLUMNS,
    is_id_name,
    no_header,
    probes_are_columns,
    sample_id_column,
    states_ids,
)
from epibridge.io.probes import NO_PROBES, is_probe, probe_evidence
from epibridge.io.text import geo
from epibridge.io.text.cells import is_number
from epibridge.io.text.head import Head, Line, find_dialect
from epibridge.io.text.layout import Dialect
from epibridge.record import note

_TCGA_SECOND_HEADER = "composite element ref"
# Stands for the name of a column that is not read. No cell of a line can hold a line break.
UNUSED = "\n"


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
    wordy = [line for line in lines[:-1] if 4 * line.numbers < len(line.lead)]
    across = max(wordy, key=lambda line: probe_evidence(_probe_cells(line)), default=None)
    if across and probes_are_columns(ids, _probe_cells(across)):
        rows = lines[lines.index(across) + 1 :]
        _check_quotes(name, [across, rows[0]])
        _note_titles(name, across, lines[: -len(rows)])
        return Table(name, dialect, _names(across, rows, name, transposed=True), rows, transposed=True)
    has_probes = probe_evidence(ids) > NO_PROBES
    first = _first_probe_row(lines, id_column) if has_probes else _first_feature_row(lines)
    if first is None:
        raise InputError(f"{name} has no rows of numbers below its first line, which starts {lines[0].lead[0][:60]!r}.")
    if first == 0:
        if lines[0].width != 2:
            raise no_header(name)
        return Table(name, dialect, [], lines, id_column=id_column)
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
    if not has_probes:
        leading = [(title, [row.lead[at] for row in rows if at < len(row.lead)]) for at, title in enumerate(names[:2])]
        id_column = sample_id_column(leading) or 0
    return Table(name, dialect, names, rows, id_column=id_column)


def _check_quotes(name: str, lines: list[Line]) -> None:
    for line in lines:
        if line.has_open_quote:
            raise InputError(f"{name}, line {line.raw.number}: a quote is never closed. A cell must be on one line.")


def _note_titles(name: str, header: Line, above_data: list[Line]) -> None:
    if skipped := [line.raw.number for line in above_data if line is not header]:
        note(f"{name}: the header is line {header.raw.number}. Text on line {some(skipped)} was skipped.")


def _probe_cells(line: Line) -> list[str]:
    """The first cells of a line, or all of them if it may have probe ids only further on."""
    return line.cells if probe_evidence(line.lead) == NO_PROBES and b"cg" in line.raw.text else line.lead


def _id_column(lines: list[Line]) -> tuple[int, list[str]]:
    """The column that is most like probe ids, and its cells."""
    columns = {at: [line.lead[at] for line in lines if at < len(line.lead)] for at in range(ID_COLUMNS)}
    if lines and max(map(probe_evidence, columns.values())) == NO_PROBES:
        last = _width(lines) - 1
        columns[last] = [line.last for line in lines if line.width == last + 1]
    best = max(columns, key=lambda at: probe_evidence(columns[at]))
    return best, columns[best]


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
        raise InputError(f"{where}: the header is not in UTF-8. Save the file as UTF-8.")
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
