"""One score against one trait in one cohort: choose the samples, build the design, and fit the model."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from epibridge.arrays import Floats, Ints
from epibridge.errors import UsageError, check_choice, count
from epibridge.options import Preset, by_preset
from epibridge.stats.association.interactions import Term, products, terms_for
from epibridge.stats.association.origins import Origin, Partitions
from epibridge.stats.association.subset import (
    GROUP_TESTS,
    PAIRED_TESTS,
    Subset,
    codes,
    is_constant,
    numbers_or_codes,
    terms_of,
)
from epibridge.stats.association.survey import Survey
from epibridge.stats.estimates import Alternative, Estimate, NotEstimable
from epibridge.stats.variables import Trait

Model = Literal["auto", "linear", "logistic", "cox", "welch", "ranksum", "sign", "signrank"]
Errors = Literal["robust", "classic"]
_FEW_EVENTS_PER_TERM = 5
_CENTRED = (
    "centred score: it was centred within the trait's own groups, which erases any difference between them. "
    "Score all samples in one run of apply, without --by, or test the clock itself adjusted for age"
)


@dataclass(frozen=True, kw_only=True)
class Design:
    """How scores are tested. Each series has one row per sample: floats, or categories.

    Samples with the same ``cluster`` get robust errors, and those with the same ``random_intercept`` share one.
    ``strata`` have their own baseline hazards. ``pair`` matches the two samples of a paired test. A ``survey``
    has errors of its own. The effect may differ with a ``modifier``, which must also be a covariate or a stratum.

    ``cohort`` is adjusted for wherever the trait varies within it. So is ``age``, with ``adjust_age``, for scores that
    are accelerations. ``errors`` and ``hartung_knapp`` follow the ``preset`` unless they are given.
    """

    model: Model = "auto"
    alternative: Alternative = "two-sided"
    score_as_outcome: bool = False
    covariates: dict[str, pd.Series] = field(default_factory=dict)
    cluster: pd.Series | None = None
    random_intercept: pd.Series | None = None
    strata: pd.Series | None = None
    pair: pd.Series | None = None
    survey: Survey | None = None
    modifier: pd.Series | None = None
    cohort: pd.Series | None = None
    age: Floats | None = None
    adjust_age: bool = True
    check_hazards: bool = True
    preset: Preset = "default"
    errors: Errors | None = None
    hartung_knapp: bool | None = None

    @property
    def robust(self) -> bool:
        """Whether errors allow for unequal variances, few clusters and small cohorts."""
        errors = by_preset(self.preset, self.errors, default="robust", paper="classic")
        check_choice("errors", errors, Errors)
        return errors == "robust"

    @property
    def pools_by_t(self) -> bool:
        """Whether the random-effects mean gets the test of Hartung and Knapp."""
        return by_preset(self.preset, self.hartung_knapp, default=True, paper=False)

    def model_for(self, trait: Trait) -> str:
        """The model that ``trait`` gets, or `UsageError` if the options do not suit it."""
        for name, kind in (("model", Model), ("alternative", Alternative)):
            check_choice(name, getattr(self, name), kind)
        survival = trait.time is not None
        model: str = self.model
        if model == "auto":
            model = "cox" if survival else "logistic" if trait.levels and not self.score_as_outcome else "linear"
            model = "sign" if self.pair is not None else model
        compares = model in GROUP_TESTS | PAIRED_TESTS
        mixed = self.random_intercept is not None
        conflicts = {
            "--time and --event go with the Cox model, and the Cox model with them.": survival != (model == "cox"),
            "--strata is for the Cox model. Use --adjust or --by.": self.strata is not None and not survival,
            "--pair goes with --model sign or signrank, and they with it.": (self.pair is not None)
            != (model in PAIRED_TESTS),
            "With --errors classic, give --cluster or --random-intercept, not both.": mixed
            and self.cluster is not None
            and not self.robust,
            "The Cox model takes --cluster or --strata in place of --random-intercept.": survival and mixed,
            "Survey options go with the linear, logistic and Cox models, without random intercepts.": bool(self.survey)
            and (compares or mixed),
            f"--model {model} takes no --interaction. Use --score-as-outcome in its place.": compares
            and self.modifier is not None,
            "--score-as-outcome is for the linear model.": self.score_as_outcome and model in ("logistic", "cox"),
            f"--model {model} takes no covariates or random intercepts. For an adjusted difference between groups, "
            "use --score-as-outcome in its place.": compares and bool(self.covariates or mixed),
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
    """A trait and a design, ready to be fitted to any number of scores, which may be ``accelerations``."""

    def __init__(self, trait: Trait, design: Design, accelerations: bool = False) -> None:
        self.trait, self.design, self.model = trait, design, design.model_for(trait)
        self.per_score_unit = self.model in ("linear", "logistic", "cox") and not design.score_as_outcome
        covariates, self._values = dict(design.covariates), trait.values
        if self.model == "linear" and design.score_as_outcome and trait.others is not None:
            # All of the trait's categories share one model, as they do in R's lm(score ~ trait).
            covariates[trait.name] = trait.others
            self._values = np.where(trait.others.isna(), np.nan, np.nan_to_num(trait.values))
        self._covariates = {name: numbers_or_codes(column) for name, column in covariates.items()}
        self._automatic = {} if design.cohort is None else {"cohort": numbers_or_codes(design.cohort)}
        self._lacks_age = accelerations and design.adjust_age and design.pair is None
        if self._lacks_age and design.age is not None:
            self._automatic["age"], self._lacks_age = design.age, False
        needed = [*self._automatic.values(), self._values, trait.time, trait.entry, *covariates.values()]
        needed += [design.cluster, design.random_intercept, design.strata, design.pair, design.modifier]
        self._complete = ~np.any([pd.isna(column) for column in needed if column is not None], axis=0)
        self._weightless = np.zeros_like(self._complete)
        if design.survey:
            self._weightless = self._complete & (design.survey.weights == 0)
            self._complete &= ~np.isnan(design.survey.usable)
        self.terms = [None] if design.modifier is None else terms_for(design.modifier)
        self._latest: Subset | None = None
        self._partitions: Partitions | None = None

    def samples(self, score: Floats, cohort: Ints) -> Ints:
        """Those of the positions ``cohort`` that have every variable, and in a paired test a partner."""
        rows: Ints = cohort[self._complete[cohort] & ~np.isnan(score[cohort])]
        if (pairs := codes(self.design.pair, rows)) is not None:
            values = self._values[rows]
            rows = rows[np.isin(pairs, pairs[values == 0]) & np.isin(pairs, pairs[values == 1])]
        return rows

    def subset(self, rows: Ints) -> Subset:
        """The `samples` ``rows`` with their covariates. It is quickest on the previous call's rows."""
        if self._latest is None or not np.array_equal(self._latest.rows, rows):
            self._latest = Subset(self.trait, self.design, self._covariates, rows)
            for name, column in self._automatic.items():
                self._latest.adjust_if_possible(name, column[rows], self._values[rows])
        return self._latest

    def fit(
        self, score: Floats, rows: Ints, cohort: Ints, origin: Origin, term: Term | None = None
    ) -> tuple[Estimate, list[str]]:
        """The association in the `samples` ``rows`` of ``cohort``, and what it was adjusted for unasked.

        With a modifier, it is that of one of the ``terms``. Raises `NotEstimable`.
        """
        self._check(score[rows], rows)
        if self._partitions is None or self._partitions.rows is not cohort:
            self._partitions = Partitions(self.trait, self.design.cohort, self.design.age, cohort)
        if self._partitions.centred(score, origin):
            raise NotEstimable(_CENTRED)
        weightless = int((self._weightless[cohort] & ~np.isnan(score[cohort])).sum())
        subset, score, values = self.subset(rows), score[rows], self._values[rows]
        if self.model in PAIRED_TESTS:
            estimate = subset.compare_pairs(self.model, score, values)
        elif self.model in GROUP_TESTS:
            estimate = subset.compare_groups(self.model, score, values)
        else:
            estimate = self._regressed(subset, score, values, term)
        if weightless:
            estimate = estimate.noting(f"zero weight: {count(weightless, 'sample')} left out, but kept in the design")
        if origin.coverage is not None and subset.goes_with(origin.coverage[rows], values):
            estimate = estimate.noting("the trait coincides with a difference in coverage, which can shift the score")
        if self._lacks_age:
            estimate = estimate.noting("no ages to adjust for, so the effect is too small if the trait goes with age")
        if (groups := subset.clusters if subset.groups is None else subset.groups) is not None:
            estimate = estimate.adding(groups=groups.max() + 1)
        return estimate.noting(*subset.notes), subset.added

    def _check(self, score: Floats, rows: Ints) -> None:
        values = self._values[rows]
        if not len(rows):
            raise NotEstimable(
                "no samples: none has a value for every variable"
                + " and a partner" * (self.model in PAIRED_TESTS)
                + " and more than zero weight" * bool(self._weightless.any())
            )
        if np.isinf(score).any():
            raise NotEstimable(f"infinite score: in {np.isinf(score).sum()} of the samples")
        if self.model == "cox" and not values.any():
            raise NotEstimable("no events: every sample is censored")
        compared = self.trait.values[rows]
        if self.model != "cox" and not np.fmin.reduce(compared) < np.fmax.reduce(compared):
            raise NotEstimable("constant trait: it has one value in these samples")
        if is_constant(score):
            raise NotEstimable("constant score: it has one value in these samples")

    def _regressed(self, subset: Subset, score: Floats, values: Floats, term: Term | None) -> Estimate:
        if len(score) < 3:
            raise NotEstimable(f"too few samples: {len(score)}")
        outcome, predictor = (score, values) if self.design.score_as_outcome else (values, score)
        if term and self.design.modifier is not None:
            modifier = numbers_or_codes(self.design.modifier)[subset.rows]
            others = np.empty((0, len(score)))
            if self.design.score_as_outcome and self.trait.others is not None:
                others = terms_of(self._covariates[self.trait.name][subset.rows])
            added, predictor = products(term, modifier, predictor, others)
            subset = subset.with_terms(added, "the interaction")
        subset.check_predictor(predictor, self.trait.name if self.design.score_as_outcome else "the score")
        estimate = subset.regress(self.model, outcome, predictor)
        if self.model != "linear":
            events = int(values.sum() if self.model == "cox" else min(values.sum(), (1 - values).sum()))
            if events < _FEW_EVENTS_PER_TERM * (subset.adjustment.terms + 1):
                return estimate.noting(f"under {_FEW_EVENTS_PER_TERM} events per term, so the Wald test is rough")
            return estimate
        if term or subset.domain:
            return estimate
        return estimate.adding(estimate_standardised=estimate.value * predictor.std() / outcome.std())
