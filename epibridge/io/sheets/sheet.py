"""Sample sheets, joined to samples by id and never by order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from epibridge.arrays import Floats
from epibridge.io.options import SheetOptions
from epibridge.io.sheets.ages import is_age_name, read_ages, unit_below
from epibridge.io.sheets.ids import match_rows
from epibridge.io.sheets.roles import Role, real_ids, role_column
from epibridge.io.sheets.sexes import is_sex_name, read_females, stated_codes
from epibridge.io.tables.read import read_table
from epibridge.io.tables.table import Table, TableLike

LARGEST_SHEET = 256 << 20
_SEXES = {0.0: "male", 1.0: "female"}


class Sheet(Table):
    """A `Table` with one row per sample, in the samples' order. A sample that the sheet lacked has empty cells.

    `Matrix.join_sheet` makes one. A command takes its flags by a parameter annotated `ReadOptions`.
    """

    def __init__(self, table: Table, samples: Sequence[str], options: SheetOptions) -> None:
        rows = pl.Series(match_rows(table, samples, options), dtype=pl.UInt32)
        self.name, self.key, self.samples, self._options = table.name, None, list(samples), options
        self.unread, self._levels = table.unread, table._levels
        self._columns = {title: column.gather(rows) for title, column in table._columns.items()}
        # The rows that were left out may be the ones that show the decimal mark.
        self._repeated, self._decimal = table._repeated, table._decimal
        self._subtitles = {} if 0 in rows else {title: str(column.first()) for title, column in table._columns.items()}
        # A mistyped option is an error even in a run that would not have used it.
        stated_codes(options.sex_codes)
        for column in filter(None, (options.age_column, options.sex_column)):
            if column != "none":
                self._column(column)

    def subtitle(self, column: str) -> str:
        """The column's cell in a first row that is no sample's: a second line of the header, perhaps with units."""
        return self._subtitles.get(self.find(column) or "", "")

    def ages(self) -> Floats | None:
        """Ages in years, shape (samples,), NaN where unknown; None if the sheet has none."""
        return read_ages(self, self.samples, self._options)

    def females(self) -> Floats | None:
        """1 for female and 0 for male, shape (samples,), NaN where unknown; None if the sheet has no sexes."""
        return read_females(self, self._options)

    def settled(self) -> tuple[dict[str, Floats | list[str]], list[str]]:
        """The columns ``age`` and ``sex`` where options or a row of units decided them, for a copy that has neither.

        Also returns the columns that would be taken in their place.
        """
        options, columns, rivals = self._options, dict[str, Floats | list[str]](), list[str]()
        of_age = list(filter(is_age_name, self.columns))
        if options.age_column or any(options.age_unit or unit_below(self, column) for column in of_age):
            ages = self.ages()
            columns["age"], rivals = np.full(len(self), np.nan) if ages is None else ages, of_age
        if options.sex_column or options.sex_codes:
            females = self.females()
            columns["sex"] = [""] * len(self) if females is None else [_SEXES.get(value, "") for value in females]
            rivals = [*rivals, *filter(is_sex_name, self.columns)]
        return columns, rivals

    def role(self, role: Role) -> str | None:
        """The column that plays ``role``, such as ``participant_id`` for the subject; None if there is none."""
        return role_column(self, role)

    def ids(self, column: str, rows: Iterable[int] | None = None) -> list[str | None]:
        """A column of subjects or families, or some ``rows`` of it, with None where "unknown" or 0 names nobody."""
        words = self.words(column)
        return real_ids(words if rows is None else [words[row] for row in rows])

    def join(self, table: TableLike) -> Sheet:
        """A further table for the same samples, joined by id."""
        return join_sheet(table, self.samples)

    def _labels(self) -> list[str]:
        return self.samples


def join_sheet(sheet: TableLike, samples: Sequence[str], options: SheetOptions | None = None) -> Sheet:
    """The rows of ``sheet`` for ``samples``. Samples that are unmatched on either side are noted."""
    options = options or SheetOptions()
    sought = None if options.match_by_order else set(samples).__contains__
    return Sheet(read_table(sheet, "the sample sheet", options, LARGEST_SHEET, sought=sought), list(samples), options)
