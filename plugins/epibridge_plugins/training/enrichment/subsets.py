"""Parts of a set, by class or sign, and the many sets in a table of published hits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from epibridge import InputError, UsageError, read_table
from epibridge.plugin import Bools, Floats, SiteList, Table, TableLike, count, note

Sign = Literal["positive", "negative"]
_EFFECTS = ("b_mr", "b", "b_age", "estimate", "effect", "logFC", "beta", "weight", "coefficient")
_TRAITS = ("trait", "phenotype", "StudyID")


def of_class(sites: SiteList, name: str) -> Bools:
    """Which rows of a table have this ``class``."""
    if sites.table is None:
        raise UsageError(f"--class needs a table with a column class, which {sites.name} is not.")
    return np.array([cell.lower() == name.lower() for cell in sites.table.typed("class")])


def of_sign(sites: SiteList, sign: Sign, column: str | None) -> Bools:
    """Which of the ``sites`` have an effect, or a clock's weight, of this sign."""
    effects: Floats
    if sites.table is not None and (column := column or sites.table.find(*_EFFECTS)):
        effects = sites.table.numbers(column)
    elif not column and sites.clock:
        clock, column = sites.clock, "weight"
        if clock.layers or clock.summary or clock.squares or set(clock.coefficients) != set(sites.ids):
            raise UsageError(f"--sign needs a clock with one weight for each site, which {clock.name} is not.")
        effects = np.array([clock.coefficients[site] for site in sites.ids])
    else:
        raise UsageError(
            f"--sign needs a clock, or a table with a column of effects (--effect). {sites.name} has none."
        )
    note(f"{sites.name}: using the sites whose {column} is {sign}.")
    return effects > 0 if sign == "positive" else effects < 0


def published_hits(source: TableLike, by: str | None, universe: pd.Index) -> Iterator[tuple[str, Bools]]:
    """Each trait of a table with a row for each site and trait, and which sites of ``universe`` are its hits."""
    table = read_table(source, "the table of hits", columns=[*Table.ID_COLUMNS, *([by] if by else _TRAITS)])
    column = table.find(by) if by else table.find(*_TRAITS)
    if column is None:
        raise InputError(f"{table.name} has no column {by or 'trait'}. Name its column of traits with --hits-by.")
    places = pd.Series(universe.get_indexer(pd.Index(table.site_ids())), pd.Index(table.words(column), dtype=object))
    traits = places[places >= 0].groupby(level=0)
    if not traits.ngroups:
        raise InputError(f"No hit of {table.name} is in the background.")
    if absent := places.index.nunique() - traits.ngroups:
        note(f"Left out {count(absent, 'trait')} of {table.name} with no hit in the background.")
    for trait, rows in traits:
        yield str(trait), np.bincount(rows, minlength=len(universe)) > 0
