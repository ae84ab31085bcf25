"""Linear and logistic regression, with the checks that tell when an effect is not determined.

``x`` has shape (samples, terms), with independent columns and no intercept, and a model returns the effect of its
last column. ``clusters`` are codes from 0 with none unused, shape (samples,). With ``robust`` they get the
`Sandwich` error, and so do independent samples where its interval is the wider.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from epibridge.arrays import Bools, Floats, Ints
from epibridge.stats.association.sandwich import Sandwich, cluster_error, group_sums, leverages, orthonormal
from epibridge.stats.association.survey import Domain
from epibridge.stats.estimates import Estimate, NotEstimable

# The share of a column's length that earlier columns must leave unexplained, as in R's lm.
INDEPENDENT = 1e-7
# A sample whose fitted probability is this near to its outcome adds nothing to a logistic fit.
_CERTAIN = 1e-8
PERFECT_FIT = "perfect fit: the outcome is an exact function of the other variables"
_MOST_STEPS = 100
_MOST_HALVINGS = 12
# The squared length of the last step, in standard errors.
_CONVERGED = 1e-11
# A last step longer than this, in log odds or log hazard, marks a coefficient that has no finite maximum.
DIVERGING = 1e-3


def independent_columns(x: Floats) -> Bools:
    """Which columns of ``x`` are not linear combinations of the columns before them, shape (terms,)."""
    lengths = np.linalg.norm(x, axis=0)
    rest = np.asarray(np.linalg.qr(x, mode="r"))
    if len(rest) == len(lengths) and (np.abs(rest.diagonal()) > INDEPENDENT * lengths).all():
        return np.ones(len(lengths), dtype=bool)
    independent = np.zeros(x.shape[1], dtype=bool)
    for column, length in enumerate(lengths):
        if (left := np.linalg.norm(rest[:, column])) > INDEPENDENT * length:
            independent[column] = True
            direction = rest[:, column] / left
            rest -= np.outer(direction, direction @ rest)
    return independent


def group_means(values: Floats, groups: Ints) -> Floats:
    """Means of the rows of ``values``, shape (rows, columns), by group code: shape (groups, columns)."""
    return group_sums(values, groups) / np.bincount(groups)[:, None]


def standard_design(x: Floats) -> tuple[Floats, float]:
    """An intercept and ``x`` at mean 0 and SD 1, and the factor that takes the last effect back to its units."""
    spread = x.std(axis=0)
    return np.vstack([np.ones(len(x)), ((x - x.mean(axis=0)) / spread).T]).T, float(1 / spread[-1])


class Adjustment:
    """Covariates of shape (samples, terms) and a mean for each stratum, factorised once for any number of scores.

    ``independent`` says which terms do not follow from the strata and the terms before them.
    """

    def __init__(self, covariates: Floats, strata: Ints | None = None) -> None:
        self.terms, self._strata = covariates.shape[1], strata
        centred = self._centred(covariates)
        self._basis, triangle = np.linalg.qr(centred)
        varies = centred.std(axis=0) > INDEPENDENT * covariates.std(axis=0)
        self.independent: Bools = independent_columns(triangle) & varies
        self._latest: tuple[Floats, Ints | None, Sandwich] | None = None

    def residuals(self, values: Floats) -> Floats | None:
        """What the covariates leave of ``values``, shape (samples,); None if they determine them."""
        centred = self._centred(values[:, None])[:, 0]
        left = centred - self._basis @ (centred @ self._basis)
        return left if left.std() > INDEPENDENT * values.std() else None

    def sandwich(self, own: Floats, clusters: Ints | None) -> Sandwich:
        """For the slope of the predictor whose `residuals` are ``own``. It is kept, as a trait serves many scores."""
        if self._latest is None or self._latest[1] is not clusters or not np.array_equal(self._latest[0], own):
            basis = np.column_stack([np.full(len(own), len(own) ** -0.5), self._basis, own / np.linalg.norm(own)])
            self._latest = own, clusters, Sandwich(basis, clusters)
        return self._latest[2]

    def _centred(self, x: Floats) -> Floats:
        return x - (x.mean(axis=0) if self._strata is None else group_means(x, self._strata)[self._strata])


def linear(
    y: Floats, predictor: Floats, adjustment: Adjustment, clusters: Ints | None = None, *, robust: bool = False
) -> Estimate:
    """The least-squares slope of a ``predictor`` that the ``adjustment`` does not determine, as R's ``lm``.

    ``extras`` has the partial correlation ``r``. The classic variance for ``clusters`` is the plain sandwich times
    G/(G − 1) × (n − 1)/(n − k), tested on G − 1 degrees of freedom, for G clusters and k coefficients.
    """
    own, outcome = adjustment.residuals(predictor), adjustment.residuals(y)
    if own is None or outcome is None:
        raise NotEstimable(PERFECT_FIT)
    weights = own / (own @ own)
    value = float(weights @ outcome)
    residuals, df = outcome - value * own, len(y) - adjustment.terms - 2
    if residuals.std() <= INDEPENDENT * y.std():
        raise NotEstimable(PERFECT_FIT)
    se = float(residuals @ residuals / df / (own @ own)) ** 0.5
    r = value / np.hypot(value, se * df**0.5)
    if robust:
        model = Estimate(value, se, df, extras={"r": r}, fitted=y - residuals)
        scaled = residuals * (df / (residuals @ residuals)) ** 0.5
        sandwich = adjustment.sandwich(own, clusters).from_residuals(model, scaled)
        return model.unless_wider(sandwich) if clusters is None else sandwich
    if clusters is not None:
        count = int(clusters.max()) + 1
        se = cluster_error(residuals * weights, clusters, se) * (count / (count - 1) * (len(y) - 1) / df) ** 0.5
        df = count - 1
    return Estimate(value, se, df, extras={"r": r}, fitted=y - residuals)


def least_squares(y: Floats, design: Floats, clusters: Ints | None = None, *, robust: bool = False) -> Estimate:
    """The coefficient of the last column of a whole ``design``, which may lack an intercept or repeat other columns.

    With ``clusters`` the error is always the `Sandwich`.
    """
    basis, triangle = np.linalg.qr(design)
    if not (independent := independent_columns(triangle))[-1]:
        raise NotEstimable("collinear covariates: they determine what is to be compared")
    if not independent.all():
        basis, triangle = np.linalg.qr(design[:, independent])
    if (df := len(y) - basis.shape[1]) < 1:
        raise NotEstimable(f"too few samples: {len(y)}, for {basis.shape[1]} terms")
    residuals = y - basis @ (y @ basis)
    if not (sd := float(residuals @ residuals / df) ** 0.5) > INDEPENDENT * np.abs(y).mean():
        raise NotEstimable(PERFECT_FIT)
    length = float(triangle[-1, -1])
    model = Estimate(float(basis[:, -1] @ y) / length, sd / abs(length), df)
    if clusters is not None:
        return Sandwich(basis, clusters).from_residuals(model, residuals / sd)
    return model.unless_wider(Sandwich(basis).from_residuals(model, residuals / sd)) if robust else model


def survey_linear(y: Floats, x: Floats, domain: Domain) -> Estimate:
    """The weighted least-squares slope, as survey's ``svyglm``."""
    (design, unit), root = standard_design(x), np.sqrt(domain.weights)
    basis, triangle = np.linalg.qr(design * root[:, None])
    projection = (y * root) @ basis
    residuals = y * root - basis @ projection
    if residuals.std() <= INDEPENDENT * y.std():
        raise NotEstimable(PERFECT_FIT)
    model, influence = Estimate(float(projection[-1] / triangle[-1, -1])), residuals * basis[:, -1] / triangle[-1, -1]
    return domain.estimate(model, influence, leverages(basis), domain.df - x.shape[1]).times(unit)


