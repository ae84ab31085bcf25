"""``change``: whether scores moved between visits, and more in one arm."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from epibridge import InputError, SheetOptions, UsageError
from epibridge.plugin import (
    Floats,
    Ints,
    Names,
    Preset,
    Study,
    TableLike,
    check_choice,
    detail,
    keep,
    note,
    plain_name,
    recorded,
    registry,
    some,
)
from epibridge.stats.association.analysis import Design, Errors
from epibridge.stats.association.origins import Origin, Partitions
from epibridge.stats.estimates import Estimate, NotEstimable
from epibridge.stats.multiple_testing import fdr
from epibridge.stats.variables import MOST_LEVELS, Trait, traits_of
from epibridge_plugins.cohort.associating import tell_of_rows
from epibridge_plugins.cohort.trial import CLEAR, LESS_TIME, Row, Trial, differences, slopes
from epibridge_plugins.cohort.visits import Visits, one_spelling, read_visits, run_together

ChangeModel = Literal["auto", "mixed"]
_BATCHES = re.compile(
    r"cohort|(sample |sentrix )?(plate|batch|slide|chip|sentrix|array|platform)( ?(id|no|number|barcode|type|version))?"
)
_CONTROL_ARM = re.compile(
    r".*\b(control|placebo|sham|vehicle|wait(ing)? ?list|(usual|standard)( of)? care|as usual|ad libitum)\b.*|pbo"
)
# Visits or arms go with a batch that accounts for this share of their variance.
_BATCH_SHARE = 0.25
_COVERAGE_GAP = 0.005
_COLUMNS = (
    "score visit contrast n estimate se p p_fdr model effect ci_low ci_high change_in_arm change_in_reference "
    "years baseline_sd technical_sd errors df reason note"
)


@dataclass(frozen=True)
class Followed:
    """The data behind a result. ``scores`` have a value for each row of the trial's visits."""

    trial: Trial
    scores: dict[str, Floats]
    fixed: list[str]
    varying: list[str]


@recorded("change")
def change(
    scores: TableLike,
    samples: TableLike | None = None,
    *,
    score: Names,
    subject: str,
    visit: str,
    baseline: str | None = None,
    arm: str | None = None,
    reference: str | None = None,
    adjust: Names = (),
    model: ChangeModel = "auto",
    time: str | None = None,
    in_years: Names = (),
    cluster: str | None = None,
    categorical: Names = (),
    numeric: Names = (),
    preset: Preset = "default",
    errors: Errors | None = None,
    reading: SheetOptions | None = None,
) -> pd.DataFrame:
    """The change in each ``score`` from the ``baseline`` to each later ``visit`` of a ``subject``.

    With no ``arm`` it is the mean paired difference, and for a clock in years (or one named ``in_years``) also that
    less the ``time`` elapsed. Each ``arm`` is compared with the ``reference`` arm, adjusted for the baseline score.
    ``model="mixed"`` fits a slope per year to all visits, with a random intercept for each person.

    Returns ``score``, ``visit``, ``contrast``, ``n`` (people), ``estimate``, ``se``, ``p``, ``p_fdr`` and the further
    columns of ``docs/trials.md``. A row that cannot be estimated has a ``reason``.
    """
    check_choice("model", model, ChangeModel)
    robust = Design(preset=preset, errors=errors).robust
    study = Study(scores, samples, reading, categorical, numeric)
    values = study.scores(score)
    visits = read_visits(study, subject, visit, baseline, time)
    _check_times(visits, model, visit)
    arms, codes, cautions = _arms(study, visits, arm, reference)
    roles = [*values, *map(study.name, filter(None, (subject, visit, arm, time)))]
    covariates = study.covariates(adjust, but=roles, drop_fraction=True)
    if both := [name for name in covariates if name in roles]:
        raise UsageError(f"{both[0]} is in the model already, so leave it out of --adjust.")
    cautions += _batches(study, visits, codes if arms else None, covariates, adjust_cohort=preset != "paper")
    fixed, varying = _terms(study, visits, covariates, paired=not arms and model != "mixed")
    clusters, cluster = study.clusters(cluster, unasked=preset != "paper", besides=[subject])
    family = None if clusters is None else visits.by_person(clusters).first().cat.codes.to_numpy()
    by_person = np.hstack([np.empty((len(codes), 0)), *fixed.values()])
    by_row = np.hstack([np.empty((len(visits.person), 0)), *varying.values()])
    trial = Trial(visits, arms, codes, by_person, by_row, family, robust)
    means = {name: visits.means(score) for name, score in values.items()}
    aged, centring, rows = study.matching(in_years), _Centring(study, trial), []
    for name, score_means in means.items():
        origin, listing = study.origin(name), _listing_of(name)
        ages = name in aged or (listing.get("name", "").lower() == name.lower() and listing["unit"] == "years")
        refusal = centring.refusal(values[name], origin)
        notes = [*cautions, *_coverage(trial, origin)]
        for row in (slopes if model == "mixed" else differences)(trial, score_means, ages):
            figures = _figures(row.pop("fit"), refusal, [*row.pop("notes"), *notes])
            rows.append(row | figures | {"score": name, "technical_sd": listing.get("technical_sd")})
    left_out = () if arms else ("change_in_arm", "change_in_reference")
    table = pd.DataFrame(rows, columns=[name for name in _COLUMNS.split() if name not in left_out])
    table["technical_sd"] = pd.to_numeric(table["technical_sd"])
    table["p_fdr"] = table["p"].groupby(table["contrast"].str.endswith(LESS_TIME)).transform(fdr)
    keep("change", Followed(trial, means, list(fixed), list(varying)))
    settled = {"baseline": visits.names[0], "reference": arms[0] if arms else None, "cluster": cluster}
    detail("settled options", settled | {"errors": "robust" if robust else "classic", "adjust": [*fixed, *varying]})
    tell_of_rows(table)
    return table


