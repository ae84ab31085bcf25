"""The samples of a training run: their target, groups and batches, and how they are split."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epibridge import InputError, ReadOptions, Transform, UsageError
from epibridge.plugin import (
    Bools,
    Floats,
    Ints,
    Matrix,
    MatrixLike,
    Preset,
    Sheet,
    SiteList,
    SitesLike,
    TableLike,
    by_preset,
    detail,
    note,
    some,
)
from epibridge.stats.elastic_net.path import GLMNET_THRESHOLD, THRESHOLD
from epibridge.stats.folds import assign_folds
from epibridge.stats.variables import variable
from epibridge_plugins.training.options import Model, Preparation
from epibridge_plugins.training.samples import (
    check_known,
    column_codes,
    label_codes,
    open_with_sheet,
    require_ages,
    usable_samples,
)
from epibridge_plugins.training.screening.linear_tests import f_test
from epibridge_plugins.training.site_lists import chosen_in

FEWEST_SAMPLES = 10
# Batches must explain this share of the target's variance beyond chance, and with this p.
_CONFOUNDED, _CONFOUNDED_P = 0.1, 0.001


@dataclass(frozen=True)
class Cohort:
    """One row per sample. ``columns`` are their places in the matrix, and ``response`` is the transformed ``target``.

    A sample with no relatives is its own group, and without ``--combat`` all are in one batch.
    """

    columns: Ints
    names: NDArray[np.str_]
    target: Floats
    response: Floats
    groups: Ints
    batches: Ints
    protected: Floats

    def __len__(self) -> int:
        return len(self.columns)

    def take(self, rows: Ints | Bools) -> Cohort:
        """Some of the samples."""
        return replace(self, **{field: values[rows] for field, values in vars(self).items()})

    def drawn(self, share: float, seed: Any) -> Bools:
        """A random choice of whole groups that comes nearest to ``share`` of the samples: some, but never all."""
        labels, sizes = np.unique(self.groups, return_counts=True)
        if len(labels) < 2:
            raise InputError("The samples are all in one group, so none can be held out.")
        order = np.random.default_rng(seed).permutation(len(labels))
        last = np.abs(sizes[order].cumsum()[:-1] - share * len(self)).argmin()
        return np.isin(self.groups, labels[order[: last + 1]])

    def split(self, holdout: float, seed: int) -> tuple[Cohort, Cohort]:
        """The training samples and the held-out ones."""
        held = self.drawn(holdout, [seed, 0]) if holdout else np.zeros(len(self), bool)
        return self.take(~held), self.take(held)

    def folds(self, model: Model, seed: int, repeat: int = 0) -> Ints:
        """Each sample's fold, once it is clear that these samples can train a clock."""
        if len(self) < FEWEST_SAMPLES:
            raise InputError(f"Too few samples: training needs at least {FEWEST_SAMPLES}, and has {len(self)}.")
        groups = self.groups if model.group or len(np.unique(self.groups)) < len(self) else None
        folds = assign_folds(len(self), model.folds, groups=groups, seed=[seed, 1, repeat])
        if any(np.ptp(self.target[folds != fold]) == 0 for fold in range(model.folds)):
            raise InputError("The target is constant in the training samples, or in all but one fold of them.")
        return folds


@dataclass(frozen=True)
class Study:
    """An opened matrix with its sheet, and the samples whose ``target`` column is known, with the run's settings.

    The arrays have a value for each sample of the matrix: its age or NaN; its digest; whether it helped to choose
    the candidate sites, and so is ``seen``; and its batch, if the target follows the batches. ``empty`` marks the
    samples with no values, and ``wanted`` the only candidate sites, if any were named.
    """

    matrix: Matrix
    sheet: Sheet
    target: str
    target_is_age: bool
    ages: Floats
    cohort: Cohort
    model: Model
    preparation: Preparation
    seed: int
    digests: NDArray[np.str_]
    empty: Bools
    seen: Bools
    confounding: Ints | None
    wanted: frozenset[str] | None

    def split_batches(self, cohort: Cohort, holdout: float) -> tuple[Cohort, Bools]:
        """The training part of ``cohort``, and which of all the study's samples can test its clock.

        Where the target follows the batches, whole batches are held out.
        """
        batches = self.confounding
        if batches is not None and np.ptp(batches[cohort.columns]):
            held = replace(cohort, groups=batches[cohort.columns]).drawn(holdout, [self.seed, 0])
            training = cohort.take(~np.isin(cohort.groups, cohort.groups[held]))
            if len(training) >= FEWEST_SAMPLES:
                shared = np.isin(batches[self.cohort.columns], batches[training.columns])
                return training, ~(shared | np.isin(self.cohort.groups, training.groups))
            detail("within batches", True)
            note("Holding out whole batches would leave too few unrelated samples, so the test is within batches.")
        training = cohort.split(holdout, self.seed)[0]
        return training, ~np.isin(self.cohort.groups, training.groups)


