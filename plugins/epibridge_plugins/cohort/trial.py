"""The models of ``change``: paired differences, arms given the baseline, and slopes with random intercepts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from epibridge.plugin import Bools, Floats, Ints, count, some
from epibridge.stats.association.random_intercepts import linear_mixed
from epibridge.stats.association.regression import independent_columns, least_squares
from epibridge.stats.association.subset import is_constant
from epibridge.stats.estimates import Estimate, NotEstimable
from epibridge_plugins.cohort.visits import Visits

LESS_TIME = ", less time elapsed"
# A p-value at which an imbalance in the design is worth a caution.
CLEAR = 0.001
Row = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """People's arms and covariates. With no ``arms`` it is any study of repeat visits.

    ``arm`` and ``family``, shape (people,), are codes, with -1 for unknown and 0 for the reference arm. ``fixed`` has
    shape (people, terms), and ``varying`` (rows of ``visits``, terms).
    """

    visits: Visits
    arms: list[str]
    arm: Ints
    fixed: Floats
    varying: Floats
    family: Ints | None
    robust: bool

    @cached_property
    def eligible(self) -> Bools:
        """The people who have an arm, a family and every fixed covariate."""
        known = (self.arm >= 0) & ~np.isnan(self.fixed).any(axis=1)
        return np.asarray(known if self.family is None else known & (self.family >= 0))

    def clusters(self, people: Ints) -> Ints | None:
        """The families of ``people``, unless each has their own."""
        if self.family is None:
            return None
        families, codes = np.unique(self.family[people], return_inverse=True)
        if len(families) < 3:
            raise NotEstimable("too few clusters: robust errors need at least three")
        return codes if len(families) < len(np.unique(people)) else None

    def indicators(self, people: Ints, arm: int) -> Floats:
        """A column for each arm but the reference, with ``arm`` last."""
        own = self.arm[people]
        sizes = np.bincount(self.arm[np.flatnonzero(np.bincount(people))], minlength=len(self.arms))
        if few := [self.arms[one] for one in (0, arm) if sizes[one] < 2]:
            raise NotEstimable(f"too few samples: under two people in {some(few)}")
        return np.asarray(own[:, None] == [*(one for one in range(1, len(self.arms)) if one != arm), arm], dtype=float)


def differences(trial: Trial, score: Floats, ages: bool) -> Iterator[Row]:
    """A row for each later visit and contrast, whose ``fit`` gives its estimate."""
    visits, score = trial.visits, np.where(np.isinf(score), np.nan, score)
    before, was = visits.at(0, score), visits.at(0, trial.varying)
    for visit, name in enumerate(visits.names[1:], 1):
        after, now = visits.at(visit, score), visits.at(visit, trial.varying)
        seen, moved = ~np.isnan(before + after), after - before
        usable = seen & trial.eligible & ~np.isnan(was + now).any(axis=1)
        people, years = np.flatnonzero(usable), np.full(len(seen), np.nan)
        if visits.time is not None and visits.unit == "year":
            years = visits.at(visit, visits.time) - visits.at(0, visits.time)
        lost = {"missing visit": ~seen, "missing covariate": seen & ~usable & (trial.arm >= 0)}
        notes = [
            f"{cause}: left out {gone.sum():,} of {len(seen):,} people" for cause, gone in lost.items() if gone.any()
        ]
        row: Row = {"visit": name, "n": len(people), "notes": notes, "years": _mean(years[people])}
        row["baseline_sd"] = before[people].std(ddof=1) if len(people) > 1 else np.nan
        for arm in range(1, len(trial.arms)):
            own, control = (people[trial.arm[people] == one] for one in (arm, 0))
            yield row | {
                "model": "baseline-adjusted",
                "contrast": f"{trial.arms[arm]} vs {trial.arms[0]}",
                "effect": "difference in score at the visit, given the baseline score",
                "change_in_arm": _mean(moved[own]),
                "change_in_reference": _mean(moved[control]),
                "fit": partial(_adjusted, trial, people, after, [trial.fixed, was, now, before], arm),
            }
        if not trial.arms:
            row |= {"model": "paired", "contrast": f"{name} vs {visits.names[0]}", "effect": "mean change in score"}
            yield row | {"fit": partial(_paired, trial, people, moved, now - was)}
            if ages and len(timed := people[~np.isnan(years[people])]) and years[timed].any():
                row |= {"contrast": row["contrast"] + LESS_TIME, "effect": row["effect"] + LESS_TIME, "n": len(timed)}
                yield row | {"fit": partial(_paired, trial, timed, moved - years, now - was)}


def _check_people(trial: Trial, people: Ints) -> None:
    if not len(people) and (trial.arm < 0).all():
        raise NotEstimable("person in two arms: nobody is in just one")
    if not len(people):
        raise NotEstimable("missing visit: nobody has a score, and every covariate, at the baseline and this visit")


def _paired(trial: Trial, people: Ints, moved: Floats, covariates: Floats) -> Estimate:
    _check_people(trial, people)
    if len(people) > 1 and is_constant(moved[people]):
        raise NotEstimable("constant difference: it is the same in every person")
    design = np.column_stack([covariates[people], np.ones(len(people))])
    return least_squares(moved[people], design, trial.clusters(people), robust=trial.robust)


def _adjusted(trial: Trial, people: Ints, after: Floats, covariates: list[Floats], arm: int) -> Estimate:
    _check_people(trial, people)
    indicators, before = trial.indicators(people, arm), covariates[-1][people]
    design = np.column_stack([np.ones(len(people)), *(terms[people] for terms in covariates), indicators])
    estimate = least_squares(after[people], design, trial.clusters(people), robust=trial.robust)
    own, control = before[indicators[:, -1] == 1], before[trial.arm[people] == 0]
    error = np.hypot(own.std(ddof=1) / len(own) ** 0.5, control.std(ddof=1) / len(control) ** 0.5)
    if error and Estimate(own.mean() - control.mean(), error, min(len(own), len(control)) - 1).p() < CLEAR:
        return estimate.noting("the arms differ at baseline, and unless they were randomised --model mixed is safer")
    return estimate


def slopes(trial: Trial, score: Floats, ages: bool) -> Iterator[Row]:
    """As `differences`, for the mixed model."""
    visits, time = trial.visits, np.asarray(trial.visits.time)
    rows = np.flatnonzero(trial.eligible[visits.person] & np.isfinite(score + time + trial.varying.sum(axis=1)))
    people, first, seen = np.unique(visits.person[rows], return_index=True, return_counts=True)
    notes = [f"missing visit: {(seen == 1).sum():,} of {len(people):,} people were seen once"] * bool((seen == 1).any())
    untimed = np.isfinite(score) & (trial.arm[visits.person] >= 0)
    untimed[rows] = False
    notes += [f"missing time or covariate: left out {count(int(untimed.sum()), 'visit')}"] * bool(untimed.any())
    row = {"visit": "all", "model": "mixed", "n": len(people), "notes": notes}
    row["baseline_sd"] = score[rows[first]].std(ddof=1) if len(people) > 1 else np.nan
    if visits.unit == "year":
        row["years"] = _mean((time[rows[first + seen - 1]] - time[rows[first]])[seen > 1])
    effect = f"change in score per {visits.unit}"
    for arm in range(1, len(trial.arms)):
        labels = {"contrast": f"{trial.arms[arm]} vs {trial.arms[0]}", "effect": f"difference in {effect}"}
        yield row | labels | {"fit": partial(_mixed, trial, rows, score, arm)}
    if not trial.arms:
        yield row | {"contrast": "slope", "effect": effect, "fit": partial(_mixed, trial, rows, score, 0)}
        if ages and visits.unit == "year":
            labels = {"contrast": f"slope{LESS_TIME}", "effect": effect + LESS_TIME}
            yield row | labels | {"fit": partial(_mixed, trial, rows, score - time, 0)}


def _mixed(trial: Trial, rows: Ints, score: Floats, arm: int) -> Estimate:
    people, time = trial.visits.person[rows], np.asarray(trial.visits.time)[rows, None]
    _check_people(trial, people)
    persons, groups, seen = np.unique(people, return_inverse=True, return_counts=True)
    repeated = persons[seen > 1]
    if len(repeated) < 2 or (arm and np.bincount(trial.arm[repeated], minlength=arm + 1)[[0, arm]].min() < 2):
        raise NotEstimable("missing visit: a slope needs two people with repeat visits, in each arm")
    if is_constant(score[rows]):
        raise NotEstimable("constant score: it has one value in these samples")
    arms = trial.indicators(people, arm) if arm else np.empty((len(rows), 0))
    x = np.hstack([np.ones_like(time), trial.fixed[people], trial.varying[rows], arms, time, arms * time])
    if len(rows) <= x.shape[1] + 1:
        raise NotEstimable(f"too few samples: {len(rows)}, for {x.shape[1]} terms")
    if not (independent := independent_columns(x))[-1]:
        raise NotEstimable("collinear covariates: they determine the time, or it does not vary")
    families = trial.clusters(people)
    clusterings = [groups] * trial.robust + ([] if families is None else [families])
    return linear_mixed(score[rows], x[:, independent][:, 1:], groups, clusterings)


def _mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan
