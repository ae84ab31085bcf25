"""Causal estimates from instruments that may be correlated (Ying et al. 2024).

``x`` and ``sx`` are the SNPs' effects on the exposure with their SEs, ``y`` and ``sy`` those on the outcome, and
``ld`` the signed correlations of the effect alleles, or None for independent SNPs. The numbers are those of the R
package MendelianRandomization 0.10.0.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from epibridge.arrays import Floats
from epibridge.errors import InputError
from epibridge_plugins.mr.methods.arguments import correlations, effects
from epibridge_plugins.mr.methods.gls import Fit, least_squares, whiten
from epibridge_plugins.mr.methods.normal import Z_95, log10_p, p_value

Estimates = dict[str, NDArray[Any]]

_MOST_SNPS_FOR_FIXED_EFFECT = 3
IVW = ("ivw_b", "ivw_se", "ivw_p", "ivw_q", "ivw_q_p")
EGGER = ("egger_b", "egger_se", "egger_p", "egger_int", "egger_int_se", "egger_int_p", "egger_q", "egger_q_p")


def estimate(
    x: ArrayLike,
    sx: ArrayLike,
    y: ArrayLike,
    sy: ArrayLike,
    ld: ArrayLike | None = None,
    *,
    intercept_p: float = 0.05,
    second_order: bool = False,
    old_egger_se: bool = False,
) -> Estimates:
    """The Wald ratio, gIVW and gEgger, and the one of them to report, in outcome units per exposure unit.

    Arrays have shape (k,), or (n, k) for n exposures with k instruments each; ``ld`` is (k, k) or (n, k, k).
    Returns scalars, or arrays (n,): ``method``, ``b``, ``se``, ``lower``, ``upper``, ``p``, ``log10_p``, ``fstat``,
    and the ``ivw_*`` and ``egger_*`` figures, NaN where k is too small. The method is wald for one instrument,
    egger if the Egger intercept has p < ``intercept_p``, else ivw; it is empty if ``ld`` is not positive definite.

    ``second_order`` adds the exposure's error to the Wald SE. ``old_egger_se`` scales the Egger SEs as versions
    0.2.2 to 0.6.0 of the R package did for correlated instruments.
    """
    arrays = effects(x=x, sx=sx, y=y, sy=sy)
    x, sx, y, sy = (np.atleast_2d(array) for array in arrays)
    count, k = x.shape
    matrices = None if ld is None else correlations(ld, count, k)
    # Turning each SNP to a positive x, and its LD with it, is the same as using sign(x) for the intercept.
    white = _whitened(np.stack([np.sign(x) / sy, x / sy, y / sy, x / sx], axis=1), matrices)
    found: Estimates = {name: np.full(count, np.nan) for name in IVW + EGGER}
    if k == 1:
        divisor = np.where(x == 0, np.nan, x)
        b, se = (y / divisor)[:, 0], (np.hypot(sy, second_order * y * sx / divisor) / np.abs(divisor))[:, 0]
        method = np.full(count, "wald")
    else:
        fit = least_squares(white[:, 1:2], white[:, 2])
        b, se = fit.b[:, 0], _ivw_se(fit, k)[:, 0]
        found.update(zip(IVW, (b, se, p_value(b / se), fit.q, fit.q_p), strict=True))
        if k >= 3:
            found |= _egger(least_squares(white[:, :2], white[:, 2]), old_egger_se)
        for row in np.flatnonzero((x == 0).any(axis=1) & (x != 0).any(axis=1)):
            # A SNP without effect has no orientation, so Egger regression leaves it out.
            used = x[row] != 0
            part = None if matrices is None else matrices[row][np.ix_(used, used)]
            alone = estimate(x[row, used], sx[row, used], y[row, used], sy[row, used], part, old_egger_se=old_egger_se)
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


def multivariable_ivw(x: ArrayLike, y: ArrayLike, sy: ArrayLike, ld: ArrayLike | None = None) -> Estimates:
    """The direct effects of m exposures, from ``x`` (k, m), ``y`` and ``sy`` (k,) and ``ld`` (k, k), with k > m.

    Returns ``b``, ``se`` and ``p`` of shape (m,), and the scalars ``q`` and ``q_p``; all NaN if ``ld`` is not
    positive definite or the exposures are collinear.
    """
    (x,), (y, sy) = effects(x=x), effects(y=y, sy=sy)
    if x.ndim != 2 or y.shape != x.shape[:1] or x.shape[0] <= x.shape[1]:
        raise InputError("x needs a row per SNP and a column per exposure, with more SNPs than exposures.")
    k = len(y)
    white = _whitened((np.vstack([x.T, y]) / sy)[None], None if ld is None else correlations(ld, 1, k))
    fit = least_squares(white[:, :-1], white[:, -1])
    b, se = fit.b[0], _ivw_se(fit, k)[0]
    return {"b": b, "se": se, "p": p_value(b / se), "q": fit.q[0], "q_p": fit.q_p[0]}


def steiger(zx: ArrayLike, nx: ArrayLike, zy: ArrayLike, ny: ArrayLike) -> Estimates:
    """Steiger's test of direction: ``r2_exposure``, ``r2_outcome`` and ``steiger_p``, as from TwoSampleMR.

    z-scores have shape (k,) or (n, k); sample sizes have that shape or are scalars. The direction is right when
    ``r2_exposure`` is the larger. LD is ignored, so a sum can pass 1; the p is then NaN.
    """
    zx, nx, zy, ny = np.broadcast_arrays(*(np.array(values, dtype=float, ndmin=1) for values in (zx, nx, zy, ny)))
    with np.errstate(invalid="ignore", divide="ignore"):
        r2x, r2y = ((z**2 / (z**2 + n - 2)).sum(axis=-1) for z, n in ((zx, nx), (zy, ny)))
        spread = np.sqrt(1 / (nx.mean(axis=-1) - 3) + 1 / (ny.mean(axis=-1) - 3))
        z = (np.arctanh(np.sqrt(r2x)) - np.arctanh(np.sqrt(r2y))) / spread
    return {"r2_exposure": r2x, "r2_outcome": r2y, "steiger_p": p_value(z)}


def mediated_proportion(total: float, direct: float) -> float:
    """The share of a total effect that is not direct. It is not clipped to 0–1."""
    return 1 - direct / total if total else np.nan


def _whitened(vectors: Floats, ld: Floats | None) -> Floats:
    return vectors if ld is None else whiten(ld, np.ascontiguousarray(vectors))


def _ivw_se(fit: Fit, k: int) -> Floats:
    return fit.fixed_se if k <= _MOST_SNPS_FOR_FIXED_EFFECT else fit.random_se


def _egger(fit: Fit, old_se: bool) -> Estimates:
    se = fit.fixed_se * np.maximum(np.sqrt(fit.sigma), 1 / fit.sigma)[:, None] if old_se else fit.random_se
    p = p_value(fit.b / se)
    figures = (fit.b[:, 1], se[:, 1], p[:, 1], fit.b[:, 0], se[:, 0], p[:, 0], fit.q, fit.q_p)
    return dict(zip(EGGER, figures, strict=True))
