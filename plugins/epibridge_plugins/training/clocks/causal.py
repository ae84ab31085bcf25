"""``train causal``: clocks whose penalties favour causal sites (Ying et al. 2024)."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from epibridge import Clock, InputError, ReadOptions, UsageError, read_table
from epibridge.plugin import (
    Block,
    Floats,
    Ints,
    MatrixLike,
    Names,
    Preset,
    TableLike,
    by_preset,
    check_choice,
    check_folder,
    check_range,
    count,
    note,
    recorded,
    some,
)
from epibridge.stats.association.analysis import Design
from epibridge.stats.association.table import association_table
from epibridge.stats.elastic_net.path import default_ratio, elastic_net_path
from epibridge.stats.variables import Trait
from epibridge_plugins.training.clocks.fit import Trained, Trainer, published, write_clocks
from epibridge_plugins.training.clocks.learning import Penalties, read_penalties, stated_penalties
from epibridge_plugins.training.clocks.study import Cohort, Study, open_study
from epibridge_plugins.training.clocks.training_set import TrainingSet
from epibridge_plugins.training.covariates import Covariates
from epibridge_plugins.training.options import Model, Preparation
from epibridge_plugins.training.screening.linear_tests import line_tests, site_sums
from epibridge_plugins.training.screening.robust_tests import age_fits
from epibridge_plugins.training.site_lists import outcome_rows, same_slopes

Kind = Literal["causal", "damaging", "protective"]
Limits = Literal["cap", "sign", "none"]
Choice = Literal["error", "survival"]
_SURVIVAL_COLUMNS = {
    "events": "events",
    "estimate": "log_hr",
    "se": "log_hr_se",
    "ratio_per_sd": "hr_per_sd",
    "p": "p_survival",
    "p_bonferroni": "p_survival_bonferroni",
}


@recorded("train causal")
def causal(
    betas: MatrixLike,
    samples: TableLike | None = None,
    *,
    sites: TableLike,
    name: str,
    kind: Kind = "causal",
    tau: float | Sequence[float] = 0.3,
    max_error: float = 5.0,
    choose: Choice = "error",
    time: str | None = None,
    event: str | None = None,
    event_value: str | None = None,
    adjust: Names = (),
    covariates: TableLike | None = None,
    categorical: Names = (),
    numeric: Names = (),
    save_clocks: str | os.PathLike[str] | None = None,
    limits: Limits = "cap",
    fdr: float = 0.05,
    min_h4: float | None = None,
    outcome: str | None = None,
    holdout: float = 0.0,
    penalties: TableLike | None = None,
    model: Model | None = None,
    preparation: Preparation | None = None,
    seed: int = 0,
    preset: Preset = "default",
    reading: ReadOptions | None = None,
) -> Trained:
    """Train an age clock on the sites of ``mr classify`` that pass ``fdr``, in the style of CausAge.

    Where the table has ``PP.H4``, that must be above ``min_h4``: 0.7, or 0 (no rule) if ``preset`` is ``paper``.
    ``kind`` takes them all, the damaging ones (DamAge) or the protective ones (AdaptAge). The larger ``tau``, the
    less a site with a high causality score is penalised. Given several, ``accuracy`` covers them all, and the clock
    is that of the largest whose cross-validated median error is under ``max_error`` years. ``sweep`` holds every
    clock, and they are written to the folder ``save_clocks``. With the sheet's columns ``time`` and ``event``, each
    is tested against survival, and ``choose="survival"`` keeps the accurate one with the strongest evidence.
    ``adjust`` names the covariates of that test and of ``b_age``, as in `screen`.
    This does not reproduce the published weights, whose limits are not known.
    """
    taus = sorted(set(np.ravel(tau).astype(float).tolist()))
    if not taus:
        raise UsageError("--tau takes one or more numbers.")
    for value in taus:
        check_range("tau", value, 0)
    check_range("max_error", max_error, 0, above=True)
    check_range("fdr", fdr, 0, 1, above=True)
    min_h4 = by_preset(preset, min_h4, default=0.7, paper=0.0)
    check_range("min_h4", min_h4, 0, 1, below=True)
    check_range("holdout", holdout, 0, 1, below=True)
    check_choice("kind", kind, Kind)
    check_choice("limits", limits, Limits)
    check_choice("choose", choose, Choice)
    if (time is None) != (event is None) or (time is None and (choose == "survival" or event_value is not None)):
        raise UsageError("--time and --event go together, and --choose survival and --event-value need them.")
    names = [name] if len(taus) == 1 else [f"{name}_tau{value:.15g}" for value in taus]
    for one in name, *names:
        Clock.check_name(one)
    if save_clocks:
        check_folder(Path(save_clocks))
    given, (table, rule) = read_penalties(penalties), _causal_sites(sites, kind, fdr, min_h4, outcome)
    _check_scores(table["score"].to_numpy(), taus)
    study = open_study(betas, samples, None, model, preparation, seed, reading, preset)
    adjusted = Covariates(study.sheet, adjust, covariates, categorical, numeric, reading)
    survival = None if time is None or event is None else adjusted.columns.survival(time, event, None, event_value)
    screened = _screened_here(table, study, adjusted)
    if screened is not None:
        table = _reclassified(table, screened(table, study.cohort.split(holdout, seed)[0]))
    if kind != "causal" and (table := table[table["class"] == kind]).empty:
        raise InputError(f"No causal site is {kind}.")
    trainer = Trainer(study, holdout, frozenset(table.index))
    table, stated = table.loc[trainer.data.sites], stated_penalties(given, trainer.data.sites)
    scores, b_age, b_mr = (table[column].to_numpy() for column in ("score", "b_age", "b_mr"))
    _check_scores(scores, taus)
    if limits != "none" and len(free := table.index[np.isnan(b_age)]):
        note(f"With no b_age, the weight of {count(len(free), 'site')} may take either sign: {some(free, 3)}.")

    def penalties_of(value: float, rows: Ints) -> Penalties:
        slopes = b_age if screened is None else screened(table, trainer.data.cohort.take(rows))
        bounds = weight_limits(slopes, b_mr, limits, preset)
        return Penalties(causal_penalties(scores, value), *bounds).overridden(stated)

    clocks, grid = [], _plain_grid(trainer.data, study.model)
    for value in taus:
        facts = {"causal": {"kind": kind, "tau": value, "limits": limits, "preset": preset, **rule}}
        clocks.append(trainer.train(name, partial(penalties_of, value), None, grid, **facts))
    sweep = pd.concat([one.accuracy.assign(tau=at) for one, at in zip(clocks, taus, strict=True)], ignore_index=True)
    sweep["chosen"] = False
    sweep = sweep if survival is None else _with_survival(sweep, clocks, study, survival, adjusted, preset)
    chosen = _chosen_tau(sweep, choose, max_error, kind == "protective")
    kept = {own: replace(one.clock, name=own) for own, one in zip(names, clocks, strict=True) if one.clock.probes}
    sweep["chosen"] = sweep["tau"] == chosen
    trained = published(replace(clocks[taus.index(chosen)], accuracy=sweep, sweep=kept))
    if save_clocks:
        write_clocks(kept.values(), save_clocks)
    return trained


def _with_survival(
    table: pd.DataFrame,
    clocks: Sequence[Trained],
    study: Study,
    survival: Trait,
    covariates: Covariates,
    preset: Preset,
) -> pd.DataFrame:
    """The sweep's ``table``, with a Cox model of each row's held-out predictions beside age and the covariates."""
    names, cohort = study.matrix.samples, study.cohort
    groups = pd.Series(cohort.groups, cohort.columns).reindex(range(len(names)))
    design = Design(
        covariates={"age": pd.Series(study.ages)} | covariates.values,
        cluster=groups.astype("category") if groups.dropna().duplicated().any() else None,
        preset=preset,
    )
    parts = []
    for evaluation, rows in table.groupby("evaluation", sort=False):
        scores = {}
        for at, trained in enumerate(clocks):
            own = trained.predictions[trained.predictions["evaluation"] == evaluation].set_index("sample")
            # Less its line in age, the score is an acceleration, and its SD that of one.
            known = own.dropna(subset="predicted")
            line = np.polyfit(known["observed"], known["predicted"], 1) if known["observed"].nunique() > 1 else [0]
            scores[str(at)] = (own["predicted"] - np.polyval(line, own["observed"])).reindex(names).to_numpy(float)
        tests = association_table(scores, [survival], design).set_index(rows.index)
        for reason in tests["reason"].dropna().unique():
            note(f"No test against survival for a row of {evaluation}, because of {reason}.")
        parts.append(tests[list(_SURVIVAL_COLUMNS)].rename(columns=_SURVIVAL_COLUMNS))
    return table.join(pd.concat(parts))


def _chosen_tau(table: pd.DataFrame, choose: Choice, max_error: float, protective: bool) -> float:
    """The tau to keep, judged by cross-validation alone. A ``protective`` clock should go with longer life."""
    rows = table[table["evaluation"] == "cross-validation"].set_index("tau")
    if len(rows) == 1:
        return float(rows.index[0])
    rows = rows[rows["sites"] > 0] if rows["sites"].any() else rows
    accurate, limit = rows[rows["median_error"] < max_error], f"a median error under {max_error:g} years"
    if choose == "error":
        if accurate.empty:
            note(f"No tau has {limit}. Chose the most accurate, {rows['median_error'].idxmin():g}.")
            return float(rows["median_error"].idxmin())
        note(f"Chose tau {accurate.index[-1]:g}, the largest with {limit}.")
        return float(accurate.index[-1])
    among = rows if accurate.empty else accurate
    evidence = (among["log_hr"] / among["log_hr_se"] * (-1 if protective else 1)).dropna()
    if evidence.empty:
        raise InputError("No clock could be tested against survival, so --choose survival cannot choose.")
    note(
        f"Chose tau {evidence.idxmax():g}, whose acceleration goes most with {'longer' if protective else 'shorter'} "
        + (f"survival. No tau has {limit}." if accurate.empty else f"survival among those with {limit}.")
        + " Quote its p_survival_bonferroni, or the test in a holdout or another cohort."
    )
    return float(evidence.idxmax())


def _screened_here(table: pd.DataFrame, study: Study, covariates: Covariates) -> Callable[..., Floats] | None:
    """How to find ``b_age`` of some sites in some samples, if it is their slope in these and has seen every age."""
    block = study.matrix.select(table.index)
    values = block.take(list(table.index))
    for adjusted in (covariates, None) if covariates.values else (None,):
        if same_slopes(table["b_age"].to_numpy(), _slopes(block, adjusted, table, study.cohort)):
            note("b_age was screened in these samples, so it is found again without each fold and any holdout.")
            return partial(_slopes, block, adjusted)
    own = line_tests(site_sums(values, study.ages, study.cohort.columns))
    if same_slopes(table["sd"].to_numpy(), own["sd"], 1e-4):
        # Another cohort's slopes would differ from these by a median of 0.67 standard errors or more.
        distances = ((table["b_age"] - own["b_age"]) / own["se"]).abs().dropna()
        remedy = "give its --adjust here, so that b_age is found again without the samples that test the clock."
        if len(distances) >= 50 and distances.median() < 0.4:
            raise InputError(f"b_age seems to come from `train screen --adjust` on these samples. If so, {remedy}")
        note(f"The sites' sd is that of these samples. If b_age is from an adjusted screen of them too, {remedy}")
    return None


def _slopes(block: Block, covariates: Covariates | None, table: pd.DataFrame, cohort: Cohort) -> Floats:
    """``b_age`` of the table's sites, in the cohort's samples."""
    cohort = cohort if covariates is None else cohort.take(covariates.known[cohort.columns])
    values = block.take(list(table.index)).take(cohort.columns, axis=1)
    if covariates is None:
        return line_tests(site_sums(values, cohort.target))["b_age"]
    return age_fits(
        values, cohort.target, covariates.terms(cohort.columns, cohort.target), np.arange(len(cohort))
    ).slope


def _reclassified(table: pd.DataFrame, b_age: Floats) -> pd.DataFrame:
    """The table with new slopes where they are known, and the other class wherever one changed its sign."""
    b_age = np.where(np.isnan(b_age), table["b_age"], b_age)
    other = table["class"].replace({"protective": "damaging", "damaging": "protective"})
    return table.assign(b_age=b_age, **{"class": other.where(b_age * table["b_age"] < 0, table["class"])})


def _plain_grid(data: TrainingSet, model: Model) -> Floats:
    """The lambdas of equal penalties. glmnet's grid follows the least penalised site, and can end before any other."""
    largest = elastic_net_path(data.values.T, data.cohort.response, alpha=model.alpha, lambda_count=1).lambdas[0]
    return largest * np.geomspace(1, default_ratio(len(data.cohort), len(data.sites)), 100)  # type: ignore[no-any-return]


