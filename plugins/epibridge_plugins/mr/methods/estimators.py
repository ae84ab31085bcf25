"""Causal estimates from instruments that may be correlated (Ying et al. 2024).

``x`` and ``sx`` are the SNPs' effects on the exposure with their SEs, ``y`` and ``sy`` those on the outcome, and
``ld`` the signed correlations of the effect alleles, or None for independent SNPs. ``panel_size`` is the number of
people behind ``ld``, or None if it is exact. Under ``preset="paper"`` the numbers are those of the R package
MendelianRandomization 0.10.0, which takes ``x`` and ``ld`` as exact.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from epibridge import InputError
from epibridge.plugin import Bools, Floats, Preset, by_preset, kernel
from epibridge_plugins.mr.methods.basics import Z_95, Estimates, correlations, effects, log10_p, p_value
from epibridge_plugins.mr.methods.gls import Fit, least_squares, whiten
from epibridge_plugins.mr.options import SIGNIFICANCE

_MOST_SNPS_FOR_FIXED_EFFECT = 3
_LEAST_MARGIN = 0.005
IVW = ("ivw_b", "ivw_se", "ivw_p", "ivw_q", "ivw_q_p")
EGGER = ("egger_b", "egger_se", "egger_p", "egger_int", "egger_int_se", "egger_int_p", "egger_q", "egger_q_p")


def estimate(
    x: ArrayLike,
    sx: ArrayLike,
    y: ArrayLike,
    sy: ArrayLike,
    ld: ArrayLike | None = None,
    *,
    panel_size: int | None = None,
    least_z: float = 0,
    preset: Preset = "default",
    intercept_p: float | None = None,
    second_order: bool = False,
    old_egger_se: bool = False,
) -> Estimates:
    """The Wald ratio, gIVW and gEgger, and the one of them to report, in outcome units per exposure unit.

    Arrays have shape (k,), or (n, k) for n exposures with k instruments each; ``ld`` is (k, k) or (n, k, k).
    Returns scalars, or arrays (n,): ``method``, ``b``, ``se``, ``lower``, ``upper``, ``p``, ``log10_p``, ``fstat``,
    and the ``ivw_*`` and ``egger_*`` figures, NaN where k is too small. The method is wald for one instrument,
    egger if the Egger intercept has p < ``intercept_p`` (0; paper: 0.05), else ivw; it is empty if ``ld`` is not
    positive definite.

    The weights allow for the error of ``x`` at a first estimate of the effect, which is larger if the SNPs were chosen
    for an |x / sx| above ``least_z``; Cochran's Q is conditional on that choice. The paper's weights do not allow for
    it; ``second_order`` adds the plain error to its Wald SE.
    ``old_egger_se`` scales the Egger SEs as versions 0.2.2 to 0.6.0 of the R package did for correlated instruments.
    """
    arrays = effects(x=x, sx=sx, y=y, sy=sy)
    x, sx, y, sy = (np.atleast_2d(array) for array in arrays)
    count, k = x.shape
    matrices = None if ld is None else correlations(ld, count, k)
    intercept_p = by_preset(preset, intercept_p, default=0, paper=SIGNIFICANCE)
    stated_sy = sy
    if preset != "paper" or (second_order and k == 1):
        first = _whitened(np.stack([x, y], axis=1) / sy[:, None], matrices)
        effect = np.nan_to_num(least_squares(first[:, :1], first[:, 1]).b)
        sy = np.hypot(sy, effect * error_when_chosen(x, sx, 0 if preset == "paper" else least_z))
    widening = _panel_widening(None if preset == "paper" else panel_size, k)
    # Turning each SNP to a positive x, and its LD with it, is the same as using sign(x) for the intercept.
    white = _whitened(np.stack([np.sign(x) / sy, x / sy, y / sy, x / sx], axis=1), matrices)
    found: Estimates = {name: np.full(count, np.nan) for name in IVW + EGGER}
    if k == 1:
        divisor = np.where(x == 0, np.nan, x)
        b, se = (y / divisor)[:, 0], (sy / np.abs(divisor))[:, 0]
        method = np.full(count, "wald")
    else:
        fit = _fit(white[:, 1:2], white[:, 2], widening)
        b, se = fit.b[:, 0], _ivw_se(fit, k)[:, 0]
        fair = white if preset == "paper" else _given_choice(x, sx, y, stated_sy, matrices, fit.b, least_z)
        spread = _fit(fair[:, 1:2], fair[:, 2], widening)
        found.update(zip(IVW, (b, se, p_value(b / se), spread.q, spread.q_p), strict=True))
        if k >= 3:
            found |= _egger(*(_fit(part[:, :2], part[:, 2], widening) for part in (white, fair)), old_se=old_egger_se)
        for row in np.flatnonzero((x == 0).any(axis=1) & (x != 0).any(axis=1)):
            # A SNP without effect has no orientation, so Egger regression leaves it out.
            used = x[row] != 0
            part = None if matrices is None else matrices[row][np.ix_(used, used)]
            rest = x[row, used], sx[row, used], y[row, used], stated_sy[row, used], part
            alone = estimate(*rest, panel_size=panel_size, least_z=least_z, preset=preset, old_egger_se=old_egger_se)
            for name in EGGER:
                found[name][row] = alone[name]
        pleiotropic = found["egger_int_p"] < intercept_p
        b, se = np.where(pleiotropic, found["egger_b"], b), np.where(pleiotropic, found["egger_se"], se)
        method = np.where(pleiotropic, "egger", "ivw")
    found = {
        "method": np.where(np.isnan(b), "", method),
        "b": b,
        "se": se,
        "lower": b - Z_95 * se,
        "upper": b + Z_95 * se,
        "p": p_value(b / se),
        "log10_p": log10_p(b / se),
        "fstat": np.mean(white[:, 3] ** 2, axis=1),
    } | found
    return found if arrays[0].ndim == 2 else {name: values[0] for name, values in found.items()}


def error_when_chosen(x: Floats, sx: Floats, least_z: float) -> Floats:
    """``sx`` with the winner's curse added: how far each ``x``, chosen for |z| > ``least_z``, exceeds its true value.

    That value is the conditional maximum-likelihood one (Ghosh, Zou and Wright 2008, Am J Hum Genet 82:1064): the
    one whose z-scores, when they pass the threshold, have this one as their mean.
    """
    if not least_z:
        return sx
    true = np.linspace(0, least_z + 9, 1000)
    above, below = true - least_z, -true - least_z
    excess = (np.exp(-(above**2) / 2) - np.exp(-(below**2) / 2)) / np.sqrt(2 * np.pi)
    excess /= np.maximum(ndtr(above) + ndtr(below), np.finfo(float).tiny)
    return np.asarray(np.hypot(sx, sx * np.interp(np.abs(x / sx), true + excess, excess, right=0)))


def _given_choice(x: Floats, sx: Floats, y: Floats, sy: Floats, ld: Floats | None, b: Floats, least_z: float) -> Floats:
    """Whitened columns (n, 3, k) of intercept, exposure and residual, free of the errors and the choice of ``x``.

    If the effect is ``b`` (n, 1), the residual y − bx is independent of the estimate of the true x from both studies,
    which as a regressor gives the exact weights of Bowden et al. (2019, Int J Epidemiol 48:728). Given that estimate,
    a SNP passed the threshold only if its residual lay to one side of a bound. So the residual is a truncated normal
    (Lee et al. 2016, Ann Stat 44:907), and its quantile turns it into a whole one.
    """
    # The weakest SNPs are whitened last, so that their bounds do not bear on the others' residuals.
    rows, order = np.arange(len(x))[:, None], np.argsort(-np.abs(x / sx), axis=1, kind="stable")
    x, sx, y, sy = (values[rows, order] for values in (x, sx, y, sy))
    ld = None if ld is None else ld[rows[:, None], order[:, :, None], order[:, None, :]]
    se = np.hypot(sy, b * sx)
    residual, pull = (y - b * x) / se, -b * sx / se
    white = _whitened(np.stack([np.sign(x) / se, (x - sx * pull * residual) / se, residual], axis=1), ld)
    if least_z:
        unshared = 1 if ld is None else np.einsum("nii->ni", whiten(ld, ld))
        side = np.where(pull * x < 0, -1, 1)
        # The FDR rule, or rounding, can put a SNP on the threshold itself, where its quantile would be 0.
        margin = np.maximum(np.abs(x / sx) - least_z, _LEAST_MARGIN)
        with np.errstate(divide="ignore", invalid="ignore"):
            luck = side * white[:, 2]
            whole = -side * ndtri_exp(log_ndtr(-luck) - log_ndtr(margin / np.abs(pull * unshared) - luck))
        white[:, 2] = np.where(np.isfinite(whole), whole, white[:, 2])
    return white


def multivariable_ivw(
    x: ArrayLike,
    y: ArrayLike,
    sy: ArrayLike,
    ld: ArrayLike | None = None,
    *,
    sx: ArrayLike | None = None,
    panel_size: int | None = None,
) -> Estimates:
    """The direct effects of m exposures, from ``x`` (k, m), ``y`` and ``sy`` (k,) and ``ld`` (k, k), with k > m.

    Returns ``b``, ``se`` and ``p`` of shape (m,), and the scalars ``q`` and ``q_p``; all NaN if ``ld`` is not
    positive definite or the exposures are collinear. With ``sx`` (k, m), from separate samples, the errors of ``x``
    neither narrow the SEs nor dilute the effects (Sanderson et al. 2021, Stat Med 40:5434), and ``conditional_f`` (m,)
    is the instruments' strength for each exposure given the others.
    """
    (x,), (y, sy) = effects(x=x), effects(y=y, sy=sy)
    if x.ndim != 2 or y.shape != x.shape[:1] or x.shape[0] <= x.shape[1]:
        raise InputError("x needs a row per SNP and a column per exposure, with more SNPs than exposures.")
    (k, m), errors = x.shape, np.zeros(x.shape) if sx is None else effects(x=x, sx=sx)[1]
    matrices = None if ld is None else correlations(ld, 1, k)

    def regress(columns: Bools, response: Floats, se: Floats, steps: int) -> Fit:
        """Steps towards the least Q, each with the regressors of `_given_choice` at the last estimate."""
        b, given, variances = np.zeros(columns.sum()), x[:, columns], errors[:, columns] ** 2
        for _ in range(steps):
            variance, residual = se**2 + variances @ b**2, response - given @ b
            vectors = np.vstack([given.T + (variances * b).T * residual / variance, residual])
            white = _whitened(vectors[None] / np.sqrt(variance), matrices)
            step = _fit(white[:, :-1], white[:, -1], _panel_widening(panel_size, k))
            fit = replace(step, b=b + step.b)
            b = np.nan_to_num(fit.b[0])
        return fit

    fit = regress(np.ones(m, bool), y, sy, 1 if sx is None else 4)
    b, se = fit.b[0], _ivw_se(fit, k)[0]
    found = {"b": b, "se": se, "p": p_value(b / se), "q": fit.q[0], "q_p": fit.q_p[0]}
    if sx is not None:
        unexplained = [regress(np.arange(m) != j, x[:, j], errors[:, j], 2).q[0] for j in range(m)]
        found["conditional_f"] = np.array(unexplained) / (k - m + 1)
    return found


def steiger(zx: ArrayLike, nx: ArrayLike, zy: ArrayLike, ny: ArrayLike, ld: ArrayLike | None = None) -> Estimates:
    """Steiger's test of direction: ``r2_exposure``, ``r2_outcome`` and ``steiger_p``.

    z-scores have shape (k,) or (n, k); sample sizes have that shape or are scalars. For a disease, ``ny`` comes from
    `liability_sample_size`. The direction is right when ``r2_exposure`` is the larger. Without ``ld`` the SNPs' r² are
    summed, as in TwoSampleMR, and the p is NaN if a sum passes 1.
    """
    zx, nx, zy, ny = np.broadcast_arrays(*(np.array(values, dtype=float, ndmin=1) for values in (zx, nx, zy, ny)))
    with np.errstate(invalid="ignore", divide="ignore"):
        r = np.stack([trait_correlation(zx, nx), trait_correlation(zy, ny)], axis=-2)
        if ld is not None:
            stack = r.reshape(-1, *r.shape[-2:])
            r = _whitened(stack, correlations(ld, len(stack), r.shape[-1])).reshape(r.shape)
        r2x, r2y = np.moveaxis((r**2).sum(axis=-1), -1, 0)
        spread = np.sqrt(1 / (nx.mean(axis=-1) - 3) + 1 / (ny.mean(axis=-1) - 3))
        if ld is None:
            rx, ry = np.arctanh(np.sqrt(r2x)), np.arctanh(np.sqrt(r2y))
        else:
            # Noise adds 1 / n to each SNP's r². Fisher's transformation would suit only LD from the study itself.
            rx, ry = (np.sqrt(np.maximum(r2 - (1 / n).sum(axis=-1), 0)) for r2, n in ((r2x, nx), (r2y, ny)))
        z = (rx - ry) / spread
    return {"r2_exposure": r2x, "r2_outcome": r2y, "steiger_p": p_value(z)}


def trait_correlation(z: Floats, n: Floats) -> Floats:
    """The correlation of a SNP with a trait, from its z-score among ``n`` people."""
    return np.asarray(z / np.sqrt(z**2 + n - 2))


def liability_sample_size(information: ArrayLike, prevalence: float) -> Floats:
    """The size of a study of the liability itself that would give the z-scores of a case-control study.

    ``information`` is cases × controls / (cases + controls), and ``prevalence`` the population's share of cases.
    """
    density = np.exp(-(ndtri(prevalence) ** 2) / 2) / np.sqrt(2 * np.pi)
    return np.asarray(np.asarray(information, float) * (density / (prevalence * (1 - prevalence))) ** 2)


def mediated_proportion(total: float, direct: float) -> float:
    """The share of a total effect that is not direct. It is not clipped to 0–1."""
    return 1 - direct / total if total else np.nan


def _whitened(vectors: Floats, ld: Floats | None) -> Floats:
    return vectors if ld is None else whiten(ld, np.ascontiguousarray(vectors))


def _panel_widening(panel_size: int | None, k: int) -> float:
    """The inverse of an LD matrix of k SNPs from N people is too large by about (N − 1) / (N − k)."""
    if panel_size is None or k == 1:
        return 1
    return (panel_size - 1) / (panel_size - k) if panel_size > k else np.nan


def _fit(design: Floats, response: Floats, widening: float) -> Fit:
    """The panel's noise counts twice in a variance: it overstates the information, and makes the weights worse."""
    fit = least_squares(design, response)
    return replace(fit, fixed_se=fit.fixed_se * widening, q=fit.q / widening)


