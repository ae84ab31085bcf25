"""Lists of probes and of their classes, as users give them."""

import os
from collections.abc import Iterable

import numpy as np
import pandas as pd

from epibridge.arrays import Ints
from epibridge.errors import InputError, some
from epibridge.io.probes import canonical, is_probe
from epibridge.io.tables import Table, TableLike, read_table
from epibridge_plugins.sem.clustering import CLASSES, NO_CLASS

_CLASS_OF = {
    spelling: position
    for position, name in enumerate(CLASSES)
    for spelling in (name, str(position + 1), f"{position + 1}.0")
}


def read_probes(source: str | os.PathLike[str] | Iterable[str]) -> list[str]:
    """The ids in a collection, or in a file or table."""
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        return canonical([str(probe).strip() for probe in source])
    table = read_table(source, "the list of probes")
    # A bare list has no header, and can have several ids on a line. A real header matches no probe.
    columns = list(filter(is_probe, table.columns)) or [_id_column(table)]
    return canonical([probe for column in columns for probe in (column, *table.typed(column))])


def read_classes(source: TableLike) -> tuple[list[str], Ints]:
    """The probes of a table, and the position in `CLASSES` of what its ``class`` or ``cluster`` column says."""
    table = read_table(source, "the table of classes")
    stated = table.text(table.find("class", "cluster") or "class").str.lower()
    if unknown := sorted(set(stated.dropna()) - set(_CLASS_OF)):
        raise InputError(f"{table.name}: a class is {', '.join(CLASSES)} or 1, 2, 3, not {some(unknown)}.")
    rows = pd.DataFrame(
        {"probe": canonical(table.typed(_id_column(table))), "class": stated.map(_CLASS_OF).to_numpy(float)}
    ).drop_duplicates()
    if len(torn := rows["probe"][rows["probe"].duplicated()]):
        raise InputError(f"{table.name} gives more than one class to {some(torn)}.")
    return list(rows["probe"]), rows["class"].fillna(NO_CLASS).to_numpy(np.int64)


def _id_column(table: Table) -> str:
    """The column that looks most like probe ids; for other features, the one so named or else the first."""
    matches = {column: sum(map(is_probe, table.typed(column)[:100])) for column in table.columns}
    if any(matches.values()):
        return max(matches, key=matches.__getitem__)
    return table.find("probe", "cpg", "feature", "id", "name", "x") or table.columns[0]
