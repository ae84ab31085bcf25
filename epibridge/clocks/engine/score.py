"""One clock on the samples of a run, under the missing-data policy."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np

from epibridge.arrays import Bools, Floats
from epibridge.clocks.engine.measure import Covariates, Measured
from epibridge.clocks.engine.missing import LARGEST_FILL_SE_YEARS, Policy, Unscorable, reference_means
from epibridge.clocks.engine.normalize import RELATIVE, UNDEFINED, WITHIN_COHORT, BySlab, Setting, normalizer
from epibridge.clocks.engine.results import MADE_FOR, Scores
from epibridge.clocks.engine.summaries import (
    SUMMARIES,
    WITH_ERROR,
    Parts,
    cohort_medians,
    linear_weights,
    quantile_over_gaps,
    skipping_error,
)
from epibridge.clocks.engine.sums import FilledSums, Filling, Predictor, learn_gaps
from epibridge.clocks.loading import fallback_of
from epibridge.clocks.model import Clock
from epibridge.clocks.tissues import tissue_groups
from epibridge.clocks.transforms import Transform
from epibridge.errors import count, some
from epibridge.io.matrix.selection import Selection
from epibridge.io.matrix.stores import RowStore

# The MSA array has 48% of DunedinPACE's background.
LEAST_BACKGROUND = 0.4
OTHER_TISSUES = "they were made for other tissues"
OUTSIDE_TRAINING_AGES = "Some samples lie outside the training ages"
_FEWEST_TO_STANDARDISE = 3
_TOO_FEW = "too few of their probes are measured"
_HOW_TO_GIVE = {
    "age": "each sample's age: give a sheet with an age column with --samples",
    "sex": "each sample's sex: give a sheet with a sex column with --samples",
    "cells": "cell fractions: give a reference or a table for this tissue with --cells",
}


def score(
    clock: Clock,
    measured: Measured,
    covariates: Covariates,
    policy: Policy,
    predict: Predictor = Clock.linear_score,
    suited: Bools | None = None,
) -> Scores:
    """Score the samples, or those whose tissue is ``suited``. Raises `Unscorable` if none gets a score."""
    passed = np.ones(measured.betas.samples, bool) if covariates.failed is None else ~covariates.failed
    scores, absent = tally(clock, measured.betas, int((~passed).sum()))
    covered = _covered(clock, scores, measured.betas, policy, covariates, passed)
    covered &= _known(clock, scores, covariates, covered)
    setting = Setting(clock, measured, covariates, policy, scores, covered)
    if suited is not None:
        setting.withhold(~suited, f"{MADE_FOR} {clock.tissue}", OTHER_TISSUES)
    if clock.summary:
        _summarise(setting, normalizer(setting), absent)
    else:
        _weigh(setting, normalizer(setting), absent, predict)
        if clock.standardize or clock.cohort_scale:
            # Weighing again, not rescaling the result, gives fill_se its scale too.
            _weigh(setting._replace(clock=_on_cohort_scale(setting)), normalizer(setting), absent, predict)
        _withhold_uncertain(setting)
    transformed = Transform.named(clock.transform).function(scores.parts[""])
    scores.slope = np.abs(Transform.named(clock.transform).slope(scores.parts[""]))
    if clock.fallback and (beyond := covered & ~np.isfinite(transformed)).any():
        _fall_back(setting, beyond, transformed)
    undefined = covered & ~np.isfinite(transformed)
    scores.withhold(covariates.samples, undefined, UNDEFINED)
    covered &= ~undefined
    if not covered.any():
        reason = f"no sample has values that it can use. {clock.caveat or ''}".strip()
        raise Unscorable(reason, "no sample has usable values")
    parts = scores.parts | {"": transformed}
    scores.parts = {part: np.where(covered, values, np.nan) for part, values in parts.items()}
    _note_training_ages(clock, scores, covariates.ages, covered)
    if clock.caveat:
        scores.notes["There is a caveat, which `epibridge clocks show` gives"] = clock.caveat
    return scores


def _on_cohort_scale(setting: Setting) -> Clock:
    """The clock with the means and SDs (n − 1) of the scored samples multiplied into its weights."""
    clock, parts = setting.clock, {name: values[setting.covered] for name, values in setting.scores.parts.items()}
    if setting.covered.sum() < _FEWEST_TO_STANDARDISE:
        reason = f"it standardises over the cohort, which needs at least {_FEWEST_TO_STANDARDISE} scored samples."
        raise Unscorable(reason, "more samples are needed")
    setting.scores.notes[RELATIVE] = "it is standardised over this cohort, so the scores change with its samples."

    def spread(values: Floats) -> float:
        if not (sd := float(values.std(ddof=1))) > 1e-12 * np.abs(values).max():
            raise Unscorable("it standardises over the cohort, whose samples do not vary.", "the samples do not vary")
        return sd

    total, intercept, components = parts[""], clock.intercept, list(clock.components)
    for at, part in enumerate(components if clock.standardize else ()):
        values = parts[part.name]
        weight = part.weight / spread(values)
        total = total - part.weight * values + weight * (values - values.mean())
        intercept -= weight * values.mean()
        components[at] = replace(part, weight=weight)
    factor = 1.0
    if clock.cohort_scale:
        factor = clock.cohort_scale[1] / spread(total)
        intercept = clock.cohort_scale[0] + factor * (intercept - total.mean())
    tables: dict[str, Any] = {
        key: {term: factor * weight for term, weight in getattr(clock, key).items()}
        for key in ("coefficients", "squares", "covariates")
    }
    scaled = tuple(replace(part, weight=factor * part.weight) for part in components)
    return replace(clock, intercept=intercept, components=scaled, **tables)


def _fall_back(setting: Setting, samples: Bools, transformed: Floats) -> None:
    """Give these samples, in place, the scores of the clock's second model."""
    clock, scores = setting.clock, setting.scores
    try:
        if not (second := fallback_of(clock)):
            raise Unscorable(f"Run `epibridge download {clock.name}` once.", "")
        theirs = score(
            replace(second, fallback=None), setting.measured, setting.covariates, setting.policy, suited=samples
        )
    except Unscorable as error:
        reason = f"they need its second model, {clock.fallback}. {error}".removesuffix(".")
        setting.withhold(samples, reason, "they need a second model")
        return
    transformed[samples], scores.coverage[samples] = theirs.parts[""][samples], theirs.coverage[samples]
    if scores.fill_se is not None or theirs.fill_se is not None:
        errors = [0 if each.fill_se is None else each.fill_se for each in (theirs, scores)]
        scores.fill_se = np.where(samples, *errors)
    scores.fell_back = True
    scores.notes["Some samples were scored by a second model"] = (
        f"{count(int(samples.sum()), 'sample')} took the score of {second.name}, as its authors do."
    )


