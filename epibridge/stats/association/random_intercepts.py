"""Linear and logistic regression with a normal random intercept for each group.

``x`` is as in `epibridge.stats.association.regression`, and ``groups`` are codes from 0 with none unused. The
model's error gives way to the `Sandwich` error for any of ``clusterings``, coded alike or None,
whose interval is the wider.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import special

from epibridge.arrays import Floats, Ints
from epibridge.stats.association.regression import (
    PERFECT_FIT,
    group_means,
    independent_columns,
    maximise,
    overlapping_logit,
    standard_design,
)
from epibridge.stats.association.sandwich import Sandwich, group_sums, orthonormal
from epibridge.stats.estimates import Estimate, NotEstimable

_LOG_RATIOS = np.arange(-24.0, 21)
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(41)
# Beyond this SD on the log-odds scale nearly every group is all cases or all controls, and quadrature fails.
_LARGEST_SD = 8
_NO_VARIATION = "no variation within groups: the outcome (almost) never differs within one, so use clusters instead"


def linear_mixed(y: Floats, x: Floats, groups: Ints, clusterings: Sequence[Ints | None] = ()) -> Estimate:
    """The REML fit, with the degrees of freedom of nlme's ``lme``. ``extras`` has the intercepts' ``group_sd``."""
    from scipy import optimize

    design, unit = standard_design(x)
    data = np.column_stack([design, (y - y.mean()) / y.std()])
    if not independent_columns(data)[-1]:
        raise NotEstimable(PERFECT_FIT)
    sizes, means = np.bincount(groups), group_means(data, groups)
    within = data - means[groups]
    varies = np.abs(within).max(axis=0) > 1e-9
    if not varies[-1]:
        raise NotEstimable(_NO_VARIATION)
    inner = varies[:-1]
    df = len(y) - len(sizes) - inner.sum() if inner[-1] else len(sizes) - (~inner).sum()
    if df < 1:
        raise NotEstimable("too few groups or repeats: the random intercepts leave no degrees of freedom")
    squares, residual_df = within.T @ within, len(y) - design.shape[1]
    # Groups of one size have one weight, so the search does not grow with their number.
    distinct, repeats = np.unique(sizes, return_counts=True)
    between = np.array([size * means[sizes == size].T @ means[sizes == size] for size in distinct])

    def factor(log_ratio: float) -> Floats:
        """The Cholesky factor of the whitened cross products, whose last two rows hold the fit."""
        return np.linalg.cholesky(squares + np.tensordot(1 / (1 + np.exp(log_ratio) * distinct), between, 1))

    def deviance(log_ratio: float) -> float:
        logs = 2 * np.log(factor(log_ratio).diagonal())
        return float(repeats @ np.log1p(np.exp(log_ratio) * distinct) + logs[:-1].sum() + residual_df * logs[-1])

    # The deviance can have two minima, so a grid chooses between them.
    near = _LOG_RATIOS[np.argmin([deviance(log_ratio) for log_ratio in _LOG_RATIOS])]
    if near == _LOG_RATIOS[-1]:
        raise NotEstimable(_NO_VARIATION)
    best = optimize.minimize_scalar(deviance, bounds=(near - 1, near + 1), options={"xatol": 1e-9}).x
    (length, _), (projection, residual) = factor(best)[-2:, -2:]
    sd = residual / residual_df**0.5
    extras = {"group_sd": float(np.exp(best / 2) * sd * y.std())}
    estimate = Estimate(float(projection), float(sd), float(df), extras=extras)
    if clusterings:
        whitened = within + (means / np.sqrt(1 + np.exp(best) * sizes)[:, None])[groups]
        basis = orthonormal(whitened)
        residuals = basis[:, -1] * residual_df**0.5
        safer = (Sandwich(basis[:, :-1], clusters).from_residuals(estimate, residuals) for clusters in clusterings)
        estimate = estimate.unless_wider(max(safer, key=lambda one: one.reach))
    return estimate.times(unit * y.std() / length)


def logistic_mixed(y: Floats, x: Floats, groups: Ints, clusterings: Sequence[Ints | None] = ()) -> Estimate:
    """The within-group log odds ratio by adaptive Gauss-Hermite quadrature, as lme4's ``glmer`` with many nodes."""
    design, unit = standard_design(x)
    plain = overlapping_logit(y, design)
    y, groups = y[plain.rows], np.unique(groups[plain.rows], return_inverse=True)[1]
    if not (group_means(y[:, None], groups) % 1).any():
        raise NotEstimable(_NO_VARIATION)
    likelihood = partial(_marginal_likelihood, y, plain.design, groups)
    found = maximise(lambda point: likelihood(point)[:3], np.r_[plain.coefficients, 1.0], slack=1e-6)
    if found is None:
        raise NotEstimable("no convergence: too few groups hold both cases and controls, so use clusters instead")
    *_, information, by_sample = likelihood(found[0])
    covariance = np.linalg.inv(information)[-2]
    variance = covariance[-2]
    if not 0 < variance < 1e6:
        raise NotEstimable("complete separation: the score predicts the trait perfectly within groups")
    extras = {"group_sd": float(abs(found[0][-1]))}
    estimate = Estimate(float(found[0][-2]), float(variance**0.5), extras=extras, notes=plain.notes)
    safer = [plain.sandwich(one).from_influence(estimate, by_sample @ covariance) for one in clusterings]
    return estimate.unless_wider(max(safer, key=lambda one: one.reach, default=estimate)).times(unit)