def open_study(
    betas: MatrixLike,
    samples: TableLike | None,
    target: str | None,
    model: Model | None,
    preparation: Preparation | None,
    seed: int,
    reading: ReadOptions | None,
    preset: Preset,
    probes: SitesLike | None = None,
) -> Study:
    """Join the sheet and check it, before the whole matrix is read. Without a ``target``, it is age."""
    model, preparation, reading = model or Model(), preparation or Preparation(), reading or ReadOptions()
    model = replace(model, threshold=by_preset(preset, model.threshold, default=THRESHOLD, paper=GLMNET_THRESHOLD))
    detail("threshold", model.threshold)
    sites = None if probes is None else SiteList.read(probes, "the list of probes")
    matrix, sheet = open_with_sheet(betas, samples, reading)
    name = target or "age"
    if not target or (sheet.find(target) and target.lower() == (reading.age_column or "age").lower()):
        values = ages = require_ages(sheet)
    else:
        values, ages = sheet.numbers(target), _any_ages(sheet)
    is_age = np.array_equal(values, ages, equal_nan=True)
    usable = usable_samples(matrix, sheet, values, name, model.group, preset)
    columns = usable.columns
    names, values = np.array(matrix.samples)[columns], values[columns]
    batches = column_codes(sheet, preparation.combat, columns) if preparation.combat else np.zeros(len(columns), int)
    if preparation.combat:
        _check_batches(batches, preparation.combat, names)
    response = _transformed(values, model.transform)
    protected = [response[:, None]]
    for column in filter(None, map(str.strip, (preparation.protect or "").split(","))):
        check_known(sheet.text(column).isna().to_numpy()[columns], column, names)
        if sheet.is_numeric(column):
            protected.append(sheet.numbers(column)[columns, None])
        else:
            levels = variable(column, sheet.text(column)).cat.codes.to_numpy()[columns]
            protected.append(levels[:, None] == np.unique(levels)[1:])
    cohort = Cohort(columns, names, values, response, usable.groups, batches, np.hstack(protected))
    digests, seen, confounding = np.full(len(ages), "", usable.digests.dtype), np.zeros(len(ages), bool), None
    digests[columns] = usable.digests
    if preset != "paper":
        seen[columns] = sites is not None and chosen_in(probes, sites, matrix, usable, ages)
        confounding = _confounding(sheet, preparation.combat or sheet.role("batch"), cohort, name)
    return Study(
        matrix, sheet, name, is_age, ages, cohort, model, preparation, seed, digests, usable.empty, seen, confounding,
        sites.distinct if sites else None,
    )  # fmt: skip


def _confounding(sheet: Sheet, column: str | None, cohort: Cohort, name: str) -> Ints | None:
    """Every sample's batch, if the target follows the batches so that a clock could learn them in its place."""
    if column is None:
        return None
    batches = label_codes(sheet, column, np.arange(len(sheet)))
    # Relatives often share both their age and their slide, which shows nothing.
    pairs = np.unique(np.column_stack([cohort.groups, batches[cohort.columns]]), axis=0, return_index=True)[1]
    target = cohort.target[pairs] - cohort.target[pairs].mean()
    _, batch_of, sizes = np.unique(batches[cohort.columns][pairs], return_inverse=True, return_counts=True)
    between, total, left = (np.bincount(batch_of, target) ** 2 / sizes).sum(), target @ target, len(pairs) - len(sizes)
    if not f_test(between, len(sizes) - 1, total - between, np.array(left))[1] < _CONFOUNDED_P:
        return None
    share = 1 - (total - between) / left / target.var(ddof=1)
    if share < _CONFOUNDED:
        return None
    detail("confounding", {"column": column, "share": share})
    note(f"Column {column} explains {share:.0%} of the variance in {name}, so a clock could learn the batches.")
    return batches


def _any_ages(sheet: Sheet) -> Floats:
    """A clock of another target does not depend on the sheet having readable ages."""
    try:
        return require_ages(sheet)
    except InputError:
        return np.full(len(sheet), np.nan)


def _transformed(target: Floats, name: str | None) -> Floats:
    inverse = Transform.named(name).inverse
    if inverse is None:
        raise UsageError(f"The transform {name} has no inverse, so it cannot be used in training.")
    with np.errstate(all="ignore"):
        response = inverse(target)
    if not np.isfinite(response).all():
        raise InputError(f"The transform {name} is not defined for a target of {target[~np.isfinite(response)][0]:g}.")
    return response


def _check_batches(batches: Ints, column: str, names: NDArray[np.str_]) -> None:
    sizes = np.bincount(batches)
    if np.count_nonzero(sizes > 1) < 2:
        raise InputError(f"ComBat needs at least two batches of two or more samples, and column {column} has not.")
    if (alone := sizes[batches] == 1).any():
        note(f"ComBat leaves a sample that is alone in its batch unchanged: {some(names[alone])}.")