def survey_logistic(y: Floats, x: Floats, domain: Domain) -> Estimate:
    """The weighted log odds ratio, as survey's ``svyglm(family = quasibinomial)``."""
    design, unit = standard_design(x)
    fit = overlapping_logit(y, design, domain.weights)
    fitted, weights = special.expit(fit.design @ fit.coefficients), domain.weights[fit.rows]
    weighted = fit.design * np.sqrt(weights * fitted * (1 - fitted))[:, None]
    covariance = np.linalg.inv(weighted.T @ weighted)
    influence, leverage = np.zeros((2, len(y)))
    influence[fit.rows] = weights * (y[fit.rows] - fitted) * (fit.design @ covariance[-1])
    leverage[fit.rows] = np.einsum("st,st->s", weighted @ covariance, weighted)
    model = Estimate(float(fit.coefficients[-1]), notes=fit.notes)
    return domain.estimate(model, influence, leverage, domain.df - x.shape[1]).times(unit)


def logistic(y: Floats, x: Floats, clusters: Ints | None = None, *, robust: bool = False) -> Estimate:
    """The log odds ratio for ``y`` of 0 and 1 with its Wald test, as R's ``glm(family = binomial)``.

    The classic variance for ``clusters`` is the plain sandwich times G/(G − 1).
    """
    design, unit = standard_design(x)
    fit = overlapping_logit(y, design)
    covariance = np.linalg.inv(_likelihood(y[fit.rows], fit.design, 1.0, fit.coefficients)[2])[-1]
    se, fitted = float(covariance[-1] ** 0.5), np.where(y == 1, np.inf, -np.inf)
    fitted[fit.rows] = fit.design @ fit.coefficients
    model = Estimate(float(fit.coefficients[-1]), se, notes=fit.notes, fitted=fitted)
    if robust:
        signs = 2 * y[fit.rows] - 1
        pearson = signs * np.exp(-signs * fitted[fit.rows] / 2)
        sandwich = fit.sandwich(clusters).from_residuals(model, pearson, events=True)
        return (model.unless_wider(sandwich) if clusters is None else sandwich).times(unit)
    if clusters is not None:
        count = int(clusters.max()) + 1
        influence = (y[fit.rows] - special.expit(fitted[fit.rows])) * (fit.design @ covariance)
        se = cluster_error(influence, clusters[fit.rows], se) * (count / (count - 1)) ** 0.5
    return replace(model, se=se).times(unit)


