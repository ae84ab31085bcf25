"""The figures behind the ``apply`` report, as tables."""

import re

import numpy as np
import pandas as pd
from scipy.special import ndtri

from epibridge import Clock, InputError, Transform, run_record
from epibridge.plugin import Applied, Floats, registry
from epibridge.stats import accuracy as agreement
from epibridge.stats.icc import icc

OUTLIER_SDS = 4
_SD_PER_MAD = 1.4826
_FEWEST_FOR_OUTLIERS = 10
_WEEKS_PER_YEAR = 365.25 / 7
_GESTATION_WEEKS = (4, 50)
_NAMES_A_VISIT = re.compile(
    r"baseline|follow|visit|week|month|wave|before|after|\b(pre|post|t\d+)(\b|_)", re.IGNORECASE
)
_Z_95 = float(ndtri(0.975))
# About the mean age of the people whose replicates gave the clocks' technical SDs.
_AGE_OF_REPLICATES = 53.0


def run_of(result: pd.DataFrame) -> Applied:
    """The run behind a result of `epibridge.apply`."""
    run = run_record(result).kept.get("run")
    if not isinstance(run, Applied):
        raise InputError("Pass the data frame that epibridge.apply returned.")
    return run


def clocks_of(result: pd.DataFrame) -> list[Clock]:
    """The clocks that have a column in ``result``."""
    return [clock for clock in run_of(result).clocks if clock.name in result]


def sample_facts(result: pd.DataFrame) -> pd.DataFrame:
    """What the sheet and the sex probes say of each row of ``result``, which may have been filtered or sorted."""
    run = run_of(result)
    facts = pd.DataFrame(index=run.cohorts.samples)
    facts["age"] = np.nan if run.ages is None else run.ages
    facts["sex"] = None if run.females is None else [{1: "female", 0: "male"}.get(code) for code in run.females]
    facts["X signal"], facts["Y signal"] = run.sex_signals.x, run.sex_signals.y
    for name, (_, values) in run.labels.items():
        facts[name] = values
    return facts.loc[result["sample"]].set_axis(result.index)


def ages_for(clock: Clock, ages: pd.Series) -> tuple[pd.Series, str]:
    """Ages in years as they are set against a clock, and their unit: weeks if both it and they are gestational."""
    weeks = ages * _WEEKS_PER_YEAR
    if clock.unit == "weeks" and ages.count() and _GESTATION_WEEKS[0] <= weeks.median() <= _GESTATION_WEEKS[1]:
        return weeks, "weeks"
    return ages, "years"


def accuracy(result: pd.DataFrame) -> pd.DataFrame:
    """Per clock: its scores' count, mean and SD, and their correlation and line against age.

    For a clock in the ages' unit, also the median absolute difference from age, and the offset: the mean difference.
    """
    years = sample_facts(result)["age"]
    rows = []
    for clock in clocks_of(result):
        scores, (ages, unit) = result[clock.name], ages_for(clock, years)
        fit = agreement.accuracy(scores.to_numpy(float), ages.to_numpy(float))
        both = pd.DataFrame({"score": scores, "age": ages}).dropna()
        row = {"clock": clock.name, "unit": clock.unit, "n": scores.count(), "mean": scores.mean(), "SD": scores.std()}
        error, offset = (fit["median_error"], fit["bias"]) if clock.unit == unit else (np.nan, np.nan)
        slope = fit["r"] * both["score"].std() / both["age"].std() if pd.notna(fit["r"]) else np.nan
        line = {"slope": slope, "intercept": both["score"].mean() - slope * both["age"].mean()}
        rows.append(row | {"r": fit["r"], "distance from age": error, "offset": offset} | line)
    return pd.DataFrame(rows)


def coverage(result: pd.DataFrame) -> pd.DataFrame:
    """Per clock: how much of it was measured, and what filling cost."""
    rows = []
    for clock in clocks_of(result):
        name, cohorts = clock.name, run_of(result).results(clock.name)
        rows.append(
            {
                "clock": name,
                "probes": len(clock.probes),
                "absent": max(len(scores.absent) for scores in cohorts),
                "gaps": sum(scores.gaps for scores in cohorts),
                "lowest coverage": result[f"{name}_coverage"].min(),
                "median filling error": result[f"{name}_fill_se"].median() if f"{name}_fill_se" in result else np.nan,
                "samples with no score": result[name].isna().sum(),
            }
        )
    return pd.DataFrame(rows)


def by_group(result: pd.DataFrame) -> pd.DataFrame:
    """The mean acceleration of each clock in each group, with its standard error. A subject counts once in a group."""
    facts = sample_facts(result)
    people = [subject if isinstance(subject, str) else row for row, subject in enumerate(facts["subject"])]
    measures = {
        column: (clock.name, kind)
        for clock in clocks_of(result)
        for kind in ("EAA", "IAA")
        if (column := f"{clock.name}_{kind}") in result
    }
    keys = [facts["group"].to_numpy(), pd.factorize(pd.Series(people, dtype=object))[0]]
    means = result[list(measures)].groupby(keys).mean()
    rows = [
        {"clock": clock, "measure": kind, "group": group, "n": part.count(), "mean": part.mean(), "SE": part.sem()}
        for column, (clock, kind) in measures.items()
        for group, part in means[column].groupby(level=0)
    ]
    return pd.DataFrame(rows)


