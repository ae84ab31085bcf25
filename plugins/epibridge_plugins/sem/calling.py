"""Calling SEMs in one block of probes, and adding the calls up to loads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from epibridge.plugin import Block, Bools, Columns, Floats, Ints, ProbeIndex, on_sex_chromosomes
from epibridge_plugins.sem.references.building import Reference
from epibridge_plugins.sem.references.classes import CLASSES, NO_CLASS
from epibridge_plugins.sem.references.statistics import Statistics, describe, fences, left_out

if TYPE_CHECKING:
    from epibridge_plugins.sem.manifests import Annotation

DIRECTIONS = ("hypo", "hyper")
# Quartiles of fewer values than this are so unsteady that ordinary values are often called.
THIN_REFERENCE = 20
LOG_SUFFIX = "_log10p1"
# Each load as a selection from (direction, class).
MAIN_LOADS: dict[str, tuple[Any, Any]] = {"hypoSEM": np.s_[0, :], "hyperSEM": np.s_[1, :], "totalSEM": np.s_[:, :]}
DIRECTION_LOADS = tuple(f"{direction}SEM" for direction in DIRECTIONS)
SUBTYPE_LOADS = {
    f"{direction}SEM_{name}": (hyper, kind)
    for hyper, direction in enumerate(DIRECTIONS)
    for kind, name in enumerate(CLASSES)
}
LOADS = MAIN_LOADS | SUBTYPE_LOADS


@dataclass(frozen=True)
class Calls:
    """An entry per call. ``row`` and ``sample`` are positions in the block, ``kind`` the probe's class."""

    row: Ints
    sample: Ints
    hyper: Bools
    kind: Ints
    beta: Floats
    delta_iqr: Floats

    def probes(self, block: Block) -> list[str]:
        """The probe of each call."""
        return [block.probes[row] for row in self.row.tolist()]

    def only(self, kept: Bools) -> Calls:
        """The calls that are ``kept``."""
        return Calls(**{name: column[kept] for name, column in vars(self).items()})


@dataclass
class Coverage:
    """The probes tested by class and sample, the ``usable`` ones by class, and how many probes met each fate."""

    tested: Ints
    usable: Ints
    fates: Counter[str] = field(default_factory=Counter)

    @classmethod
    def empty(cls, samples: int) -> Coverage:
        """Before the first block."""
        return cls(np.zeros((NO_CLASS + 1, samples), np.int64), np.zeros(NO_CLASS + 1, np.int64))

    @property
    def by_sample(self) -> Ints:
        """The probes tested in each sample."""
        return np.asarray(self.tested.sum(axis=0))

    def add(self, other: Coverage) -> None:
        """Count ``other`` in."""
        self.tested += other.tested
        self.usable += other.usable
        self.fates.update(other.fates)


@dataclass(frozen=True)
class Judged:
    """The ``statistics`` of a block's rows, and for the samples ``members`` the two of `left_out` in their place."""

    statistics: Statistics
    members: Bools | None
    own: list[Statistics]

    def delta_iqr(self, values: Floats, row: Ints, sample: Ints, hyper: Bools) -> Floats:
        """How many IQRs each of these values lies above the upper quartile (``hyper``) or below the lower one."""
        q1, q3 = (self.statistics[name][row] for name in ("q1", "q3"))
        if self.members is not None:
            for side, own in zip((~hyper, hyper), self.own, strict=True):
                inside = side & self.members[sample] & (own["q3"] > own["q1"])[row]
                q1[inside], q3[inside] = own["q1"][row[inside]], own["q3"][row[inside]]
        beta = values[row, sample]
        return np.where(hyper, beta - q3, q1 - beta) / (q3 - q1)


@dataclass(frozen=True)
class Caller:
    """The rules of a run. Without a ``reference``, each block is its own.

    The samples ``members`` are left out of their own fences. Unless the reference has the statistics for that,
    they are all of its samples.
    """

    reference: Reference | None = None
    include: ProbeIndex | None = None
    exclude: ProbeIndex | None = None
    manifest: Annotation | None = None
    skew_adjusted: bool = False
    min_observed: int = 2
    keep_xy: bool = False
    members: Bools | None = None
    unlisted_xy: ProbeIndex | None = None

    def call(self, block: Block) -> tuple[Calls, Judged, Coverage]:
        """The calls in ``block`` by row and sample, what they were judged by, and what was tested."""
        values, members = block.values, self.members
        kinds = np.full(len(values), NO_CLASS)
        if self.reference is None:
            statistics = describe(values, medcouple=self.skew_adjusted, leave_one_out=members is not None)
        else:
            rows, classes = self.reference.probes.find(block.probes), self.reference.classes
            statistics = self.reference.at(rows)
            kinds = kinds if classes is None else classes[rows].astype(int)
        own = left_out(statistics)
        if members is not None and not own[0]:
            own = left_out(describe(values.compress(members, axis=1), medcouple=self.skew_adjusted, leave_one_out=True))
        judged = Judged(statistics, members, own)
        usable, fates = self._usable(block.probes, statistics)
        under, over = beyond(values, all_fences(statistics, own, usable, self.skew_adjusted), members)
        row, sample = positions(under | over)
        hyper = over[row, sample]
        calls = Calls(row, sample, hyper, kinds[row], values[row, sample], judged.delta_iqr(values, row, sample, hyper))
        gaps, by_class = np.isnan(values), usable & (kinds == np.arange(NO_CLASS + 1)[:, None])
        return calls, judged, Coverage(count_tested(gaps, by_class), by_class.sum(axis=1), fates)

    def chosen(self, probes: list[str]) -> Bools:
        """Which probes the lists let through."""
        listed, excluded, sex_linked = self._lists(probes)
        return listed & ~excluded & ~sex_linked

    def _lists(self, probes: list[str]) -> tuple[Bools, Bools, Bools]:
        """Which probes are to be tested, which are excluded, and which are left out as lying on X or Y."""
        none = np.zeros(len(probes), bool)
        listed = ~none if self.include is None else self.include.holds(probes)
        excluded = none if self.exclude is None else self.exclude.holds(probes)
        if self.keep_xy:
            return listed, excluded, none
        others = self.unlisted_xy or (self.manifest.sex_linked if self.manifest else None)
        return listed, excluded, on_sex_chromosomes(probes) | (none if others is None else others.holds(probes))

    def _usable(self, probes: list[str], statistics: Statistics) -> tuple[Bools, Counter[str]]:
        observed = statistics["observed"]
        usable, excluded, sex_linked = self._lists(probes)
        fates = Counter(listed=int(usable.sum()))
        reasons = {
            "excluded": excluded,
            "xy": sex_linked,
            "absent": np.isnan(observed),
            "sparse": observed < self.min_observed,
            "flat": ~(statistics["q3"] > statistics["q1"]),
        }
        for fate, applies in reasons.items():
            fates[fate] = int(np.count_nonzero(usable & applies))
            usable &= ~applies
        fates["tested"] = int(usable.sum())
        fates["thin"] = int(np.count_nonzero(usable & (observed < THIN_REFERENCE)))
        if self.manifest is not None:
            fates["annotated"] = int(np.count_nonzero(self.manifest.probes.holds(probes)))
            fates["read"] = len(probes)
        return usable, fates