def tally(clock: Clock, betas: Selection, failed: int = 0) -> tuple[Scores, Bools]:
    """What a cohort has of a clock's probes, as results with no score yet; and which probes are absent.

    The ``failed`` samples are blank, but have no gaps to fill.
    """
    counts = betas.summary(clock.probes).counts
    absent, gaps = counts == 0, int(((betas.samples - failed - counts) * (counts > 0)).sum())
    scores = Scores(betas.coverage(clock.probes), list(compress(clock.probes, absent)) if absent.any() else [], gaps)
    if clock.background:
        scores.background_coverage = betas.coverage(list(clock.background))
    return scores, absent


def _covered(
    clock: Clock, scores: Scores, betas: Selection, policy: Policy, covariates: Covariates, passed: Bools
) -> Bools:
    """Which of the samples that ``passed`` have enough of the clock's probes, and of its background probes."""
    probes = count(len(clock.probes), "probe")
    if not scores.coverage.any():
        raise Unscorable(f"none of its {probes} ({some(clock.probes, 2)}) has a value.", _TOO_FEW)
    sets = {probes: scores.coverage}
    floors = [policy.min_coverage, min(policy.min_coverage, LEAST_BACKGROUND if policy.rule == "fill" else 1)]
    if scores.background_coverage is not None:
        sets[count(len(clock.background), "background probe")] = scores.background_coverage
    if policy.rule == "error" and any(coverage[passed].min() < 1 for coverage in sets.values()):
        gapped = list(compress(clock.probes, betas.summary(clock.probes).counts < passed.sum()))
        found = f"{count(len(gapped), 'probe')} with missing values ({some(gapped)})"
        reason = f"{found if gapped else 'background probes have missing values'}, and --missing is error."
        raise Unscorable(reason, "values are missing, and --missing is error")
    covered = passed.copy()
    for (name, coverage), floor in zip(sets.items(), floors, strict=False):
        most, enough = coverage[covered].max(), (coverage >= floor) & (coverage > 0)
        if not (covered & enough).any():
            limit = f"--min-coverage is {floor:g}" if floor == policy.min_coverage else f"it needs {floor:.0%}"
            raise Unscorable(f"no sample has more than {most:.1%} of its {name}, and {limit}.", _TOO_FEW)
        reason = f"coverage is below {floor:.0%}" if floor else "nothing was measured"
        scores.withhold(covariates.samples, covered & ~enough, reason if name == probes else f"background {reason}")
        covered &= enough
    return covered


def _known(clock: Clock, scores: Scores, covariates: Covariates, covered: Bools) -> Bools:
    """Which samples have the age, sex and cell fractions that the clock needs."""
    given = {"age": covariates.ages, "sex": covariates.females, "cells": covariates.fractions}
    known = covered.copy()
    for need in clock.needs:
        values = given[need]
        unknown = known.copy() if values is None else known & np.isnan(values.reshape(len(known), -1)).any(axis=1)
        known &= ~unknown
        if not known.any():
            unread = covariates.no_sex if need == "sex" else None
            reason = f"each sample's sex. {unread}" if unread else f"{_HOW_TO_GIVE[need]}."
            raise Unscorable(f"it needs {reason}", f"they need {reason.removesuffix('.')}")
        scores.withhold(covariates.samples, unknown, f"their {need} {'are' if need == 'cells' else 'is'} unknown")
    return known


def _summarise(setting: Setting, normalize: BySlab, absent: Bools) -> None:
    """Skipping gaps would shift the samples of one array against another's. Absent probes shift all alike.

    Probes that are centred on the cohort shift nothing, and filling them would only add error.
    """
    clock, scores, fill = setting.clock, setting.scores, setting.policy.rule == "fill"
    assert clock.summary
    to_fill = scores.gaps if fill and clock.normalize not in WITHIN_COHORT else 0
    skipped = [(len(scores.absent), "absent probe"), (scores.gaps - to_fill, "gap")]
    if told := " and ".join(count(number, noun) for number, noun in skipped if number):
        scores.notes["Missing values were skipped"] = f"{told} skipped."

    def take(slab: slice) -> Floats:
        values = normalize(slab).values
        # Blanking the uncovered samples keeps them out of cohort medians.
        values[:, ~setting.covered[slab]] = np.nan
        return values

    groups: list[tuple[Bools, Filling | None]] = []
    if to_fill:
        how = "filled from the other samples"
        scores.notes[f"Gaps were {how}"] = f"{count(scores.gaps, 'gap')} {how}."
        if clock.summary == "upper-quantile":
            tissues = tissue_groups(setting.covariates.tissues or [None] * len(setting.covered))
            scores.parts = {"": quantile_over_gaps(clock, take, setting.slabs, tissues)}
            return
        weights = dict(zip(clock.probes, linear_weights(clock, ~absent).tolist(), strict=True))
        groups = _learn_by_tissue(setting._replace(clock=replace(clock, coefficients=weights)), normalize)[1]
    slabs, variance = [], np.zeros(len(setting.covered))
    for slab in setting.slabs:
        values = take(slab)
        for members, filling in groups:
            if filling and filling.gaps and members[slab].any():
                own = slice(None) if members[slab].all() else np.flatnonzero(members[slab])
                [fit], filled = filling.gaps.values(), values[:, own]
                variance[slab][own] = fit.fill(filled, fit.rows)
                values[:, own] = filled
        slabs.append(SUMMARIES[clock.summary](clock, values, setting.covariates.of(slab).ages))
        if fill and (scores.absent or scores.gaps) and (error := skipping_error(clock, values)) is not None:
            variance[slab] += error**2
    scores.parts = {name: np.concatenate([parts[name] for parts in slabs]) for name in slabs[0]}
    scores.parts |= cohort_medians(scores.parts, setting.covariates.cohorts)
    if clock.summary in WITH_ERROR and fill and (scores.absent or scores.gaps):
        error = np.sqrt(variance) * np.abs(Transform.named(clock.transform).slope(scores.parts[""]))
        scores.fill_se = np.where(setting.covered, error, np.nan)


