"""The sites that a training command works on: which are significant or present, and who chose them."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from epibridge import InputError, UsageError
from epibridge.plugin import Bools, Floats, Matrix, SiteList, count, detail, note, some
from epibridge_plugins.training.samples import Samples
from epibridge_plugins.training.screening.linear_tests import line_tests, site_sums

if TYPE_CHECKING:
    from epibridge.plugin import SitesLike, Table

_SLOPES_COMPARED = 200


def outcome_rows(table: Table, outcome: str | None) -> Bools:
    """The rows of one outcome in a table of ``mr`` results, which must be named if there are several."""
    if not outcome and not table.find("outcome"):
        return np.ones(len(table), bool)
    outcomes = table.typed("outcome")
    known = list(dict.fromkeys(outcomes))
    if outcome not in known if outcome else len(known) > 1:
        raise UsageError(f"{table.name} holds the outcomes {some(known)}. Choose one with --outcome.")
    return np.array([not outcome or name == outcome for name in outcomes], bool)


def significant(sites: SiteList, fdr: float, outcome: str | None = None) -> tuple[Bools, set[str] | None]:
    """Which of the ids are members, and for a table of tests (one with ``p_fdr``) all the sites that it tested."""
    table, listed = sites.table, np.array([bool(site) for site in sites.ids])
    if table is None or not table.find("p_fdr"):
        return listed, None
    adjusted = np.where(
        listed & outcome_rows(table, outcome if table.find("outcome") else None), table.numbers("p_fdr"), np.nan
    )
    members, tested = adjusted < fdr if fdr < 1 else adjusted <= 1, ~np.isnan(adjusted)
    note(
        f"{sites.name}: using the {members.sum():,} of its {count(int(tested.sum()), 'site')} with p_fdr under {fdr:g}."
    )
    return members, set(compress(sites.ids, tested))


def marked_sets(sets: Any) -> dict[str, frozenset[str]]:
    """The members of one set or several, by the name of their column, such as ``in_Horvath``."""

    marked: dict[str, frozenset[str]] = {}
    for number, source in enumerate(sets if isinstance(sets, list | tuple) else [sets], 1):
        sites = SiteList.read(source, f"set {number}")
        name = f"in_{sites.name}" + f" {number}" * (f"in_{sites.name}" in marked)
        marked[name] = frozenset(compress(sites.ids, significant(sites, 0.05)[0]))
    return marked


def check_present(matrix: Matrix, wanted: frozenset[str], found: Collection[str], name: str = "") -> None:
    """Note the wanted sites that the matrix lacks, and refuse if it lacks them all."""
    absent, sites = sorted(wanted.difference(found)), count(len(wanted), "site") + f" of {name}" * bool(name)
    if not found:
        raise InputError(f"{matrix.name} has none of the {sites} ({some(absent, 3)}).")
    if absent:
        note(f"{matrix.name} lacks {len(absent):,} of the {sites}: {some(absent, 3)}.")


def same_slopes(given: Floats, own: Floats, within: float = 5e-3) -> bool:
    """Whether most slopes agree to three digits, which allows for rounding, and which no other cohort's would."""
    return bool(np.isclose(given, own, rtol=within, atol=0).sum() > (~np.isnan(given + own)).sum() / 2)


def chosen_in(source: SitesLike, sites: SiteList, matrix: Matrix, usable: Samples, ages: Floats) -> Bools:
    """Which usable samples, or their relatives, helped to choose ``sites``: by its run record, or its slopes."""
    seen = np.isin(usable.digests, _recorded_arrays(source))
    column = sites.table and sites.table.find("b_age_unadjusted", "b_age")
    if not seen.any() and sites.table and column and sites.table.is_numeric(column):
        aged, rows = ~np.isnan(ages[usable.columns]), slice(_SLOPES_COMPARED)
        columns, values = usable.columns[aged], matrix.select(sites.ids[rows]).take(sites.ids[rows])
        if aged.any():
            slopes = line_tests(site_sums(values[:, columns], ages[columns]))["b_age"]
            seen = aged & same_slopes(sites.table.numbers(column)[rows], slopes)
    # A table of every site has chosen nothing.
    if not seen.any() or sites.distinct.issuperset(matrix.probes()):
        return np.zeros(len(seen), bool)
    seen = np.isin(usable.groups, usable.groups[seen])
    note(
        f"The sites of {sites.name} were chosen with {count(int(seen.sum()), 'sample')} of this run, which cannot "
        "test the clock: their predictions are empty and count in no accuracy. In place of --probes, "
        f"--select f --keep {len(sites.distinct)} chooses sites within each fold."
    )
    return seen


def record_arrays(digests: Collection[str]) -> None:
    """Keep in the run record which arrays chose this run's sites, for `chosen_in`."""
    detail("arrays", " ".join(sorted(digests)))


def _recorded_arrays(source: Any) -> list[str]:
    """The digests in the run record of a data frame, or in that beside a file."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        is_file = isinstance(source, str | os.PathLike)
        record = json.loads(Path(f"{source}.json").read_bytes()) if is_file else source.attrs["run"]
        return list(record["details"]["arrays"].split())
    return []