def _check_times(visits: Visits, model: str, column: str) -> None:
    if model != "mixed" and len(visits.names) > MOST_LEVELS:
        raise UsageError(f"Column {column} has {len(visits.names):,} visits. For irregular times give --model mixed.")
    if model == "mixed" and visits.time is None:
        raise UsageError("--model mixed needs the time of each visit: ages, or a column of years after --time.")


def _arms(study: Study, visits: Visits, column: str | None, reference: str | None) -> tuple[list[str], Ints, list[str]]:
    """The arms with the reference first, each person's code, and who was left out. An arm need be entered only once."""
    if column is None:
        if reference is not None:
            raise UsageError("--reference names the control arm, so it goes with --arm.")
        return [], np.zeros(len(visits.people), dtype=np.int64), []
    labels = one_spelling(study.categories(column), column, run_together)
    if reference is not None:
        alike = (arm for arm in labels.cat.categories if run_together(arm) == run_together(str(reference)))
        reference = next(alike, reference)
    controls = [arm for arm in labels.cat.categories if _CONTROL_ARM.fullmatch(plain_name(arm))]
    wanted = [str(reference)] if reference is not None else controls * (len(controls) == 1 and not labels.cat.ordered)
    contrasts = [one.levels for one in traits_of(column, labels, wanted)]
    if contrasts[0] is None:
        raise InputError(f"Column {column} must name two arms or more. For one arm, leave out --arm.")
    arms = [contrasts[0][1], *(levels[0] for levels in contrasts if levels)]
    if reference is not None and arms[0].lower() != str(reference).lower():
        raise InputError(f"Column {column} has no arm {reference}. It has {some(arms)}.")
    note(f"{column}: {some(arms[1:])} against the reference {arms[0]}.")
    by_person = visits.by_person(labels.cat.reorder_categories(arms))
    entered, people = by_person.nunique().to_numpy(), np.array(visits.people)
    if (entered > 1).mean() > 0.5:
        note("If people are numbered within arms, give each an id of their own. A crossover trial is not supported.")
    left_out = {"person in two arms": people[entered > 1], "no arm": people[entered == 0]}
    cautions = [f"{cause}: left out {some(names)}" for cause, names in left_out.items() if len(names)]
    return arms, np.where(entered == 1, by_person.first().cat.codes, -1), cautions


def _batches(
    study: Study, visits: Visits, arm: Ints | None, covariates: dict[str, pd.Series], *, adjust_cohort: bool
) -> list[str]:
    """Cautions on the batches that visits or arms go with. Files that are mixed enough join the ``covariates``."""
    cautions, used = [], visits.row >= 0
    sides = {"visit": visits.visit[visits.row]} | ({} if arm is None else {"arm": arm[visits.person[visits.row]]})
    for column in study.columns_like(_BATCHES):
        batch = study.cohort() if column.lower() == "cohort" else study.ids(column)
        if batch is None or column in covariates:
            continue
        codes = np.where(used, batch.cat.codes, -1)
        links = {side: _link(codes, groups) for side, groups in sides.items()}
        if arm is not None and not links["arm"]:
            # Arms can share their baseline plates and still be apart at a later visit.
            later = range(1, min(len(visits.names), MOST_LEVELS))
            links["arm"] = max(_link(np.where(sides["visit"] == visit, codes, -1), sides["arm"]) for visit in later)
        if adjust_cohort and column.lower() == "cohort" and "coincides" not in links.values():
            covariates[column] = batch
            note(f"Adjusted for {column}. To undo that, give --preset paper.")
            continue
        for side, link in links.items():
            outcome = "the effect includes any difference between batches"
            if side == "visit" and arm is not None:
                outcome = "the change within each arm includes any difference between batches"
            cautions += [f"{side} {link} with {column}, so {outcome}"] * bool(link)
    return cautions


