"""``reliability``: the technical noise of scores, from DNA that was measured more than once."""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from epibridge import SheetOptions, UsageError
from epibridge.plugin import Floats, Ints, Names, Study, TableLike, check_range, keep, note, recorded
from epibridge.stats.association.subset import is_constant
from epibridge.stats.estimates import NotEstimable
from epibridge.stats.icc import icc
from epibridge_plugins.cohort.associating import tell_of_rows
from epibridge_plugins.cohort.visits import one_spelling, visit_key

# Two measures of one sample differ by less than this many technical SDs, 19 times in 20.
DETECTABLE = 1.96 * 2**0.5
_FEW_PEOPLE, _FEW_RETURN = 10, 0.25
_MOST_PEOPLE = 10**9
_COLUMNS = "score icc technical_sd detectable_change n icc_ci_low icc_ci_high technical_sd_ci_low technical_sd_ci_high"


@recorded("reliability")
def reliability(
    scores: TableLike,
    samples: TableLike | None = None,
    *,
    score: Names,
    subject: str,
    visit: str | None = None,
    replicate: str | None = None,
    change: float | None = None,
    change_sd: float = 0,
    power: float = 0.8,
    reading: SheetOptions | None = None,
) -> pd.DataFrame:
    """How well each ``score`` agrees between samples of one ``subject`` at one ``visit``.

    With no ``visit``, samples that differ in age, tissue or a column named like a visit are not replicates;
    ``visit="none"`` takes them as such. ``replicate`` says which measure is the first, the second and so on.

    Returns ``score``, ``icc`` (ICC(2,1) of Shrout and Fleiss 1979), ``technical_sd``, ``detectable_change``, ``n``
    (people) and 95% intervals. With ``change``, ``people_one_arm`` and ``people_per_arm`` are the numbers that detect
    it with that ``power``, if people's true changes have the SD ``change_sd``.
    """
    check_range("change", change, 0, above=True)
    check_range("change_sd", change_sd, 0)
    check_range("power", power, 0.05, 1, above=True, below=True)
    if change_sd and change is None:
        raise UsageError("--change-sd goes with --change.")
    study = Study(scores, samples, reading)
    values, people = study.scores(score), study.people(subject).cat.codes.to_numpy()
    specimens, visits_apart = _specimens(study, people, subject, visit)
    runs = np.zeros(len(study)) if replicate is None else study.categories(replicate).cat.codes.to_numpy()
    order = np.lexsort((runs, specimens))
    order = order[specimens[order] >= 0]
    rows, pairs = [], {}
    for name, column in values.items():
        used = order[np.isfinite(column[order])]
        try:
            row, pairs[name] = _agreement(column[used], specimens[used], people[used], visits_apart)
        except NotEstimable as reason:
            row = {"reason": str(reason)}
        if change is not None and "technical_sd" in row:
            sd = math.hypot(2**0.5 * row["technical_sd"], change_sd)
            row |= {"people_one_arm": people_needed(change, sd, power, 1)}
            row |= {"people_per_arm": people_needed(change, sd, power, 2)}
        rows.append({"score": name} | row)
    planned = [] if change is None else ["people_one_arm", "people_per_arm"]
    table = pd.DataFrame(rows, columns=[*_COLUMNS.split(), *planned, "reason", "note"])
    if change is not None and not change_sd:
        note("The numbers of people allow for technical noise alone, so a real study needs more. Give --change-sd.")
    keep("reliability", pairs)
    tell_of_rows(table)
    return table.astype(dict.fromkeys(["n", *planned], "Int64"))


def people_needed(change: float, sd: float, power: float, arms: int) -> int | None:
    """People per arm for a two-sided t test at 0.05 of changes with this ``sd``, as R's ``power.t.test``."""

    def enough(people: int) -> bool:
        df, shift = arms * (people - 1), change * (people / arms) ** 0.5 / max(sd, 1e-300)
        return bool(shift > 30 or 1 - special.nctdtr(df, shift, special.stdtrit(df, 0.975)) >= power)

    needed = bisect_left(range(_MOST_PEOPLE), True, lo=2, key=enough)
    return needed if needed < _MOST_PEOPLE else None