def _weigh(setting: Setting, normalize: BySlab, absent: Bools, predict: Predictor) -> None:
    clock, scores, rule = setting.clock, setting.scores, setting.policy.rule
    means, topic = None, ""
    if scores.gaps:
        how = "filled from the other samples" if rule == "fill" else "took the probe's mean over the cohort"
        topic = f"Gaps {'were ' * (rule == 'fill')}{how}"
        scores.notes[topic] = f"{count(scores.gaps, 'gap')} {how}."
    if scores.absent:
        how = "dropped, which can shift every score by a large amount"
        if rule != "drop":
            means, origin = _means(setting, absent)
            how = f"{'filled from' if rule == 'fill' else 'set to'} {origin}"
        topic = f"Absent probes were {how}"
        scores.notes[topic] = f"{len(scores.absent):,} of {count(len(clock.probes), 'probe')} absent and {how}."
    groups: list[tuple[Bools, Filling | None]] = [(setting.covered, None)]
    if rule == "fill" and scores.gaps:
        means, groups = _learn_by_tissue(setting, normalize)
    elif rule == "fill" and means is not None:
        centre = cache(partial(_centre, setting, normalize, means))
        groups = [(scores.coverage > 0, Filling(absent, ~absent & ~np.isnan(means), centre, {}))]
    variance = np.full(len(setting.covered), np.nan)
    parts: Parts = defaultdict(lambda: np.full(len(variance), np.nan))
    added = np.zeros_like(variance)
    for slab in setting.slabs:
        normalized = normalize(slab)
        added[slab] = 0 if normalized.variance is None else normalized.variance
        for members, filling in groups:
            own = slice(None) if members[slab].all() else np.flatnonzero(members[slab])
            samples = slab if isinstance(own, slice) else slab.start + own
            values, lacking = np.ascontiguousarray(normalized.values[:, own]), filling.absent if filling else absent
            if not values.size:
                continue
            reference = normalized.reference(means)[:, own] if means is not None and lacking.any() else None
            values[lacking] = 0 if reference is None else reference[lacking]
            total = FilledSums(clock, values, setting.covariates.of(samples), predict, filling, reference).total(clock)
            variance[samples] = total.variance
            for name, value in ({"": total.value} | total.components).items():
                parts[name][samples] = value
    scores.parts = dict(parts)
    if groups[0][1] or scores.background_narrowed:
        error = np.sqrt(variance + added) * np.abs(Transform.named(clock.transform).slope(scores.parts[""]))
        scores.fill_se = np.where(scores.coverage > 0, error, np.nan)
        if topic and len(known := scores.fill_se[scores.fill_se > 0]):
            scores.notes[topic] += f" The median fill_se is {np.median(known):.2g} ({clock.unit})."


