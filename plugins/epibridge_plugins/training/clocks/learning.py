"""From a training set and its penalties to a clock, and from a clock to its scores of samples that it has not seen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from epibridge import Clock, InputError, Transform, read_table
from epibridge.plugin import (
    Floats,
    Ints,
    TableLike,
    canonical,
    count,
    note,
    one_blas_thread,
    parallel_map,
    progress,
    some,
)
from epibridge.stats.elastic_net import CrossValidation, ElasticNetPath, elastic_net_path
from epibridge.stats.elastic_net.cross_validation import FoldFit, fold_members, pool_folds
from epibridge.stats.folds import assign_folds
from epibridge_plugins.training.clocks.study import FEWEST_SAMPLES, Cohort, Study
from epibridge_plugins.training.clocks.training_set import TrainingSet, prepare
from epibridge_plugins.training.options import Model

_COLUMNS = ("penalty_factor", "lower", "upper")
_SPARE_BYTES = 200e6


@dataclass(frozen=True)
class Penalties:
    """Arrays of shape (sites,), named as the arguments of `elastic_net_path`."""

    penalty_factors: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def plain(cls, sites: int) -> Penalties:
        """Equal penalties and no limits."""
        return cls(np.ones(sites), np.full(sites, -np.inf), np.full(sites, np.inf))

    def take(self, rows: Ints) -> Penalties:
        """Those of some sites."""
        return Penalties(*(values[rows] for values in vars(self).values()))

    def overridden(self, stated: Floats) -> Penalties:
        """These penalties, replaced wherever `stated_penalties` has a value."""
        return Penalties(*np.where(np.isnan(stated), list(vars(self).values()), stated))


def stated_penalties(given: pd.DataFrame | None, sites: Sequence[str]) -> Floats:
    """The table of `read_penalties` for these sites, shape (3, sites), NaN where it has no value."""
    if given is None:
        return np.full((len(_COLUMNS), len(sites)), np.nan)
    if len(unknown := given.index.difference(sites)):
        if len(unknown) == len(given):
            raise InputError(f"None of the features with penalties ({some(unknown, 3)}) is among the sites.")
        note(f"Penalties were given for {count(len(unknown), 'feature')} not trained on: {some(unknown, 3)}.")
    stated: Floats = given.reindex(sites).to_numpy().T
    return stated


def read_penalties(penalties: TableLike | None) -> pd.DataFrame | None:
    """``penalty_factor``, ``lower`` and ``upper`` by feature, NaN where the table gives none."""
    if penalties is None:
        return None
    table = read_table(penalties, "the penalties")
    ids = table.find("feature", "cpg", "probe") or "feature"
    features = pd.Index(canonical(table.text(ids).fillna("").tolist()))
    known = {ids, *map(table.find, _COLUMNS)}
    if not any(map(table.find, _COLUMNS)):
        raise InputError(f"{table.name} needs a column penalty_factor, lower or upper. It has {some(table.columns)}.")
    if unused := [column for column in table.columns if column and column not in known]:
        note(f"{table.name}: only {', '.join(_COLUMNS)} are read, and not {some(unused)}.")
    if features.has_duplicates:
        raise InputError(f"{table.name} repeats the feature {some(features[features.duplicated()].unique())}.")
    given = pd.DataFrame({c: table.numbers(c) if table.find(c) else np.nan for c in _COLUMNS}, index=features)
    if (wrong := (given["penalty_factor"] < 0) | (given["lower"] > 0) | (given["upper"] < 0)).any():
        raise InputError(
            f"{table.name}: penalty_factor and upper cannot be below 0, nor lower above 0 ({some(features[wrong])})."
        )
    return given


@dataclass(frozen=True)
class Learned:
    """A bare ``clock`` at position ``index`` of the cross-validated path."""

    clock: Clock
    validation: CrossValidation
    index: int

    @property
    def penalty(self) -> float:
        """The clock's lambda."""
        return float(self.validation.path.lambdas[self.index])

    @property
    def cross_validated(self) -> Floats:
        """Each training sample's prediction by the fit that left it out, in the target's unit."""
        return Transform.named(self.clock.transform).function(self.validation.predicted[:, self.index])


def solver_settings(model: Model, grid: Floats | None = None) -> dict[str, Any]:
    """The model as arguments of `elastic_net_path`."""
    return {
        "alpha": model.alpha,
        "threshold": model.threshold,
        "lambdas": grid if model.penalty is None else model.penalty,
    }


