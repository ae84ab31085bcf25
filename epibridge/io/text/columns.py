"""Which columns of a text table with probes in rows hold the samples' numbers."""

from dataclasses import replace

from epibridge.errors import InputError, count, some
from epibridge.io.axes import SampleColumns, is_id_name, sample_columns
from epibridge.io.probes import NO_PROBES, probe_evidence
from epibridge.io.text.cells import are_words
from epibridge.io.text.dialect import decimal_mark, decimal_marks
from epibridge.io.text.header import UNUSED, Table
from epibridge.io.text.layout import Layout
from epibridge.record import note

_MOST_CELLS_LOOKED_AT = 5000


def find_layout(table: Table, lone_sample: str) -> tuple[Layout, SampleColumns]:
    """The layout of a table with probes in rows. ``lone_sample`` names the values of a file with no header."""
    names = table.names or ["", lone_sample]
    rows = [row.cells for row in table.rows[: 2 + _MOST_CELLS_LOOKED_AT // len(names)] if row.width == len(names)]
    cells = list(zip(*rows, strict=True)) or [()] * len(names)
    usable = _value_columns(table, names, cells)
    chosen = sample_columns([names[at] for at in usable], table.name)
    columns = tuple(usable[at] for at in chosen.positions)
    numbers = [cell for at in columns[:200] for cell in cells[at]]
    dialect = replace(table.dialect, decimal=decimal_mark(numbers[:2000], table.dialect.separator))
    large = chosen.unmethylated or probe_evidence(cells[table.id_column]) == NO_PROBES
    if large and dialect.decimal == b"," and (marks := decimal_marks(numbers))[".,"] and not marks[","]:
        raise InputError(f"{table.name}: its commas may mark decimals or thousands. Save it with neither.")
    labels = tuple(f"sample {names[at]}" for at in columns)
    return Layout(dialect, len(names), columns, labels, table.id_column, len(chosen.detection)), chosen


def _value_columns(table: Table, names: list[str], cells: list[tuple[str, ...]]) -> list[int]:
    """All columns but the ids, row numbers, empty ones with no name, and text before or after the numbers."""

    def is_numbering(at: int) -> bool:
        distinct = all(map(str.isdigit, cells[at])) and len(set(cells[at])) == len(cells[at]) > 2
        return at < table.id_column and (not names[at] or distinct)

    def is_filler(at: int) -> bool:
        return names[at] == UNUSED or not (names[at] or any(cells[at])) or is_numbering(at)

    usable = [at for at in range(len(names)) if at != table.id_column and not is_filler(at)]
    first = next((place for place, at in enumerate(usable) if not are_words(cells[at])), None)
    if first is None:
        return usable
    last = next(place for place in reversed(range(len(usable))) if not are_words(cells[usable[place]]))
    if text := [names[at] or "one with no name" for at in usable[:first] + usable[last + 1 :]]:
        note(f"{table.name}: set aside {count(len(text), 'column')} of text: {some(text)}.")
    if not names[usable[last]] and not is_id_name(names[table.id_column]):
        raise InputError(
            f"{table.name}: its last column has no name. If {names[table.id_column]!r} is a sample, "
            "the header must move one column to the right."
        )
    return usable[first : last + 1]
