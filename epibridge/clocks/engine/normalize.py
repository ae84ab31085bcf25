"""What a clock does to betas before it weighs them.

A normaliser learns what it needs from the whole cohort, and returns a function for one slab of samples at a time.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from epibridge.arrays import Bools, Floats
from epibridge.clocks.engine.measure import Covariates, Measured
from epibridge.clocks.engine.missing import Policy, Unscorable
from epibridge.clocks.engine.results import Scores
from epibridge.clocks.model import Clock
from epibridge.errors import count
from epibridge.quality import WHOLE_ARRAY_PROBES

UNDEFINED = "the model is not defined for their values"
RELATIVE = "Scores are relative to their cohort, and change with its samples"
WITHIN_COHORT = ("cohort-z-score", "cell-adjusted-z-score")
# DunedinPACE's rule for a probe that many samples lack.
LEAST_MEASURED_SHARE = 0.8
# Under `fill`, a sample with this share of its background follows the authors' rules for the rest.
_NEARLY_WHOLE = 0.99
# On the masks of EPICv2, MSA and two filters, the error was up to this share of what narrowing the target changed.
_ERROR_OF_NARROWING = 0.25
_SPARE_SAMPLES = 2


class Setting(NamedTuple):
    """One clock in one run. ``covered``, shape (samples,), marks the samples that will get a score."""

    clock: Clock
    measured: Measured
    covariates: Covariates
    policy: Policy
    scores: Scores
    covered: Bools

    def withhold(self, samples: Bools, reason: str, cause: str) -> None:
        """Give these samples no score. If none is left, raise `Unscorable`."""
        if not (self.covered & ~samples).any():
            raise Unscorable(f"{reason}.", cause)
        self.scores.withhold(self.covariates.samples, self.covered & samples, reason)
        self.covered[samples] = False

    @property
    def leaves_gaps(self) -> bool:
        """Whether gaps stay missing, to be estimated or skipped later. Otherwise they take their probe's mean."""
        return self.policy.rule == "fill" or bool(self.clock.summary)

    @property
    def slabs(self) -> list[slice]:
        """The runs of samples that are scored at once."""
        return self.measured.betas.slabs(len(self.clock.background or self.clock.probes))


class Normalized(NamedTuple):
    """``values`` has shape (probes, samples). ``reference`` takes means of shape (probes,) to the same scale.

    ``variance``, shape (samples,), is what missing background probes add to the sum.
    """

    values: Floats
    reference: Callable[[Floats], Floats]
    variance: Floats | None = None


BySlab = Callable[[slice], Normalized]


def normalizer(setting: Setting) -> BySlab:
    """The clock's values by slab."""
    if setting.clock.normalize:
        return NORMALIZERS[setting.clock.normalize](setting)
    return _as_measured(setting, fill=not setting.leaves_gaps)


def _as_measured(setting: Setting, *, fill: bool) -> BySlab:
    probes, betas = setting.clock.probes, setting.measured.betas
    cohort_means = betas.summary(probes).means if fill and setting.scores.gaps else None
    take = betas.by_slab(probes, setting.slabs)

    def normalize(slab: slice) -> Normalized:
        values = take(slab)
        if cohort_means is not None:
            np.copyto(values, cohort_means[:, None], where=np.isnan(values))
        return Normalized(values, lambda means: np.broadcast_to(means[:, None], values.shape))

    return normalize


def _over_array(setting: Setting) -> BySlab:
    means, sds = _array_moments(setting)
    measured = _as_measured(setting, fill=setting.policy.rule != "fill")

    def normalize(slab: slice) -> Normalized:
        values, mean, sd = measured(slab).values, means[slab], sds[slab]
        values -= mean
        values /= sd
        return Normalized(values, lambda means: (means[:, None] - mean) / sd)

    return normalize