def _ivw_se(fit: Fit, k: int) -> Floats:
    return fit.fixed_se if k <= _MOST_SNPS_FOR_FIXED_EFFECT else fit.random_se


def _egger(fit: Fit, fair: Fit, *, old_se: bool) -> Estimates:
    """``fair`` is free of the errors and the choice of x. What they add to the intercept is no pleiotropy."""
    se, fair_se = (
        one.fixed_se * np.maximum(np.sqrt(one.sigma), 1 / one.sigma)[:, None] if old_se else one.random_se
        for one in (fit, fair)
    )
    se[:, 0] = np.hypot(fair_se, fit.b - fair.b)[:, 0]
    p = p_value(fit.b / se)
    figures = (fit.b[:, 1], se[:, 1], p[:, 1], fit.b[:, 0], se[:, 0], p[:, 0], fit.q, fit.q_p)
    return dict(zip(EGGER, figures, strict=True))


def weighted_median(
    x: ArrayLike,
    sx: ArrayLike,
    y: ArrayLike,
    sy: ArrayLike,
    ld: ArrayLike | None = None,
    *,
    draws: int = 1000,
    seed: int = 0,
) -> Estimates:
    """``median_b``, ``median_se`` and ``median_p`` for arrays of shape (k,) or (n, k); NaN for k < 3.

    The SE is the SD over ``draws`` normal redraws of x and y, which are correlated as ``ld`` says. Every exposure
    gets the same random numbers, so its result does not depend on which others are in the stack.
    """
    arrays = effects(x=x, sx=sx, y=y, sy=sy)
    x, sx, y, sy = (np.array(array, ndmin=2, order="C") for array in arrays)
    count, k = x.shape
    b = se = np.full(count, np.nan)
    if k >= 3:
        weights = (x / sy) ** 2
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        # With every x positive, the redraws do not depend on which allele a file calls the effect allele.
        roots = np.zeros((count, 0, 0))
        if ld is not None:
            signs = np.where(x < 0, -1.0, 1.0)
            turned = correlations(ld, count, k) * signs[:, :, None] * signs[:, None, :]
            # The Cholesky factors, with NaN for a singular matrix.
            roots = whiten(turned, turned)
        data = (np.abs(x), y * np.sign(x), weights, sx, sy, roots)
        b = _medians((*data[:-1], np.zeros((count, 0, 0))), np.zeros((2, k, 1)))[:, 0]
        if draws > 1:
            noise = np.random.default_rng(seed).standard_normal((2, k, draws), dtype=np.float32)
            # Single precision is twice as fast, and far finer than the Monte Carlo error.
            parts = zip(*(np.array_split(values.astype(np.float32), 1 + count // 256) for values in data), strict=True)
            se = np.concatenate([_medians(part, noise).std(axis=1, ddof=1, dtype=float) for part in parts])
    found = {"median_b": b, "median_se": se, "median_p": p_value(b / se)}
    return found if arrays[0].ndim == 2 else {name: values[0] for name, values in found.items()}


@kernel(error_model="numpy")
def _medians(data: tuple[NDArray[Any], ...], noise: NDArray[Any]) -> NDArray[Any]:
    """The median (n, draws) for each draw of ``noise`` (2, k, draws), in the precision of the arguments.

    Summing the weight below each ratio vectorises over the draws; sorting would not.
    """
    x, y, weights, sx, sy, roots = data
    count, k = x.shape
    draws = noise.shape[2]
    medians = np.empty((count, draws), x.dtype)
    ratios, place = np.empty((k, draws), x.dtype), np.empty(draws, x.dtype)
    low, low_place = np.empty(draws, x.dtype), np.empty(draws, x.dtype)
    high, high_place = np.empty(draws, x.dtype), np.empty(draws, x.dtype)
    zero, half, far = x.dtype.type(0), x.dtype.type(0.5), x.dtype.type(np.inf)
    errors = noise.copy()
    for row in range(count):
        for snp in range(roots.shape[1]):
            for trait in range(2):
                errors[trait, snp] = 0
                for source in range(snp + 1):
                    share = roots[row, snp, source]
                    for d in range(draws):
                        errors[trait, snp, d] += share * noise[trait, source, d]
        used = np.flatnonzero(weights[row] > 0)
        for j in used:
            effect, effect_se, outcome, outcome_se = x[row, j], sx[row, j], y[row, j], sy[row, j]
            for d in range(draws):
                ratios[j, d] = (outcome + outcome_se * errors[1, j, d]) / (effect + effect_se * errors[0, j, d])
        low[:], low_place[:], high[:], high_place[:] = -far, -far, far, far
        for j in used:
            place[:] = weights[row, j] * half
            for i in used:
                weight = weights[row, i]
                if i < j:
                    for d in range(draws):
                        place[d] += weight if ratios[i, d] <= ratios[j, d] else zero
                elif i > j:
                    for d in range(draws):
                        place[d] += weight if ratios[i, d] < ratios[j, d] else zero
            for d in range(draws):
                ratio, at = ratios[j, d], place[d]
                low[d] = max(low[d], ratio if at <= half else -far)
                low_place[d] = max(low_place[d], at if at <= half else -far)
                high[d] = min(high[d], ratio if at >= half else far)
                high_place[d] = min(high_place[d], at if at >= half else far)
        for d in range(draws):
            width = max(high_place[d] - low_place[d], 1e-30)
            medians[row, d] = low[d] + (high[d] - low[d]) * (half - low_place[d]) / width
        if len(used) < 3 or np.isnan(roots[row]).any():
            medians[row] = np.nan
    return medians
