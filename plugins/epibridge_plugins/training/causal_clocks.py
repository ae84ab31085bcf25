"""``train causal``: clocks whose penalties favour causal sites (Ying et al. 2024)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from epibridge.arrays import Floats
from epibridge.errors import InputError, UsageError, count, some
from epibridge.io.matrix import MatrixLike
from epibridge.io.options import ReadOptions
from epibridge.io.tables import TableLike, read_table
from epibridge.record import note, recorded
from epibridge.stats.elastic_net.path import default_ratio, elastic_net_path
from epibridge_plugins.training.cohort import Cohort, Study, open_study
from epibridge_plugins.training.fitting import Trained, check_name, published, start_run
from epibridge_plugins.training.linear_tests import line_tests, site_sums
from epibridge_plugins.training.options import Model, Preparation
from epibridge_plugins.training.penalties import Penalties, read_penalties
from epibridge_plugins.training.site_lists import outcome_rows, site_ids
from epibridge_plugins.training.training_set import TrainingSet

Kind = Literal["causal", "damaging", "protective"]
Limits = Literal["cap", "sign", "none"]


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
    limits: Limits = "cap",
    fdr: float = 0.05,
    outcome: str | None = None,
    holdout: float = 0.0,
    penalties: TableLike | None = None,
    model: Model | None = None,
    preparation: Preparation | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
) -> Trained:
    """Train an age clock on the sites of ``mr classify`` that pass ``fdr``, in the style of CausAge.

    ``kind`` takes them all, the damaging ones (DamAge) or the protective ones (AdaptAge). The larger ``tau``, the
    less a site with a high causality score is penalised. Given several, ``accuracy`` covers them all, and the clock
    is that of the largest whose cross-validated median error is under ``max_error`` years.
    This does not reproduce the published weights, whose limits are not known.
    """
    model, preparation = model or Model(), preparation or Preparation()
    taus = sorted(set(np.ravel(tau).astype(float).tolist()))
    if not taus or not all(0 <= value < np.inf for value in taus):
        raise UsageError("--tau takes numbers that are 0 or more.")
    if kind not in get_args(Kind) or limits not in get_args(Limits):
        raise UsageError(f"--kind takes {', '.join(get_args(Kind))}; --limits takes {', '.join(get_args(Limits))}.")
    check_name(name)
    given, table = read_penalties(penalties), _causal_sites(sites, kind, fdr, outcome)
    _check_scores(table["score"].to_numpy(), taus)
    study = open_study(betas, samples, None, model, preparation, reading)
    if holdout:
        table = _without_holdout(table, study, study.cohort.split(holdout, seed)[0])
    if kind != "causal" and (table := table[table["class"] == kind]).empty:
        raise InputError(f"No site with p_fdr under {fdr:g} is {kind}.")
    run = start_run(study, holdout, frozenset(table.index), model, preparation, seed)
    table = table.loc[run.data.sites]
    _check_scores(table["score"].to_numpy(), taus)
    if limits != "none" and len(free := table.index[table["b_age"].isna()]):
        note(f"With no b_age, the weight of {count(len(free), 'site')} may take either sign: {some(free, 3)}.")
    lower, upper = weight_limits(table["b_age"].to_numpy(), table["b_mr"].to_numpy(), limits)
    clocks, grid = [], _plain_grid(run.data, model)
    for value in taus:
        own = Penalties(causal_penalties(table["score"].to_numpy(), value), lower, upper)
        facts = {"causal": {"kind": kind, "tau": value, "limits": limits, "fdr": fdr}}
        clocks.append(run.train(name, own.overridden(given, run.data.sites), None, grid, **facts))
    chosen = _chosen([trained.accuracy["median_error"].iloc[0] for trained in clocks], taus, max_error)
    sweep = [trained.accuracy.assign(tau=taus[at], chosen=at == chosen) for at, trained in enumerate(clocks)]
    return published(replace(clocks[chosen], accuracy=pd.concat(sweep, ignore_index=True)))


def _without_holdout(table: pd.DataFrame, study: Study, training: Cohort) -> pd.DataFrame:
    """If ``b_age`` was screened in these very samples, it and the classes come from the training ones instead."""
    values = study.matrix.select(table.index).take(list(table.index))
    everyone, trained = (
        line_tests(site_sums(values[:, part.columns], part.target))["b_age"] for part in (study.cohort, training)
    )
    given = table["b_age"].to_numpy()
    known = ~np.isnan(given + everyone)
    # Three digits allow for a table that was rounded, and no other cohort agrees so well at most sites.
    if np.isclose(given, everyone, rtol=5e-3, atol=0).sum() <= known.sum() / 2:
        return table
    note("b_age was screened with the held-out samples, so it and the classes were found again without them.")
    table = table.assign(b_age=np.where(known, trained, given))
    effects = table["b_age"] * table["b_mr"]
    return table.assign(**{"class": np.select([effects > 0, effects < 0], ["protective", "damaging"], "")})


def _plain_grid(data: TrainingSet, model: Model) -> Floats:
    """The lambdas of equal penalties. glmnet's grid follows the least penalised site, and can end before any other."""
    largest = elastic_net_path(data.values.T, data.cohort.response, alpha=model.alpha, lambda_count=1).lambdas[0]
    return largest * np.geomspace(1, default_ratio(len(data.cohort), len(data.sites)), 100)  # type: ignore[no-any-return]


