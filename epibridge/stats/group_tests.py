"""Comparisons of two groups, or of paired values, with the conventions of R 4.5's ``t.test`` and ``wilcox.test``."""

import numpy as np
from scipy import special

from epibridge.arrays import Floats
from epibridge.stats.estimates import Estimate, NotEstimable

# Below this many values, and without ties, rank tests use their exact distribution.
_EXACT_BELOW = 50


def welch(group: Floats, reference: Floats) -> Estimate:
    """The difference in means, ``group`` minus ``reference``, without assuming equal variances."""
    sizes = np.array([len(group), len(reference)])
    if sizes.min() < 2:
        raise NotEstimable("too few samples: each group needs at least two")
    if not (np.ptp(group) or np.ptp(reference)):
        raise NotEstimable("constant score: it does not vary within either group")
    variances = np.array([group.var(ddof=1), reference.var(ddof=1)]) / sizes
    df = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return Estimate(float(group.mean() - reference.mean()), float(variances.sum() ** 0.5), float(df))


def rank_sum(group: Floats, reference: Floats) -> Estimate:
    """Wilcoxon's rank-sum (Mann-Whitney) test. The estimate is the difference in medians."""
    from scipy.stats import mannwhitneyu

    tied = len(np.unique(np.concatenate([group, reference]))) < len(group) + len(reference)
    method = "asymptotic" if tied or max(len(group), len(reference)) >= _EXACT_BELOW else "exact"
    less, greater = (mannwhitneyu(group, reference, alternative=side, method=method) for side in ("less", "greater"))
    return Estimate(float(np.median(group) - np.median(reference)), tails=(less.pvalue, greater.pvalue))


def sign_test(differences: Floats) -> Estimate:
    """The exact sign test of paired ``differences``, leaving out zeros. The estimate is their median."""
    changed = _changed(differences)
    rises, pairs = int((changed > 0).sum()), len(changed)
    tails = special.bdtr(rises, pairs, 0.5), special.bdtr(pairs - rises, pairs, 0.5)
    return Estimate(float(np.median(differences)), tails=tails)


def signed_rank(differences: Floats) -> Estimate:
    """Wilcoxon's signed-rank test of paired ``differences``, leaving out zeros. The estimate is their median."""
    from scipy.stats import wilcoxon

    changed = _changed(differences)
    exact = len(np.unique(np.abs(changed))) == len(differences) < _EXACT_BELOW
    less, greater = (
        wilcoxon(changed, alternative=side, correction=True, method="exact" if exact else "approx").pvalue
        for side in ("less", "greater")
    )
    return Estimate(float(np.median(differences)), tails=(less, greater))


def weighted_paired_t(differences: Floats, weights: Floats) -> Estimate:
    """The weighted mean of paired ``differences`` with its t test, as R's ``lm(d ~ 1, weights = w)``."""
    if len(differences) < 2:
        raise NotEstimable("too few pairs: the test needs at least two")
    if not np.ptp(differences):
        raise NotEstimable("constant difference: it is the same in every pair")
    mean, df = float(np.average(differences, weights=weights)), len(differences) - 1
    return Estimate(mean, float(np.average((differences - mean) ** 2, weights=weights) / df) ** 0.5, df)


def _changed(differences: Floats) -> Floats:
    if not differences.any():
        raise NotEstimable("no differences: the score is the same in both members of every pair")
    return np.asarray(differences[differences != 0])