def _link(batch: Ints, group: Ints) -> str:
    """How far batches tell groups apart: ``coincides``, ``goes``, or an empty string. -1 is unknown."""
    known = (batch >= 0) & (group >= 0)
    batches, groups = (np.unique(codes[known], return_inverse=True)[1] for codes in (batch, group))
    if not known.any() or not 0 < batches.max() < len(batches) / 2 or not 0 < groups.max() < MOST_LEVELS:
        return ""
    counts = np.zeros((batches.max() + 1, groups.max() + 1))
    np.add.at(counts, (batches, groups), 1)
    # One group that shares no batch with the others is enough.
    if (((counts > 0) == (counts == counts.sum(axis=1, keepdims=True))).all(axis=0)).any():
        return "coincides"
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(batches)
    statistic, df = ((counts - expected) ** 2 / expected).sum(), batches.max() * groups.max()
    return "goes" if statistic - df > _BATCH_SHARE * len(batches) and special.chdtrc(df, statistic) < CLEAR else ""


def _coverage(trial: Trial, origin: Origin) -> Iterator[str]:
    visits = trial.visits
    if origin.coverage is None or not np.nanmax(origin.coverage, initial=0) - np.nanmin(origin.coverage, initial=1) > 0:
        return
    coverage = pd.Series(visits.means(origin.coverage))
    if len(visits.names) <= MOST_LEVELS:
        cells = coverage.groupby([visits.visit, trial.arm[visits.person]]).median().unstack()
        for side, axis in (("visit", 0), ("arm", 1)):
            if (cells.max(axis=axis) - cells.min(axis=axis)).max() > _COVERAGE_GAP:
                yield f"{side} coincides with a difference in coverage, as between types of array"


def _terms(
    study: Study, visits: Visits, covariates: dict[str, pd.Series], *, paired: bool
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The terms of covariates that belong to a person, and of those that change. Age is that at the first visit."""
    fixed, varying, ages = {}, {}, study.stated_ages if covariates else None
    for name, column in covariates.items():
        numeric, by_person = column.dtype == float, visits.by_person(column)
        is_age = numeric and ages is not None and np.array_equal(column, ages, equal_nan=True)
        if is_age or (by_person.nunique() <= 1).all():
            fixed[name] = _dummies(by_person.first())
        else:
            varying[name] = np.column_stack([visits.means(term) for term in _dummies(column).T])
    if varying:
        note(f"The effect is that beyond any change in {some(varying)}, which the intervention may itself have caused.")
    if fixed and paired:
        note(f"Each person is compared with themselves, which allows for {some(fixed)} already.")
    return {} if paired else fixed, varying


def _dummies(column: pd.Series) -> Floats:
    if column.dtype == float:
        return np.asarray(column)[:, None]
    codes = column.cat.codes.to_numpy()[:, None]
    return np.where(codes < 0, np.nan, codes == np.arange(1, max(2, len(column.cat.categories))))


class _Centring:
    """Tells a score that was centred within what is to be compared: visits, or the arms at each visit."""

    def __init__(self, study: Study, trial: Trial) -> None:
        visits, arm = trial.visits, trial.arm[trial.visits.person]
        cells = np.where(arm < 0, np.nan, visits.visit * max(1, len(trial.arms)) + arm)
        trait = Trait("visit", np.where(visits.row < 0, np.nan, cells[visits.row]))
        self._partitions = Partitions(trait, None, study.stated_ages, np.arange(len(study)))

    def refusal(self, score: Floats, origin: Origin) -> str | None:
        if np.isinf(score).any():
            return f"infinite score: in {np.isinf(score).sum()} of the samples"
        if self._partitions.centred(score, origin):
            return (
                "centred score: it was centred within each visit or arm, which erases any change. "
                "Score all samples in one run of apply, without --by, or test the clock itself"
            )
        return None


def _figures(fit: Callable[[], Estimate], refusal: str | None, notes: list[str]) -> Row:
    try:
        if refusal:
            raise NotEstimable(refusal)
        estimate = fit().noting(*notes)
    except NotEstimable as reason:
        return {"reason": str(reason), "note": "; ".join(notes) or None}
    low, high = estimate.interval()
    figures = {"estimate": estimate.value, "se": estimate.se, "p": estimate.p(), "ci_low": low, "ci_high": high}
    return figures | {"errors": estimate.errors, "df": estimate.df, "note": "; ".join(estimate.notes) or None}


def _listing_of(score: str) -> Mapping[str, Any]:
    """What the catalogue says of the clock behind ``score``, or of its acceleration; empty for any other score."""
    entry = registry().find("clocks", re.sub("_[EI]AA$", "", score))
    return {} if entry is None else entry.listing
