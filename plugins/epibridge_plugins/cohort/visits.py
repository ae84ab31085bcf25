"""Who was seen when: people, the order of their visits, and the time between them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from epibridge import InputError, UsageError
from epibridge.plugin import Floats, Ints, Study, count, note, plain_name, some

_BASELINE = re.compile(r"\b(base ?line|base|bl|bsl|pre|before|start|initial|first|pretreatment|pretest|enroll?ment)\b")
_EARLIER = re.compile(r"\b(screening|screen|run ?in)\b")
_LATER = re.compile(r"\b(follow ?up|fu|f u|post\w*|after|end\w*|final|last|exit|mid\w*|second|third)\b")
_UNITS = {"y|yrs?|years?": 1.0, "m|mos?|mths?|months?": 1 / 12, "w|wks?|weeks?": 7 / 365.25, "d|days?": 1 / 365.25}
_NUMBER = re.compile(r"(?:(?<![^\W_])(?<!\d )-)?\d+(?:[.,]\d+)?")
_UNIT = rf"(?<![a-z])(?:{'|'.join(_UNITS)})(?![a-z])"
_SPANS = (
    re.compile(rf"(?P<unit>{_UNIT})[ _.-]??(?P<number>{_NUMBER.pattern})"),
    re.compile(rf"(?P<number>{_NUMBER.pattern})[ _-]?(?P<unit>{_UNIT})"),
)
# The first number of such a date is a day or a month, which says nothing of its order.
_DAY_FIRST = re.compile(
    r"(?<!\d)\d\d?([/.-]\d\d?[/.-]\d\d|[/.-]\d{4}|/\d\d|\w{0,2}\W*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))"
    r"|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d\d?(?!\d)"
)
_CALENDAR_YEAR = 1900
_SHORT_FOR = {"bl": "baseline", "bsl": "baseline", "fu": "followup"}


@dataclass(frozen=True)
class Visits:
    """A row for each visit of each person. Samples of one person and visit are replicates, and share a row.

    ``row``, shape (samples,), is -1 for a sample with none. ``person`` and ``visit``, shape (rows,), count into
    ``people`` and ``names``, and visit 0 is the baseline. ``time`` is in ``unit``, or None if it is unknown.
    """

    row: Ints
    person: Ints
    visit: Ints
    people: list[str]
    names: list[str]
    time: Floats | None = None
    unit: str = "year"

    def means(self, values: Floats) -> Floats:
        """From shape (samples,) to (rows,), over the known values."""
        known = (self.row >= 0) & ~np.isnan(values)
        sums, sizes = (np.bincount(self.row[known], add, len(self.person)) for add in (values[known], None))
        return sums / np.where(sizes, sizes, np.nan)

    def at(self, visit: int, values: Floats) -> Floats:
        """Each person's ``values`` at one visit, from shape (rows, …) to (people, …), with NaN if it was missed."""
        rows = self._by_visit[visit]
        spread = np.full((len(self.people), *values.shape[1:]), np.nan)
        spread[self.person[rows]] = values[rows]
        return spread

    def by_person(self, values: pd.Series) -> pd.core.groupby.SeriesGroupBy:
        """``values``, shape (samples,), grouped by person in the order of their visits."""
        used = np.flatnonzero(self.row >= 0)
        used = used[np.argsort(self.row[used], kind="stable")]
        return values.iloc[used].groupby(self.person[self.row[used]])

    @cached_property
    def _by_visit(self) -> list[Ints]:
        return np.split(np.argsort(self.visit, kind="stable"), np.cumsum(np.bincount(self.visit))[:-1])


