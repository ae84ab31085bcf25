"""Tests of a set of sites against the rest of its background."""

from typing import Literal

import numpy as np
from scipy import stats

from epibridge.arrays import Bools, Floats
from epibridge.stats.group_tests import rank_sum

Test = Literal["fisher", "hypergeometric"]


def overlap_test(in_set: Bools, annotated: Bools, test: Test = "fisher") -> dict[str, float]:
    """How much more often the set is annotated than its background; both arrays have shape (background,).

    The odds ratio is the conditional maximum-likelihood one with its exact 95% interval, as in R's ``fisher.test``.
    """
    total, size, marked, both = len(in_set), int(in_set.sum()), int(annotated.sum()), int((in_set & annotated).sum())
    counts = {"n_set": size, "n_background": total, "n_annotated": marked, "overlap": both}
    if not (0 < size < total and 0 < marked < total):
        return dict(counts)
    table = [[both, size - both], [marked - both, total - size - marked + both]]
    expected, odds = size * marked / total, stats.contingency.odds_ratio(table)
    low, high = odds.confidence_interval()
    chance = stats.hypergeom(total, marked, size)
    more, fewer = float(chance.sf(both - 1)), float(chance.cdf(both))
    return counts | {
        "expected": expected,
        "fold": both / expected,
        "odds_ratio": odds.statistic,
        "odds_ratio_low": low,
        "odds_ratio_high": high,
        "p_enriched": more,
        "p_depleted": fewer,
        "p": float(stats.fisher_exact(table).pvalue) if test == "fisher" else min(1, 2 * min(more, fewer)),
    }


def numeric_test(in_set: Bools, values: Floats) -> dict[str, float]:
    """Wilcoxon's rank-sum test of the set's values against the rest. Sites with no value are left out."""
    known = ~np.isnan(values)
    inside, rest = values[known & in_set], values[known & ~in_set]
    counts = {"n_set": len(inside), "n_background": int(known.sum())}
    if not (len(inside) and len(rest) and np.ptp(values[known])):
        return dict(counts)
    estimate = rank_sum(inside, rest)
    wins = stats.rankdata(np.concatenate([inside, rest]))[: len(inside)].sum() - len(inside) * (len(inside) + 1) / 2
    return counts | {
        "median_set": float(np.median(inside)),
        "median_rest": float(np.median(rest)),
        "mean_set": float(inside.mean()),
        "mean_rest": float(rest.mean()),
        "auc": wins / (len(inside) * len(rest)),
        "p_enriched": estimate.p("greater"),
        "p_depleted": estimate.p("less"),
        "p": estimate.p(),
    }
