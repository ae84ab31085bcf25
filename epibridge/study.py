"""A table of scores joined to its sample sheet, from which columns are taken by name."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import pandas as pd

from epibridge.arrays import Floats
from epibridge.errors import InputError, UsageError, count, some, suggestion
from epibridge.io.options import SheetOptions
from epibridge.io.sheets.ages import read_ages
from epibridge.io.sheets.roles import Role, real_ids, role_column
from epibridge.io.sheets.sheet import LARGEST_SHEET, Sheet, join_sheet
from epibridge.io.tables.numbers import NotANumber
from epibridge.io.tables.read import read_table
from epibridge.io.tables.table import Table, TableLike, plain_name
from epibridge.options import Names, as_list
from epibridge.record import note
from epibridge.stats.association.origins import Origin, is_residual
from epibridge.stats.variables import Trait, UnclearColumn, categories, variable

_EVENT_WORDS = dict.fromkeys(("1", "true", "yes", "y", "dead", "died", "deceased", "death", "event"), 1.0)
_EVENT_WORDS |= dict.fromkeys(("0", "false", "no", "n", "alive", "living", "censored"), 0.0)
_UNKNOWN_EVENT = ("unknown", "not reported", "not available", "missing")
# Names of columns in which 1 or yes may mean that there was no event, and those in which it plainly does.
_MAY_BE_REVERSED = re.compile(r"censor|alive|living|surviv(ed|or|ing)|free\b(?! survival)")
_ALIVE = re.compile(r"((is|still|patient) ?)?(alive|living|survived|survivor)( (at|after|to|by) .*| ?\d\w*)?")
# These can also be a household's size, a family history, a zygosity or a diagnosis, which have few values.
_MAY_BE_NO_ID, _FEW_IDS = ("family", "household", "twin", "patient"), 10
# Words, and numbers without their leading zeros.
_ID_PART = re.compile(r"[^\W\d_]+|[1-9]\d*")
# How far rounding may take the sum of a full set of cell fractions from 1.
_SUM_WITHIN = 0.05


class Study:
    """Scores come from the table of scores; any other column from the sheet, or failing that from the scores.

    Either may be a `Sheet`, which is joined to its samples already. ``whole_sheet`` has the rows of
    samples with no scores too.
    """

    def __init__(
        self,
        table: TableLike,
        samples: TableLike | None,
        options: SheetOptions | None,
        categorical: Names = (),
        numeric: Names = (),
    ) -> None:
        self._scores = read_table(table, "the table of scores", options if samples is None else None)
        self._tables: list[Table] = [self._scores]
        self._id_column = self._scores.find("sample", (options and options.id_column) or "sample")
        ids = self._scores.typed(self._id_column or self._scores.columns[0])
        if not ids:
            raise InputError(f"{self._scores.name} has no rows.")
        if isinstance(table, Sheet):
            ids = table.samples
        elif self._id_column or samples is not None:
            self._id_column = self._id_column or self._scores.columns[0]
            self._check_ids(ids)
        self.whole_sheet = self._scores
        if samples is not None:
            self.whole_sheet = read_table(samples, "the sample sheet", options, LARGEST_SHEET)
            sheet = samples if isinstance(samples, Sheet) else join_sheet(self.whole_sheet, ids, options)
            self._tables.insert(0, sheet)
        self._ids, self._options = ids, options or SheetOptions()
        for column in {self._options.age_column, self._options.sex_column} - {"none"}:
            if column:
                self._table(column)
        self._categorical = set(self.matching(categorical))
        self._numeric = set(self.matching(numeric))
        if both := sorted(self._categorical & self._numeric):
            raise UsageError(f"{some(both)} cannot be both --categorical and --numeric.")

    def __len__(self) -> int:
        return len(self._ids)

    def scores(self, requests: Names) -> dict[str, Floats]:
        """The columns named, or matched by a pattern such as ``*_EAA``."""
        if not requests:
            raise UsageError("Name at least one column of scores, such as --score Horvath_EAA.")
        table = self._scores
        scores = {}
        for request in self.split(requests):
            if table.find(request) or not set(request) & set("*?"):
                scores[table.find(request) or request] = table.numbers(request)
                continue
            matches = {}
            for name in table.columns:
                if name != self._id_column and fnmatchcase(name.lower(), request.lower()):
                    with suppress(NotANumber):
                        matches[name] = table.numbers(name)
            if not matches:
                raise InputError(f"No column of numbers in {table.name} matches {request}.")
            scores |= matches
        return scores

    def split(self, requests: Names) -> list[str]:
        """The items of lists with commas. A column's name that holds a comma stays whole."""
        items = []
        for request in as_list(requests):
            parts = request.split(",")
            while parts:
                runs = (" ".join(",".join(parts[:end]).split()) for end in range(len(parts), 1, -1))
                item = next((run for run in runs if any(table.find(run) for table in self._tables)), parts[0].strip())
                items.append(item)
                parts = parts[item.count(",") + 1 :]
        return list(filter(None, items))

    def matching(self, requests: Names, but: Collection[str] = ()) -> list[str]:
        """The columns named, or matched by a pattern such as ``PC*``, which passes over ids and those in ``but``."""
        names = []
        for request in self.split(requests):
            if any(table.find(request) for table in self._tables) or not set(request) & set("*?"):
                names.append(self.name(request))
                continue
            matches = [
                name
                for table in self._tables
                for name in table.columns
                if name not in but and fnmatchcase(name.lower(), request.lower()) and table.typed(name) != self._ids
            ]
            if not matches:
                raise InputError(f"No column matches {request}, apart from ids, scores and traits.")
            names += matches
        return list(dict.fromkeys(names))

    def name(self, column: str) -> str:
        """``column`` as its table spells it."""
        return self._table(column).find(column) or column

    def variable(self, column: str) -> pd.Series:
        """A trait or covariate: floats, or categories."""
        table, name = self._table(column), self.name(column)
        if name in self._categorical:
            return self.categories(name)
        if (levels := table.levels(name)) is not None and name not in self._numeric:
            return self._noted(name, self._checked(name, self._text(name), levels))
        if name.lower() == (self._options.age_column or "age").lower():
            ages = read_ages(table, self._ids, replace(self._options, age_column=name))
            return pd.Series(ages, range(len(table)), dtype=float)
        if name in self._numeric or table.is_numeric(name):
            return self._checked(name, pd.Series(table.numbers(name)))
        return self._noted(name, self._checked(name, self._text(name)))

    def covariates(self, requests: Names, but: Collection[str], *, drop_fraction: bool) -> dict[str, pd.Series]:
        """The `matching` columns as variables. With ``drop_fraction``, a full set of fractions loses its largest."""
        covariates = {name: self.variable(name) for name in self.matching(requests, but)}
        return without_one_fraction(covariates) if drop_fraction else covariates

    def categories(self, column: str) -> pd.Series:
        """A column as categories, whatever it holds."""
        return self._noted(column, categories(self._text(column), self._table(column).levels(column)))

    def ids(self, column: str | None) -> pd.Series | None:
        """A column of family, subject or plate ids, in which letter case counts."""
        if column is None:
            return None
        return self._told_apart(column, self._text(column)).astype("category")

    def people(self, column: str) -> pd.Series:
        """As `ids`, where a common "unknown" or 0 names nobody."""
        return self._real_ids(column).astype("category")

    def clusters(
        self, column: str | None, *, unasked: bool, besides: Sequence[str | None] = ()
    ) -> tuple[pd.Series | None, str | None]:
        """The ids in ``column`` and its name. With none, and if ``unasked``, those of families or subjects.

        A column in ``besides`` is one that the model allows for already.
        """
        if column is not None or not unasked:
            return (None, None) if column == "none" else (self.ids(column), column)
        if (found := self._related()) is None or found[1] in map(self.name, filter(None, besides)):
            return None, None
        note(
            f"Samples that share a value of {found[1]} are not taken as independent. To undo that, give --cluster none."
        )
        return found

    def _related(self) -> tuple[pd.Series, str] | None:
        """An id that a family's or a subject's samples share, and the columns behind it; None if none is shared."""
        family, subject = self._ids_column("family"), self._ids_column("subject")
        ids = own = pd.Series([f"sample {row}" for row in range(len(self._ids))], dtype=object)
        used = []
        if subject is not None:
            ids = ("subject " + self._real_ids(subject)).fillna(own)
            used += [subject] * (not ids.is_unique)
        if family is not None:
            families = "family " + self._real_ids(family)
            # A family may be entered at one visit only. Subjects may also be numbered within families.
            sole = families.groupby(ids).transform("first").where(families.groupby(ids).transform("nunique") == 1)
            joined = families.fillna(sole).fillna(ids)
            if not joined.is_unique and not np.array_equal(pd.factorize(joined)[0], pd.factorize(ids)[0]):
                ids, used = joined, [family, *used * bool(families.isna().any())]
        return (ids.astype("category"), " and ".join(used)) if used else None

    def cohort(self) -> pd.Series | None:
        """The files that `apply` scored, or else the sheet's cohorts; None unless there are several."""
        table = next((table for table in reversed(self._tables) if table.find("cohort")), None)
        if table is None:
            return None
        cohorts = categories(table.text("cohort").reset_index(drop=True).fillna("unknown"))
        return cohorts if cohorts.nunique() > 1 else None

    @cached_property
    def stated_ages(self) -> Floats | None:
        """Ages in years; None if no table has any."""
        named = self._options.age_column
        for table in [self._table(named)] if named and named != "none" else self._tables:
            if (ages := read_ages(table, self._ids, self._options)) is not None:
                return ages
        return None

    def ages(self) -> Floats | None:
        """Ages in years. Failing those, what a clock's acceleration took from it, which is a straight line in age."""
        if (ages := self.stated_ages) is not None:
            return ages
        for name in self._scores.columns:
            if name.endswith("_EAA") and (line := self.origin(name).line) is not None:
                known = np.isfinite(line)
                if is_residual(self._scores.numbers(name)[known], line[known]):
                    return line
        return None

    def origin(self, score: str) -> Origin:
        """What the columns that `apply` writes beside ``score`` say of it."""
        clock = re.sub("_[EI]AA$", "", score)
        raw, residual = (self._beside(name) if clock != score else None for name in (clock, f"{clock}_EAA"))
        line = None if raw is None or residual is None else raw - residual
        return Origin(line, self._beside(f"{clock}_coverage"))

    def survival(self, time: str, event: str, entry: str | None, event_value: str | None) -> Trait:
        """The time to ``event``. A sample that leaves no later than it enters is left out."""
        times = self._times(time)
        if entry is None and (times < 0).any():
            raise InputError(f"Column {time} has negative times ({np.nanmin(times):g}). Leave unknown times empty.")
        entries = None if entry is None else self._times(entry)
        if entries is not None and (never := (entries >= times) | np.isclose(entries, times, 1e-7, 1e-7)).any():
            if never.sum() > np.isfinite(times + entries).sum() / 2:
                raise InputError(f"{entry} is not before {time} in most samples. Give both on one scale, such as age.")
            note(f"{count(int(never.sum()), 'sample')} with {entry} not before {time}: never at risk, so left out.")
            times = np.where(never, np.nan, times)
        return Trait(self.name(event), self._events(event, event_value), time=times, entry=entries)

    def _beside(self, column: str) -> Floats | None:
        table = self._scores
        return table.numbers(column) if table.find(column) and table.is_numeric(column) else None

    def role(self, role: Role) -> str | None:
        """The column that plays ``role``, if there is one."""
        return next(filter(None, (role_column(table, role) for table in self._tables)), None)

    def columns_like(self, pattern: re.Pattern[str]) -> list[str]:
        """The columns whose `plain_name` matches."""
        names = (name for table in self._tables for name in table.columns)
        return list(dict.fromkeys(name for name in names if pattern.fullmatch(plain_name(name))))

    def numbers(self, column: str) -> Floats | None:
        """A column as it stands; None unless it holds numbers."""
        table = self._table(column)
        return table.numbers(column) if table.is_numeric(column) else None

    def _ids_column(self, role: Role) -> str | None:
        column = self.role(role)
        if column and plain_name(column) in _MAY_BE_NO_ID:
            values = self._text(column).dropna()
            if values.nunique() < min(_FEW_IDS, len(values) / _FEW_IDS):
                note(
                    f"Column {column} has too few values to be taken for ids. If it holds ids, give --cluster {column}."
                )
                return None
        return column

    def _real_ids(self, column: str) -> pd.Series:
        ids = self._told_apart(column, self._text(column))
        return ids.mask([name is None for name in real_ids(self._table(column).words(column))])

    def _told_apart(self, column: str, ids: pd.Series) -> pd.Series:
        """Notes ids that may be one, mistyped. They are not merged, as some systems issue ids that differ so."""
        spellings: dict[tuple[str, ...], str] = {}
        for typed in ids.dropna().unique():
            if (other := spellings.setdefault(tuple(_ID_PART.findall(typed.lower())), typed)) != typed:
                note(
                    f"In column {column}, ids such as {other} and {typed} count as different. "
                    "If they are the same, spell them alike."
                )
                break
        return ids

    def _times(self, column: str) -> Floats:
        return np.asarray(self._checked(self.name(column), pd.Series(self._table(column).numbers(column))))

    def _checked(self, name: str, cells: pd.Series, levels: list[str] | None = None) -> pd.Series:
        try:
            return variable(name, cells, as_given=name in self._numeric, levels=levels)
        except UnclearColumn as error:
            meant = "labels" if error.kind == "categorical" else "all real"
            raise InputError(f"{error} If its values are {meant}, give --{error.kind} {name}.") from None

    def _events(self, column: str, event_value: str | None) -> Floats:
        table, words = self._table(column), self._text(column).str.lower()
        if table.is_numeric(column):
            numbers = self._checked(self.name(column), pd.Series(table.numbers(column)))
            words = numbers.map("{:g}".format, na_action="ignore")
        words = words.mask(words.isin(_UNKNOWN_EVENT))
        found = sorted(set(words.dropna()))
        if event_value is not None:
            if event_value.lower() not in found:
                raise InputError(f"Column {column} never has the value {event_value}. It has {some(found)}.")
            if len(found) > 2:
                note(f"In column {column}, {some([w for w in found if w != event_value.lower()])} count as censoring.")
            return np.where(words.isna(), np.nan, words == event_value.lower())
        if not set(found) <= set(_EVENT_WORDS):
            raise InputError(f"Cannot tell which of {some(found)} in column {column} is the event. Give --event-value.")
        events, name = np.array(words.map(_EVENT_WORDS), dtype=float), plain_name(column)
        if not _MAY_BE_REVERSED.search(name) or not set(found) <= {"1", "true", "yes", "y", "0", "false", "no", "n"}:
            return events
        if not _ALIVE.fullmatch(name):
            raise InputError(f"Column {column} may mark censoring and not events. Give --event-value.")
        note(f"Column {column} marks survivors, so the event is its 0, no or false.")
        return np.asarray(1 - events)

    def _text(self, column: str) -> pd.Series:
        return self._table(column).text(column).reset_index(drop=True).astype(object)

    def _noted(self, column: str, values: pd.Series) -> pd.Series:
        if values.nunique() < self._text(column).nunique():
            note(f"In column {column}, spellings were merged into the categories {some(values.cat.categories)}.")
        return values

    def _table(self, column: str) -> Table:
        for table in self._tables:
            if table.find(column):
                return table
        known = dict.fromkeys(name for table in self._tables for name in table.columns)
        names, hint = " and ".join(table.name for table in self._tables), suggestion(column, known)
        if len(self._tables) > 1:
            raise InputError(f"{names} have no column {column}.{hint or f' They have {some(known, 10)}.'}")
        hint = hint or f" It has {some(known, 10)}."
        remedy = "" if isinstance(self._scores, Sheet) else " A sample sheet goes after --samples."
        raise InputError(f"{names} has no column {column}.{hint}{remedy}")

    def _check_ids(self, ids: list[str]) -> None:
        where = f"{self._scores.name}, column {self._id_column}"
        if "" in ids:
            raise InputError(f"{where}: {count(ids.count(''), 'row')} without a sample id.")
        if repeated := [sample for sample, rows in Counter(ids).items() if rows > 1]:
            raise InputError(f"{where}: the sample id is repeated for {some(repeated)}. Give each sample its own id.")


def without_one_fraction(covariates: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Of covariates that sum to 1 or 100 in every sample, all but the largest."""
    numbers = pd.DataFrame({name: column for name, column in covariates.items() if column.dtype == float}).dropna()
    numbers = numbers.loc[:, (numbers.min() >= -_SUM_WITHIN) & (numbers.max() <= 100)]
    if not 1 < numbers.shape[1] < len(numbers):
        return covariates
    weights = np.linalg.lstsq(numbers.to_numpy(), np.ones(len(numbers)))[0]
    for whole in (1, 100):
        parts = numbers.loc[:, np.round(weights * whole) == 1]
        if parts.shape[1] > 1 and ((parts.sum(axis=1) / whole - 1).abs() <= _SUM_WITHIN).all():
            largest = parts.mean().idxmax()
            note(f"The covariates {some(parts.columns)} sum to {whole}, so the largest, {largest}, is left out.")
            return without_one_fraction({name: column for name, column in covariates.items() if name != largest})
    return covariates
