"""The samples of one analysis with their covariates, and the fit of any score to them."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from epibridge.arrays import Floats, Ints
from epibridge.errors import some
from epibridge.stats import group_tests
from epibridge.stats.association import regression
from epibridge.stats.association.cox import RiskSets, cox, survey_cox
from epibridge.stats.association.random_intercepts import linear_mixed, logistic_mixed
from epibridge.stats.association.sandwich import group_sums
from epibridge.stats.association.survey import Domain
from epibridge.stats.estimates import Estimate, NotEstimable
from epibridge.stats.variables import Trait

if TYPE_CHECKING:
    from epibridge.stats.association.analysis import Design
GROUP_TESTS = {"welch": group_tests.welch, "ranksum": group_tests.rank_sum}
PAIRED_TESTS = {"sign": group_tests.sign_test, "signrank": group_tests.signed_rank}
_FEW_CLUSTERS = 30
_MOSTLY_WITHIN = 0.25
# Coverage goes with a trait if it differs by this share of the probes, with this correlation and t statistic.
_COVERAGE_GAP, _COVERAGE_R, _COVERAGE_T = 0.005, 0.3, 3


class Subset:
    """All of a regression that depends on its samples and not on the score."""

    def __init__(self, trait: Trait, design: Design, covariates: dict[str, Floats], rows: Ints) -> None:
        self.rows, self._robust, self._checks = rows, design.robust, design.check_hazards
        self.clusters, self.groups = codes(design.cluster, rows), codes(design.random_intercept, rows)
        self._strata, self._pairs = codes(design.strata, rows), codes(design.pair, rows)
        time, entry = (None if times is None else times[rows] for times in (trait.time, trait.entry))
        self._risk_sets = cache(partial(RiskSets, np.asarray(time), trait.values[rows] == 1, entry, self._strata))
        lone = self._robust and self.clusters is not None and self.clusters.max() + 1 == len(rows)
        self._clusters = None if lone else self.clusters
        self.domain = design.survey and Domain(design.survey, rows, robust=design.robust)
        self.notes: list[str] = []
        self.added: list[str] = []
        self._names: list[str] = []
        # Terms are rows here, which keeps the values of each together in memory.
        terms = [np.empty((0, len(rows)))]
        for name, column in covariates.items():
            values = column[rows]
            if is_constant(values):
                self.notes.append(f"{name} is constant here and was left out")
                continue
            self._names += [name] * _term_count(values)
            if (needed := len(self._names) + 2) >= len(rows):
                raise NotEstimable(f"too few samples: {len(rows)}, for {needed} or more terms up to {name}")
            terms.append(terms_of(values))
        self._terms = np.vstack(terms)
        self.adjustment = regression.Adjustment(self._terms.T, self._strata)

    def adjust_if_possible(self, name: str, column: Floats, trait: Floats) -> None:
        """Add those terms of a covariate that are new, unless they would determine the ``trait``."""
        if is_constant(column) or not self.adjustment.independent.all():
            return
        if len(self._terms) + _term_count(column) + 2 >= len(column):
            self.notes.append(f"too few samples to adjust for {name}")
            return
        wider = self.with_terms(terms_of(column), name)
        if len(wider._terms) == len(self._terms):
            return
        if wider.adjustment.residuals(trait) is not None:
            self._names, self._terms, self.adjustment = wider._names, wider._terms, wider.adjustment
            self.added.append(name)
        elif name == "cohort":
            self.notes.append("the trait coincides with cohort, so the effect includes any difference between batches")

    def with_terms(self, added: Floats, name: str) -> Subset:
        """A copy with those of the terms ``added``, shape (terms, samples), that are new."""
        wider, terms = copy(self), np.vstack([self._terms, added])
        wider.adjustment = regression.Adjustment(terms.T, self._strata)
        kept = wider.adjustment.independent | (np.arange(len(terms)) < len(self._terms))
        if not kept.all():
            wider.adjustment = regression.Adjustment(terms[kept].T, self._strata)
        wider._terms, wider._names = terms[kept], self._names + [name] * (kept.sum() - len(self._terms))
        if (needed := len(wider._terms) + 2) >= len(self.rows):
            raise NotEstimable(f"too few samples: {len(self.rows)}, for {needed} terms")
        return wider

    def fitted_alone(self, model: str, y: Floats) -> Floats:
        """The linear predictor of ``y`` from the covariates with no score, shape (samples,)."""
        if not len(self._terms):
            return np.full(len(y), y.mean())
        # Any term can stand in for the score. A category might have no finite effect.
        last = np.argmax([len(np.unique(term)) for term in self._terms])
        rest = copy(self)
        rest._terms, rest._clusters, rest._robust = np.delete(self._terms, last, axis=0), None, False
        rest.adjustment = regression.Adjustment(rest._terms.T, self._strata)
        return np.asarray(rest.regress(model, y, self._terms[last]).fitted)

    def goes_with(self, coverage: Floats, trait: Floats) -> bool:
        """Whether ``coverage`` differs with the ``trait``, beyond what the covariates account for."""
        if np.isnan(coverage).any() or is_constant(coverage):
            return False
        left, own = self.adjustment.residuals(coverage), self.adjustment.residuals(trait)
        if left is None or own is None:
            return False
        r = min(1, abs(np.corrcoef(left, own)[0, 1]))
        clear = r > _COVERAGE_R and r**2 * (len(left) - 2) >= _COVERAGE_T**2 * (1 - r**2)
        return bool(clear and r * left.std() / own.std() * np.ptp(trait) > _COVERAGE_GAP)

    def check_predictor(self, predictor: Floats, name: str) -> None:
        """Raise `NotEstimable` if a covariate or ``predictor`` follows from the other terms."""
        redundant = dict.fromkeys(compress(self._names, ~self.adjustment.independent))
        if redundant or self.adjustment.residuals(predictor) is None:
            others = "other covariates" + " and the strata" * (self._strata is not None)
            raise NotEstimable(f"collinear covariates: the {others} determine {some(redundant or [name])}")

    def regress(self, model: str, y: Floats, predictor: Floats) -> Estimate:
        """The effect of ``predictor`` on ``y``."""
        clusters, groups, robust = self._clusters, self.groups, self._robust
        if groups is not None:
            if not 1 < groups.max() + 1 < len(groups):
                raise NotEstimable("too few groups or repeats: random intercepts need several groups, and a repeat")
            mixed = linear_mixed if model == "linear" else logistic_mixed
            # A few plates say little of an effect that is measured within them, so they are not its clusters.
            own = np.asarray(self.adjustment.residuals(predictor))
            between = regression.group_means(own[:, None], groups)[groups].var() / own.var()
            within = groups.max() < _FEW_CLUSTERS and between < _MOSTLY_WITHIN
            clusterings = [clusters] if within else [groups] if clusters is None else [groups, clusters]
            return mixed(y, self._x(predictor), groups, clusterings if robust else [])
        if self.domain and model == "cox":
            return survey_cox(self._risk_sets(), self._x(predictor), self.domain)
        if self.domain:
            surveyed = regression.survey_linear if model == "linear" else regression.survey_logistic
            return surveyed(y, self._x(predictor), self.domain)
        if clusters is not None and clusters.max() < 2:
            raise NotEstimable("too few clusters: robust errors need at least three")
        if model == "linear":
            estimate = regression.linear(y, predictor, self.adjustment, clusters, robust=robust)
        elif model == "logistic":
            estimate = regression.logistic(y, self._x(predictor), clusters, robust=robust)
        else:
            estimate = cox(self._risk_sets(), self._x(predictor), clusters, robust=robust, check_hazards=self._checks)
        if robust or clusters is None:
            return estimate
        if clusters.max() + 1 < _FEW_CLUSTERS:
            estimate = estimate.noting(f"with under {_FEW_CLUSTERS} clusters, robust errors tend to be too small")
        return replace(estimate, errors="plain sandwich")

    def compare_groups(self, model: str, score: Floats, group: Floats) -> Estimate:
        """A test of two groups. To allow for covariates or clusters it is run as a regression, on ranks if need be."""
        if self._clusters is None and not self.added:
            return GROUP_TESTS[model](score[group == 1], score[group == 0], robust=self._robust)
        means = self.regress("linear", score, group)
        if model == "welch":
            return replace(means, extras={}, errors="regression")
        ranks = self.regress("linear", _ranks(np.asarray(self.adjustment.residuals(score))), group)
        aligned = np.asarray(self.adjustment.residuals(score - means.value * group)) + means.value * group
        return _by_ranks(np.median(aligned[group == 1]) - np.median(aligned[group == 0]), ranks)

    def compare_pairs(self, model: str, score: Floats, group: Floats) -> Estimate:
        """A paired test. A cluster's pairs are averaged, and pairs that span cohorts need a regression on ranks."""
        pairs = np.asarray(self._pairs)
        if np.bincount(pairs).max() > 2:
            raise NotEstimable("ambiguous pairs: a pair has more than one sample in a group")
        changes = group_sums((self._x(score).T * (2 * group - 1)).T, pairs)
        if self._clusters is not None:
            units = self._clusters[group == 0][np.argsort(pairs[group == 0])]
            changes = regression.group_means(changes, np.unique(units, return_inverse=True)[1])
        spans, differences = changes[:, :-1][:, regression.independent_columns(changes[:, :-1])], changes[:, -1]
        if not spans.size or not differences.any():
            return PAIRED_TESTS[model](differences)
        design = np.column_stack([spans, np.ones(len(spans))])
        if not regression.independent_columns(design)[-1] or len(design) < design.shape[1] + 2:
            raise NotEstimable("collinear covariates: the cohorts that the pairs span determine their difference")
        aligned = differences - spans @ np.linalg.lstsq(spans, differences)[0]
        shift = regression.least_squares(np.sign(aligned) * _ranks(np.abs(aligned)), design, robust=True)
        return _by_ranks(np.median(differences - spans @ np.linalg.lstsq(design, differences)[0][:-1]), shift)

    def _x(self, predictor: Floats) -> Floats:
        return np.vstack([self._terms, predictor]).T


def _by_ranks(value: float, test: Estimate) -> Estimate:
    return Estimate(float(value), tails=(test.p("less"), test.p("greater")), errors="regression on ranks")


def _ranks(values: Floats) -> Floats:
    return np.asarray(pd.Series(values).rank())


def terms_of(values: Floats) -> Floats:
    """Numbers as one term, or codes as a term for each level but the first: shape (terms, samples)."""
    return np.asarray(values == np.unique(values)[1:, None] if values.dtype.kind == "i" else values[None])


def _term_count(values: Floats) -> int:
    return len(np.unique(values)) - 1 if values.dtype.kind == "i" else 1


def is_constant(values: Floats) -> bool:
    """Whether ``values`` differ by no more than rounding."""
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())


def numbers_or_codes(column: pd.Series) -> Floats:
    """Floats as they are, or categories as integers with -1 where unknown."""
    return np.asarray(column if pd.api.types.is_float_dtype(column) else column.cat.codes.astype(np.int64))


def codes(column: pd.Series | None, rows: Ints) -> Ints | None:
    """The categories of ``rows`` as codes from 0 with none unused."""
    return None if column is None else np.unique(column.cat.codes.to_numpy()[rows], return_inverse=True)[1]