def _array_moments(setting: Setting) -> tuple[Floats, Floats]:
    """Each sample's mean and SD over its whole array. Those that cannot be had leave ``covered``."""
    moments, scores, covered = setting.measured.moments, setting.scores, setting.covered
    assert moments is not None
    found = count(int(moments.probes[covered].min()), "probe")
    sliced, usable = moments.probes < WHOLE_ARRAY_PROBES, ~np.isnan(moments.sd)
    filtered = ~sliced & usable & (moments.stretch != 1)
    corrected = filtered & ~np.isnan(moments.whole_sd) & (setting.policy.rule == "fill")
    too_filtered = filtered & np.isnan(moments.whole_sd) & (setting.policy.rule == "fill")
    if not setting.policy.partial_array:
        selectively = (
            "has been filtered so selectively, as by dropping extreme or invariant probes, that the rest mislead"
        )
        for refused, fault in ((sliced, f"has only {found}"), (too_filtered, selectively)):
            reason = (
                f"it standardises each sample over the whole array, and this matrix {fault}. "
                "Give the whole array, or accept a bias with --partial-array"
            )
            setting.withhold(refused, reason, "the whole array is needed")
    if (covered & corrected).any():
        scores.corrected_for_filter = True
        scores.notes["The mean and SD of the whole array were estimated"] = (
            "probes were filtered selectively, so each sample's mean and SD over the whole array were estimated."
        )
    if (covered & (sliced | filtered) & ~corrected).any():
        scores.notes["Scores are biased by a partial array"] = (
            f"standardised over only {found}, so its scores are biased."
        )
    setting.withhold(~usable, UNDEFINED, "no sample has usable values")
    whole = ~sliced & usable & ~too_filtered & (setting.policy.rule == "fill")
    return np.where(whole, moments.whole_mean, moments.mean), np.where(whole, moments.whole_sd, moments.sd)


def _over_cohort(setting: Setting) -> BySlab:
    """Each probe's z-scores over the scored samples, after removing cell fractions if the clock asks for that."""
    probes, betas, covered = setting.clock.probes, setting.measured.betas, setting.covered
    design = _design(setting)
    projection = np.linalg.pinv(design, rcond=1e-7).T
    counts, means = betas.summary(probes, covered)
    slopes, squares = np.empty((len(probes), design.shape[1])), np.empty(len(probes))

    def centre(values: Floats, means: Floats, covered: Bools) -> Bools:
        values -= means[:, None]
        gaps: Bools = np.isnan(values) | ~covered
        values[gaps] = 0
        return gaps

    for band, values in betas.bands(probes):
        centre(values, means[band], covered)
        slopes[band] = values @ projection
        values -= slopes[band] @ design.T
        squares[band] = np.einsum("ps,ps->p", values, values)
    sd = np.sqrt(squares / np.maximum(counts - 1, 1))
    # A constant probe has no z-scores; rounding can leave its SD a little above 0.
    constant = sd < 1e-12
    setting.scores.notes[RELATIVE] = (
        "each probe was standardised over this cohort, so the scores change with its samples."
    )
    take = betas.by_slab(probes, setting.slabs)

    def normalize(slab: slice) -> Normalized:
        values = take(slab)
        gaps = centre(values, means, covered[slab])
        values -= slopes @ design[slab].T
        values /= np.where(constant, np.inf, sd)[:, None]
        if setting.leaves_gaps:
            values[gaps] = np.nan
        if setting.clock.summary:
            values[constant] = np.nan
        return Normalized(values, lambda means: np.zeros_like(values))

    return normalize


def _design(setting: Setting) -> Floats:
    """An intercept and any cell fractions, shape (samples, terms), with zeros for the samples that get no score."""
    design = np.ones((len(setting.covered), 1))
    if "cells" in setting.clock.needs:
        assert setting.covariates.fractions is not None
        design = np.column_stack([design, setting.covariates.fractions])
    design[~setting.covered] = 0
    if setting.covered.sum() < (fewest := np.linalg.matrix_rank(design) + _SPARE_SAMPLES):
        reason = f"it standardises each probe over the cohort, which needs at least {fewest} scored samples."
        raise Unscorable(reason, "more samples are needed")
    return design


