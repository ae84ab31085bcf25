"""One score against one trait in one cohort: choose the samples, build the design, and fit the model."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from epibridge.arrays import Bools, Floats, Ints
from epibridge.errors import UsageError, some
from epibridge.stats import group_tests, regression
from epibridge.stats.cox import cox
from epibridge.stats.estimates import Alternative, Estimate, NotEstimable
from epibridge.stats.variables import Trait

Model = Literal["auto", "linear", "logistic", "cox", "welch", "ranksum", "sign", "signrank"]
GROUP_TESTS = {"welch": group_tests.welch, "ranksum": group_tests.rank_sum}
PAIRED_TESTS = {"sign": group_tests.sign_test, "signrank": group_tests.signed_rank}
_FEW_CLUSTERS = 30
_FEW_EVENTS_PER_TERM = 5


@dataclass(frozen=True, kw_only=True)
class Design:
    """How scores are tested. Each series has one row per sample: floats, or categories.

    Samples with the same ``cluster`` get robust errors, and those with the same ``random_intercept`` share one.
    ``strata`` have their own baseline hazards. ``pair`` matches the two samples of a paired test.
    """

    model: Model = "auto"
    alternative: Alternative = "two-sided"
    score_as_outcome: bool = False
    covariates: dict[str, pd.Series] = field(default_factory=dict)
    cluster: pd.Series | None = None
    random_intercept: pd.Series | None = None
    strata: pd.Series | None = None
    pair: pd.Series | None = None

    def model_for(self, trait: Trait) -> str:
        """The model that ``trait`` gets, or `UsageError` if the options do not suit it."""
        for value, kind in ((self.model, Model), (self.alternative, Alternative)):
            if value not in get_args(kind):
                raise UsageError(f"Expected one of {', '.join(get_args(kind))}, not {value}.")
        survival = trait.time is not None
        model: str = self.model
        if model == "auto":
            model = "cox" if survival else "logistic" if trait.levels and not self.score_as_outcome else "linear"
            model = "sign" if self.pair is not None else model
        compares = model in GROUP_TESTS | PAIRED_TESTS
        grouped = [groups for groups in (self.cluster, self.random_intercept) if groups is not None]
        conflicts = {
            "--time and --event go with the Cox model, and the Cox model with them.": survival != (model == "cox"),
            "--strata is for the Cox model. Use --adjust or --by.": self.strata is not None and not survival,
            "--pair goes with --model sign or signrank, and they with it.": (self.pair is not None)
            != (model in PAIRED_TESTS),
            "Give --cluster or --random-intercept, not both.": len(grouped) > 1,
            "The Cox model takes --cluster or --strata in place of --random-intercept.": survival
            and self.random_intercept is not None,
            "--score-as-outcome is for the linear model.": self.score_as_outcome and model in ("logistic", "cox"),
            f"--model {model} takes no covariates or clusters. For an adjusted difference between groups, "
            "use --score-as-outcome in its place.": compares and bool(self.covariates or grouped),
            f"--model {model} needs groups, but {trait.name} is a number with more than two values. If these are "
            f"labels, give --categorical {trait.name}.": (compares or model == "logistic")
            and not trait.levels
            and pd.Series(trait.values).nunique() > 2,
        }
        for message, applies in conflicts.items():
            if applies:
                raise UsageError(message)
        return model


class Analysis:
    """A trait and a design, ready to be fitted to any number of scores."""

    def __init__(self, trait: Trait, design: Design) -> None:
        self.trait, self.design, self.model = trait, design, design.model_for(trait)
        self.per_score_unit = self.model in ("linear", "logistic", "cox") and not design.score_as_outcome
        covariates, self._values = dict(design.covariates), trait.values
        if self.model == "linear" and design.score_as_outcome and trait.others is not None:
            # All of the trait's categories share one model, as they do in R's lm(score ~ trait).
            covariates[trait.name] = trait.others
            self._values = np.where(trait.others.isna(), np.nan, np.nan_to_num(trait.values))
        self._covariates = {name: _numbers_or_codes(column) for name, column in covariates.items()}
        needed = [self._values, trait.time, trait.entry, *covariates.values()]
        needed += [design.cluster, design.random_intercept, design.strata, design.pair]
        self._complete = ~np.any([pd.isna(column) for column in needed if column is not None], axis=0)

    def samples(self, score: Floats, cohort: Bools) -> Bools:
        """Which samples of ``cohort`` have every variable, and in a paired test a partner."""
        rows: Bools = self._complete & cohort & ~np.isnan(score)
        if self.design.pair is not None:
            pairs = self.design.pair.cat.codes.to_numpy()
            rows &= np.isin(pairs, pairs[rows & (self._values == 0)]) & np.isin(
                pairs, pairs[rows & (self._values == 1)]
            )
        return rows

    def fit(self, score: Floats, rows: Bools) -> Estimate:
        """The association in the samples ``rows``, or `NotEstimable`."""
        score, values = score[rows], self._values[rows]
        if not rows.any():
            raise NotEstimable(
                "no samples: none has a value for every variable" + " and a partner" * (self.model in PAIRED_TESTS)
            )
        if np.isinf(score).any():
            raise NotEstimable(f"infinite score: in {np.isinf(score).sum()} of the samples")
        if self.model == "cox" and not values.any():
            raise NotEstimable("no events: every sample is censored")
        if self.model != "cox" and pd.Series(self.trait.values[rows]).nunique() < 2:
            raise NotEstimable("constant trait: it has one value in these samples")
        if _is_constant(score):
            raise NotEstimable("constant score: it has one value in these samples")
        if self.model in GROUP_TESTS:
            return GROUP_TESTS[self.model](score[values == 1], score[values == 0])
        if (pairs := _codes(self.design.pair, rows)) is not None:
            if np.bincount(pairs).max() > 2:
                raise NotEstimable("ambiguous pairs: a pair has more than one sample in a group")
            return PAIRED_TESTS[self.model](np.bincount(pairs, score * (2 * values - 1)).astype(float))
        outcome, predictor = (score, values) if self.design.score_as_outcome else (values, score)
        x, notes = self._predictors(predictor, rows)
        estimate = self._regress(outcome, x, rows).noting(*notes)
        if self.model != "linear":
            events = int(values.sum() if self.model == "cox" else min(values.sum(), (1 - values).sum()))
            if events < _FEW_EVENTS_PER_TERM * x.shape[1]:
                return estimate.noting(f"under {_FEW_EVENTS_PER_TERM} events per term, so the Wald test is rough")
            return estimate
        standardised = estimate.value * predictor.std() / outcome.std()
        return replace(estimate, extras=estimate.extras | {"estimate_standardised": standardised})

    def _regress(self, y: Floats, x: Floats, rows: Bools) -> Estimate:
        clusters, groups = _codes(self.design.cluster, rows), _codes(self.design.random_intercept, rows)
        if groups is not None:
            from epibridge.stats.random_intercepts import linear_mixed, logistic_mixed

            if not 1 < groups.max() + 1 < len(groups):
                raise NotEstimable("too few groups or repeats: random intercepts need several groups, and a repeat")
            estimate = (linear_mixed if self.model == "linear" else logistic_mixed)(y, x, groups)
            return replace(estimate, extras=estimate.extras | {"groups": groups.max() + 1})
        if clusters is not None and clusters.max() < 2:
            raise NotEstimable("too few clusters: robust errors need at least three")
        if self.trait.time is None:
            estimate = (regression.linear if self.model == "linear" else regression.logistic)(y, x, clusters)
        else:
            entry = None if self.trait.entry is None else self.trait.entry[rows]
            strata = _codes(self.design.strata, rows)
            estimate = cox(self.trait.time[rows], y == 1, x, entry=entry, strata=strata, clusters=clusters)
        if clusters is None:
            return estimate
        if clusters.max() + 1 < _FEW_CLUSTERS:
            estimate = estimate.noting(f"with under {_FEW_CLUSTERS} clusters, robust errors tend to be too small")
        return replace(estimate, extras=estimate.extras | {"groups": clusters.max() + 1})

    def _predictors(self, predictor: Floats, rows: Bools) -> tuple[Floats, list[str]]:
        """The covariates and then ``predictor``, shape (samples, terms), and what was left out."""
        blocks, names, notes = [], [], []
        for name, column in self._covariates.items():
            values = column[rows]
            if _is_constant(values):
                notes.append(f"{name} is constant here and was left out")
                continue
            levels = np.unique(values)[1:] if values.dtype.kind == "i" else None
            names += [name] * (1 if levels is None else len(levels))
            if len(names) + 2 >= len(predictor):
                raise NotEstimable(
                    f"too few samples: {len(predictor)}, for {len(names) + 2} or more terms up to {name}"
                )
            blocks.append(values if levels is None else values[:, None] == levels)
        if len(predictor) < 3:
            raise NotEstimable(f"too few samples: {len(predictor)}")
        x = np.column_stack([*blocks, predictor])
        strata = _codes(self.design.strata, rows)
        centred = x - (x.mean(axis=0) if strata is None else regression.group_means(x, strata)[strata])
        independent = regression.independent_columns(centred) & (centred.std(axis=0) > 1e-7 * x.std(axis=0))
        if not independent.all():
            names.append(self.trait.name if self.design.score_as_outcome else "the score")
            redundant = dict.fromkeys(name for name, kept in zip(names, independent, strict=True) if not kept)
            others = "other covariates" + " and the strata" * (strata is not None)
            raise NotEstimable(f"collinear covariates: the {others} determine {some(redundant)}")
        return x, notes


def _is_constant(values: Floats) -> bool:
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())


def _numbers_or_codes(column: pd.Series) -> Floats:
    return np.asarray(column if pd.api.types.is_float_dtype(column) else column.cat.codes.astype(np.int64))


def _codes(column: pd.Series | None, rows: Bools) -> Ints | None:
    return None if column is None else np.unique(column.cat.codes.to_numpy()[rows], return_inverse=True)[1]
