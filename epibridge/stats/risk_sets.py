"""Who is at risk at each event, under strata and delayed entry."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from epibridge.arrays import Bools, Floats, Ints

_SAME_TIME = float(np.finfo(float).eps) ** 0.5


class RiskSets:
    """A risk set for each event, which by Efron's method loses a growing share of the events tied with it.

    A sample is at risk after ``entry`` and up to ``time``, all of shape (samples,). ``strata`` are codes from 0.
    ``events`` are the positions of the samples with an event, in the order that arrays by event have, and
    ``surviving`` is the Kaplan-Meier estimate just before each.
    """

    def __init__(self, time: Floats, event: Bools, entry: Floats | None = None, strata: Ints | None = None) -> None:
        entered, leave = _time_ranks(time, entry)
        self.strata = np.zeros(len(time), dtype=np.int64) if strata is None else strata
        # With the distinct event times ordered by stratum, a sample is at risk for one run of them.
        offset = self.strata * (leave.max() + 1)
        self.events = np.flatnonzero(event)[np.argsort((offset + leave)[event], kind="stable")]
        self.surviving = _surviving(entered, leave, self.events)[leave[self.events] - 1, None]
        times, starts, self._time, ties = np.unique(
            (offset + leave)[self.events], return_index=True, return_inverse=True, return_counts=True
        )
        self._by_time = _ones_at(self._time, np.arange(len(self.events)), (len(times), len(self.events)))
        self._ties = ties[self._time, None]
        self._share = (np.arange(len(self.events)) - starts[self._time])[:, None] / self._ties
        first, end = (np.searchsorted(times, offset + edge, side="right") for edge in (entered, leave))
        self._runs, self._spans = _tile_runs(first, end, len(times))

    def sum_over_samples(self, values: Floats) -> Floats:
        """Each risk set's sum of ``values``: from shape (samples, columns) to (events, columns)."""
        at_risk = self._spans.T @ (self._runs.T @ values)
        return np.asarray(at_risk[self._time] - self._share * self._tied(values[self.events]))

    def sum_over_events(self, values: Floats) -> Floats:
        """Each sample's sum of ``values`` over its risk sets: from shape (events, columns) to (samples, columns)."""
        sums: Floats = self._runs @ (self._spans @ (self._by_time @ values))
        sums[self.events] -= self._tied(self._share * values)
        return sums

    def mean_over_ties(self, values: Floats) -> Floats:
        """For each event, the mean of ``values``, shape (events, columns), over the events at its time."""
        return self._tied(values) / self._ties

    def _tied(self, values: Floats) -> Floats:
        return np.asarray((self._by_time @ values)[self._time])


def kaplan_meier(time: Floats, event: Bools, entry: Floats | None = None) -> Floats:
    """The estimated share still free of the event at each sample's ``time``, shape (samples,)."""
    entered, leave = _time_ranks(time, entry)
    return _surviving(entered, leave, np.flatnonzero(event))[leave]


def _surviving(entry: Ints, leave: Ints, events: Ints) -> Floats:
    entered, left, died = (np.bincount(ranks, minlength=leave.max() + 1) for ranks in (entry, leave, leave[events]))
    at_risk = np.cumsum((left - entered)[::-1])[::-1]
    return np.cumprod(1 - died / np.maximum(at_risk, 1), dtype=float)


def _time_ranks(time: Floats, entry: Floats | None) -> tuple[Ints, Ints]:
    """Entry and exit as ranks. Times that differ by rounding alone, as sums of ages do, share a rank."""
    distinct, which = np.unique(time if entry is None else np.r_[time, entry], return_inverse=True)
    ranks = np.cumsum(np.r_[True, np.diff(distinct) > _SAME_TIME * max(1, np.abs(distinct).mean())])[which]
    return (np.zeros_like(ranks), ranks) if entry is None else (ranks[len(time) :], ranks[: len(time)])


def _tile_runs(first: Ints, end: Ints, times: int) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Runs × tiles and tiles × times, whose product marks the times from ``first`` up to but not including ``end``.

    The tiles are the nodes of a binary tree over the times. Differences of cumulative sums would be simpler, but lose
    every digit where a sample of very high risk enters late or lies in another stratum.
    """
    levels = times.bit_length()
    leaves = 1 << levels
    runs, tiles = [], []
    low, high = first + leaves, end + leaves
    for _ in range(levels):
        for edge, shift in ((low, 0), (high, -1)):
            odd = np.flatnonzero((low < high) & (edge & 1 == 1))
            runs.append(odd)
            tiles.append(edge[odd] + shift)
        low, high = (low + 1) >> 1, high >> 1
    above = (np.arange(times) + leaves) >> np.arange(levels)[:, None]
    return (
        _ones_at(np.concatenate(runs), np.concatenate(tiles), (len(first), 2 * leaves)),
        _ones_at(above.ravel(), np.tile(np.arange(times), levels), (2 * leaves, times)),
    )


def _ones_at(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
