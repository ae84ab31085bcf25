"""Ages in years, from a column under any usual name and in any usual unit, or from dates of birth and of sampling."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

import numpy as np

from epibridge.arrays import Floats
from epibridge.errors import InputError, count, some
from epibridge.io.delimited import NO_NUMBER
from epibridge.io.options import SheetOptions
from epibridge.io.tables.table import Table, plain_name
from epibridge.record import detail, note

_PER_YEAR = {"years": 1.0, "months": 12.0, "weeks": 365.25 / 7, "days": 365.25}
_SPELLINGS = {"years": "y|yo|yrs?|years?", "months": "mos?|mths?|months?", "weeks": "w|wks?|weeks?", "days": "d|days?"}
_UNIT = "|".join(f"(?P<{unit}>{spelling})" for unit, spelling in _SPELLINGS.items())
# Ages at diagnosis or onset, and predicted ages, are not the age of the sample.
_AGE_NAME = re.compile(
    r"(?:(?:chronological|chrono?|calendar|actual|true|donor|patient|subject|participant|sample) ?)?[aâ]ge"
    r"(?: ?(?:at )?(?:(?:blood|sample|dna) )?(?:draw|collection|sampling|sample|visit))?"
    rf"(?: ?(?:in )?(?:{_UNIT}))?"
)
_UNIT_WORD = re.compile(rf"\b(?:{_UNIT})\b")
_WITH_UNIT = re.compile(rf"(?P<number>[-\d.,]+)[ -]?(?:{_UNIT})\.?(?:[ -]old)?", re.IGNORECASE)
_UNKNOWN = re.compile(
    r"\[?(?:unk(?:nown)?\.?|n[./]? ?[adkr]\.?|not (?:available|applicable|determined|known|provided|recorded|reported)|"
    r"missing|none|\?+|'?--+)\]?",
    re.IGNORECASE,
)
# Archives hide the oldest ages, which could identify someone. A bound is not an age.
_NUMBER = r"\d+(?:[.,]\d+)?(?: ?(?:y|yrs?|years?))?"
_BOUND = re.compile(
    rf"(?:[<>]=?|[≤≥]|over|above|under) ?{_NUMBER}|{_NUMBER} ?(?:\+|(?:or|and) (?:older|over|above))(?: ?y\w*)?",
    re.IGNORECASE,
)
# Fetal ages may be counted back from birth. Nobody has lived to 125.
_YOUNGEST, _OLDEST = -0.8, 125
# A store sets a column aside under this ending. Its own ``age`` is then in years, even if --age-unit is given again.
AS_GIVEN = "_as_given"

_BIRTH = re.compile(r"dob|d o b|birth ?(?:date|day)|date (?:of )?birth")
_TAKEN = r"(?:(?:blood|sample|dna) ?)?(?:sampling|sampled?|collection|collected|draw|drawn)|visit"
_SAMPLING = re.compile(rf"(?:{_TAKEN}) ?date|date (?:of )?(?:{_TAKEN})")
_TIME = re.compile(r"[ T]\d\d?:\d\d.*")
# Years of two digits are left out: 25 may be 1925 or 2025.
_PLAIN_FORMS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d%b%Y")
_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"


def read_ages(sheet: Table, samples: Sequence[str], options: SheetOptions) -> Floats | None:
    """The ages of a sheet's rows in years, NaN where unknown; None if it has none."""
    if options.age_column == "none" and "none" not in sheet.columns:
        return None
    columns = [options.age_column] if options.age_column else _age_columns(sheet)
    settled = any(is_age_name(title.removesuffix(AS_GIVEN)) for title in sheet.columns if title.endswith(AS_GIVEN))
    ages = np.full(len(sheet), np.nan)
    for column in columns:
        unit = "years" if settled and plain_name(column) == "age" else options.age_unit
        years = _years(sheet, column, samples, unit or unit_below(sheet, column))
        if (np.abs(ages - years) > 1e-9).any():
            raise InputError(f"{sheet.name} has different ages in {some(columns)}. Name one with --age-column.")
        ages = np.where(np.isnan(ages), years, ages)
    if not columns:
        ages, columns = _from_dates(sheet)
        _check_possible(ages, f"{sheet.name}: {some(columns)} give", samples, "Correct those dates, or empty them.")
    if np.isnan(ages).all():
        return None
    detail(f"ages in {sheet.name}", columns)
    return ages


def unit_below(sheet: Table, column: str) -> str | None:
    """The unit of time in a second line of the header."""
    below = _UNIT_WORD.fullmatch(plain_name(sheet.subtitle(column)).removeprefix("in "))
    return below.lastgroup if below else None


def is_age_name(column: str) -> bool:
    """Whether a column of this name is taken for the ages, or for their unit."""
    return bool(_AGE_NAME.fullmatch(plain_name(column))) or plain_name(column).removesuffix("s") == "age unit"


