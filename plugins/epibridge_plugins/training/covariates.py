"""The covariates that ``--adjust`` names, read as `associate` reads them."""

from __future__ import annotations

import numpy as np

from epibridge import InputError, ReadOptions, UsageError
from epibridge.plugin import Bools, Floats, Ints, Names, Sheet, Study, TableLike, as_list, count, detail, note, some
from epibridge.stats.association.regression import independent_columns
from epibridge.stats.association.subset import numbers_or_codes, terms_of


class Covariates:
    """The columns ``adjust`` of a sheet or a further ``table``, with a row for each of the sheet's samples.

    ``columns`` reads any other column of the two.
    """

    def __init__(
        self,
        sheet: Sheet,
        adjust: Names,
        table: TableLike | None,
        categorical: Names,
        numeric: Names,
        reading: ReadOptions | None,
    ) -> None:
        if not as_list(adjust) and (table is not None or as_list(categorical) or as_list(numeric)):
            raise UsageError("--covariates, --categorical and --numeric go with --adjust.")
        further = None if table is None else sheet.join(table)
        self.columns = Study(sheet, further, reading, categorical, numeric)
        age = sheet.find((reading and reading.age_column) or "age") or ""
        # Age is in every model already.
        names = [name for name in self.columns.matching(adjust) if name != age]
        self.values = self.columns.covariates(names, (), drop_fraction=True)
        self.known: Bools = np.ones(len(sheet), bool)
        for name, column in self.values.items():
            self.known &= column.notna().to_numpy()
            if column.isna().all():
                raise InputError(f"Column {name} is empty for these samples.")
            if column.dtype == "category":
                note(f"The covariate {name} has {count(column.nunique(), 'level')}: {some(column.cat.categories)}.")
        detail("covariates", list(self.values))

    def terms(self, samples: Ints, ages: Floats) -> Floats:
        """Independent, centred terms, shape (terms, samples), for ``samples`` of these ``ages`` with no gap."""
        rows, names = [np.ones(len(samples))], ["the intercept"]
        for name, column in self.values.items():
            own = terms_of(numbers_or_codes(column)[samples])
            rows, names = [*rows, *own], names + [name] * len(own)
            if len(rows) + 3 > len(samples):
                raise InputError(f"Too few samples: {len(samples)}, for {len(rows) + 1} terms up to {name}.")
        design = np.array([*rows, ages])
        design[1:] -= design[1:].mean(axis=1, keepdims=True)
        independent = independent_columns(design.T)
        if not independent[-1]:
            raise InputError(f"The covariates ({some(self.values)}) determine age, so its effect cannot be told apart.")
        kept = np.array(names)[independent[:-1]].tolist()
        if idle := [name for name in self.values if name not in kept]:
            note(f"Constant, or determined by the other covariates, and so left out: {some(idle)}.")
        return np.asarray(design[1:-1][independent[1:-1]])