def _to_quantiles(setting: Setting) -> BySlab:
    """Each sample's background probes take the distribution of their published means (Belsky et al. 2022).

    Under ``fill``, a sample that lacks many is mapped to the means of the probes that it has.
    """
    clock, probes = setting.clock, list(setting.clock.background)
    by_authors = _follow_authors(setting, probes)
    stand_ins, replaced = _stand_ins(setting, probes, by_authors)
    position = {probe: row for row, probe in enumerate(probes)}
    own = [position[probe] for probe in clock.probes]
    targets = np.fromiter(clock.background.values(), float)
    order, quantiles = np.argsort(targets), np.sort(targets)
    take = setting.measured.betas.by_slab(probes, setting.slabs)

    def normalize(slab: slice) -> Normalized:
        background = take(slab)
        as_measured = background[own]
        if by_authors[slab].any():
            np.copyto(
                background, stand_ins[:, None], where=(np.isnan(background) | replaced[:, None]) & by_authors[slab]
            )
        betas = as_measured if setting.policy.rule == "fill" else background[own]
        known = ~np.isnan(background)
        kept, narrowed = known.sum(axis=0), ~by_authors[slab] & ~known.all(axis=0)
        background.sort(axis=0)

        def to_target(values: Floats, *, narrow: bool = True) -> Floats:
            mapped = np.full(values.shape, np.nan)
            for sample in np.flatnonzero(setting.covered[slab]):
                ranked, column = background[: kept[sample], sample], values[:, sample]
                target = quantiles[known[order, sample]] if narrow and narrowed[sample] else quantiles
                ranks = (ranked.searchsorted(column, "left") + ranked.searchsorted(column, "right") - 1) / 2
                mapped[:, sample] = np.interp(ranks, _places(kept[sample], len(target)), target)
            return np.where(np.isnan(values), np.nan, mapped)

        values, variance = to_target(betas), None
        if narrowed.any() and clock.is_linear:
            changes = np.nan_to_num(clock.weights[:, None] * (to_target(betas, narrow=False) - values))
            variance = np.square(changes).sum(axis=0) + (_ERROR_OF_NARROWING * changes.sum(axis=0)) ** 2
        return Normalized(values, lambda means: to_target(np.broadcast_to(means[:, None], betas.shape)), variance)

    return normalize


@lru_cache(2)
def _places(ranks: int, quantiles: int) -> Floats:
    return np.linspace(0, ranks - 1, quantiles)


def _follow_authors(setting: Setting, probes: list[str]) -> Bools:
    """The samples whose missing background probes get stand-ins."""
    scores = setting.scores
    if setting.policy.rule != "fill":
        return np.ones_like(setting.covered)
    assert scores.background_coverage is not None
    incomplete = setting.covered & (scores.background_coverage < 1)
    scores.background_absent = int((setting.measured.betas.summary(probes).counts == 0).sum())
    nearly_whole = incomplete & (scores.background_coverage >= _NEARLY_WHOLE) & (scores.background_absent == 0)
    if (narrowed := incomplete & ~nearly_whole).any():
        scores.background_narrowed = True
        scores.notes["Background probes were missing"] = (
            f"in {count(int(narrowed.sum()), 'sample')}, up to {1 - scores.background_coverage[narrowed].min():.1%} "
            "of the background probes were missing and left out."
        )
    return nearly_whole


def _stand_ins(setting: Setting, probes: list[str], samples: Bools) -> tuple[Floats, Bools]:
    """What fills each probe's gaps in ``samples``, NaN if it is left out; and where that replaces values too."""
    clock, policy, betas = setting.clock, setting.policy, setting.measured.betas
    if not samples.any():
        return np.empty(0), np.empty(0, bool)
    alike, coverage = setting.covered, setting.scores.background_coverage
    if policy.rule == "fill" and coverage is not None:
        # Samples of other arrays must not make a probe look sparse.
        alike = alike & (coverage >= _NEARLY_WHOLE)
    counts, stand_ins = betas.summary(probes, alike)
    replaced = counts / alike.sum() < LEAST_MEASURED_SHARE
    if policy.rule == "fill":
        return np.where(replaced, np.nan, stand_ins), replaced
    sparse, no_row, weighted = 0, 0, set(clock.probes)
    for row in np.flatnonzero(replaced):
        probe = probes[row]
        if probe in betas:
            sparse += 1
            stand_ins[row] = clock.baselines.get(probe, clock.background[probe]) if probe in weighted else np.nan
        else:
            no_row += 1
            stand_ins[row] = np.nan if policy.rule == "drop" else policy.means.get(probe, clock.background[probe])
    setting.scores.background_absent = no_row
    if sparse or no_row:
        setting.scores.notes["Background probes were missing"] = (
            f"of {count(len(probes), 'background probe')}, {no_row:,} were absent and "
            f"{'dropped' if policy.rule == 'drop' else 'took reference means'}; {sparse:,} were measured in under "
            f"{LEAST_MEASURED_SHARE:.0%} of the samples and left out, or set to their mean if they have a weight."
        )
    return stand_ins, replaced


NORMALIZERS: dict[str, Callable[[Setting], BySlab]] = {
    "array-z-score": _over_array,
    "quantiles": _to_quantiles,
    **dict.fromkeys(WITHIN_COHORT, _over_cohort),
}
