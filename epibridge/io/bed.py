"""BED files, and which positions fall in their intervals."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import polars as pl

from epibridge.arrays import Bools
from epibridge.errors import InputError, some
from epibridge.io.files import text_lines
from epibridge.io.tables.manifests import chromosome_names
from epibridge.record import record_input


@dataclass(frozen=True)
class Regions:
    """``intervals`` has ``chromosome``, ``start`` (from 0), ``end``, ``label`` and ``strand``."""

    name: str
    intervals: pd.DataFrame

    @classmethod
    def read(cls, path: str | os.PathLike[str], chromosomes: Iterable[object]) -> Regions:
        """Read a BED file, which must have an interval on one of ``chromosomes``, in any spelling."""
        file, rows = record_input(path), list[tuple[str, float, float, str, str]]()
        for number, line in enumerate(text_lines(file), 1):
            fields = [field.strip() for field in line.split("\t" if "\t" in line else None)]
            if not any(fields) or line.startswith(("#", "track", "browser")):
                continue
            chromosome, start, end, label, _, strand = (fields + [""] * 5)[:6]
            if not rows and start.lower().endswith("start"):
                continue
            try:
                # R writes 100000 as 1e+05.
                first, last = float(start), float(end)
            except ValueError:
                first = last = np.nan
            if not (0 <= first <= last and first.is_integer() and last.is_integer()):
                raise InputError(f"{file.name}: line {number} is not a BED interval (chromosome, start, end).")
            rows.append((chromosome.strip('"'), first, last, label.strip('"'), strand.strip('"')))
        intervals = pd.DataFrame(rows, columns=["chromosome", "start", "end", "label", "strand"])
        intervals["chromosome"] = (
            chromosome_names(pl.Series([row[0] for row in rows], dtype=pl.String)).fill_null("").to_list()
        )
        known = sorted(chromosome_names(pl.Series(list(map(str, chromosomes)), dtype=pl.String)).drop_nulls())
        if not intervals["chromosome"].isin(known).any():
            raise InputError(f"{file.name} has no interval on the sites' chromosomes ({some(known, 3)}).")
        return cls(file.name, intervals)

    def covers(self, places: pd.DataFrame) -> Bools:
        """Whether each ``chromosome`` and ``position`` (from 1) lies in any interval: start < position <= end."""
        inside, positions = np.zeros(len(places), bool), places["position"].to_numpy()
        rows_of = places.groupby("chromosome", observed=True).indices
        for chromosome, intervals in self.intervals.groupby("chromosome"):
            rows = rows_of.get(chromosome, [])
            begun, ended = (np.sort(intervals[edge]).searchsorted(positions[rows]) for edge in ("start", "end"))
            inside[rows] = begun > ended
        return inside

    def widened(self, bases: int) -> Regions:
        """The intervals with ``bases`` more on each side."""
        start, end = self.intervals["start"], self.intervals["end"]
        return replace(self, intervals=self.intervals.assign(start=start - bases, end=end + bases))

    def by_label(self) -> dict[str, Regions]:
        """The intervals of each name in the fourth column."""
        if self.intervals["label"].isin(["", "."]).any():
            raise InputError(f"{self.name}: --by-name needs a name in the fourth column of every line.")
        return {str(label): replace(self, intervals=rows) for label, rows in self.intervals.groupby("label")}
