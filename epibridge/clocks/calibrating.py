"""Horvath's calibration in a run: the target profile, and the clocks that take calibrated betas."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from epibridge.arrays import Floats
from epibridge.clocks import bmiq
from epibridge.clocks.means import blood_profile
from epibridge.clocks.measuring import Measured
from epibridge.clocks.missing import Unscorable
from epibridge.clocks.model import Clock
from epibridge.errors import InputError, UsageError, count, some
from epibridge.io.matrix import Matrix
from epibridge.io.probes import canonical, is_probe, row_means
from epibridge.io.source import spread
from epibridge.parallel import parallel_map
from epibridge.record import detail, note

if TYPE_CHECKING:
    from epibridge.io.tables import Table, TableLike

FEWEST_PROBES, MOST_PROBES = 5_000, 30_000
_BETA_COLUMNS = ("goldstandard2", "goldstandard", "gold.mean", "target", "beta", "mean")


@dataclass(frozen=True)
class Calibration:
    """A target profile: a beta for each probe. ``name`` says what it is, in words for a paper."""

    name: str
    target: dict[str, float]

    @classmethod
    def choose(cls, target: TableLike, column: str | None) -> Calibration:
        """``"blood"`` for the shipped means, or a table of probes and betas."""
        if isinstance(target, str) and target.lower() == "blood" and not os.path.isfile(target):  # noqa: PTH113
            if column:
                raise UsageError("--calibrate-column is for a target file, not for blood.")
            ids, means = blood_profile()
            return cls("the shipped blood means", dict(zip(ids.astype(str).tolist(), means.tolist(), strict=True)))
        from epibridge.io.tables import read_table

        table = read_table(target, "the calibration target")
        return cls(table.name, _profile(table, column))

    def probes_to_fit(self, matrix: Matrix) -> list[str]:
        """The target's probes, or of a larger target an even spread of those that the matrix has."""
        if len(self.target) <= MOST_PROBES:
            return list(self.target)
        shared = sorted(self.target.keys() & matrix.probes())
        return [shared[row] for row in spread(len(shared), MOST_PROBES)]

    def check(self, clock: Clock) -> None:
        """Refuse a clock that the target does not cover: a sum of calibrated and raw betas means nothing."""
        if outside := [probe for probe in clock.probes if probe not in self.target]:
            raise Unscorable(
                f"the calibration target lacks {len(outside):,} of its {count(len(clock.probes), 'probe')} "
                f"({some(outside, 3)}). Give a wider target, or run it without --calibrate.",
                "the calibration target lacks some of their probes",
            )

    def apply(self, matrix: Matrix, measured: Measured, fit_on: Sequence[str], probes: Iterable[str]) -> Measured:
        """The rows of ``probes``, each sample calibrated by a map that is fitted at ``fit_on``."""
        profiles = measured.take(fit_on)
        shared = ~np.isnan(row_means(profiles))
        if shared.sum() < FEWEST_PROBES:
            raise InputError(
                f"Calibration needs {FEWEST_PROBES:,} probes that the matrix and the target share, and "
                f"{matrix.name} has {shared.sum():,}. Give the whole array."
            )
        try:
            target = bmiq.fit_target(np.array([self.target[probe] for probe in compress(fit_on, shared)]))
        except bmiq.NoMixture:
            raise InputError(f"{self.name} is no calibration target: it needs low, middle and high betas.") from None
        wanted = measured.only(probes)

        def calibrated(sample: int) -> Floats | None:
            profile = profiles[shared, sample]
            try:
                enough = (~np.isnan(profile)).sum() >= FEWEST_PROBES
                return bmiq.calibrate(profile, wanted.values[:, sample], target) if enough else None
            except bmiq.NoMixture:
                return None

        columns = list(parallel_map(calibrated, range(len(matrix.samples)), local=True))
        if failed := [sample for sample, column in zip(matrix.samples, columns, strict=True) if column is None]:
            reason = "too few measured probes, or no low, middle and high betas"
            if len(failed) == len(columns):
                raise InputError(f"No sample of {matrix.name} can be calibrated: {reason}.")
            note(f"{count(len(failed), 'sample')} could not be calibrated ({some(failed)}): {reason}.")
        note(f"{matrix.name} was calibrated to {self.name} on {count(int(shared.sum()), 'probe')}.")
        detail(f"calibration of {matrix.name}", {"target": self.name, "probes": shared.sum(), "failed": failed})
        empty = np.full(len(wanted.probes), np.nan)
        return Measured(wanted.probes, np.column_stack([empty if c is None else c for c in columns]))


def _profile(table: Table, column: str | None) -> dict[str, float]:
    texts = {name: [cell or "" for cell in table.text(name)] for name in table.columns if not table.is_numeric(name)}
    ids = next((cells for cells in texts.values() if any(map(is_probe, cells[:100]))), None)
    if ids is None:
        raise InputError(f"{table.name} has no column of probe ids such as cg00000029.")
    numeric = [name for name in table.columns if name not in texts]
    column = column or table.find(*_BETA_COLUMNS) or (numeric[0] if len(numeric) == 1 else None)
    if column is None:
        raise InputError(f"{table.name}: name the column of betas with --calibrate-column. It has {some(numeric)}.")
    betas = table.numbers(column)
    if ((betas < 0) | (betas > 1)).any():
        raise InputError(f"{table.name}: column {column} has values that are not betas from 0 to 1.")
    known = ~np.isnan(betas)
    probes, rows = np.unique(list(compress(canonical(ids), known)), return_inverse=True)
    return dict(zip(probes.tolist(), (np.bincount(rows, betas[known]) / np.bincount(rows)).tolist(), strict=True))