def learn(
    study: Study, data: TrainingSet, penalties: Callable[[Ints], Penalties] | None = None, grid: Floats | None = None
) -> Learned:
    """Fit and cross-validate, on glmnet's lambdas or on ``grid``.

    ComBat, selection and ``penalties(samples)`` may see the target, so every fold learns its own.
    """
    model, preparation = study.model, study.preparation
    everyone, response, settings = np.arange(len(data.cohort)), data.cohort.response, solver_settings(model, grid)
    prepares = bool(preparation.combat or preparation.select)
    penalties = penalties or (lambda _: Penalties.plain(len(data.sites)))

    def fit(left_out: Ints | None) -> Any:
        kept = everyone if left_out is None else np.setdiff1d(everyone, left_out)
        path = _prepared_path(study, data, kept, penalties(kept), settings)
        return path if left_out is None else FoldFit(left_out, path.lambdas, path.predict(data.values.T, left_out))

    # A fold that prepares its own values holds a copy of them.
    most = max(1, int(_SPARE_BYTES // data.values.nbytes)) if prepares else None
    tasks, results = [None, *fold_members(data.cohort.folds(model, study.seed), len(everyone))], []
    with progress("Cross-validating", len(tasks)) as show, one_blas_thread():
        for result in parallel_map(fit, tasks, local=True, most=most):
            results.append(result)
            show(len(results))
    return choose(pool_folds(results[0], results[1:], response), data, model)


def _prepared_path(
    study: Study, data: TrainingSet, samples: Ints, penalties: Penalties, settings: dict[str, Any]
) -> ElasticNetPath:
    """A fit to some samples, after their own ComBat and selection."""
    rows, values = prepare(data, samples, study.preparation, penalties.penalty_factors == 0, study.seed)
    # Unprepared values are those of all samples, which saves a copy.
    whole = values is data.values
    path = elastic_net_path(
        values.T,
        data.cohort.response[slice(None) if whole else samples],
        sample_weights=np.bincount(samples, minlength=len(data.cohort)) if whole else None,
        **settings,
        **vars(penalties if whole else penalties.take(rows)),
    )
    return replace(path, used=rows[path.used], feature_count=len(data.sites))


def across_batches(
    study: Study, data: TrainingSet, penalties: Callable[[Ints], Penalties], learned: Learned, batches: Ints
) -> Floats:
    """Each training sample's prediction, at the clock's lambda, by a fit without its batch and its relatives."""
    cohort, predicted = data.cohort, np.full(len(batches), np.nan)
    settings = solver_settings(study.model, learned.validation.path.lambdas[: learned.index + 1])
    if (folds := min(study.model.folds, len(np.unique(batches)))) < 2:
        return predicted
    fold_of = assign_folds(len(batches), folds, groups=batches, seed=[study.seed, 3])
    for fold in range(folds):
        left_out = np.flatnonzero(fold_of == fold)
        kept = np.flatnonzero(~np.isin(cohort.groups, cohort.groups[left_out]))
        if len(kept) < FEWEST_SAMPLES or not np.ptp(cohort.target[kept]):
            note("Some batches are not tested across batches: the others have too few unrelated samples, or one age.")
            continue
        with one_blas_thread():
            path = _prepared_path(study, data, kept, penalties(kept), settings)
        predicted[left_out] = path.predict(data.values.T, left_out)[:, -1]
    return Transform.named(learned.clock.transform).function(predicted)


def choose(validation: CrossValidation, data: TrainingSet, model: Model) -> Learned:
    """The clock that the model's rule picks from a path. It has no sites if none helps."""
    path, index = validation.path, validation.index_min if model.rule == "min" else validation.index_1se
    weights = path.weights(index)
    rows = np.flatnonzero(weights)
    clock = Clock(
        name="trained",
        unit="",
        transform=model.transform and Transform.named(model.transform).name,
        intercept=float(path.intercepts[index]),
        coefficients={data.sites[row]: float(weights[row]) for row in rows},
        reference_means={data.sites[row]: float(data.means[row]) for row in rows},
    )
    return Learned(clock, validation, index)


def predict(study: Study, clocks: Sequence[Clock], cohort: Cohort) -> Floats:
    """Scores of the cohort's samples, shape (clocks, samples), with gaps at the training means.

    A sample with too few of a clock's sites for ``apply`` has no score, nor has one that chose the sites.
    """
    block = study.matrix.select(probe for clock in clocks for probe in clock.probes)
    scores = []
    for clock in clocks:
        values, means = block.take(clock.probes)[:, cohort.columns], np.array(list(clock.reference_means.values()))
        gaps = np.isnan(values)
        score = Transform.named(clock.transform).function(clock.linear_score(np.where(gaps, means[:, None], values)))
        scores.append(np.where((~gaps).sum(axis=0) >= Clock.MIN_COVERAGE * len(values), score, np.nan))
    if len(unscored := cohort.names[np.isnan(scores).any(axis=0)]):
        note(
            f"The accuracy leaves out {count(len(unscored), 'sample')} with under {Clock.MIN_COVERAGE:.0%} of a "
            f"clock's sites: {some(unscored)}."
        )
    return np.where(study.seen[cohort.columns], np.nan, scores)