def outliers(result: pd.DataFrame) -> pd.DataFrame | None:
    """Samples far from the median of a clock's EAA, or of its score where there is none; None with too few."""
    if len(result) < _FEWEST_FOR_OUTLIERS:
        return None
    found: list[tuple[str, float, str]] = []
    for clock in clocks_of(result):
        column = f"{clock.name}_EAA" if f"{clock.name}_EAA" in result else clock.name
        distance = result[column] - result[column].median()
        spread = _SD_PER_MAD * distance.abs().median()
        far = (distance.abs() > OUTLIER_SDS * spread) & (spread > 0)
        found += zip(result["sample"][far], distance[far] / spread, [column] * far.sum(), strict=True)
    table = pd.DataFrame(found, columns=["sample", "distance", "column"]).sort_values("distance", key=abs)[::-1]
    summary = table.groupby("sample", sort=False).agg(
        **{"clocks": ("column", "size"), "furthest in": ("column", "first"), "robust SDs": ("distance", "first")}
    )
    return summary.reset_index()


def occasions(result: pd.DataFrame) -> pd.Series:
    """A number for each sample that has a subject, shared by those of one subject, age, visit and tissue."""
    facts = sample_facts(result).dropna(subset="subject")
    keys = ["subject", "age", "visit", "tissue"]
    if any(map(_NAMES_A_VISIT.search, facts["group"].dropna().unique())):
        keys.append("group")
    return facts.groupby(keys, dropna=False).ngroup()


def reliability(result: pd.DataFrame) -> pd.DataFrame:
    """Per clock and measure: the ICC of the first two samples of each of the `occasions` that has several."""
    subjects = occasions(result)
    turn = subjects.groupby(subjects).cumcount()
    rows = []
    for clock in clocks_of(result) if (turn == 1).sum() >= 3 else ():
        for measure, column in (("score", clock.name), ("EAA", f"{clock.name}_EAA")):
            if column in result:
                long = pd.DataFrame({"subject": subjects, "turn": turn, "value": result[column]}).dropna()
                fit = icc(
                    long.pivot(index="subject", columns="turn", values="value").reindex(columns=[0, 1]).to_numpy()
                )
                bounds = {"ICC": fit.estimate, "95% from": fit.lower, "to": fit.upper}
                rows.append({"clock": clock.name, "measure": measure, "pairs": fit.n} | bounds)
    return pd.DataFrame(rows)


def score_intervals(result: pd.DataFrame) -> pd.DataFrame:
    """A row per sample and clock of a result of `epibridge.apply`, with a 95% interval for measurement error.

    ``se`` joins ``technical_sd``, ``fill_se`` and any ``depth_se`` as independent errors, in the clock's ``unit``.
    It is empty, as are ``low`` and ``high``, where the technical noise or the error of missing values is not known.
    """
    tables = []
    for clock in clocks_of(result):
        scores = result[clock.name].to_numpy(float)
        complete = result[f"{clock.name}_coverage"] == 1
        filling = result.get(f"{clock.name}_fill_se", np.nan)
        errors = {"technical_sd": _technical_sds(clock, scores)}
        errors["fill_se"] = np.where(complete & pd.isna(filling), 0, filling)
        if (column := f"{clock.name}_depth_se") in result:
            errors["depth_se"] = result[column].fillna(0).to_numpy(float)
        se = np.sqrt(sum(error**2 for error in errors.values()) + 0 * scores)
        about = {"sample": result["sample"].to_numpy(), "clock": clock.name, "unit": clock.unit, "score": scores}
        tables.append(
            pd.DataFrame(about | {"low": scores - _Z_95 * se, "high": scores + _Z_95 * se, "se": se} | errors)
        )
    return pd.concat(tables, ignore_index=True)


def _technical_sds(clock: Clock, scores: Floats) -> Floats:
    entry = registry().find("clocks", clock.name)
    # A user's own clock may have a published one's name.
    if entry is None or not (sd := entry.listing.get("technical_sd")) or entry.load() != clock:
        return np.full(len(scores), np.nan)
    transform = Transform.named(clock.transform)
    if clock.unit != "years" or transform.inverse is None:
        return np.full(len(scores), sd)
    # Noise enters the weighted sum, and a transform such as Horvath's makes less of it in children.
    with np.errstate(invalid="ignore", divide="ignore"):
        slopes = transform.slope(transform.inverse(np.append(scores, _AGE_OF_REPLICATES)))
    return np.asarray(sd * slopes[:-1] / slopes[-1])
