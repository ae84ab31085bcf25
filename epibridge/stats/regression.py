"""Linear and logistic regression by statsmodels, with the checks that tell when an effect is not determined.

Every model here takes ``x`` of shape (samples, terms), with independent columns and no intercept, and returns
the effect of its last column. ``clusters`` are codes from 0 with none unused, shape (samples,).
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from scipy import special

from epibridge.arrays import Bools, Floats, Ints
from epibridge.stats.estimates import Estimate, NotEstimable

# The share of a column's length that earlier columns must leave unexplained, as in R's lm.
_INDEPENDENT = 1e-7
# A fitted probability this near to 0 or 1 calls for the exact test of separation.
_CERTAIN = 1e-8


def independent_columns(x: Floats) -> Bools:
    """Which columns of ``x`` are not linear combinations of the columns before them, shape (terms,)."""
    lengths = np.linalg.norm(x, axis=0)
    rest = np.asarray(np.linalg.qr(x, mode="r"))
    independent = np.zeros(x.shape[1], dtype=bool)
    for column, length in enumerate(lengths):
        if (left := np.linalg.norm(rest[:, column])) > _INDEPENDENT * length:
            independent[column] = True
            direction = rest[:, column] / left
            rest -= np.outer(direction, direction @ rest)
    return independent


def group_sums(values: Floats, groups: Ints) -> Floats:
    """Sums of the rows of ``values``, shape (rows, columns), by group code: shape (groups, columns)."""
    return np.column_stack([np.bincount(groups, column) for column in values.T]).astype(float, copy=False)


def group_means(values: Floats, groups: Ints) -> Floats:
    """As `group_sums`, for means."""
    return group_sums(values, groups) / np.bincount(groups)[:, None]


def standard_design(x: Floats) -> tuple[Floats, float]:
    """An intercept and ``x`` at mean 0 and SD 1, and the factor that takes the last effect back to its units."""
    spread = x.std(axis=0)
    return np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / spread]), float(1 / spread[-1])


def linear(y: Floats, x: Floats, clusters: Ints | None = None) -> Estimate:
    """Least squares, as R's ``lm``. ``extras`` has the partial correlation ``r``.

    With ``clusters`` the error is the sandwich estimate times G/(G − 1) × (n − 1)/(n − k), tested on G − 1
    degrees of freedom, for G clusters and k coefficients.
    """
    design, unit = standard_design(x)
    fit = least_squares(y - y.mean(), design)
    value, se, df = float(fit.params[-1]), float(fit.bse[-1]), float(fit.df_resid)
    r = value / np.hypot(value, se * df**0.5)
    if clusters is not None:
        influence = fit.resid * (design @ fit.normalized_cov_params[-1])
        count = int(clusters.max()) + 1
        se = cluster_error(influence, clusters, se) * (count / (count - 1) * (len(y) - 1) / df) ** 0.5
        df = count - 1
    return Estimate(value, se, df, extras={"r": r}).times(unit)


def least_squares(y: Floats, design: Floats) -> Any:
    """statsmodels' fit of ``y`` on ``design``, or `NotEstimable` if it leaves no residual."""
    from statsmodels.regression.linear_model import OLS

    fit = OLS(y, design, hasconst=True).fit()
    if fit.ssr <= _INDEPENDENT**2 * (y @ y):
        raise NotEstimable("perfect fit: the outcome is an exact function of the other variables")
    return fit


def cluster_error(influence: Floats, clusters: Ints, model_error: float) -> float:
    """The sandwich standard error, from each sample's ``influence`` on the estimate."""
    error = float(np.linalg.norm(np.bincount(clusters, influence)))
    if error < 1e-6 * model_error:
        raise NotEstimable("too few clusters: they leave no variation from which to estimate the error")
    return error


def logistic(y: Floats, x: Floats, clusters: Ints | None = None) -> Estimate:
    """The log odds ratio for ``y`` of 0 and 1 with its Wald test, as R's ``glm(family = binomial)``.

    With ``clusters`` the variance is the sandwich estimate times G/(G − 1).
    """
    design, unit = standard_design(x)
    fit, rows, notes = overlapping_logit(y, design)
    covariance = fit.normalized_cov_params
    se = float(covariance[-1, -1] ** 0.5)
    if clusters is not None:
        count = int(clusters.max()) + 1
        influence = (y[rows] - special.expit(fit.fittedvalues)) * (fit.model.exog @ covariance[-1])
        se = cluster_error(influence, clusters[rows], se) * (count / (count - 1)) ** 0.5
    return Estimate(float(fit.params[-1]), se, notes=notes).times(unit)


def overlapping_logit(y: Floats, design: Floats) -> tuple[Any, Bools, tuple[str, ...]]:
    """statsmodels' logistic fit, the rows that it used, and any caution.

    Where covariates alone predict some samples perfectly (a plate with no cases), their coefficients are infinite
    but the last one has a limit: the fit to the other samples.
    """
    fit = _logit(y, design)
    rows = np.ones(len(y), dtype=bool)
    if fit is None or np.abs(y - special.expit(design @ fit.params)).min() < _CERTAIN:
        rows = ~_separated(y, design)
    notes: tuple[str, ...] = ()
    if not rows.any():
        raise NotEstimable("complete separation: the score or covariates predict the trait perfectly")
    if not rows.all():
        columns = independent_columns(design[rows])
        if not columns[-1]:
            raise NotEstimable("quasi-complete separation: the odds ratio is zero or infinite")
        fit = _logit(y[rows], design[np.ix_(rows, columns)])
        notes = (f"covariates predict the trait perfectly in {(~rows).sum()} samples, which carry no information",)
    if fit is None:
        raise NotEstimable("no convergence: the groups are all but separated")
    return fit, rows, notes


def _logit(y: Floats, design: Floats) -> Any:
    from statsmodels.discrete.discrete_model import Logit

    # Separation is diagnosed by the caller, so the warnings that it sets off say nothing new.
    with warnings.catch_warnings(action="ignore"):
        try:
            fit = Logit(y, design, hasconst=True, check_rank=False).fit(disp=False, maxiter=50)
        except np.linalg.LinAlgError:
            return None
    return fit if fit.mle_retvals["converged"] and fit.normalized_cov_params is not None else None


def _separated(y: Floats, design: Floats) -> Bools:
    """The largest set of samples that some direction classifies strictly, while misclassifying none."""
    from scipy import optimize, sparse

    samples, terms = design.shape
    # Each sample has a credit from 0 to 1 that may not exceed its margin; the total credit is maximised.
    limits = sparse.hstack([sparse.csr_array(design * (1 - 2 * y)[:, None]), sparse.eye_array(samples)])
    gain = np.r_[np.zeros(terms), -np.ones(samples)]
    best = optimize.linprog(gain, limits, np.zeros(samples), bounds=[(None, None)] * terms + [(0, 1)] * samples)
    if not best.success:
        raise NotEstimable("no convergence: the groups are all but separated")
    return np.asarray(best.x[terms:] > 0.5)
