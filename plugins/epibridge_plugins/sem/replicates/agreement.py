"""How well the calls and loads of replicate pairs agree, by load and by subject, before and after a filter."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from epibridge import InputError
from epibridge.plugin import Bools, Floats, Ints, check_range, note, qc_column
from epibridge.stats.acceleration import acceleration
from epibridge.stats.estimates import Estimate
from epibridge.stats.group_tests import signed_rank
from epibridge.stats.icc import icc
from epibridge_plugins.sem.calling import LOADS, belongs, known_counts, log_load
from epibridge_plugins.sem.planning import CallPlan
from epibridge_plugins.sem.references.statistics import FENCE_IN_IQRS
from epibridge_plugins.sem.replicates.pairs import CONCORDANCE, PairedCalls, Pairs, concordance, is_reliable

ALMOST_SHARED = 1.5
MIXTURE_RANGE = (-3, 6)
_FEWEST_FOR_MIXTURE, _CUTOFF_STEPS = 20, 10_000
_EM_STEPS, _EM_TOLERANCE, _SMALLEST_SD = 5000, 1e-10, 0.01
GAIN = ["gain", "gain_low", "gain_high", "p_gain"]
_ROUNDING = 1e-12
_FILTERED = {
    "shared_fraction": "shared_fraction_filtered",
    "icc": "icc_filtered",
    "icc_low": "icc_filtered_low",
    "icc_high": "icc_filtered_high",
}


def check_cutoff(cutoff: float) -> None:
    """Refuse a cutoff that does not lie between the quartile and the fence."""
    check_range("cutoff", cutoff, 0, FENCE_IN_IQRS)


def of_load(calls: pd.DataFrame, load: str) -> pd.DataFrame:
    """The calls that count towards ``load``."""
    return calls[belongs(load, calls["hyper"].to_numpy(), calls["kind"].to_numpy())]


def pair_counts(calls: pd.DataFrame, subjects: int) -> dict[str, Ints]:
    """The ``calls`` in all, in each state and in any (``compared``), each of shape (subjects, 2)."""
    places = {"calls": calls["place"]} | {state: calls["place"][calls["concordance"] == state] for state in CONCORDANCE}
    counts = {name: np.bincount(place, minlength=2 * subjects).reshape(-1, 2) for name, place in places.items()}
    return counts | {"compared": np.sum([counts[state] for state in CONCORDANCE], axis=0)}


def _shared_fractions(counts: dict[str, Ints]) -> Floats:
    """The share of each sample's calls that its replicate also has; NaN without calls."""
    return np.where(counts["compared"] > 0, counts["shared"] / np.maximum(counts["compared"], 1), np.nan)


def load_agreement(counts: dict[str, Ints], shares: Floats) -> dict[str, float]:
    """The mean shared fraction, and the ICC of the log load, from `pair_counts`."""
    fit = icc(log_load(counts["calls"], shares))
    fraction = float(pd.Series(_shared_fractions(counts).ravel()).mean())
    return {"shared_fraction": fraction, "icc": fit.estimate, "icc_low": fit.lower, "icc_high": fit.upper}


