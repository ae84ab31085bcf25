"""The effects of age: each CpG's mean beta in young and in old samples."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, compress
from typing import TypeAlias

import numpy as np

from epibridge import InputError, ReadOptions, UsageError
from epibridge.plugin import (
    Block,
    Bools,
    ClockLike,
    Cohorts,
    Floats,
    Lines,
    Matrix,
    MatrixLike,
    Preset,
    SiteList,
    TableLike,
    by_preset,
    check_range,
    count,
    note,
    on_sex_chromosomes,
    some,
    unlisted_sex_probes,
)
from epibridge.stats.gaps import fill_gaps, row_means
from epibridge_plugins.stochastic.options import EffectOptions

Like: TypeAlias = "ClockLike | Sequence[str]"

_FEWEST_SAMPLES, _FEW_SAMPLES = 3, 10
_FEWEST_PROBES = 5


@dataclass(frozen=True)
class AgeGroups:
    """A matrix's samples. ``ages`` are NaN for one that is not to be used; all arrays have shape (samples,)."""

    matrix: Matrix
    ages: Floats
    young_limit: float
    old_limit: float

    @property
    def young(self) -> Bools:
        return self.ages <= self.young_limit

    @property
    def old(self) -> Bools:
        return self.ages >= self.old_limit

    def by_id(self, chosen: Bools) -> list[int]:
        """The positions of ``chosen`` in order of id, so that random draws do not depend on the file's order."""
        return sorted(np.flatnonzero(chosen).tolist(), key=self.matrix.samples.__getitem__)

    def checked(self) -> AgeGroups:
        """These groups, or `InputError` if one is too small."""
        known = self.ages[~np.isnan(self.ages)]
        span = f"Ages run from {known.min():g} to {known.max():g}." if len(known) else "No sample is left."
        for name, rule, size in (
            ("young", f"{self.young_limit:g} or under", int(self.young.sum())),
            ("old", f"{self.old_limit:g} or over", int(self.old.sum())),
        ):
            if size < _FEWEST_SAMPLES:
                raise InputError(
                    f"The {name} group is {'too small' if size else 'empty'}: {self.matrix.name} has "
                    f"{count(size, 'usable sample')} aged {rule}, and {_FEWEST_SAMPLES} are needed. {span} "
                    f"Change --{name}."
                )
        return self


@dataclass(frozen=True)
class Effects:
    """``betas`` of ``probes`` in every sample, shape (probes, samples). ``like`` names where the CpGs are from."""

    groups: AgeGroups
    probes: list[str]
    betas: Floats
    like: str | None
    mitotic: bool = False

    @cached_property
    def young(self) -> Floats:
        """Mean betas of the young group, shape (probes,)."""
        return _group_means(self.betas, self.groups.young)

    @cached_property
    def old(self) -> Floats:
        """Mean betas of the old group, shape (probes,)."""
        return _group_means(self.betas, self.groups.old)

    def young_profiles(self) -> Floats:
        """Betas of the young samples in order of id, with their gaps filled: shape (probes, young samples)."""
        return fill_gaps(self.betas[:, self.groups.by_id(self.groups.young)])

    def mean_ages(self) -> tuple[float, float]:
        """The mean ages of the two groups, between which the effects arose."""
        return float(self.groups.ages[self.groups.young].mean()), float(self.groups.ages[self.groups.old].mean())

    def only(self, kept: Bools) -> Effects:
        """The CpGs of the mask ``kept``."""
        return self if kept.all() else replace(self, probes=list(compress(self.probes, kept)), betas=self.betas[kept])


def measure_effects(
    betas: MatrixLike,
    samples: TableLike | None,
    like: Like | None,
    limits: tuple[float, float],
    top: int | None,
    options: EffectOptions,
    reading: ReadOptions | None,
    preset: Preset,
) -> Effects:
    """The CpGs of ``like``, or the ``top`` that change most, in the samples outside the age ``limits``."""
    keep_xy = by_preset(preset, None, default=False, paper=True)
    check_range("top", top, 1)
    # Ages before birth lie between -1 and 0.
    check_range("young", limits[0], -1, above=True)
    check_range("old", limits[1], -1, above=True)
    if like is None and top is None:
        raise UsageError("Choose the CpGs with --like CLOCK, --like FILE or --top N.")
    if limits[0] >= limits[1]:
        raise UsageError(
            f"The age groups overlap: --young {limits[0]:g} is the oldest age of the young group, so it must be "
            f"below --old {limits[1]:g}, the youngest of the old."
        )
    sites = None if like is None else SiteList.read(like, "the list")
    if sites and not sites.probes:
        raise InputError(f"--like: {sites.name} holds no CpG ids such as cg00075967.")
    name, probes, clock = (sites.name, sites.probes, sites.clock) if sites else (None, None, None)
    groups = _age_groups(betas, samples, limits, probes, options.controls, reading)
    if probes is None:
        probes = _changing_most(groups, top or 0, keep_xy)
    effects = _measured(groups, probes, name, options.min_coverage)
    if options.agree_with is not None:
        second = _age_groups(options.agree_with, options.agree_samples, limits, effects.probes, None, reading)
        effects = _reduced(effects, second, options)
    if top is not None:
        if top > len(effects.probes):
            note(f"--top is {top:,}, but there are only {count(len(effects.probes), 'usable CpG')}.")
        effects = effects.only((-np.abs(effects.old - effects.young)).argsort(kind="stable").argsort() < top)
    if (changing := np.count_nonzero(effects.old - effects.young)) < _FEWEST_PROBES:
        raise InputError(f"Too few CpGs: {changing} differ between the age groups, and {_FEWEST_PROBES} are needed.")
    if (smaller := min(effects.groups.young.sum(), effects.groups.old.sum())) < _FEW_SAMPLES:
        note(f"One age group has only {smaller} samples, so much of each effect is noise.")
    return replace(effects, mitotic=clock is not None and clock.kind == "mitotic")