def all_fences(statistics: Statistics, own: list[Statistics], usable: Bools, skew_adjusted: bool) -> list[Floats]:
    """The lower and upper fences, and then those that follow from ``own``, the result of `left_out`, if it has any."""
    outer = list(fences(statistics, usable, skew_adjusted))
    return outer + [fences(side, ~np.isnan(outer[0]), skew_adjusted)[hyper] for hyper, side in enumerate(own) if side]


def beyond(values: Floats, limits: list[Floats], members: Bools | None) -> list[Bools]:
    """Which ``values`` lie under the lower of `all_fences`, and which over the upper. ``members`` have their own."""
    if members is not None and members.all():
        limits, members = limits[2:], None
    with np.errstate():
        # With its usual buffer, numpy copies each fence along its row first, which takes longer than comparing.
        np.setbufsize(256)
        sides = [test(values, fence[:, None]) for test, fence in zip((np.less, np.greater) * 2, limits, strict=False)]
    return sides if members is None else [sides[hyper] & ~members | sides[2 + hyper] & members for hyper in range(2)]


def count_tested(gaps: Bools, sets: Bools) -> Ints:
    """The measured values by set and sample, from ``gaps`` (probes, samples) and ``sets`` (sets, probes)."""
    tested = np.repeat(sets.sum(axis=1, keepdims=True), gaps.shape[1], axis=1)
    return tested - [gaps[rows].sum(axis=0, dtype=np.int32) for rows in sets] if gaps.any() else tested


def positions(mask: Bools) -> tuple[Ints, Ints]:
    """The rows and columns of ``mask``'s true cells, many times faster than ``np.nonzero``."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def joined(parts: Sequence[dict[str, NDArray[Any]]]) -> Columns:
    """One table from the rows of several blocks, which are emptied on the way to save memory."""
    return Columns({name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])})


class Tally:
    """Calls counted by direction, class and sample."""

    def __init__(self, samples: int) -> None:
        self.counts = np.zeros((len(DIRECTIONS), NO_CLASS + 1, samples), np.int64)

    def add(self, hyper: Bools, kind: Ints, sample: Ints) -> None:
        """Count these calls in."""
        np.add.at(self.counts.reshape(-1), np.ravel_multi_index((hyper, kind, sample), self.counts.shape), 1)

    def load(self, name: str) -> Ints:
        """One of `LOADS`, shape (samples,)."""
        counts: Ints = self.counts[LOADS[name]].reshape(-1, self.counts.shape[-1]).sum(axis=0)
        return counts


def belongs(name: str, hyper: NDArray[Any], kind: NDArray[Any]) -> Bools:
    """Which calls count towards the load ``name``."""
    counted = np.zeros((len(DIRECTIONS), NO_CLASS + 1), bool)
    counted[LOADS[name]] = True
    found: Bools = counted[np.asarray(hyper, dtype=int), kind]
    return found


def tested_share(name: str, coverage: Coverage, scaled: bool) -> Floats:
    """What the load ``name`` is divided by, shape (samples,): the share of its probes that a sample has, or 1.

    NaN for a sample in which none was tested.
    """
    kinds = np.atleast_1d(np.arange(NO_CLASS + 1)[LOADS[name][1]])
    if scaled and (usable := coverage.usable[kinds].sum()):
        shares = coverage.tested[kinds].sum(axis=0) / usable
        return np.where(shares > 0, shares, np.nan)
    return np.where(coverage.by_sample > 0, 1.0, np.nan)


def log_load(counts: Ints, shares: Floats) -> Floats:
    """log10(count / share + 1), with the shares of `tested_share`."""
    return np.asarray(np.log10(counts / shares + 1))


def known_counts(counts: Ints, measured: Bools) -> NDArray[Any]:
    """``counts``, missing where a sample was not ``measured``: no calls there is not a load of 0."""
    return counts if measured.all() else np.where(measured, counts, np.nan)