def _age_columns(sheet: Table) -> list[str]:
    """The columns of ages. Several may fill each other's gaps, as in a GEO series of infants and adults."""
    columns = [column for column in sheet.columns if _AGE_NAME.fullmatch(plain_name(column))]
    simple = [column for column in columns if plain_name(column) == "age"]
    if simple and all(sheet.words(simple[0])):
        return simple
    if not columns and (near := [column for column in sheet.columns if "age" in plain_name(column).split()]):
        note(f"{sheet.name}: no column is plainly the age. To use {some(near)}, name it with --age-column.")
    return columns


def _years(sheet: Table, column: str, samples: Sequence[str], stated: str | None) -> Floats:
    name = plain_name(column)
    in_name = _AGE_NAME.fullmatch(name) or _UNIT_WORD.search(name)
    usual = stated or (in_name.lastgroup if in_name else None)
    where = f"{sheet.name}: column {column}"
    words = sheet.words(column)
    if vague := [
        word for word in words if word and (word in NO_NUMBER or _UNKNOWN.fullmatch(word) or _BOUND.fullmatch(word))
    ]:
        spellings = dict.fromkeys(vague)
        note(f"{where} has no exact age for {count(len(vague), 'sample')} ({some(spellings)}), taken as missing.")
        words = [None if word in spellings else word for word in words]
    if not usual and (beside := _unit_column(sheet, column)):
        pairs = zip(words, sheet.words(beside), strict=True)
        words = [f"{word} {unit}" if word and unit and not _WITH_UNIT.fullmatch(word) else word for word, unit in pairs]
    parts = [_WITH_UNIT.fullmatch(word or "") for word in words]
    units = [part.lastgroup if part else usual for part, word in zip(parts, words, strict=True) if word]
    try:
        numbers = sheet.parse(
            [part["number"] if part else word for part, word in zip(parts, words, strict=True)], column
        )
    except InputError as error:
        raise InputError(f"{error} To go on without ages, use --age-column none.") from None
    others = sorted({unit for unit in units if unit and unit != "years"})
    if others and None in units:
        raise InputError(f"{where} has ages in {some(others)} and ages with no unit. Give theirs with --age-unit.")
    if others:
        note(f"{where}: ages in {some(others)} were converted to years.")
    years = numbers.copy()
    years[[bool(word) for word in words]] /= np.array([_PER_YEAR[unit or "years"] for unit in units])
    _check_possible(years, f"{where} has", samples, "Leave unknown ages empty, or give their unit with --age-unit.")
    return years


def _from_dates(sheet: Table) -> tuple[Floats, list[str]]:
    """Years from birth to sampling, shape (rows,), NaN where the dates do not settle them; and the columns used."""
    births, takings = ([c for c in sheet.columns if name.fullmatch(plain_name(c))] for name in (_BIRTH, _SAMPLING))
    columns, problem = births + takings, "it has several such columns. Keep one of each"
    if len(births) == len(takings) == 1:
        cells = [[None if word in NO_NUMBER else word for word in sheet.words(column)] for column in columns]
        readings = []
        for order in (_DAY_FIRST, _MONTH_FIRST):
            days = {word: _day(word, order) for column in cells for word in column if word}
            if None not in days.values():
                born, taken = (np.array([days.get(word or "") for word in column], float) for column in cells)
                readings.append((taken - born) / 365.25)
        if readings and np.array_equal(readings[0], readings[-1], equal_nan=True):
            note(f"{sheet.name}: ages were worked out from {some(columns)}.")
            return readings[0], columns
        cause = "day and month could be in either order" if readings else "not all are dates in one form"
        problem = f"{cause}. Write them as year-month-day, with four digits for the year"
    if births and takings:
        note(f"{sheet.name}: {some(columns)} give no ages, because {problem}.")
    return np.full(len(sheet), np.nan), []


def _day(word: str, order: str) -> int | None:
    """The day's number in the calendar. ``order`` is how to read a date such as 01/02/2024."""
    date = re.sub(r"[-/., ]+", " ", _TIME.sub("", word))
    for form in ("%Y%m%d",) if len(date) == 8 and date.isdigit() else (order, *_PLAIN_FORMS):
        with suppress(ValueError):
            return datetime.strptime(date, form).toordinal()
    return None


def _check_possible(years: Floats, origin: str, samples: Sequence[str], advice: str) -> None:
    if len(wrong := np.flatnonzero((years < _YOUNGEST) | (years > _OLDEST))):
        raise InputError(
            f"{origin} {count(len(wrong), 'age')} that cannot be right, such as {years[wrong[0]]:g} years for "
            f"{samples[wrong[0]]}. {advice}"
        )


def _unit_column(sheet: Table, ages: str) -> str | None:
    """A column called ``age unit``, or one called ``unit`` that follows the ages and holds units of time."""
    for before, title in pairwise(["", *sheet.columns]):
        name = plain_name(title).removesuffix("s")
        if name == "age unit":
            return title
        follows = name == "unit" and before == sheet.find(ages)
        if follows and any(_UNIT_WORD.fullmatch(word.lower()) for word in sheet.typed(title)):
            return title
    return None