def auc(labels: Bools, scores: Floats) -> float:
    """The area under the ROC curve; NaN unless both labels occur."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(labels, scores)) if labels.any() and not labels.all() else np.nan


def smaller_deltas(calls: pd.DataFrame) -> Floats:
    """The smaller deltaIQR of the two replicates, once for each subject, probe and direction with a call."""
    once = calls[(calls["concordance"] != "shared") | (calls["place"] % 2 == 0)]
    return np.asarray(np.minimum(once["deltaIQR"], once["other"]).dropna())


def mixture_cutoff(deltas: Floats) -> float:
    """Where two Gaussians, fitted to the ``deltas`` within `MIXTURE_RANGE`, are equally likely between their means.

    NaN if there are too few values, or if one component is the likelier at both means.
    """
    inside = deltas[(deltas > MIXTURE_RANGE[0]) & (deltas < MIXTURE_RANGE[1])]
    # Rounding bounds the work on a whole array.
    values, repeats = np.unique(inside.round(3), return_counts=True)
    if len(values) < _FEWEST_FOR_MIXTURE:
        return np.nan
    fits = [_fit_mixture(values, repeats, split) for split in np.quantile(values, [0.1, 0.25, 0.5, 0.75])]
    _, parameters = max(fits, key=lambda fit: fit[0])

    low, high = sorted(parameters[1])
    grid = np.linspace(low, high, _CUTOFF_STEPS)
    log_odds = np.subtract(*_log_densities(grid, parameters))
    # Between the two means the log odds only rise or only fall.
    order = np.argsort(log_odds)
    return float(np.interp(0, log_odds[order], grid[order], left=np.nan, right=np.nan)) if low < high else np.nan


def _fit_mixture(values: Floats, repeats: Ints, split: float) -> tuple[float, Floats]:
    """The mean log likelihood, and rows of weights, means and SDs, by EM from the two sides of ``split``."""
    membership, previous = np.array([values <= split, values > split], dtype=float), -np.inf
    for _ in range(_EM_STEPS):
        mass = membership * repeats
        sizes = mass.sum(axis=1)
        means = mass @ values / sizes
        sds = np.sqrt((mass * (values - means[:, None]) ** 2).sum(axis=1) / sizes)
        parameters = np.array([sizes / sizes.sum(), means, sds])
        # A component that shrinks onto one value has an unbounded likelihood and no meaning.
        if not sds.min() > _SMALLEST_SD:
            return -np.inf, np.ones((3, 2))
        densities = _log_densities(values, parameters)
        total = np.logaddexp(*densities)
        membership, likelihood = np.exp(densities - total), float(np.average(total, weights=repeats))
        if likelihood - previous < _EM_TOLERANCE:
            break
        previous = likelihood
    return likelihood, parameters


def _log_densities(values: Floats, parameters: Floats) -> Floats:
    weights, means, sds = parameters[:, :, None]
    densities: Floats = np.log(weights / sds) - ((values - means) / sds) ** 2 / 2
    return densities


def load_tables(
    found: PairedCalls, pairs: Pairs, plan: CallPlan, ages: Floats | None, cutoff: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per load, and one per load and subject. ``ages`` has shape (subjects,).

    If the calls have a filter's ``vote`` and ``kept``, the tables also describe those that it keeps.
    """
    measured = plan.counted(found.tested_by_sample)
    reasons = np.array(plan.matrix.verdicts.reasons_with(~measured), dtype=object)[pairs.columns]
    names, measured = np.array(plan.matrix.samples)[pairs.columns], measured[pairs.columns]
    rows, by_subject = [], []
    for load in LOADS:
        calls, shares = of_load(found.table, load), found.shares[load]
        counts = pair_counts(calls, len(pairs.subjects))
        row = {"load": load} | _summary(counts, shares, plan.scale_loads, ages)
        columns = _by_side({"sample": names} | _sample_figures(counts, measured)) | _events(counts)
        if "kept" in calls:
            kept = calls[calls["kept"]]
            kept = kept.assign(concordance=concordance(kept, cutoff))
            after = pair_counts(kept, len(pairs.subjects))
            row |= _filter_figures(calls, after, shares) | _gain(calls, kept)
            columns |= _by_side(_sample_figures(after, measured), "_filtered")
        rows.append(row)
        by_subject.append(pd.DataFrame({"load": load, "subject": pairs.subjects} | columns | qc_column(*reasons.T)))
    return pd.DataFrame(rows), pd.concat(by_subject, ignore_index=True)


