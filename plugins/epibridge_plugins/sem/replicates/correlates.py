"""Which features of probes and of samples go with unreliable calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from epibridge.plugin import Bools, CellsLike, Floats, Ints, Matrix
from epibridge.stats.estimates import Estimate
from epibridge.stats.group_tests import rank_sum
from epibridge.stats.multiple_testing import bonferroni
from epibridge_plugins.sem.calling import DIRECTIONS
from epibridge_plugins.sem.features import Features, cell_features, is_number
from epibridge_plugins.sem.replicates.pairs import CONCORDANCE, Pairs, is_reliable

_COLUMNS = ["direction", "feature", "unit", "n", "measure", "association", "median_reliable", "median_unshared", "p"]
_FEWEST = 4
PERCENTILES = {"p5": 5, "p25": 25, "median": 50, "p75": 75, "p95": 95}


def subject_features(matrix: Matrix, pairs: Pairs, traits: Sequence[str], cells: CellsLike | None) -> dict[str, Floats]:
    """Age, sex, ``traits`` and cell fractions, as far as they are known, each of shape (subjects,)."""
    sheet = pairs.sheet
    stated = {"age": sheet.ages(), "female": sheet.females()} | {name: sheet.numbers(name) for name in traits}
    by_sample = stated | cell_features(matrix, cells)[0]
    return {name: pairs.by_subject(values) for name, values in by_sample.items() if values is not None}


def correlates(
    calls: pd.DataFrame, features: Features, by_subject: Mapping[str, Floats], *, clustered: bool
) -> pd.DataFrame:
    """A row per direction and feature. A positive association means more unshared calls.

    Features of samples are tested across subjects, against the share of a pair's calls that is unshared: a test
    across calls would count each subject hundreds of times. With ``clustered``, the tests across calls allow for
    the calls of one probe, and of one subject, being alike.
    """
    rows = []
    for hyper, direction in enumerate(DIRECTIONS):
        own = np.asarray((calls["hyper"] == hyper) & (calls["concordance"] != "unknown"))
        unshared = ~is_reliable(calls["concordance"])[own]
        groups = [pd.factorize(calls["probe"][own])[0], calls["place"].to_numpy()[own] // 2] if clustered else []
        for name, values in features.items():
            rows.append({"direction": direction, "feature": name} | _across_calls(values[own], unshared, groups))
        shares = pd.Series(unshared).groupby(calls["place"].to_numpy()[own] // 2).mean()
        for name, values in by_subject.items():
            found = _across_subjects(values[shares.index], shares.to_numpy())
            rows.append({"direction": direction, "feature": name} | found)
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.assign(p_bonferroni=bonferroni(table["p"]))


def feature_profiles(calls: pd.DataFrame, features: Features, by_subject: Mapping[str, Floats]) -> pd.DataFrame:
    """Each feature in the calls of each direction and concordance.

    A number has its `PERCENTILES` in one row, and a category a row for each ``level`` with its ``share``.
    """
    subjects, rows = calls["place"].to_numpy() // 2, list[dict[str, Any]]()
    for hyper, state in product(range(len(DIRECTIONS)), CONCORDANCE):
        own = np.flatnonzero((calls["hyper"] == hyper) & (calls["concordance"] == state))
        for name, values in {**features, **by_subject}.items():
            known = pd.Series(values[subjects[own] if name in by_subject else own]).dropna()
            labels = {"direction": DIRECTIONS[hyper], "concordance": state, "feature": name}
            if not is_number(values):
                shares = known[known != ""].value_counts(normalize=True)
                rows += [labels | {"level": level, "share": share} for level, share in shares.items()]
            elif len(known):
                rows.append(labels | dict(zip(PERCENTILES, np.percentile(known, [*PERCENTILES.values()]), strict=True)))
    return pd.DataFrame(rows, columns=["direction", "concordance", "feature", *PERCENTILES, "level", "share"])


def _across_calls(values: NDArray[Any], unshared: Bools, groups: list[Ints]) -> dict[str, Any]:
    from scipy import stats

    known = ~np.isnan(values) if is_number(values) else values != ""
    values, unshared, groups = values[known], unshared[known], [labels[known] for labels in groups]
    row = {"unit": "call", "n": len(values), "measure": "point-biserial r" if is_number(values) else "Cramér's V"}
    if not _testable(values, unshared):
        return row
    if not is_number(values):
        codes, levels = pd.factorize(values)
        test = stats.chi2_contingency(stats.contingency.crosstab(codes, unshared).count, correction=False)
        tested = range(len(levels) if len(levels) > 2 else 1)
        p = (
            bonferroni([_clustered_p(codes == level, unshared, groups) for level in tested]).min()
            if groups
            else test.pvalue
        )
        return row | {"association": np.sqrt(test.statistic / len(values)), "p": p}
    return row | {
        "association": np.corrcoef(values, unshared)[0, 1],
        "median_reliable": np.median(values[~unshared]),
        "median_unshared": np.median(values[unshared]),
        "p": _clustered_p(stats.rankdata(values), unshared, groups)
        if groups
        else rank_sum(values[unshared], values[~unshared]).p(),
    }


def _clustered_p(values: NDArray[Any], unshared: Bools, groups: list[Ints]) -> float:
    """A score test of no covariance, with the variance of Cameron, Gelbach and Miller (2011) for crossed clusters."""
    scores = (values - values.mean()) * (unshared - unshared.mean())
    probes, subjects = groups
    both = pd.factorize(probes * (subjects.max() + 1) + subjects)[0]
    by_probe, by_subject, by_both = ((np.bincount(labels, scores) ** 2).sum() for labels in (probes, subjects, both))
    variance = max(by_probe + by_subject - by_both, by_probe, by_subject)
    df = min(int(np.count_nonzero(np.bincount(labels))) for labels in groups) - 1
    return Estimate(scores.sum(), variance**0.5, df).p() if df and variance else np.nan


def _across_subjects(values: Floats, shares: Floats) -> dict[str, Any]:
    from scipy import stats

    values, shares = values[np.isfinite(values)], shares[np.isfinite(values)]
    row = {"unit": "subject", "n": len(values), "measure": "Pearson r"}
    if not _testable(values, shares):
        return row
    test = stats.pearsonr(values, shares)
    return row | {"association": test.statistic, "p": test.pvalue}


def _testable(*columns: NDArray[Any]) -> bool:
    return all(len(column) >= _FEWEST and (column != column[0]).any() for column in columns)
