"""From the columns of a sample sheet to the variables of an association model."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from epibridge.arrays import Floats
from epibridge.errors import InputError, some

# Alphabetical order would make "case" the reference for "control", and so reverse the effect.
_REFERENCE_WORDS = (
    *("control", "controls", "ctrl", "ctl", "healthy", "normal", "unaffected", "unexposed", "untreated", "placebo"),
    *("never", "nonsmoker", "none", "no", "false", "negative", "alive", "baseline", "before", "pre"),
)
_REFERENCE_START = re.compile(r"(control|healthy|normal|never|no|non|not)[\W_]")
_SEXES = {"female": "f", "male": "m"}
# A straight line through the numbers of plates would fit without complaint and adjust for little.
_BATCH = re.compile(r"(sample)?[\W_]?(plate|batch|slide|chip|sentrix)[\W_]?(id|no|number)?", re.IGNORECASE)
_MISSING_CODES = (-9, -99, -999, -9999, 99, 999, 9999)
_MOST_LEVELS = 30
# As categories, "45 years", "46 years" and so on would fit without complaint and adjust for little.
_QUANTITY, _MOST_BANDS = r"[<>]?\s*-?\d+([.,]\d+)?\s*([^\W\d]|[%+/])[^\d]*2?", 12


class UnclearColumn(InputError):
    """A column that may be a mistake, or may be meant as ``kind``: categorical or numeric."""

    def __init__(self, message: str, kind: str = "categorical") -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class Trait:
    """What scores are tested against. Arrays have shape (samples,), with NaN where unknown.

    For a comparison, ``values`` is 1 in the group and 0 in its reference, ``levels`` names the two, and ``others``
    holds any further categories. With a ``time``, ``values`` is 1 for an event and 0 for censoring.
    """

    name: str
    values: Floats
    levels: tuple[str, str] | None = None
    others: pd.Series | None = None
    time: Floats | None = None
    entry: Floats | None = None

    @property
    def contrast(self) -> str | None:
        """``smoker vs control``, for a comparison."""
        return " vs ".join(self.levels) if self.levels else None


def _key(category: str) -> str:
    return _SEXES.get(category.lower(), category.lower())


def categories(cells: pd.Series) -> pd.Series:
    """Text as categories, in numerical and then alphabetical order.

    Spellings that differ only in letter case are one, under the commonest of them, and so are M and male.
    """
    text = cells.dropna().astype(str)
    keys = {name: _key(name) for name in text.value_counts().sort_index().sort_values(kind="stable").index}
    spelling = {key: name for name, key in keys.items()}
    order = pd.Series(sorted(spelling), dtype=object)
    order = order.sort_values(key=lambda words: pd.to_numeric(words, errors="coerce"), kind="stable")
    named = text.map(keys).map(spelling).reindex(cells.index)
    return named.astype(pd.CategoricalDtype([spelling[key] for key in order]))


def variable(name: str, cells: pd.Series, *, as_given: bool = False) -> pd.Series:
    """Numbers as they are, or text and the numbers of plates as `categories`.

    Numbers with stray text or a code for missing values among them are an `UnclearColumn`. With ``as_given``,
    numbers are neither codes nor plates.
    """
    if pd.api.types.is_float_dtype(cells):
        if np.isinf(cells).any():
            raise InputError(f"Column {name} has an infinite value.")
        if as_given:
            return cells
        _check_codes(name, cells.dropna())
        is_batch = _BATCH.fullmatch(name) and not (cells % 1).any()
        return categories(cells.map("{:.0f}".format, na_action="ignore")) if is_batch else cells
    distinct = pd.Series(cells.dropna().unique(), dtype=object)
    is_text = pd.to_numeric(distinct.str.replace(",", "."), errors="coerce").isna()
    if 2 * is_text.sum() <= len(distinct) > 0:
        stray = distinct[is_text] if is_text.any() else distinct[distinct.str.contains(",")]
        raise UnclearColumn(f"Column {name} mixes numbers with text ({some(stray, 3)}). Correct or empty those cells.")
    if len(distinct) > _MOST_BANDS and distinct.str.fullmatch(_QUANTITY).mean() > 0.5:
        raise UnclearColumn(f"Column {name} seems to hold numbers with units ({some(distinct, 3)}). Remove the units.")
    return categories(cells)


def _check_codes(name: str, known: pd.Series) -> None:
    for code in _MISSING_CODES:
        others = known[known != code]
        if 0 < len(others) < len(known) and others.between(0, np.inf if code < 0 else code / 4).all():
            raise UnclearColumn(
                f"Column {name} has {code} among values from {others.min():g} to {others.max():g}, which looks like "
                "a code for a missing value. Leave those cells empty.",
                "numeric",
            )


def traits_of(name: str, column: pd.Series, references: Collection[str] = (), *, linear: bool = False) -> list[Trait]:
    """The trait in a `variable`, or one for each of its categories against the reference.

    A number with two values counts as two categories, unless that would change its unit in a ``linear`` model.
    The reference is the category among ``references``, or else one with a name such as "control" or "never", or
    else the first in alphabetical or numerical order.
    """
    if pd.api.types.is_float_dtype(column):
        if column.nunique() != 2 or (linear and column.max() - column.min() != 1):
            return [Trait(name, column.to_numpy())]
        column = column.astype("category").cat.rename_categories(lambda value: f"{value:.15g}")
    levels = list(column.cat.categories)
    if len(levels) < 2:
        return [Trait(name, np.where(column.isna(), np.nan, 0.0))]
    if len(levels) > _MOST_LEVELS:
        raise InputError(
            f"The trait {name} has {len(levels)} categories ({some(levels, 3)}); {_MOST_LEVELS} is the limit."
        )
    spelling = {_key(level): level for level in levels}
    named = [spelling[word] for word in map(_key, (*references, *_REFERENCE_WORDS)) if word in spelling]
    reference = [*named, *(level for level in levels if _REFERENCE_START.match(level.lower())), *levels][0]
    return [
        Trait(
            name,
            np.select([column == level, column == reference], [1.0, 0.0], np.nan),
            (level, reference),
            column.mask(column == level, reference) if len(levels) > 2 else None,
        )
        for level in levels
        if level != reference
    ]


def check_references(references: Collection[str], traits: Collection[Trait]) -> None:
    """Raise `InputError` for a reference category that no trait took."""
    taken = {_key(trait.levels[1]) for trait in traits if trait.levels}
    if unused := [reference for reference in references if _key(reference) not in taken]:
        levels = sorted({level for trait in traits for level in trait.levels or ()})
        raise InputError(
            f"--reference {unused[0]} is not the reference of any trait. Categories: {some(levels) or 'none'}."
        )
