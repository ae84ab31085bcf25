"""Sets of sites as users have them: a clock, a list of ids, or a table with a column of ids."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from epibridge.arrays import Bools
from epibridge.clocks.glmnet import read_glmnet_clocks
from epibridge.clocks.loading import load_clock
from epibridge.clocks.model import Clock
from epibridge.errors import InputError, UsageError, count, some
from epibridge.io.matrix import Block, Matrix
from epibridge.io.probes import canonical, is_probe
from epibridge.io.rfile import is_r_file
from epibridge.io.tables import Table, read_table
from epibridge.record import note

SitesLike: TypeAlias = "str | os.PathLike[str] | Clock | Collection[str] | Table | Any"

_ID_COLUMNS = ("cpg", "probe", "feature", "IlmnID", "probe_id", "probeID")
_ROWS_TO_JUDGE = 20


@dataclass(frozen=True)
class SiteList:
    """``ids`` in order, with any repeats. If they are the rows of a table, it is ``table``."""

    name: str
    ids: list[str]
    table: Table | None = None


def read_sites(sites: SitesLike, name: str = "the set") -> SiteList:
    """The sites of a clock (its name, file or object), a table (its file or a data frame), or a collection of ids."""
    if isinstance(sites, str | os.PathLike) and _is_clock(Path(sites)):
        sites = load_clock(sites)
    if isinstance(sites, Clock):
        return SiteList(sites.name, sites.probes)
    if not (isinstance(sites, str | os.PathLike | Mapping) or hasattr(sites, "columns")):
        found = SiteList(name, canonical([str(site).strip() for site in sites]))
    else:
        table = read_table(sites, name)
        ids, title = site_ids(table), _id_column(table)
        unnamed = table.columns == [title] and not table.find(*_ID_COLUMNS, "name", "id")
        # A plain list has no header, so its first line is a site.
        if is_probe(title) or (unnamed and not any(map(is_probe, ids[:_ROWS_TO_JUDGE]))):
            found = SiteList(table.name, [*canonical([title]), *ids])
        else:
            found = SiteList(table.name, ids, table)
    if not any(found.ids):
        raise InputError(f"{found.name} lists no sites.")
    return found


def _is_clock(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113 (Path raises if long)
        return not path.suffix
    if not is_r_file(path):
        return path.suffix.lower() in (".yaml", ".yml")
    try:
        return bool(read_glmnet_clocks(path))
    except InputError:
        return False


def site_ids(table: Table) -> list[str]:
    """Each row's site, as clocks spell it."""
    return canonical(table.typed(_id_column(table)))


def _id_column(table: Table) -> str:
    if (named := table.find(*_ID_COLUMNS)) is not None:
        return named
    holding = (c for c in table.columns if any(map(is_probe, table.typed(c)[:_ROWS_TO_JUDGE])))
    return next(holding, table.columns[0])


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


def wanted_sites(probes: SitesLike | None) -> frozenset[str] | None:
    """Every site listed in ``probes``, or None for no restriction."""
    return None if probes is None else frozenset(filter(None, read_sites(probes, "the list of probes").ids))


def present_sites(matrix: Matrix, probes: SitesLike) -> Block:
    """The matrix's rows for ``probes``."""
    wanted = wanted_sites(probes) or frozenset()
    block = matrix.select(wanted)
    check_present(matrix, wanted, block.probes)
    return block


def check_present(matrix: Matrix, wanted: frozenset[str], found: Collection[str]) -> None:
    """Note the wanted sites that the matrix lacks, and refuse if it lacks them all."""
    absent = sorted(wanted.difference(found))
    if not found:
        raise InputError(f"{matrix.name} has none of the {count(len(wanted), 'site')} ({some(absent, 3)}).")
    if absent:
        note(f"{matrix.name} lacks {len(absent):,} of the {count(len(wanted), 'site')}: {some(absent, 3)}.")