def _marginal_likelihood(
    y: Floats, design: Floats, groups: Ints, point: Floats
) -> tuple[float, Floats, Floats, Floats]:
    """The log likelihood, its gradient, the information, and each sample's part of the gradient.

    ``point`` is the coefficients and then the SD, which acts as the coefficient of a standard normal z.
    """
    eta, sd = design @ point[:-1], point[-1]
    if abs(sd) > _LARGEST_SD:
        return -np.inf, point, point, point
    mode, width = _conditional_modes(y, eta, sd, groups)
    z = mode[:, None] + width[:, None] * _NODES
    z_rows = z[groups]
    logits = eta[:, None] + sd * z_rows
    joint = group_sums(y[:, None] * logits - np.logaddexp(0, logits), groups)
    joint += (_NODES**2 - z**2) / 2 + np.log(_NODE_WEIGHTS * width[:, None])
    marginal = special.logsumexp(joint, axis=1, keepdims=True)
    posterior, fitted = np.exp(joint - marginal), special.expit(logits)
    residuals = y[:, None] - fitted
    scores = np.stack([group_sums(residuals * term, groups) for term in (*design.T[:, :, None], z_rows)], axis=-1)
    expected = np.einsum("gn,gnt->gt", posterior, scores)
    # Louis's identity: the information if z were known, less the posterior variance of the score.
    weights = posterior[groups] * fitted * (1 - fitted)
    cross = (design.T @ (weights * z_rows).sum(axis=1))[:, None]
    known = np.block([[design.T * weights.sum(axis=1) @ design, cross], [cross.T, (weights * z_rows**2).sum()]])
    deviations = ((scores - expected[:, None]) * np.sqrt(posterior)[..., None]).reshape(-1, len(point))
    likely = posterior[groups] * residuals
    by_sample = np.column_stack([design * likely.sum(axis=1)[:, None], (likely * z_rows).sum(axis=1)])
    return float(marginal.sum()), expected.sum(axis=0), known - deviations.T @ deviations, by_sample


def _conditional_modes(y: Floats, eta: Floats, sd: float, groups: Ints) -> tuple[Floats, Floats]:
    """Each group's most likely z, and the width of its peak. Bisection cannot overshoot as Newton's method can."""
    reach = abs(sd) * np.bincount(groups) / 2
    mode = np.zeros(len(reach))
    while True:
        fitted = special.expit(eta + sd * mode[groups])
        if reach.max() < 1e-8:
            return mode, (1 + sd**2 * np.bincount(groups, fitted * (1 - fitted))) ** -0.5
        mode += reach * np.sign(sd * np.bincount(groups, y - fitted) - mode)
        reach = reach / 2
