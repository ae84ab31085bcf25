"""Cox regression with Efron's ties, robust errors and the proportional-hazards test."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from epibridge.arrays import Bools, Floats, Ints
from epibridge.stats.association.regression import DIVERGING, group_means, independent_columns, maximise
from epibridge.stats.association.sandwich import Sandwich, cluster_error, group_sums, leverages, orthonormal
from epibridge.stats.association.survey import Domain
from epibridge.stats.estimates import Estimate, NotEstimable

_SAME_TIME = float(np.finfo(float).eps) ** 0.5
_SEPARATION = "complete separation: the score or covariates order the events perfectly, or have an extreme outlier"


def cox(
    sets: RiskSets, x: Floats, clusters: Ints | None = None, *, robust: bool = False, check_hazards: bool = True
) -> Estimate:
    """The log hazard ratio of the last column of ``x``, shape (samples, terms), as survival's ``coxph``.

    ``check_hazards`` adds ``ph_p`` for that column and ``ph_p_global``, as ``cox.zph`` on the Kaplan-Meier scale.
    With ``robust``, the sandwich has the small-sample correction of the equivalent Poisson model, and the tests of
    proportional hazards allow for ``clusters``.
    """
    model, estimate, covariance, finite = _fit(sets, x, np.ones(len(x)))
    if check_hazards:
        ph_p, ph_p_global = model.proportional_hazards(covariance, clusters if robust else None)
        estimate = estimate.adding(ph_p=ph_p, ph_p_global=ph_p_global if finite else np.nan)
    influence = model.score_residuals(covariance[:, -1:])[:, 0]
    if robust:
        sandwich = Sandwich(model.poisson_basis(), clusters)
        safer = sandwich.from_influence(estimate, influence)
        if clusters is not None:
            estimate = safer
        elif estimate.unless_wider(safer) is safer:
            estimate = _held_to_score_test(model, safer, covariance[:, -1]) if finite else safer
    elif clusters is not None:
        estimate = replace(estimate, se=cluster_error(influence, clusters, estimate.se))
    return estimate.times(1 / x[:, -1].std())


def _held_to_score_test(model: _PartialLikelihood, estimate: Estimate, covariance: Floats) -> Estimate:
    """``estimate``, widened by as much as the robust score test (Lin and Wei 1989) falls short of rejecting its limit.

    With few events, an estimate that is large by chance shrinks its own residuals. Those at the limit nearer to no
    effect are not so fitted. ``covariance`` is that of each coefficient with the last, along which the others follow.
    """
    limit = model.coefficients - np.sign(estimate.value) * estimate.reach * covariance / covariance[-1]
    if model(limit)[0] == -np.inf:
        return estimate
    parts = model.score_residuals(covariance[:, None])
    # One sample that carries the whole score gives 1.
    z = max(1.0, float(abs(parts.sum()) / np.linalg.norm(parts)))
    return estimate.unless_wider(replace(estimate, se=estimate.se * special.ndtri(0.975) / z, errors="score test"))


def survey_cox(sets: RiskSets, x: Floats, domain: Domain) -> Estimate:
    """The weighted log hazard ratio, as survey's ``svycoxph``. ``extras`` has ``ph_p``, with the design's error."""
    model, estimate, covariance, _ = _fit(sets, x, domain.weights)
    leverage = leverages(model.poisson_basis())
    estimate = domain.estimate(estimate, model.score_residuals(covariance[:, -1:])[:, 0], leverage, np.inf)
    gradient, drift = model.drift(covariance)
    try:
        ph_p = domain.estimate(Estimate(float(gradient[-1])), drift[:, -1], leverage, domain.df).p()
    except NotEstimable:
        ph_p = np.nan
    return estimate.adding(ph_p=ph_p).times(1 / x[:, -1].std())


def _fit(sets: RiskSets, x: Floats, weights: Floats) -> tuple[_PartialLikelihood, Estimate, Floats, bool]:
    """With ``x`` at SD 1: the likelihood at its maximum, the estimate, the covariance, and whether all are finite."""
    standard = (x - group_means(x, sets.strata)[sets.strata]) / x.std(axis=0)
    model, start = _PartialLikelihood(sets, standard, weights), np.zeros(x.shape[1])
    at_start = model(start)
    if np.linalg.eigvalsh(at_start[2])[0] < 1e-13 * len(sets.events):
        raise NotEstimable("collinear covariates: a term does not vary on its own among those at risk at any event")
    found = maximise(lambda point: at_start if point is start else model(point), start)
    if found is None or abs(found[1][-1]) > DIVERGING:
        raise NotEstimable(_SEPARATION)
    coefficients, finite = found[0], bool((np.abs(found[1]) <= DIVERGING).all())
    covariance = np.linalg.pinv(model(coefficients)[2], rcond=1e-15, hermitian=True).astype(float)
    if not 0 < covariance[-1, -1] < 1e10:
        raise NotEstimable(_SEPARATION)
    notes = () if finite else ("a covariate's hazard ratio is zero or infinite, as when a category has no events",)
    se = float(covariance[-1, -1] ** 0.5)
    return model, Estimate(float(coefficients[-1]), se, notes=notes, fitted=standard @ coefficients), covariance, finite


class _PartialLikelihood:
    """Each event is one term, and tied events share their weights. Methods use the coefficients of the latest call."""

    def __init__(self, sets: RiskSets, x: Floats, weights: Floats) -> None:
        self._sets, self._x, self._events, self._x_of_events = sets, x, sets.events, x[sets.events]
        self._powers = np.ascontiguousarray(np.column_stack([np.ones(len(x)), x]))
        self._weights, self._own = weights[:, None], weights[sets.events, None]
        self._shared = sets.mean_over_ties(self._own)

    def __call__(self, coefficients: Floats) -> tuple[float, Floats, Floats]:
        self.coefficients, eta = coefficients, self._x @ coefficients
        # Any shift gives the same likelihood; this one leaves room for both very high and very low risks.
        eta -= eta.max() - min(np.ptp(eta) / 2, 600)
        self._risk = np.exp(eta)[:, None] * self._weights
        sums = self._sets.sum_over_samples(self._risk * self._powers)
        if sums[:, 0].min() < 1e-280:
            return -np.inf, coefficients, coefficients
        self._mean, self._hazard = sums[:, 1:] / sums[:, :1], self._shared / sums[:, :1]
        value = eta[self._events] @ self._own - np.log(sums[:, 0]) @ self._shared
        return float(value[0]), self._gradient(), self.information()

    def _gradient(self, weights: Floats | float = 1.0) -> Floats:
        return np.ravel((weights * self._own).T @ self._x_of_events - (weights * self._shared).T @ self._mean)

    def information(self, weights: Floats | float = 1.0) -> Floats:
        """The sum over events of ``weights``, shape (events, 1), times the covariance of x in the risk set."""
        squares = (self._x * self._exposure(weights * self._hazard)).T @ self._x
        return np.asarray(squares - (self._mean * (weights * self._shared)).T @ self._mean)

    def score_residuals(self, directions: Floats, weights: Floats | float = 1.0) -> Floats:
        """Each sample's part of the gradient along ``directions``, shape (terms, k), giving shape (samples, k).

        ``weights`` are as in `information`.
        """
        x, mean = self._x @ directions, self._mean @ directions
        residuals: Floats = self._exposure(weights * mean * self._hazard) - x * self._exposure(weights * self._hazard)
        residuals[self._events] += weights * self._own * (x[self._events] - self._sets.mean_over_ties(mean))
        return residuals

    def poisson_basis(self) -> Floats:
        """The design weighted by each sample's expected number of events, made orthonormal."""
        return orthonormal(self._powers * np.sqrt(np.maximum(self._exposure(self._hazard), 0)))

    def drift(self, covariance: Floats) -> tuple[Floats, Floats]:
        """The gradient for a change of each coefficient with time, and its parts, shape (samples, terms)."""
        clock = self._sets.surviving.mean() - self._sets.surviving
        explained = self.score_residuals(covariance @ self.information(clock))
        return self._gradient(clock), self.score_residuals(np.eye(len(covariance)), clock) - explained

    def proportional_hazards(self, covariance: Floats, clusters: Ints | None) -> tuple[float, float]:
        """P-values of the score tests that the last coefficient, and that any, changes with time."""
        clock = self._sets.surviving.mean() - self._sets.surviving
        gradient, shared = self._gradient(clock), self.information(clock)
        variance = self.information(clock**2) - shared @ covariance @ shared
        if variance[-1, -1] < 1e-10:
            return np.nan, np.nan
        if clusters is not None:
            totals = group_sums(self.drift(covariance)[1], clusters)
            variance = totals.T @ totals
        last = float(special.chdtrc(1, gradient[-1] ** 2 / variance[-1, -1]))
        if not independent_columns(variance).all():
            return last, np.nan
        return last, float(special.chdtrc(len(gradient), gradient @ np.linalg.solve(variance, gradient)))

    def _exposure(self, values: Floats) -> Floats:
        """For each sample, its risk times the sum of ``values`` over the events for which it was at risk."""
        return self._risk * self._sets.sum_over_events(values)