def _learn_by_tissue(setting: Setting, normalize: BySlab) -> tuple[Floats, list[tuple[Bools, Filling | None]]]:
    """The reference means, and the samples of each tissue with their filling: a line from blood does not suit brain."""
    clock, stored = setting.clock, RowStore(len(setting.clock.probes))
    for slab in setting.slabs:
        stored.append(normalize(slab).values.T)
    means = np.zeros(len(clock.probes))
    if clock.normalize not in WITHIN_COHORT:
        means = reference_means(clock, setting.policy.means)[0]
    # A probe that only another tissue has, and that has no reference mean, takes that tissue's.
    known, run_means = ~np.isnan(means), setting.measured.betas.summary(clock.probes).means
    centre = cache(partial(_centre, setting, normalize, means))
    tissues = tissue_groups(setting.covariates.tissues or [None] * len(setting.covered))
    groups: list[tuple[Bools, Filling | None]] = []
    for tissue in np.unique(tissues[setting.covered]):
        members = setting.covered & (tissues == tissue)
        absent, fits = learn_gaps(clock, stored, np.flatnonzero(members), centre)
        groups.append((members, Filling(absent, ~absent & known, centre, fits)))
    return np.where(known, means, run_means), groups


def _centre(setting: Setting, normalize: BySlab, means: Floats) -> Floats:
    """Each probe's reference mean on the clock's scale, or else its own values, averaged over the cohort."""
    if not setting.clock.normalize:
        return np.where(np.isnan(means), setting.measured.betas.summary(setting.clock.probes).means, means)
    sums, counts = np.zeros((2, len(means)))
    for values, to_scale, _ in map(normalize, setting.slabs):
        known = np.where(np.isnan(means)[:, None], values, to_scale(means))
        sums += np.nansum(known, axis=1)
        counts += (~np.isnan(known)).sum(axis=1)
    return sums / np.maximum(counts, 1)


def _means(setting: Setting, absent: Bools) -> tuple[Floats, str]:
    """The reference mean of each probe, and where those of the absent ones are from."""
    clock = setting.clock
    if clock.normalize in WITHIN_COHORT:
        return np.zeros(len(absent)), "a z-score of 0"
    means, origins = reference_means(clock, setting.policy.means)
    if unknown := list(compress(clock.probes, absent & np.isnan(means))):
        raise Unscorable(
            f"there is no reference mean for {count(len(unknown), 'absent probe')} ({some(unknown, 3)}). "
            "Give means with --fill-from, or use --missing drop.",
            "absent probes have no reference mean (see --fill-from)",
        )
    return means, " and ".join(sorted(set(compress(origins, absent))))


def _withhold_uncertain(setting: Setting) -> None:
    error = setting.scores.fill_se
    if error is not None and _in_years(setting.clock):
        cause = f"gives a fill_se above {LARGEST_FILL_SE_YEARS} years"
        setting.withhold(error > LARGEST_FILL_SE_YEARS, f"filling the missing values {cause}", f"filling {cause}")


def _in_years(clock: Clock) -> bool:
    return clock.unit.lower().rstrip(".") in ("years", "year")


def _note_training_ages(clock: Clock, scores: Scores, ages: Floats | None, covered: Bools) -> None:
    """Scores stand in for ages where there are none, and for gestation, which a sheet's ages do not give."""
    in_weeks = clock.unit.lower() == "weeks"
    if not clock.training_ages or (ages is None and not (in_weeks or _in_years(clock))):
        return
    noun, judged = ("score", scores.parts[""]) if ages is None or in_weeks else ("age", ages)
    youngest, oldest = clock.training_ages
    if outside := int((covered & ((judged < youngest) | (judged > oldest))).sum()):
        scores.notes[OUTSIDE_TRAINING_AGES] = (
            f"{count(outside, noun)} outside its training ages of {youngest:g} to {oldest:g} "
            f"{'weeks' if in_weeks else 'years'}. No score was clipped."
        )
