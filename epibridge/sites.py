"""Sets of sites as users have them: a clock, a list of ids, or a table with a column of ids."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from epibridge.clocks.format.glmnet import read_glmnet_clocks
from epibridge.clocks.loading import load_clock
from epibridge.clocks.model import Clock
from epibridge.errors import InputError
from epibridge.io.probes import canonical, is_probe
from epibridge.io.r.values import is_r_file
from epibridge.io.tables.read import read_table
from epibridge.io.tables.table import Table

SitesLike: TypeAlias = "str | os.PathLike[str] | Clock | Collection[str] | Table | Any"


@dataclass(frozen=True)
class SiteList:
    """``ids`` in order, with any repeats. If they are the rows of a table, it is ``table``."""

    name: str
    ids: list[str]
    table: Table | None = None
    clock: Clock | None = None

    @property
    def distinct(self) -> frozenset[str]:
        """The ids, less repeats and blanks."""
        return frozenset(filter(None, self.ids))

    @property
    def probes(self) -> list[str]:
        """The ids of Illumina probes among them, once each and in order."""
        return list(dict.fromkeys(filter(is_probe, self.ids)))

    @staticmethod
    def read(sites: SitesLike, name: str = "the set") -> SiteList:
        """The sites of a clock (its name, file or object), a table (its file or a data frame), or a list of ids."""
        if isinstance(sites, str) and is_probe(sites.partition(",")[0].strip()):
            sites = [site for site in sites.split(",") if site.strip()]
        elif isinstance(sites, str | os.PathLike) and _is_clock(sites):
            sites = load_clock(sites)
        if isinstance(sites, Clock):
            return SiteList(sites.name, sites.probes, clock=sites)
        if not (isinstance(sites, str | os.PathLike | Mapping) or hasattr(sites, "columns")):
            found = SiteList(name, canonical([str(site).strip() for site in sites]))
        else:
            table = read_table(sites, name)
            ids, title = table.site_ids(), table.id_column()
            unnamed = table.columns == [title] and not table.find(*Table.ID_COLUMNS)
            # A plain list has no header, so its first line holds sites too.
            firsts = list(filter(is_probe, table.columns))
            if firsts or (unnamed and not any(map(is_probe, ids[: Table.ROWS_TO_JUDGE]))):
                listed = [site for first in firsts or [title] for site in (first, *table.typed(first)) if site]
                found = SiteList(table.name, canonical(listed))
            else:
                found = SiteList(table.name, ids, table)
        if not any(found.ids):
            raise InputError(f"{found.name} lists no sites.")
        return found


def _is_clock(name: str | os.PathLike[str]) -> bool:
    """Whether this is a clock's name or file, and not a list or table of sites."""
    path = Path(name)
    if not os.path.isfile(path):  # noqa: PTH113 (Path raises if long)
        return not path.suffix
    if not is_r_file(path):
        return path.suffix.lower() in (".yaml", ".yml")
    try:
        return bool(read_glmnet_clocks(path))
    except InputError:
        return False