class RiskSets:
    """A risk set for each event, which by Efron's method loses a growing share of the events tied with it.

    A sample is at risk after ``entry`` and up to ``time``, all of shape (samples,). ``strata`` are codes from 0.
    ``events`` are the positions of the samples with an event, in the order that arrays by event have, and
    ``surviving`` is the Kaplan-Meier estimate just before each.
    """

    def __init__(self, time: Floats, event: Bools, entry: Floats | None = None, strata: Ints | None = None) -> None:
        entered, leave = time_ranks(time, entry)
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
        self._in_tiles, self._in_times = self._runs.T, self._spans.T

    def sum_over_samples(self, values: Floats) -> Floats:
        """Each risk set's sum of ``values``: from shape (samples, columns) to (events, columns)."""
        at_risk = self._in_times @ (self._in_tiles @ values)
        return np.asarray(at_risk.take(self._time, axis=0) - self._share * self._tied(values.take(self.events, axis=0)))

    def sum_over_events(self, values: Floats) -> Floats:
        """Each sample's sum of ``values`` over its risk sets: from shape (events, columns) to (samples, columns)."""
        sums: Floats = self._runs @ (self._spans @ (self._by_time @ values))
        sums[self.events] -= self._tied(self._share * values)
        return sums

    def mean_over_ties(self, values: Floats) -> Floats:
        """For each event, the mean of ``values``, shape (events, columns), over the events at its time."""
        return self._tied(values) / self._ties

    def _tied(self, values: Floats) -> Floats:
        return np.asarray((self._by_time @ values).take(self._time, axis=0))


