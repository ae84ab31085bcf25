"""Cox regression with Efron's ties, robust errors and the proportional-hazards test."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from epibridge.arrays import Floats, Ints
from epibridge.stats.estimates import Estimate, NotEstimable
from epibridge.stats.newton import DIVERGING, maximise
from epibridge.stats.regression import cluster_error, group_means, independent_columns

if TYPE_CHECKING:
    from epibridge.stats.risk_sets import RiskSets

_SEPARATION = "complete separation: the score or covariates order the events perfectly, or have an extreme outlier"


def cox(sets: RiskSets, x: Floats, clusters: Ints | None = None) -> Estimate:
    """The log hazard ratio of the last column of ``x``, shape (samples, terms), as survival's ``coxph``.

    ``extras`` has ``ph_p`` for that column and ``ph_p_global``, as ``cox.zph`` with its Kaplan-Meier time scale.
    """
    spread = x.std(axis=0)
    model = _PartialLikelihood(sets, (x - group_means(x, sets.strata)[sets.strata]) / spread)
    start = np.zeros(x.shape[1])
    if np.linalg.eigvalsh(model(start)[2])[0] < 1e-13 * len(sets.events):
        raise NotEstimable("collinear covariates: a term does not vary on its own among those at risk at any event")
    found = maximise(model, start)
    if found is None or abs(found[1][-1]) > DIVERGING:
        raise NotEstimable(_SEPARATION)
    coefficients, diverging = found[0], np.abs(found[1]) > DIVERGING
    covariance = np.linalg.pinv(model(coefficients)[2], rcond=1e-15, hermitian=True).astype(float)
    if not 0 < covariance[-1, -1] < 1e10:
        raise NotEstimable(_SEPARATION)
    se = float(covariance[-1, -1] ** 0.5)
    if clusters is not None:
        se = cluster_error(model.score_residuals() @ covariance[-1], clusters, se)
    ph_p, ph_p_global = model.proportional_hazards(covariance)
    extras = {"ph_p": ph_p, "ph_p_global": np.nan if diverging.any() else ph_p_global}
    notes = ("a covariate's hazard ratio is zero or infinite, as when a category has no events",) * int(diverging.any())
    return Estimate(float(coefficients[-1]), se, extras=extras, notes=notes).times(1 / spread[-1])


class _PartialLikelihood:
    """Each event is one term. The methods use the coefficients of the latest call."""

    def __init__(self, sets: RiskSets, x: Floats) -> None:
        self._sets, self._x, self._events = sets, x, sets.events
        self._powers = np.ascontiguousarray(np.column_stack([np.ones(len(x)), x]))

    def __call__(self, coefficients: Floats) -> tuple[float, Floats, Floats]:
        eta = self._x @ coefficients
        # Any shift gives the same likelihood; this one leaves room for both very high and very low risks.
        eta -= eta.max() - min(np.ptp(eta) / 2, 600)
        self._risk = np.exp(eta)[:, None]
        sums = self._sets.sum_over_samples(self._risk * self._powers)
        self._total = sums[:, :1]
        if self._total.min() < 1e-280:
            return -np.inf, coefficients, coefficients
        self._mean = sums[:, 1:] / self._total
        value = eta[self._events].sum() - np.log(self._total).sum()
        return float(value), (self._x[self._events] - self._mean).sum(axis=0), self.information()

    def information(self, weights: Floats | float = 1.0) -> Floats:
        """The sum over events of ``weights``, shape (events, 1), times the covariance of x in the risk set."""
        squares = (self._x * self._exposure(weights / self._total)).T @ self._x
        return np.asarray(squares - (self._mean * weights).T @ self._mean)

    def score_residuals(self) -> Floats:
        """Each sample's part of the gradient, shape (samples, terms)."""
        residuals = self._exposure(self._mean / self._total) - self._x * self._exposure(1 / self._total)
        residuals[self._events] += self._x[self._events] - self._sets.mean_over_ties(self._mean)
        return residuals

    def proportional_hazards(self, covariance: Floats) -> tuple[float, float]:
        """P-values of the score tests that the last coefficient, and that any, changes with time."""
        clock = self._sets.surviving.mean() - self._sets.surviving
        gradient = (clock * (self._x[self._events] - self._mean)).sum(axis=0)
        shared = self.information(clock)
        variance = self.information(clock**2) - shared @ covariance @ shared
        if variance[-1, -1] < 1e-10:
            return np.nan, np.nan
        last = float(special.chdtrc(1, gradient[-1] ** 2 / variance[-1, -1]))
        if not independent_columns(variance).all():
            return last, np.nan
        return last, float(special.chdtrc(len(gradient), gradient @ np.linalg.solve(variance, gradient)))

    def _exposure(self, values: Floats) -> Floats:
        """For each sample, its risk times the sum of ``values`` over the events for which it was at risk."""
        return self._risk * self._sets.sum_over_events(values)
