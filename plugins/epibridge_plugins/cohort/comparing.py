"""``compare``: which score best predicts an outcome, beyond age and the covariates."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from epibridge import InputError, SheetOptions, UsageError
from epibridge.plugin import Floats, Ints, Names, Preset, Study, TableLike, as_list, count, detail, note, recorded
from epibridge.stats.association.analysis import Analysis, Design, Errors
from epibridge.stats.association.cox import time_ranks
from epibridge.stats.association.discrimination import Concordance, Measure, auc, r_squared
from epibridge.stats.association.origins import Origin
from epibridge.stats.estimates import Estimate, NotEstimable
from epibridge.stats.multiple_testing import fdr
from epibridge.stats.variables import Trait, check_references, traits_of
from epibridge_plugins.cohort.associating import check_outcome, tell_of_rows

_METRICS = {"cox": "C-index", "logistic": "AUC", "linear": "R2"}
# A score that fewer samples than this share have would cost all the others their power.
_LEAST_SCORED = 0.5
_COLUMNS = (
    "score metric value gain trait contrast n events se ci_low ci_high covariates_value covariates_ci_low "
    "covariates_ci_high gain_se gain_ci_low gain_ci_high p p_fdr best from_best from_best_se from_best_ci_low "
    "from_best_ci_high from_best_p reason note"
)
_Row = dict[str, Any]


@recorded("compare")
def compare(
    scores: TableLike,
    samples: TableLike | None = None,
    *,
    score: Names,
    trait: str | None = None,
    time: str | None = None,
    event: str | None = None,
    adjust: Names = (),
    reference: str | None = None,
    event_value: str | None = None,
    cluster: str | None = None,
    categorical: Names = (),
    numeric: Names = (),
    preset: Preset = "default",
    errors: Errors | None = None,
    reading: SheetOptions | None = None,
) -> pd.DataFrame:
    """How much each ``score`` adds to age and ``adjust`` in predicting a ``trait``, or the ``time`` to an ``event``.

    All scores are judged on the same samples: by Harrell's C for survival, the AUC for categories, R² for a number.

    Returns ``score``, ``metric``, ``value``, ``gain`` over the covariates alone, ``from_best`` (the paired difference
    from the best score), their 95% intervals and the further columns of ``docs/compare.md``. A row that cannot be
    estimated has a ``reason``.
    """
    check_outcome(trait or (), time, event, None, event_value)
    study = Study(scores, samples, reading, categorical, numeric)
    values, references = study.scores(score), as_list(() if reference is None else str(reference))
    if time is not None and event is not None:
        traits = [study.survival(time, event, None, event_value)]
    else:
        if len(names := study.split(trait or ())) != 1:
            raise UsageError("compare takes one --trait.")
        traits = traits_of(study.name(names[0]), study.variable(names[0]), references)
    check_references(references, traits)
    outcome = [traits[0].name, *map(study.name, filter(None, [time]))]
    covariates = study.covariates(adjust, but=[*values, *outcome], drop_fraction=True)
    if traits[0].name in covariates:
        raise UsageError(f"{traits[0].name} is both the trait and a covariate.")
    ageless = bool(reading and reading.age_column == "none")
    if (ages := None if ageless else study.ages()) is None and not ageless:
        raise InputError(
            "compare needs ages, or any clock wins by tracking age. Name their column with --age-column; "
            "if all samples are of one age, give --age-column none."
        )
    clusters, cluster = study.clusters(cluster, unasked=preset != "paper")
    cohort = None if preset == "paper" else study.cohort()
    design = Design(
        covariates=covariates,
        cluster=clusters,
        cohort=cohort,
        age=ages,
        adjust_age=not ageless,
        check_hazards=False,
        preset=preset,
        errors=errors,
    )
    origins = {name: study.origin(name) for name in values}
    rows: list[_Row] = []
    adjusted = dict.fromkeys(covariates)
    for one in traits:
        found, added = _ranking(Analysis(one, design, accelerations=True), values, origins)
        rows, adjusted = rows + found, dict.fromkeys(added) | adjusted
        if one.levels:
            note(f"{one.name}: {one.levels[0]} is compared with the reference {one.levels[1]}.")
    table = pd.DataFrame(rows, columns=_COLUMNS.split()).astype({"events": "Int64", "best": "boolean"})
    unused = [name for name in ("contrast", "events") if table[name].isna().all()]
    table = table.assign(p_fdr=fdr(table["p"])).drop(columns=unused)
    if len(traits) == 1 and (lacking := len(study) - table["n"].max()):
        note(f"{count(lacking, 'sample')} lacked a score or another variable: left out for all scores.")
    settled = {"adjust": list(adjusted), "cluster": cluster, "errors": "robust" if design.robust else "classic"}
    detail("settled options", settled)
    tell_of_rows(table)
    return table


def _ranking(analysis: Analysis, scores: dict[str, Floats], origins: dict[str, Origin]) -> tuple[list[_Row], list[str]]:
    """A row for each score, and what was adjusted for unasked."""
    trait, everyone = analysis.trait, np.arange(len(analysis.trait.values))
    known = {name: np.isfinite(score) for name, score in scores.items()}
    most = max(one.sum() for one in known.values())
    usable = {name for name in scores if known[name].sum() >= _LEAST_SCORED * most}
    rows = analysis.samples(np.where(np.all([known[name] for name in usable], axis=0), 0, np.nan), everyone)
    shared: _Row = {"metric": _METRICS[analysis.model], "trait": trait.name, "contrast": trait.contrast, "n": len(rows)}
    if analysis.model != "linear":
        shared["events"] = int(trait.values[rows].sum())
    table, fits = {name: {"score": name} | shared for name in scores}, {}
    for name, score in scores.items():
        try:
            if name not in usable:
                raise NotEstimable(f"too few samples: only {known[name].sum():,} have this score")
            fits[name] = analysis.fit(score, rows, everyone, origins[name])[0]
        except NotEstimable as reason:
            table[name]["reason"] = str(reason)
    try:
        for name, figures in _measured(analysis, rows, fits).items():
            table[name] |= figures
    except NotEstimable as reason:
        table |= {name: table[name] | {"reason": str(reason)} for name in fits}
    return list(table.values()), analysis.subset(rows).added if fits else []


def _measured(analysis: Analysis, rows: Ints, fits: dict[str, Estimate]) -> dict[str, _Row]:
    if not fits:
        return {}
    subset, measure = analysis.subset(rows), _metric(analysis.trait, rows)
    alone = measure(subset.fitted_alone(analysis.model, analysis.trait.values[rows]))
    measures = {name: measure(np.asarray(fit.fitted)) for name, fit in fits.items()}
    best, robust = max(measures, key=lambda name: measures[name].value), analysis.design.robust
    with_error = partial(Measure.estimate, clusters=subset.clusters, robust=robust)
    low, high = np.clip(with_error(alone).interval(), 0, 1)
    shared = {"covariates_value": alone.value, "covariates_ci_low": low, "covariates_ci_high": high}
    table = {}
    for name, fit in fits.items():
        own, gain = with_error(measures[name]), with_error(measures[name] - alone)
        low, high = np.clip(own.interval(), 0, 1)
        row = shared | {"value": own.value, "se": own.se, "ci_low": low, "ci_high": high, "best": name == best}
        row |= _gain(gain, fit, robust) | {"p": fit.p(), "note": "; ".join(fit.notes) or None, "from_best": 0.0}
        if name != best:
            row |= _from_best(with_error(measures[name] - measures[best]), len(fits) - 1 if robust else 1)
        table[name] = row
    return table


def _metric(trait: Trait, rows: Ints) -> Callable[[Floats], Measure]:
    if trait.time is not None:
        return Concordance(time_ranks(trait.time[rows], None)[1], trait.values[rows] == 1)
    return partial(auc, trait.values[rows] == 1) if trait.levels else partial(r_squared, trait.values[rows])


def _gain(gain: Estimate, fit: Estimate, robust: bool) -> _Row:
    """A gain grows as the square of the score's coefficient, so a small one can be further too low than too high."""
    low, high = gain.interval()
    if robust:
        high += gain.reach * fit.reach / (2 * max(abs(fit.value), fit.se))
    return {"gain": gain.value, "gain_se": gain.se, "gain_ci_low": low, "gain_ci_high": high}


def _from_best(difference: Estimate, rivals: int) -> _Row:
    """Any of the ``rivals`` could have come first by luck, so the one-sided test is corrected for their number."""
    if not difference.se:
        return {"from_best": difference.value}
    tests = max(2, rivals)
    reach = float(special.stdtrit(min(difference.df, 1e12), 1 - 0.05 / tests)) * difference.se
    row = {
        "from_best": difference.value,
        "from_best_se": difference.se,
        "from_best_p": min(1, tests * difference.p("less")),
    }
    return row | {"from_best_ci_low": difference.value - reach, "from_best_ci_high": difference.value + reach}