def kaplan_meier(time: Floats, event: Bools, entry: Floats | None = None) -> Floats:
    """The estimated share still free of the event at each sample's ``time``, shape (samples,)."""
    entered, leave = time_ranks(time, entry)
    return _surviving(entered, leave, np.flatnonzero(event))[leave]


def _surviving(entry: Ints, leave: Ints, events: Ints) -> Floats:
    entered, left, died = (np.bincount(ranks, minlength=leave.max() + 1) for ranks in (entry, leave, leave[events]))
    at_risk = np.cumsum((left - entered)[::-1])[::-1]
    return np.cumprod(1 - died / np.maximum(at_risk, 1), dtype=float)


def time_ranks(time: Floats, entry: Floats | None) -> tuple[Ints, Ints]:
    """Entry and exit as ranks. Times that differ by rounding alone, as sums of ages do, share a rank."""
    distinct, which = np.unique(time if entry is None else np.r_[time, entry], return_inverse=True)
    ranks = np.cumsum(np.r_[True, np.diff(distinct) > _SAME_TIME * max(1, np.abs(distinct).mean())])[which]
    return (np.zeros_like(ranks), ranks) if entry is None else (ranks[len(time) :], ranks[: len(time)])


def _tile_runs(first: Ints, end: Ints, times: int) -> tuple[Any, Any]:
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


def _ones_at(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
    from scipy import sparse

    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