def causal_penalties(scores: Floats, tau: float) -> Floats:
    """Penalty factors with mean 1, shape (sites,), that fall as the causality score rises."""
    reversed_scores = (scores.max() - scores + scores.min()) / (scores.max() or 1)
    factors: Floats = reversed_scores**tau
    return factors / factors.mean()  # type: ignore[no-any-return]


def weight_limits(b_age: Floats, b_mr: Floats, limits: Limits) -> tuple[Floats, Floats]:
    """Lower and upper limits. ``sign`` makes weights agree with ageing; ``cap`` also holds harmful sites to |b_mr|."""
    signed = limits != "none"
    lower, upper = np.where(signed & (b_age > 0), 0, -np.inf), np.where(signed & (b_age < 0), 0, np.inf)
    return lower, np.minimum(upper, np.where((limits == "cap") & (b_mr < 0), -b_mr, np.inf))


def _causal_sites(sites: TableLike, kind: Kind, fdr: float, outcome: str | None) -> pd.DataFrame:
    if not 0 < fdr <= 1:
        raise UsageError("--fdr is above 0 and at most 1.")
    table = read_table(sites, "the table of sites")
    if not table.find("b_mr"):
        raise InputError(f"{table.name} has no column b_mr. --sites takes the table that `mr classify` writes.")
    columns = {"b_age": "b_age", "b_mr": "b_mr", "score": "causality_score"}
    frame = pd.DataFrame({name: table.numbers(column) for name, column in columns.items()}, index=site_ids(table))
    rows = outcome_rows(table, outcome) & (table.numbers("p_fdr") < fdr)
    if kind != "causal":
        frame["class"] = [cell.lower() for cell in table.typed("class")]
    frame = frame[rows].fillna({"score": 0})
    if frame.empty:
        raise InputError(f"{table.name} has no causal site with p_fdr under {fdr:g}.")
    if frame.index.has_duplicates:
        raise InputError(f"{table.name} repeats {some(frame.index[frame.index.duplicated()].unique())}.")
    if not frame["score"].between(0, np.inf, inclusive="left").all():
        raise InputError(f"{table.name}: a causality_score must be finite and not negative.")
    return frame


def _check_scores(scores: Floats, taus: list[float]) -> None:
    if not scores.any() and any(taus):
        raise InputError("Every causality score is 0 or missing. Run `mr run` with --coloc, or give --tau 0.")


def _chosen(errors: list[float], taus: list[float], max_error: float) -> int:
    if len(taus) == 1:
        return 0
    if accurate := [at for at, error in enumerate(errors) if error < max_error]:
        note(f"Chose tau {taus[accurate[-1]]:g}, the largest with a median error under {max_error:g} years.")
        return accurate[-1]
    best = int(np.argmin(errors))
    note(f"No tau has a median error under {max_error:g} years. Chose the most accurate, {taus[best]:g}.")
    return best
