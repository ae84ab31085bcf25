"""Comparisons of two groups, or of paired values, with the conventions of R 4.5's ``t.test`` and ``wilcox.test``."""

from functools import lru_cache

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
    ranks, tied = _ranks(np.concatenate([group, reference]))
    total = ranks[: len(group)].sum()
    if tied or max(len(group), len(reference)) >= _EXACT_BELOW:
        variance = len(group) * len(reference) * ranks.var() / (len(ranks) - 1)
        tails = _normal_tails(total - len(group) * ranks.mean(), variance)
    else:
        tails = _exact_tails(total, _subset_sums(len(ranks))[len(group)])
    return Estimate(float(np.median(group) - np.median(reference)), tails=tails)


def sign_test(differences: Floats) -> Estimate:
    """The exact sign test of paired ``differences``, leaving out zeros. The estimate is their median."""
    changed = _changed(differences)
    rises, pairs = int((changed > 0).sum()), len(changed)
    tails = special.bdtr(rises, pairs, 0.5), special.bdtr(pairs - rises, pairs, 0.5)
    return Estimate(float(np.median(differences)), tails=tails)


def signed_rank(differences: Floats) -> Estimate:
    """Wilcoxon's signed-rank test of paired ``differences``, leaving out zeros. The estimate is their median."""
    changed = _changed(differences)
    ranks, tied = _ranks(np.abs(changed))
    total = ranks[changed > 0].sum()
    if tied or not len(changed) == len(differences) < _EXACT_BELOW:
        tails = _normal_tails(total - ranks.sum() / 2, float(ranks @ ranks) / 4)
    else:
        tails = _exact_tails(total, _subset_sums(len(ranks)).sum(axis=0))
    return Estimate(float(np.median(differences)), tails=tails)


def weighted_paired_t(differences: Floats, weights: Floats) -> Estimate:
    """The weighted mean of paired ``differences`` with its t test, as R's ``lm(d ~ 1, weights = w)``."""
    if len(differences) < 2:
        raise NotEstimable("too few pairs: the test needs at least two")
    if not np.ptp(differences):
        raise NotEstimable("constant difference: it is the same in every pair")
    mean, df = float(np.average(differences, weights=weights)), len(differences) - 1
    return Estimate(mean, float(np.average((differences - mean) ** 2, weights=weights) / df) ** 0.5, df)


def _ranks(values: Floats) -> tuple[Floats, bool]:
    """Ranks from 1, which equal values share, and whether any do."""
    _, which, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - (ties - 1) / 2)[which], len(ties) < len(values)


@lru_cache(maxsize=4)
def _subset_sums(ranks: int) -> Floats:
    """At [k, s], in how many ways k of the ranks from 1 to ``ranks`` add up to s."""
    ways = np.zeros((_EXACT_BELOW, ranks * (ranks + 1) // 2 + 1))
    ways[0, 0] = 1
    for rank in range(1, ranks + 1):
        ways[1:, rank:] = ways[1:, rank:] + ways[:-1, :-rank]
    return ways


def _exact_tails(total: float, ways: Floats) -> tuple[float, float]:
    return ways[: int(total) + 1].sum() / ways.sum(), ways[int(total) :].sum() / ways.sum()


def _normal_tails(excess: float, variance: float) -> tuple[float, float]:
    """With a continuity correction. If every value is the same, both are 1."""
    if not variance:
        return 1, 1
    return special.ndtr((0.5 + excess) / variance**0.5), special.ndtr((0.5 - excess) / variance**0.5)


def _changed(differences: Floats) -> Floats:
    if not differences.any():
        raise NotEstimable("no differences: the score is the same in both members of every pair")
    return np.asarray(differences[differences != 0])