def read_visits(study: Study, subject: str, visit: str, baseline: str | None, time: str | None) -> Visits:
    """The visits of a study, from its baseline on."""
    people, labels = study.people(subject), one_spelling(study.categories(visit), visit, visit_key)
    numbers, in_years = _positions(study, visit, labels)
    names = _in_order(labels, numbers, baseline, visit)
    visits = pd.Index(names).get_indexer(labels.astype(object))
    if unknown := int((people.isna() | labels.isna()).sum()):
        note(f"{count(unknown, 'sample')} with no {subject} or no {visit}: left out.")
    used = (visits >= 0) & people.notna().to_numpy()
    if not used.any():
        raise InputError(f"No sample has both a {subject} and a {visit}.")
    people = people[used].cat.remove_unused_categories()
    present, visits = np.unique(np.r_[0, visits[used]], return_inverse=True)
    if len(present) < 2 or present[0] not in pd.Index(names).get_indexer(labels[used].astype(object)):
        raise InputError(f"Column {visit} needs samples at the baseline, {names[0]}, and at a later visit.")
    keys, rows = np.unique(people.cat.codes.to_numpy(np.int64) * len(present) + visits[1:], return_inverse=True)
    if len(keys) < len(rows):
        note(f"{count(int((np.bincount(rows) > 1).sum()), 'visit')} with several samples of one person: averaged.")
    row = np.full(len(study), -1)
    row[used] = rows
    layout = row, keys // len(present), keys % len(present), list(people.cat.categories), [names[at] for at in present]
    by_visit = numbers.reindex(layout[-1]).to_numpy()[layout[2]]
    timed = Visits(*layout, *_times(study, Visits(*layout), time, by_visit, in_years))
    if baseline is None and timed.time is not None:
        elapsed = timed.time - timed.at(0, timed.time)[timed.person]
        if (elapsed < 0).sum() > (elapsed > 0).sum():
            raise UsageError(f"By the ages or times, {visit} {names[0]} was not the first visit. Give --baseline.")
    return timed


def one_spelling(labels: pd.Series, column: str, key: Callable[[str], str]) -> pd.Series:
    """Categories that share a ``key``, under the commonest of their names."""
    commonest: dict[str, str] = {}
    by_count = labels.value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    spelling = {name: commonest.setdefault(key(name), name) for name in by_count}
    if len(commonest) == len(spelling):
        return labels
    kept = [name for name in labels.cat.categories if spelling[name] == name]
    note(f"In column {column}, spellings were merged into the categories {some(kept)}.")
    return labels.astype(object).map(spelling).astype(pd.CategoricalDtype(kept, labels.cat.ordered))


def run_together(name: str) -> str:
    """What ``Diet A`` and ``diet-a``, or ``T 1`` and ``T01``, have in common. ``day -1`` keeps its sign."""
    return re.sub(r"(?<=[a-z])[ _-]+(?=[a-z])|(?:^|(?<=[a-z])[ _-]?)0*(?=\d)|(?<=\d)\.0+$", "", name.lower())


def visit_key(name: str) -> str:
    """The same for ``week 12`` and ``12 wks``, and for ``BL`` and ``baseline``."""
    if any(span.fullmatch(name.lower()) for span in _SPANS):
        return f"{_span(name.lower()):.6f} years"
    return _SHORT_FOR.get(key := run_together(name), key)


def _unit(words: str) -> float | None:
    """The length in years of a unit of time that ``words`` name."""
    found = (years for unit, years in _UNITS.items() if re.search(rf"(?<![a-z])({unit})(?![a-z])", words))
    return next(found, None)


def _dates(cells: pd.Series) -> Floats | None:
    """Dates written as 2024-03-31, in years."""
    if not cells.dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
        return None
    dates = pd.to_datetime(cells.astype(object), format="ISO8601", errors="coerce", utc=True)
    if (wrong := cells[dates.isna() & cells.notna()]).size:
        raise InputError(f"{wrong.iloc[0]} is no date. Write dates as year-month-day.")
    return np.asarray((dates - dates.min()).dt.total_seconds() / (365.25 * 86400))


def _positions(study: Study, column: str, labels: pd.Series) -> tuple[pd.Series, bool]:
    """The number in each visit's name, NaN if it has none, and whether all numbers are years."""
    names, usual = pd.Series(labels.cat.categories, labels.cat.categories), _unit(plain_name(column))
    if (numbers := study.numbers(column)) is not None:
        by_name = pd.Series(numbers).groupby(labels.astype(object)).first().reindex(names.index)
        return by_name * (usual or 1), usual is not None
    if (dates := _dates(names)) is not None:
        return pd.Series(dates, names.index), True
    found, years = (names.str.lower().map(read).astype(float) for read in (_first_number, _span))
    years = years.fillna(found * (usual or np.nan))
    words = names.map(plain_name)
    at_start = (found == 0) | (words.map(_BASELINE.search).notna() & words.map(_LATER.search).isna())
    untimed = found.notna() & years.isna() & ~at_start & words.map(_EARLIER.search).isna()
    if years.isna().all() or untimed.any():
        return found, False
    return years.mask(years.isna() & at_start, 0), True


def _first_number(name: str) -> float:
    match = None if _DAY_FIRST.search(name) else _NUMBER.search(name)
    return float(match[0].replace(",", ".")) if match else np.nan


def _span(name: str) -> float:
    """The years that a name states, as in ``V2 (week 12)`` or ``1 year 6 months``; NaN if it states none."""
    # In "V2 week 12" the unit belongs to the number after it, but in "1 year 6 months" to the one before.
    matches = max((list(span.finditer(name)) for span in _SPANS), key=len)
    years = [float(match["number"].replace(",", ".")) * (_unit(match["unit"]) or 1) for match in matches]
    return sum(years) if years else np.nan