def causal_penalties(scores: Floats, tau: float) -> Floats:
    """Penalty factors with mean 1, shape (sites,), that fall as the causality score rises."""
    reversed_scores = (scores.max() - scores + scores.min()) / (scores.max() or 1)
    factors: Floats = reversed_scores**tau
    return factors / factors.mean()  # type: ignore[no-any-return]


def weight_limits(b_age: Floats, b_mr: Floats, limits: Limits, preset: Preset) -> tuple[Floats, Floats]:
    """Lower and upper limits. ``sign`` makes weights agree with ageing; ``cap`` also holds harmful sites to |b_mr|.

    The paper's text caps only from above, but its AdaptAge has no large negative weight.
    """
    signed, cap = limits != "none", np.where((limits == "cap") & (b_mr < 0), -b_mr, np.inf)
    lower = np.where(signed & (b_age > 0), 0, -np.inf if preset == "paper" else -cap)
    return lower, np.where(signed & (b_age < 0), 0, cap)


def _causal_sites(
    sites: TableLike, kind: Kind, fdr: float, min_h4: float, outcome: str | None
) -> tuple[pd.DataFrame, dict[str, float]]:
    """The causal sites, and the thresholds that were applied."""
    table = read_table(sites, "the table of sites")
    if not table.find("b_mr"):
        raise InputError(f"{table.name} has no column b_mr. --sites takes the table that `mr classify` writes.")
    columns = {"b_age": "b_age", "b_mr": "b_mr", "score": "causality_score"}
    frame = pd.DataFrame({name: table.numbers(column) for name, column in columns.items()}, index=table.site_ids())
    frame["sd"] = table.numbers("sd") if table.find("sd") and table.is_numeric("sd") else np.nan
    rows = outcome_rows(table, outcome) & (table.numbers("p_fdr") < fdr)
    frame["class"] = kind if kind == "causal" else [cell.lower() for cell in table.typed("class")]
    if not rows.any():
        raise InputError(f"{table.name} has no causal site with p_fdr under {fdr:g}.")
    rule, column = {"fdr": fdr}, table.find("PP.H4", "PP_H4", "PP.H4.abf")
    if min_h4 and column:
        if np.isnan(h4 := table.numbers(column)).all():
            raise InputError(f"{table.name}: {column} is empty. Run `mr run` with --coloc, or give --min-h4 0.")
        passed = f"{count(int(rows.sum()), 'site')} with p_fdr under {fdr:g}"
        rows, rule["min_h4"] = rows & (h4 > min_h4), min_h4
        if not rows.any():
            raise InputError(f"{table.name}: none of the {passed} has PP.H4 above {min_h4:g}. See --min-h4.")
        note(f"Using the {rows.sum():,} of the {passed} that have PP.H4 above {min_h4:g}.")
    elif min_h4:
        note(f"{table.name} has no PP.H4, so its sites are taken as causal on p_fdr alone. `mr run --coloc` gives it.")
    frame = frame[rows].fillna({"score": 0})
    if frame.index.has_duplicates:
        raise InputError(f"{table.name} repeats {some(frame.index[frame.index.duplicated()].unique())}.")
    if not frame["score"].between(0, np.inf, inclusive="left").all():
        raise InputError(f"{table.name}: a causality_score must be finite and not negative.")
    return frame, rule


def _check_scores(scores: Floats, taus: list[float]) -> None:
    if not scores.any() and any(taus):
        raise InputError("Every causality score is 0 or missing. Run `mr run` with --coloc, or give --tau 0.")