@dataclass(frozen=True)
class Logit:
    """A logistic fit to some ``rows``, with the columns of the ``design`` that they determine."""

    rows: Bools
    design: Floats
    coefficients: Floats
    notes: tuple[str, ...]

    def sandwich(self, clusters: Ints | None) -> Sandwich:
        """For the last coefficient. ``clusters`` are those of all samples."""
        fitted = special.expit(self.design @ self.coefficients)
        basis = orthonormal(self.design * np.sqrt(fitted * (1 - fitted))[:, None])
        return Sandwich(basis, None if clusters is None else clusters[self.rows])


def overlapping_logit(y: Floats, design: Floats, weights: Floats | None = None) -> Logit:
    """The maximum-likelihood fit, or `NotEstimable` if the last coefficient is infinite.

    Where covariates alone predict some samples perfectly (a plate with no cases), their coefficients are infinite
    but the last one has a limit: the fit to the other samples. Newton's method shows which those are, because it
    runs on until they are certain, and the rest then leave some coefficient undetermined.
    """
    rows, weights = np.ones(len(y), dtype=bool), np.ones(len(y)) if weights is None else weights
    while found := maximise(partial(_likelihood, y[rows], design, weights[rows]), np.zeros(design.shape[1])):
        margins = (2 * y[rows] - 1) * (design @ found[0])
        if rows.all() and margins.min() > 0:
            raise NotEstimable("complete separation: the score or covariates predict the trait perfectly")
        doubtful = margins < -np.log(_CERTAIN)
        if doubtful.all() or (columns := independent_columns(design[doubtful])).all():
            caution = f"the trait is predicted perfectly in {(~rows).sum()} samples, which carry no information"
            return Logit(rows, design, found[0], () if rows.all() else (caution,))
        if not columns[-1]:
            raise NotEstimable("quasi-complete separation: the odds ratio is zero or infinite")
        rows[rows] = doubtful
        design = design[np.ix_(doubtful, columns)]
    raise NotEstimable("no convergence: the groups are all but separated")


def _likelihood(y: Floats, design: Floats, weights: Floats | float, point: Floats) -> tuple[float, Floats, Floats]:
    signs = 2 * y - 1
    margins = signs * (design @ point)
    # One exponential serves for scipy's expit and log_expit, which take several times as long.
    odds = np.exp(-np.abs(margins))
    missed, logs = np.where(margins < 0, 1, odds) / (1 + odds), np.minimum(margins, 0) - np.log1p(odds)
    weighted = design.T * np.sqrt(weights * missed * (1 - missed))
    return float((weights * logs).sum()), (weights * signs * missed) @ design, weighted @ weighted.T


def maximise(
    likelihood: Callable[[Floats], tuple[float, Floats, Floats]], start: Floats, slack: float = 1e-11
) -> tuple[Floats, Floats] | None:
    """The maximum by Newton's method and the last step towards it, or None if it was not reached.

    ``likelihood`` returns the log likelihood, its gradient and the information matrix. A step may lower the
    first by the share ``slack``, its numerical error.
    """
    point = start
    value, gradient, information = likelihood(point)
    for _ in range(_MOST_STEPS):
        curvatures, axes = np.linalg.eigh(information)
        # Taking magnitudes keeps the step uphill where the likelihood is not concave.
        least = 1e-14 * np.clip(curvatures[-1], 1e-14, 1)
        step = axes @ (axes.T @ gradient / np.maximum(np.abs(curvatures), least))
        if step @ gradient < _CONVERGED:
            return point + step, step
        for _ in range(_MOST_HALVINGS):
            trial = likelihood(point + step)
            if trial[0] >= value - slack * (1 + abs(value)):
                break
            step = step / 2
        else:
            return None
        point = point + step
        value, gradient, information = trial
    return None
