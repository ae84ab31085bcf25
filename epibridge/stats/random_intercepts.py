"""Linear and logistic regression with a normal random intercept for each group.

The arguments are those of `epibridge.stats.regression`. statsmodels' MixedLM is not used: its standard errors
are not nlme's and it loops over groups. statsmodels has no maximum-likelihood logistic mixed model.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import optimize, special

from epibridge.arrays import Floats, Ints
from epibridge.stats.estimates import Estimate, NotEstimable
from epibridge.stats.newton import maximise
from epibridge.stats.regression import group_means, group_sums, least_squares, overlapping_logit, standard_design

_LOG_RATIOS = np.arange(-24.0, 21)
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(41)
# Beyond this SD on the log-odds scale nearly every group is all cases or all controls, and quadrature fails.
_LARGEST_SD = 8
_NO_VARIATION = "no variation within groups: the outcome (almost) never differs within one, so use clusters instead"


def linear_mixed(y: Floats, x: Floats, groups: Ints) -> Estimate:
    """The REML fit, with the degrees of freedom of nlme's ``lme``. ``extras`` has the intercepts' ``group_sd``."""
    design, unit = standard_design(x)
    data = np.column_stack([design, (y - y.mean()) / y.std()])
    least_squares(data[:, -1], design)
    sizes, means = np.bincount(groups), group_means(data, groups)
    within = data - means[groups]
    varies = np.abs(within).max(axis=0) > 1e-9
    if not varies[-1]:
        raise NotEstimable(_NO_VARIATION)
    inner = varies[:-1]
    df = len(y) - len(sizes) - inner.sum() if inner[-1] else len(sizes) - (~inner).sum()
    if df < 1:
        raise NotEstimable("too few groups or repeats: the random intercepts leave no degrees of freedom")
    squares = within.T @ within

    def deviance(log_ratio: float) -> float:
        inflation = 1 + np.exp(log_ratio) * sizes
        logs = np.log(np.abs(np.linalg.cholesky(squares + means.T * (sizes / inflation) @ means).diagonal()))
        return float(np.log(inflation).sum() + 2 * logs[:-1].sum() + 2 * (len(y) - design.shape[1]) * logs[-1])

    # The deviance can have two minima, so a grid chooses between them.
    near = _LOG_RATIOS[np.argmin([deviance(log_ratio) for log_ratio in _LOG_RATIOS])]
    if near == _LOG_RATIOS[-1]:
        raise NotEstimable(_NO_VARIATION)
    ratio = np.exp(optimize.minimize_scalar(deviance, bounds=(near - 1, near + 1), options={"xatol": 1e-9}).x)
    whitened = within + (means / np.sqrt(1 + ratio * sizes)[:, None])[groups]
    fit = least_squares(whitened[:, -1] * y.std(), whitened[:, :-1])
    extras = {"group_sd": float(ratio * fit.scale) ** 0.5}
    return Estimate(float(fit.params[-1]), float(fit.bse[-1]), float(df), extras=extras).times(unit)


def logistic_mixed(y: Floats, x: Floats, groups: Ints) -> Estimate:
    """The within-group log odds ratio by adaptive Gauss-Hermite quadrature, as lme4's ``glmer`` with many nodes."""
    design, unit = standard_design(x)
    plain, rows, notes = overlapping_logit(y, design)
    y, groups = y[rows], np.unique(groups[rows], return_inverse=True)[1]
    if not (group_means(y[:, None], groups) % 1).any():
        raise NotEstimable(_NO_VARIATION)
    likelihood = partial(_marginal_likelihood, y, plain.model.exog, groups)
    found = maximise(likelihood, np.r_[plain.params, 1.0], slack=1e-6)
    if found is None:
        raise NotEstimable("no convergence: too few groups hold both cases and controls, so use clusters instead")
    variance = np.linalg.inv(likelihood(found[0])[2])[-2, -2]
    if not 0 < variance < 1e6:
        raise NotEstimable("complete separation: the score predicts the trait perfectly within groups")
    extras = {"group_sd": float(abs(found[0][-1]))}
    return Estimate(float(found[0][-2]), float(variance**0.5), extras=extras, notes=notes).times(unit)


def _marginal_likelihood(y: Floats, design: Floats, groups: Ints, point: Floats) -> tuple[float, Floats, Floats]:
    """``point`` is the coefficients and then the SD, which acts as the coefficient of a standard normal z."""
    eta, sd = design @ point[:-1], point[-1]
    if abs(sd) > _LARGEST_SD:
        return -np.inf, point, point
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
    return float(marginal.sum()), expected.sum(axis=0), known - deviations.T @ deviations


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
