"""``associate``: any table of scores against traits or survival."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from epibridge import InputError, SheetOptions, UsageError, run_record
from epibridge.plugin import (
    Floats,
    Names,
    Preset,
    Study,
    TableLike,
    as_list,
    by_preset,
    count,
    detail,
    keep,
    note,
    plain_name,
    recorded,
    some,
)
from epibridge.stats.association.analysis import Design, Errors, Model
from epibridge.stats.association.origins import Origin, is_acceleration, on_several_lines
from epibridge.stats.association.survey import Survey
from epibridge.stats.association.table import POOLED, association_table
from epibridge.stats.estimates import Alternative
from epibridge.stats.variables import Trait, check_references, traits_of

_Data = TypeVar("_Data")
_FEW_UNITS = 10


@dataclass(frozen=True)
class Tested:
    """The data behind a result, for its figures and its methods. ``roles`` names the column given to each option."""

    scores: dict[str, Floats]
    traits: list[Trait]
    design: Design
    roles: dict[str, str]


def kept(result: pd.DataFrame, command: str, kind: type[_Data]) -> _Data:
    """The data behind a table that ``command`` returned."""
    if not isinstance(data := run_record(result).kept.get(command), kind):
        raise InputError(f"Pass the table that {command} returned.")
    return data


@recorded("associate")
def associate(
    scores: TableLike,
    samples: TableLike | None = None,
    *,
    score: Names,
    trait: Names = (),
    time: str | None = None,
    event: str | None = None,
    adjust: Names = (),
    by: str | None = None,
    model: Model = "auto",
    score_as_outcome: bool = False,
    reference: Names = (),
    categorical: Names = (),
    numeric: Names = (),
    alternative: Alternative = "two-sided",
    cluster: str | None = None,
    random_intercept: str | None = None,
    pair: str | None = None,
    strata: Names = (),
    entry: str | None = None,
    event_value: str | None = None,
    survey_weights: str | None = None,
    survey_psu: str | None = None,
    survey_strata: str | None = None,
    interaction: str | None = None,
    preset: Preset = "default",
    errors: Errors | None = None,
    adjust_age: bool | None = None,
    adjust_cohort: bool | None = None,
    drop_fraction: bool | None = None,
    hartung_knapp: bool | None = None,
    reading: SheetOptions | None = None,
) -> pd.DataFrame:
    """Test each ``score`` column of ``scores`` against each ``trait``, or against the ``time`` to an ``event``.

    ``samples`` is joined by id, and the other arguments name its columns or those of ``scores``. A number gets a
    linear model, categories a logistic one, and survival a Cox model; ``model`` chooses a group comparison
    instead. ``by`` fits each cohort and pools them. ``categorical`` columns are labels, and in ``numeric`` ones a
    value such as 99 is real and not a code for a missing one. ``survey_weights``, ``survey_psu`` and
    ``survey_strata`` describe a sample survey. ``interaction`` tests whether the effect differs with that column.

    Unasked, accelerations are adjusted for age (``adjust_age``) and all scores for a column ``cohort``
    (``adjust_cohort``), a family or subject column is the ``cluster`` (unless that is ``"none"``), a full set of cell
    fractions loses one (``drop_fraction``), ``errors`` allow for unequal variances and few clusters, and random
    effects are tested by ``hartung_knapp``. ``preset="paper"`` turns all of these off.

    Returns ``score``, ``trait``, ``model``, ``n``, ``estimate``, ``se``, ``p``, ``p_fdr`` and the further columns
    of ``docs/associate.md``. The estimate is per unit of the score, on the log scale for odds and hazards. For a
    group comparison, and with ``score_as_outcome``, it is in units of the score. A row that cannot be estimated
    has a ``reason``.
    """
    score, trait, adjust, reference, strata = map(as_list, (score, trait, adjust, reference, strata))
    check_outcome(trait, time, event, entry, event_value)
    study = Study(scores, samples, reading, categorical, numeric)
    values = study.scores(score)
    if time is not None and event is not None:
        traits = [study.survival(time, event, entry, event_value)]
    else:
        names = dict.fromkeys(map(study.name, study.split(trait)))
        linear = model == "linear" or score_as_outcome
        traits = [one for name in names for one in traits_of(name, study.variable(name), reference, linear=linear)]
    interaction = interaction and study.name(interaction)
    modifier = _modifier(study, interaction, reference) if interaction else None
    check_references(reference, [*traits, *(() if modifier is None else traits_of("", modifier, reference))])
    adjust_age, adjust_cohort, drop_fraction = (
        by_preset(preset, given, default=True, paper=False) for given in (adjust_age, adjust_cohort, drop_fraction)
    )
    strata = study.split(strata)
    tested_columns = [*values, *(one.name for one in traits), *map(study.name, filter(None, (time, entry)))]
    covariates = study.covariates(adjust, but=tested_columns, drop_fraction=drop_fraction)
    if interaction and interaction not in map(study.name, strata):
        covariates[interaction] = modifier
    if survey_psu and cluster not in (None, "none"):
        raise UsageError("--survey-psu names the clusters of a survey, so leave out --cluster.")
    unasked = preset != "paper" and not survey_psu and not (random_intercept and errors == "classic")
    clusters, cluster = study.clusters(cluster, unasked=unasked, besides=[pair, random_intercept])
    surveyed = survey_weights or survey_psu or survey_strata
    survey = _survey(study, survey_weights, survey_psu, survey_strata, clusters) if surveyed else None
    design = Design(
        model=model,
        alternative=alternative,
        score_as_outcome=score_as_outcome,
        covariates=covariates,
        cluster=None if survey else clusters,
        survey=survey,
        modifier=modifier,
        random_intercept=study.ids(random_intercept),
        pair=study.ids(pair),
        strata=_crossed([study.categories(column) for column in strata]),
        cohort=study.cohort() if adjust_cohort and (random_intercept or "").lower() != "cohort" else None,
        adjust_age=adjust_age and not (reading and reading.age_column == "none"),
        preset=preset,
        errors=errors,
        hartung_knapp=hartung_knapp,
    )
    design = _with_ages(design, study, values, traits[0])
    if both := [one.name for one in traits if one.name in covariates]:
        raise UsageError(f"{both[0]} is both the trait and a covariate.")
    cohorts = None if by is None else _cohorts(study.categories(by), by, design)
    origins = {name: study.origin(name) for name in values}
    table = association_table(values, traits, design, cohorts, origins)
    roles = {"time": time, "entry": entry, "by": by, "cluster": cluster, "random_intercept": random_intercept}
    roles |= {
        "pair": pair,
        "strata": " and ".join(strata),
        "interaction": interaction,
        "survey_weights": survey_weights,
    }
    roles |= {"survey_psu": survey_psu, "survey_strata": survey_strata}
    data = Tested(values, traits, design, {role: column for role, column in roles.items() if column})
    keep("associate", data)
    settled: dict[str, object] = {
        "errors": "robust" if design.robust else "classic",
        "cluster": cluster,
        "adjust": list(design.covariates),
    }
    settled |= {"adjust_age": design.adjust_age, "adjust_cohort": adjust_cohort, "drop_fraction": drop_fraction}
    detail("settled options", settled | {"hartung_knapp": design.pools_by_t})
    _tell(table, data)
    if by is None:
        _tell_of_lines(values, origins, design)
    return table


def check_outcome(
    trait: Names, time: str | None, event: str | None, entry: str | None, event_value: str | None
) -> None:
    """Raise `UsageError` unless the options name one kind of outcome."""
    if (time is None) != (event is None):
        raise UsageError("--time and --event go together.")
    if bool(trait) == (time is not None):
        raise UsageError("Give either --trait, or --time and --event.")
    if time is None and (entry is not None or event_value is not None):
        raise UsageError("--entry and --event-value go with --time and --event.")


def _survey(
    study: Study, weights: str | None, psu: str | None, strata: str | None, clusters: pd.Series | None
) -> Survey:
    """The design of a study. Units are nested in strata; with no ``psu`` they are the ``clusters``, or the samples.

    Rows of the sheet that have no scores count in the design, as they were drawn with the others.
    """
    values = np.ones(len(study)) if weights is None else study.numbers(weights)
    if values is None or np.isinf(values).any():
        raise InputError(f"Column {weights} must hold weights as finite numbers. Leave unknown ones empty.")
    own = clusters if psu is None else study.ids(psu)
    places = pd.DataFrame({"unit": range(len(study)) if own is None else own.astype(object)})
    places["stratum"] = "the whole sample" if strata is None else study.categories(strata).astype(object)
    if unplaced := int((places.isna().any(axis=1) | np.isnan(values)).sum()):
        note(f"{count(unplaced, 'sample')} with no weight, sampling unit or stratum: left out.")
    every = pd.concat([places, _on_the_sheet(study, places, psu, strata, related=clusters is not None)])
    units = pd.MultiIndex.from_frame(every.dropna().drop_duplicates())
    if units.empty:
        raise InputError("No sample has a sampling unit and a stratum.")
    if psu and strata is None and len(units) < _FEW_UNITS:
        note(f"Column {psu} has only {count(len(units), 'value')}. If they repeat in strata, give --survey-strata.")
    if weights is None:
        note("With no --survey-weights, every sample stands for as many people as any other.")
    in_strata = pd.Series(units.get_level_values("stratum"), dtype="category")
    return Survey(values, units.get_indexer(pd.MultiIndex.from_frame(places)), in_strata)


def _on_the_sheet(
    study: Study, places: pd.DataFrame, psu: str | None, strata: str | None, related: bool
) -> pd.DataFrame:
    """Units that the whole sheet has, among them any beyond the ``places`` of the samples with scores."""
    sheet = study.whole_sheet
    if related or not all(sheet.find(column) for column in (psu, strata) if column):
        return places[:0]
    stratum = pd.Series(sheet.words(strata) if strata else ["the whole sample"] * len(sheet), dtype=object)
    spelling = {name.lower(): name for name in places["stratum"].dropna().unique()}
    stratum = stratum.map(lambda name: spelling.get(name.lower(), name), na_action="ignore")
    if psu:
        return pd.DataFrame({"unit": pd.Series(sheet.words(psu), dtype=object), "stratum": stratum})
    further = stratum.value_counts().sub(places["stratum"].value_counts(), fill_value=0).clip(lower=0).astype(int)
    return pd.DataFrame({"unit": len(places) + np.arange(further.sum()), "stratum": further.index.repeat(further)})


def _modifier(study: Study, column: str, references: list[str]) -> pd.Series:
    """Numbers, or categories with their reference first."""
    values = study.variable(column)
    contrasts = traits_of(column, values, references)
    if values.nunique() < 2:
        raise InputError(f"Column {column} does not vary, so no effect can differ with it.")
    if contrasts[0].levels is None:
        return values
    labels = values.map("{:.15g}".format, na_action="ignore") if values.dtype == float else values.astype(object)
    order = [contrasts[0].levels[1], *(one.levels[0] for one in contrasts if one.levels)]
    return labels.astype(pd.CategoricalDtype(order))


def _with_ages(design: Design, study: Study, scores: dict[str, Floats], trait: Trait) -> Design:
    try:
        ages = study.ages()
    except InputError:
        # Ages that cannot be read stop only a run that needs them.
        if design.adjust_age and any(is_acceleration(name, score, None, trait) for name, score in scores.items()):
            raise
        ages = None
    if ages is None:
        allowed_for = any("age" in plain_name(name).split() for name in (*design.covariates, trait.name))
    else:
        allowed_for = any(np.array_equal(ages, scale, True) for scale in (trait.time, trait.entry) if scale is not None)
    return replace(design, age=ages, adjust_age=design.adjust_age and not allowed_for)


def _crossed(columns: list[pd.Series]) -> pd.Series | None:
    """A category for each combination of ``columns``."""
    if not columns:
        return None
    codes = np.column_stack([column.cat.codes for column in columns])
    combined = pd.Series(np.unique(codes, axis=0, return_inverse=True)[1].ravel())
    return combined.where((codes >= 0).all(axis=1)).astype("category")


def _cohorts(cohorts: pd.Series, by: str, design: Design) -> pd.Series:
    if cohorts.isna().all():
        raise InputError(f"Column {by} is empty.")
    if taken := set(cohorts.dropna()) & set(POOLED.values()):
        raise InputError(f"Column {by} has a cohort named {some(taken)}, which is the name of a pooled row.")
    if cohorts.isna().any():
        note(f"{count(int(cohorts.isna().sum()), 'sample')} with no {by}: left out.")
    for groups in (design.cluster, design.random_intercept, design.pair):
        if groups is not None and (shared := int((cohorts.groupby(groups, observed=True).nunique() > 1).sum())):
            note(
                f"{count(shared, 'id')} occur in several levels of {by}. Pooling assumes that cohorts are independent."
            )
    return cohorts


def adjusted_unasked(result: pd.DataFrame) -> dict[str, list[str]]:
    """The scores that were adjusted for age, and for cohort, in any row."""
    rows = result.reindex(columns=["score", "adjusted_for"]).dropna().drop_duplicates().to_numpy()
    found = {name: [score for score, added in rows if name in added] for name in ("age", "cohort")}
    return {name: list(dict.fromkeys(scores)) for name, scores in found.items() if scores}


def _tell_of_lines(scores: dict[str, Floats], origins: dict[str, Origin], design: Design) -> None:
    if design.age is None or design.cohort is not None:
        return
    lines = {name: origin.line for name, origin in origins.items() if origin.line is not None}
    if apart := [name for name, line in lines.items() if on_several_lines(scores[name], line, design.age)]:
        note(
            f"Not fitted on one line of these ages: {some(apart)}. If separate runs were stacked, name each sample's "
            "run in a column cohort, or effects come out too small."
        )


def _tell(table: pd.DataFrame, data: Tested) -> None:
    for one in data.traits:
        if one.levels:
            note(f"{one.name}: {one.levels[0]} is compared with the reference {one.levels[1]}.")
    for name, column in data.design.covariates.items():
        if column.dtype == "category":
            note(f"The covariate {name} has {count(column.nunique(), 'level')}: {some(column.cat.categories)}.")
    columns = data.scores | data.design.covariates
    for name, scores in adjusted_unasked(table).items():
        note(f"Adjusted for {name}: {some(scores)}. To undo that, give --no-adjust-{name}.")
        if name == "age" and data.design.age is not None:
            columns["age"] = data.design.age
    columns |= {one.name: one.values if one.others is None else one.others for one in data.traits}
    if gaps := [f"{name} ({gaps:,})" for name, column in columns.items() if (gaps := pd.isna(column).sum())]:
        note(f"Each model leaves out the samples that lack one of its variables: {some(gaps, 8)}.")
    tell_of_rows(table)
    if "ph_p" in table and (doubtful := int((table["ph_p"] < 0.05).sum())):
        note(f"In {count(doubtful, 'row')} the score's hazard ratio seems to change with time (ph_p < 0.05).")


def tell_of_rows(table: pd.DataFrame) -> None:
    """Note the commonest of a result's reasons and cautions."""
    for reason, rows in table["reason"].value_counts().head(5).items():
        note(f"No estimate in {count(rows, 'row')}, because of {reason}.")
    for caution, rows in table["note"].value_counts().head(5).items():
        note(f"In {count(rows, 'row')}: {caution}.")