def _age_groups(
    betas: MatrixLike,
    samples: TableLike | None,
    limits: tuple[float, float],
    probes: list[str] | None,
    controls: str | None,
    reading: ReadOptions | None,
) -> AgeGroups:
    cohort = Cohorts(betas, samples, reading, pool=True, any_features=False, expected=probes)
    ages = required_ages(cohort)
    return AgeGroups(
        cohort.matrices[0], np.where(Lines.choose(cohort, None, controls).fit_on, ages, np.nan), *limits
    ).checked()


def required_ages(cohorts: Cohorts) -> Floats:
    """The samples' ages, shape (samples,), NaN where unknown; `InputError` if none is known."""
    ages = cohorts.numbers(lambda sheet: sheet.ages())
    if ages is None:
        raise InputError(f"No ages for {cohorts.matrices[0].name}. Give a sample sheet with an age column (--samples).")
    if unknown := int(np.isnan(ages).sum()):
        note(f"{count(unknown, 'sample')} with no age: left out.")
    return ages


def _group_means(values: Floats, members: Bools) -> Floats:
    """Each row's mean in the columns ``members``; NaN where under half of them are measured."""
    own = values.compress(members, axis=1)
    return np.where(np.isnan(own).mean(axis=1) <= 0.5, row_means(own), np.nan)


def _changing_most(groups: AgeGroups, top: int, keep_xy: bool) -> list[str]:
    """The ``top`` CpGs by effect, in order of id so that the order of the file's rows does not matter."""
    unlisted = set(() if keep_xy else unlisted_sex_probes(groups.matrix, "Or choose the CpGs with --like."))

    def largest(parts: Iterator[list[tuple[float, str]]]) -> list[str]:
        sizes = (pair for pair in chain.from_iterable(parts) if pair[1] not in unlisted)
        return sorted(probe for _, probe in heapq.nlargest(top, sizes))

    return groups.matrix.scan(partial(_sizes, groups.young, groups.old, keep_xy), largest)


def _sizes(young: Bools, old: Bools, keep_xy: bool, block: Block) -> list[tuple[float, str]]:
    sizes = np.abs(_group_means(block.values, old) - _group_means(block.values, young))
    if not keep_xy:
        # With more women in one age group, these would be the largest effects.
        sizes[on_sex_chromosomes(block.probes)] = np.nan
    # A SNP or control probe can differ greatly between two small groups, and says nothing about age.
    pairs = zip(sizes.tolist(), block.probes, strict=True)
    return [(size, probe) for size, probe in pairs if size >= 0 and not probe.startswith(("rs", "ctl", "nv"))]


def _measured(groups: AgeGroups, probes: list[str], like: str | None, min_coverage: float) -> Effects:
    """Leave out the samples that lack many of ``probes``, and then the probes that most of a group lacks."""
    values, name = groups.matrix.select(probes).take(probes), groups.matrix.name
    present = ~np.isnan(values).all(axis=1)
    if present.any():
        sparse = ((~np.isnan(values))[present].mean(axis=0) < max(min_coverage, 1e-9)) & ~np.isnan(groups.ages)
        if sparse.any():
            lacking = list(compress(groups.matrix.samples, sparse))
            note(f"{name}: {count(len(lacking), 'sample')} with too few of the CpGs left out ({some(lacking)}).")
            groups = replace(groups, ages=np.where(sparse, np.nan, groups.ages)).checked()
    effects = Effects(groups, probes, values, like)
    usable = ~np.isnan(effects.old - effects.young)
    if usable.sum() < (needed := max(_FEWEST_PROBES, math.ceil(min_coverage * len(probes) - 1e-9))):
        raise InputError(
            f"Too few CpGs: {name} has {usable.sum():,} of the {len(probes):,} of {like or '--top'} in both age "
            f"groups, and {needed:,} are needed."
            + " --min-coverage sets the share."
            * bool(usable.sum() >= _FEWEST_PROBES)
        )
    if not usable.all():
        note(f"{name} lacks {(~usable).sum():,} of the {len(probes):,} CpGs in most of an age group: left out.")
    return effects.only(usable)


def _reduced(effects: Effects, groups: AgeGroups, options: EffectOptions) -> Effects:
    """The CpGs that start alike and move the same way in a second cell type."""
    second = _measured(groups, effects.probes, effects.groups.matrix.name, options.min_coverage)
    shared = effects.only(np.isin(effects.probes, second.probes))
    alike = np.abs(shared.young - second.young) < options.agree_within
    alike &= (shared.old - shared.young) * (second.old - second.young) > 0
    note(f"{alike.sum():,} of {count(len(effects.probes), 'CpG')} behave alike in {groups.matrix.name} and were kept.")
    return shared.only(alike)
