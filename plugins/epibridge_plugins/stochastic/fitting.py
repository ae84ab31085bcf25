"""``stochastic fit``: each CpG's mean beta in young and in old samples, and the rates that take one to the other."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from epibridge import InputError, ReadOptions, UsageError, read_table
from epibridge.plugin import (
    Block,
    Bools,
    ClockLike,
    Cohorts,
    Floats,
    Ints,
    Lines,
    Matrix,
    MatrixLike,
    Preset,
    SiteList,
    TableLike,
    by_preset,
    canonical,
    check_range,
    count,
    detail,
    keep,
    note,
    on_sex_chromosomes,
    parallel_map,
    recorded,
    some,
    unlisted_sex_probes,
)
from epibridge.stats.gaps import fill_gaps, row_means
from epibridge_plugins.stochastic.options import MOST_STEPS, EffectOptions
from epibridge_plugins.stochastic.population import Process, mean_betas, probit

Like: TypeAlias = "ClockLike | Sequence[str]"

_FEWEST_SAMPLES, _FEW_SAMPLES = 3, 10
_FEWEST_PROBES = 5
_FEWEST_STEPS = 10
GAMMAS = 2 ** np.arange(-2, 7.5, 0.5)
# Each search for sigma spans a factor either side of the best so far, with this many values.
_SEARCHES = ((100.0, 41), (1.6, 21), (1.05, 11))
_VALUES_AT_ONCE = 100_000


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


@dataclass(frozen=True)
class Fit:
    """``profile`` has the best sigma at each gamma, the chosen pair first; ``effects`` has a row per CpG.

    ``facts`` are the sizes, ages and rates that a twin's clock file records.
    """

    profile: pd.DataFrame
    effects: pd.DataFrame
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def process(self) -> Process:
        """The process with the chosen gamma and sigma."""
        chosen = self.profile.iloc[0]
        return Process(self.effects["effect"].to_numpy(), float(chosen["gamma"]), float(chosen["sigma"]))


@recorded("stochastic fit")
def fit(
    betas: MatrixLike,
    samples: TableLike | None = None,
    *,
    young: float,
    old: float,
    like: Like | None = None,
    top: int | None = None,
    effects: TableLike | None = None,
    gamma: float | None = None,
    preset: Preset = "default",
    options: EffectOptions | None = None,
    reading: ReadOptions | None = None,
) -> Fit:
    """Fit gamma and sigma to the samples aged ``young`` or under and ``old`` or over, as in Tong et al. 2024.

    The CpGs are those of ``like`` (a clock, a list or a file), or the ``top`` that change most. A table of
    ``effects`` (``probe``, ``effect``) gives the CpGs and their effects from elsewhere. ``gamma`` fixes gamma.
    ``top`` passes over X and Y, unless ``preset`` is ``"paper"``.

    The profile has ``gamma``, ``sigma``, ``gamma_sigma``, ``median_error``, ``changing_per_step``, ``steps`` and
    ``chosen``. The effects have ``probe``, ``young``, ``old``, ``effect``, the model's ``expected`` old beta,
    and the diagnostics that ``docs/stochastic-simulation.md`` lists.
    """
    check_range("gamma", gamma, 0, above=True)
    options = options or EffectOptions()
    if effects is not None and (like is not None or top is not None):
        raise UsageError("--effects names the CpGs, so it takes the place of --like and --top.")
    given = None if effects is None else read_effects(effects, ["effect"])["effect"]
    like = like if given is None else list(given.index)
    measured = measure_effects(betas, samples, like, (young, old), top, options, reading, preset)
    return fit_effects(measured, options, gamma, None, None if given is None else given[measured.probes].to_numpy())


def fit_effects(
    measured: Effects, options: EffectOptions, gamma: float | None, sigma: float | None, effects: Floats | None = None
) -> Fit:
    """As `fit`, on data already read."""
    young, old, ages = measured.young, measured.old, measured.mean_ages()
    effects = old - young if effects is None else effects
    if not effects.any():
        raise InputError("Every effect is 0, so nothing would change with age.")
    steps = int(steps_between(ages[0], np.array([ages[1]]), options)[0])
    if steps < _FEWEST_STEPS:
        raise InputError(f"The groups' mean ages are only {count(steps, 'step')} apart. Raise --steps-per-year.")
    table = pd.DataFrame({"probe": measured.probes, "young": young, "old": old, "effect": effects})
    result = Fit(rate_profile(young, old, effects, steps, gamma, sigma), table)
    process, chosen = result.process, result.profile.iloc[0]
    table["expected"] = process.mean(young, steps)
    table["chance"] = process.chances
    table["changes_per_year"] = process.chances * options.steps_per_year
    table["step_size"] = process.step_size(young)
    table["drift_per_year"] = (table["expected"] - young) / (ages[1] - ages[0])
    for name, members in (("young", measured.groups.young), ("old", measured.groups.old)):
        table[f"sd_{name}"] = pd.DataFrame(measured.betas[:, members]).std(axis=1)
    table["sd_added"] = process.spread(young, steps)
    strongest = int(np.abs(effects).argmax())
    keep("stochastic strongest", (measured.probes[strongest], measured.groups.ages, measured.betas[strongest]))
    facts = {
        "cpgs": len(table),
        "young_samples": int(measured.groups.young.sum()),
        "old_samples": int(measured.groups.old.sum()),
        "age_limits": [np.asarray(age).item() for age in (measured.groups.young_limit, measured.groups.old_limit)],
        "mean_ages": list(ages),
        "steps_per_year": np.asarray(options.steps_per_year).item(),
        "steps": steps,
        **{
            name: float(chosen[name]) for name in ("gamma", "sigma", "gamma_sigma", "median_error", "changing_per_step")
        },
        "median_error_with_no_change": float(np.median(np.abs(old - young)[effects != 0])),
        "fixed": [name for name, value in (("gamma", gamma), ("sigma", sigma)) if value is not None],
    }
    result.facts.update(facts)
    detail("fit", facts)
    keep("stochastic fit", result)
    note(
        f"{count(len(table), 'CpG')}, {facts['young_samples']} young and {facts['old_samples']} old samples, "
        f"{steps:,} steps: gamma × sigma is {chosen['gamma_sigma']:.3g} (gamma {process.gamma:.3g}, sigma "
        f"{process.sigma:.3g}). The median error is {chosen['median_error']:.2g}, "
        f"or {facts['median_error_with_no_change']:.2g} with no change."
    )
    if gamma is None and not GAMMAS[0] < process.gamma < GAMMAS[-1]:
        note(f"Gamma is at an end of the range searched, {GAMMAS[0]:g} to {GAMMAS[-1]:g}. --gamma fixes it.")
    return result


def steps_between(start: float, ages: Floats, options: EffectOptions) -> Ints:
    """The number of steps from the age ``start`` to each of ``ages``."""
    steps = np.rint((ages - start) * options.steps_per_year)
    if steps.max() > MOST_STEPS:
        raise InputError(f"That would take {steps.max():,.0f} steps, and the limit is {MOST_STEPS:,}.")
    return steps.astype(np.int64)


def read_effects(effects: TableLike, columns: list[str]) -> pd.DataFrame:
    """``columns`` of a table of effects, indexed by probe. Without an ``effect`` column it is ``old`` − ``young``."""
    table = read_table(effects, "the table of effects")
    probes = pd.Index(canonical(table.typed(table.find("probe", "cpg") or table.columns[0])), name="probe")
    if probes.has_duplicates or probes.empty:
        raise InputError(
            f"{table.name} must list each CpG once. Repeated: {some(probes[probes.duplicated()]) or 'none'}."
        )
    read = {}
    for column in columns:
        derived = column == "effect" and not table.find("effect") and table.find("old")
        values = read[column] = table.numbers("old") - table.numbers("young") if derived else table.numbers(column)
        low = -1 if column == "effect" else -0.01
        if (wrong := ~((values >= low) & (values <= 1.01))).any():
            raise InputError(f"{table.name}: {column} is missing or off the beta scale for {some(probes[wrong])}.")
    return pd.DataFrame(read, index=probes)


def rate_profile(
    young: Floats, old: Floats, effects: Floats, steps: int, gamma: float | None = None, sigma: float | None = None
) -> pd.DataFrame:
    """The best sigma at each of many gammas. The arrays have shape (probes,).

    ``median_error`` is the median over CpGs of |expected beta after ``steps`` − ``old``|. The first row is the
    ``chosen`` pair: the one with the least error, among those with ``gamma`` and ``sigma`` where they are given.
    """

    def search(gammas: Floats | list[float], fixed: float | None) -> pd.DataFrame:
        rows = parallel_map(partial(_best_sigma, probit(young), old, effects, steps, fixed), gammas, local=True)
        return pd.DataFrame(rows, columns=["gamma", "sigma", "gamma_sigma", "median_error", "changing_per_step"])

    profile = search(GAMMAS, None)
    if gamma is not None:
        candidates = search([gamma], sigma)
    else:
        coarse = profile if sigma is None else search(GAMMAS, sigma)
        near = coarse["gamma"][coarse["median_error"].idxmin()] * 2 ** np.linspace(
            -0.5, 0.5, 9 if sigma is None else 101
        )
        candidates = search(np.unique(near.clip(GAMMAS[0], GAMMAS[-1])), sigma)
    chosen = candidates.nsmallest(1, "median_error")
    table = pd.concat([chosen, profile]).drop_duplicates(["gamma", "sigma"], ignore_index=True)
    return table.assign(steps=steps, chosen=table.index == 0)


def _best_sigma(
    start: Floats, old: Floats, effects: Floats, steps: int, fixed: float | None, gamma: float
) -> tuple[float, ...]:
    chances, signs = Process(effects, gamma, 1).chances, np.sign(effects)
    # The search starts where the probits move about as far, in all, as they were seen to.
    sigma = fixed or np.abs(probit(old) - start).sum() / (steps * chances.sum()) or 1e-12
    # A CpG with no effect never moves, so it cannot tell one sigma from another.
    moves = signs != 0
    mean, ends = partial(mean_betas, start[moves], signs[moves], chances[moves], steps), old[moves]
    for reach, values in _SEARCHES if fixed is None else ((1.0, 1),):
        sigmas = sigma * reach ** np.linspace(-1, 1, values)
        parts = np.array_split(sigmas[:, None], min(values, 1 + values * len(old) // _VALUES_AT_ONCE))
        errors = np.hstack([np.median(np.abs(mean(part) - ends), axis=1) for part in parts])
        sigma = sigmas[errors.argmin()]
    return gamma, sigma, gamma * sigma, errors.min(), chances.sum()