def _events(counts: dict[str, Ints]) -> dict[str, Ints]:
    """Each state per subject. A shared call is in both samples and counts once."""
    return {state: counts[state].sum(axis=1) // (2 if state == "shared" else 1) for state in CONCORDANCE}


def _summary(counts: dict[str, Ints], shares: Floats, scaled: bool, ages: Floats | None) -> dict[str, Any]:
    logs = log_load(counts["calls"], shares)
    tested = shares > 0
    complete = logs[~np.isnan(logs).any(axis=1)]
    events = {state: int(by_subject.sum()) for state, by_subject in _events(counts).items()}
    total = sum(events.values())
    row = {"pairs": len(complete), "mean_load": counts["calls"][tested].mean() if tested.any() else np.nan}
    row |= events | {f"{state}_percent": 100 * number / total if total else np.nan for state, number in events.items()}
    row |= load_agreement(counts, shares) | {"icc_p": icc(logs).p}
    if ages is not None:
        adjusted = icc(_age_residuals(logs, ages))
        row |= {
            "icc_age_adjusted": adjusted.estimate,
            "icc_age_adjusted_low": adjusted.lower,
            "icc_age_adjusted_high": adjusted.upper,
        }
    varies = len(complete) > 1 and np.ptp(complete, axis=0).all()
    # Where both samples have a value, their calls are alike under no shift, however unequal their gaps.
    shifted = counts["compared" if scaled else "calls"]
    differences = np.subtract(*shifted[tested.all(axis=1)].T).astype(float)
    return row | {
        "r": pd.Series(complete[:, 0]).corr(pd.Series(complete[:, 1])) if varies else np.nan,
        "p_shift": signed_rank(differences).p() if differences.any() else np.nan,
    }


def _age_residuals(logs: Floats, ages: Floats) -> Floats:
    """From one line through both replicates, so that a shift between them still counts against agreement."""
    try:
        return acceleration(logs.ravel(), ages.repeat(2)).reshape(-1, 2)
    except InputError as error:
        note(f"There is no age-adjusted ICC: {error}.")
        return np.full(logs.shape, np.nan)


def _filter_figures(calls: pd.DataFrame, after: dict[str, Ints], shares: Floats) -> dict[str, float]:
    labelled = calls[calls["concordance"] != "unknown"]
    return {
        "kept_percent": 100 * calls["kept"].mean(),
        "auc": auc(is_reliable(labelled["concordance"]), labelled["vote"].to_numpy()),
        **{_FILTERED[name]: value for name, value in load_agreement(after, shares).items()},
    }


def _gain(calls: pd.DataFrame, kept: pd.DataFrame) -> dict[str, float]:
    """The mean change of the shared fraction over subjects, with a t test that allows for calls at the same probe."""
    stages = pd.concat([calls.assign(sign=-1), kept.assign(sign=1)], ignore_index=True)
    stages = stages[stages["concordance"] != "unknown"]
    stages = stages[stages["place"].isin(stages["place"][stages["sign"] > 0])]
    signed, subject = stages["sign"] * (stages["concordance"] == "shared"), stages["place"] // 2
    if (subjects := subject.nunique()) < 2:
        return dict.fromkeys(GAIN, np.nan)
    by_stage = signed.groupby([stages["place"], stages["sign"]])
    weights = 1 / (by_stage.transform("size") * stages["place"].groupby(subject).transform("nunique"))
    gains = (weights * signed).groupby(subject).sum()
    # A noisy probe is noisy in many subjects, whose gains then move together (Cameron, Gelbach and Miller 2011).
    scores = (weights * (signed - by_stage.transform("mean")) / subjects).groupby([stages["probe"], subject]).sum()
    across_subjects = (scores.groupby(level=0).sum() ** 2).sum() - (scores**2).sum()
    error = float(np.sqrt(gains.var() / subjects + max(across_subjects, 0)))
    test = Estimate(gains.mean(), error if error > _ROUNDING else np.nan, subjects - 1)
    return dict(zip(GAIN, (test.value, *test.interval(), test.p()), strict=True))


def _sample_figures(counts: dict[str, Ints], measured: Bools) -> dict[str, Any]:
    return {"calls": known_counts(counts["calls"], measured), "shared_fraction": _shared_fractions(counts)}


def _by_side(figures: dict[str, Any], suffix: str = "") -> dict[str, Any]:
    return {f"{name}_{side + 1}{suffix}": values[:, side] for name, values in figures.items() for side in range(2)}