def _specimens(study: Study, people: Ints, subject: str, visit: str | None) -> tuple[Ints, bool]:
    """A code for each person's DNA of one occasion (-1 if unknown), and whether any person has several."""
    keys = pd.DataFrame({"subject": np.where(people < 0, np.nan, people)})
    if visit != "none":
        columns = filter(None, [visit or study.role("visit"), study.role("tissue")])
        for column in columns:
            keys[f"column {column}"] = one_spelling(study.categories(column), column, visit_key).astype(object)
        if visit is None and (ages := study.stated_ages) is not None:
            keys["age"] = ages
    differing = [name for name in keys.columns[1:] if (keys.groupby("subject")[name].nunique() > 1).any()]
    if differing:
        note(
            f"Samples of one {subject} that differ in {' or '.join(differing)} are not replicates. "
            "If they are the same DNA, give --visit none."
        )
    # A replicate's details may be entered only once. But where people often came again, a gap may be another visit.
    for name in differing:
        by_person = keys.groupby("subject")[name]
        if (by_person.nunique()[by_person.size() > 1] > 1).mean() < _FEW_RETURN:
            only = "only" if keys[name].dtype == object else 0
            keys[name] = keys[name].mask(by_person.transform("nunique") <= 1, only)
    return keys.groupby(["subject", *differing]).ngroup().fillna(-1).to_numpy(np.int64), bool(differing)


def _agreement(values: Floats, specimens: Ints, people: Ints, visits_apart: bool) -> tuple[dict[str, Any], Floats]:
    """One score's row, and the first two measures of each person. Samples are sorted by specimen."""
    _, starts, codes, sizes = np.unique(specimens, return_index=True, return_inverse=True, return_counts=True)
    if not (repeated := sizes > 1).any():
        raise NotEstimable("no replicates: nobody has two scores" + " from one visit" * visits_apart)
    means = np.bincount(codes, values) / sizes
    variances = np.bincount(codes, (values - means[codes]) ** 2)[repeated] / (sizes[repeated] - 1)
    # The ICC needs independent people with equally many measures.
    once = np.unique(people[starts[repeated]], return_index=True)[1]
    measures = sizes[repeated][once]
    ratings = values[starts[repeated][once, None] + np.arange(measures.min())]
    if len(ratings) < 2:
        raise NotEstimable("too few samples: only one person has replicates")
    if is_constant(ratings):
        raise NotEstimable("constant score: it has one value in these samples")
    agreement, sd = icc(ratings), float(variances.mean() ** 0.5)
    low, high = _sd_interval(variances, sizes[repeated] - 1) if sd else (0.0, 0.0)
    notes = {
        f"only {len(ratings)} people, so the figures are rough": len(ratings) < _FEW_PEOPLE,
        f"the ICC uses each person's first {measures.min()} measures": bool(np.ptp(measures)),
        "the replicates are identical, as copies of one array would be": not sd,
    }
    row = {"icc": agreement.estimate, "technical_sd": sd, "detectable_change": DETECTABLE * sd, "n": len(ratings)}
    row |= {"icc_ci_low": agreement.lower, "icc_ci_high": agreement.upper}
    row |= {"technical_sd_ci_low": low, "technical_sd_ci_high": high}
    return row | {"note": "; ".join(text for text, applies in notes.items() if applies) or None}, ratings[:, :2]


def _sd_interval(variances: Floats, dfs: Ints) -> tuple[float, float]:
    """By chi-squared, on fewer degrees of freedom if the ``variances`` scatter more than normal noise would."""
    mean, number = variances.mean(), len(variances)
    df = min(number**2 / (1 / dfs).sum(), 2 * number * mean**2 / max(variances.var(ddof=1), 1e-300))
    low, high = np.sqrt(mean * df / special.chdtri(df, [0.025, 0.975]))
    return float(low), float(high)
