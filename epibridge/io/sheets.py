"""Sample sheets, joined to samples by id and never by order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from epibridge.arrays import Floats
from epibridge.errors import InputError, count, some
from epibridge.io.sheet_options import SheetOptions
from epibridge.io.tables import Table, TableLike, read_table
from epibridge.record import note

if TYPE_CHECKING:
    import pandas as pd

_FEMALE = {"f": 1.0, "female": 1.0, "m": 0.0, "male": 0.0}


class Sheet(Table):
    """A sample sheet with one row per sample, in the samples' order. A sample that it lacked has empty cells."""

    def __init__(self, cells: pd.DataFrame, name: str, options: SheetOptions) -> None:
        super().__init__(cells, name)
        self._options = options

    def ages(self) -> Floats | None:
        """Ages in years, shape (samples,), NaN where unknown; None if the sheet has none."""
        column = self._options.age_column or self.find("age")
        if column is None or self.text(column).isna().all():
            return None
        return self.numbers(column)

    def females(self) -> Floats | None:
        """1 for female and 0 for male, shape (samples,), NaN where unknown; None if the sheet has no sexes."""
        column = self._options.sex_column or self.find("sex", "gender")
        if column is None or self.text(column).isna().all():
            return None
        sexes = self.text(column).str.lower()
        if unknown := sorted(set(sexes.dropna()) - set(_FEMALE)):
            raise InputError(f"{self.name}: cannot tell what {some(unknown)} mean in column {column}.")
        return np.array(sexes.map(_FEMALE), dtype=float)


def join_sheet(sheet: TableLike, samples: Sequence[str], options: SheetOptions | None = None) -> Sheet:
    """The rows of ``sheet`` for ``samples``. Samples that are unmatched on either side are noted."""
    options = options or SheetOptions()
    table = read_table(sheet, "the sample sheet")
    candidates = [options.id_column] if options.id_column else table.columns
    ids = max(
        (table.text(column) for column in candidates),
        key=lambda ids: ids.drop_duplicates().isin(samples).sum(),
    )
    if not ids.isin(samples).any():
        raise InputError(f"No column of {table.name} holds the sample ids ({some(samples, 3)}).")
    repeated = ids[ids.duplicated() & ids.isin(samples)]
    if len(repeated):
        raise InputError(f"{table.name} repeats {count(len(repeated), 'sample id')}: {some(repeated)}.")
    listed = set(ids)
    if lacking := [sample for sample in samples if sample not in listed]:
        note(f"{table.name} has no row for {count(len(lacking), 'sample')}: {some(lacking)}.")
    if len(extra := ids[~ids.isin(samples)].dropna()):
        note(f"{table.name} has {count(len(extra), 'row')} with no data: {some(extra)}.")
    cells = table.cells.set_axis(ids.to_numpy())[ids.isin(samples).to_numpy()].reindex(samples, fill_value="")
    return Sheet(cells, table.name, options)