def _in_order(labels: pd.Series, numbers: pd.Series, baseline: str | None, column: str) -> list[str]:
    """The baseline and the visits after it."""
    names = list(labels.cat.categories)
    if len(names) < 2:
        raise InputError(f"Column {column} must name two visits or more. It has {some(names) or 'none'}.")
    words = pd.Series([re.sub(r"\d+", " ", plain_name(name)) for name in names], names)
    early, first, later = (words.map(pattern.search).notna() for pattern in (_EARLIER, _BASELINE, _LATER))
    first &= ~later
    order = pd.DataFrame({"stage": np.select([early, first], [0, 1], 2), "number": numbers}, names)
    ordered = list(order.sort_values(["stage", "number"], kind="stable").index)
    if baseline is not None:
        start = next((name for name in names if visit_key(name) == visit_key(str(baseline))), None)
        if start is None:
            raise InputError(f"Column {column} never has the value {baseline}. It has {some(names)}.")
    elif first.sum() == 1 or (not first.any() and early.sum() == 1 and later.any()):
        start = words.index[first if first.any() else early][0]
    elif not first.any() and numbers.notna().all() and numbers.is_unique and not early.any():
        start = next((name for name in ordered if numbers[name] == 0), ordered[0])
    elif labels.cat.ordered and names != sorted(names, key=str.lower):
        # A factor's levels are alphabetical unless somebody chose their order.
        start, ordered = names[0], names
    else:
        raise UsageError(f"Cannot tell which of {some(names)} in column {column} came first. Give --baseline.")
    before = [name for name in ordered if name != start and (early[name] or numbers[name] < numbers[start])]
    note(f"The baseline is {column} {start}." + f" Visits before it are left out: {some(before)}." * bool(before))
    return [start, *(name for name in ordered if name != start and name not in before)]


def _times(
    study: Study, visits: Visits, column: str | None, nominal: Floats, in_years: bool
) -> tuple[Floats | None, str]:
    """From ``column``, or else the best of: ages with decimals, the visits' names, ages in whole years."""
    if column is not None:
        if (numbers := study.numbers(column)) is None:
            if (dates := _dates(pd.Series(study.ids(column)))) is None:
                raise InputError(f"Column {column} must hold times as numbers, or dates such as 2024-03-31.")
            return _since_baseline(visits, visits.means(dates)), "year"
        if np.isinf(numbers).any():
            raise InputError(f"Column {column} has an infinite value.")
        if (unit := _unit(plain_name(column))) is None:
            note(f"Column {column} is taken to be in years. A name such as months or days would give another unit.")
        years = visits.means(numbers) * (unit or 1)
        if "age" in plain_name(column).split() or (years > _CALENDAR_YEAR).any():
            return _since_baseline(visits, years), "year"
        # A time since the baseline is often left empty there.
        return np.where((visits.visit == 0) & np.isnan(years[visits.visit == 0]).all(), 0, years), "year"
    ages, named = study.stated_ages, not np.isnan(nominal).any()
    if named and ((nominal > _CALENDAR_YEAR).all() or _dates(pd.Series(visits.names)) is not None):
        nominal = _since_baseline(visits, nominal)
    if ages is not None:
        by_person, whole = visits.by_person(pd.Series(ages)), not np.nansum(ages % 1)
        # The age at entry may stand at every visit, with a slip or two.
        aged = (by_person.nunique()[by_person.count() > 1] > 1).mean() > (0.1 if whole else 0.5)
        if aged and not (whole and named and in_years):
            note(
                "The time between visits is the difference in age"
                + ", which whole years give only roughly" * whole
                + "."
            )
            return _since_baseline(visits, visits.means(ages)), "year"
    return nominal if named else None, "year" if in_years else "step in the visits' numbers"


def _since_baseline(visits: Visits, years: Floats) -> Floats:
    """Someone who missed the baseline starts at the usual time of their first visit.

    If most did, the visits are named by the calendar, and everyone starts at their own first.
    """
    times = pd.Series(years)
    if (visits.visit == 0).sum() <= len(visits.people) / 2:
        return np.asarray(times - times.groupby(visits.person).transform("first"))
    elapsed = times - visits.at(0, years)[visits.person]
    usual = elapsed.groupby(visits.visit).transform("median").fillna(0)
    return np.asarray(times - (times - usual).groupby(visits.person).transform("first"))
