"""What a clock does to betas before it weighs them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from epibridge.arrays import Bools, Floats
from epibridge.clocks.measuring import Covariates, Measured
from epibridge.clocks.missing import Policy, Unscorable, fill_gaps
from epibridge.clocks.model import Clock
from epibridge.clocks.results import Scores
from epibridge.errors import count
from epibridge.io.probes import row_means

WHOLE_ARRAY_PROBES = 200_000
WITHIN_COHORT = ("cohort-z-score", "cell-adjusted-z-score")
# DunedinPACE's rule for a probe that many samples lack.
LEAST_MEASURED_SHARE = 0.8
_SPARE_SAMPLES = 2


class Setting(NamedTuple):
    """One clock in one cohort. ``covered``, shape (samples,), marks the samples that will get a score."""

    clock: Clock
    measured: Measured
    covariates: Covariates
    policy: Policy
    scores: Scores
    covered: Bools


class Normalized(NamedTuple):
    """``values`` has shape (probes, samples). ``reference`` takes means of shape (probes,) to the same scale."""

    values: Floats
    reference: Callable[[Floats], Floats]


def normalize(setting: Setting, betas: Floats) -> Normalized:
    """The clock's values from its ``betas``. Gaps take the probe's mean, except in a summary, which skips them."""
    if setting.clock.normalize:
        return NORMALIZERS[setting.clock.normalize](setting, betas)
    values = fill_gaps(betas) if setting.scores.gaps and not setting.clock.summary else betas
    return Normalized(values, lambda means: np.broadcast_to(means[:, None], values.shape))


def _over_array(setting: Setting, betas: Floats) -> Normalized:
    moments = setting.measured.moments
    assert moments is not None
    if moments.probes < WHOLE_ARRAY_PROBES:
        found = count(moments.probes, "probe")
        if not setting.policy.partial_array:
            raise Unscorable(
                f"it standardises each sample over the whole array, and this matrix has only {found}. "
                "Give the whole array, or accept a bias with --partial-array.",
                "the whole array is needed",
            )
        setting.scores.notes["Scores are biased by a partial array"] = (
            f"standardised over only {found}, so its scores are biased."
        )
    values = fill_gaps(betas)
    values -= moments.mean
    values /= moments.sd
    return Normalized(values, lambda means: (means[:, None] - moments.mean) / moments.sd)


def _over_cohort(setting: Setting, betas: Floats) -> Normalized:
    """Each probe's z-scores over the scored samples, after removing cell fractions if the clock asks for that."""
    covered = setting.covered
    design = np.ones((covered.sum(), 1))
    if "cells" in setting.clock.needs:
        assert setting.covariates.fractions is not None
        design = np.column_stack([design, setting.covariates.fractions[covered]])
    if len(design) < (fewest := np.linalg.matrix_rank(design) + _SPARE_SAMPLES):
        reason = f"it standardises each probe over the cohort, which needs at least {fewest} scored samples."
        raise Unscorable(reason, "more samples are needed")
    values = betas if covered.all() else np.where(covered, betas, np.nan)
    values -= row_means(values)[:, None]
    gaps = np.isnan(values)
    values[gaps] = 0
    if design.shape[1] > 1:
        values[:, covered] -= values[:, covered] @ np.linalg.pinv(design, rcond=1e-7).T @ design.T
    sd = np.sqrt(np.einsum("ps,ps->p", values, values) / np.maximum((~gaps).sum(axis=1) - 1, 1))
    # A constant probe has no z-scores; rounding can leave its SD a little above 0.
    constant = sd < 1e-12
    values /= np.where(constant, np.inf, sd)[:, None]
    if setting.clock.summary:
        values[gaps] = values[constant] = np.nan
    setting.scores.notes["Scores are relative to their cohort, and change with its samples"] = (
        "each probe was standardised over this cohort, so the scores change with its samples."
    )
    return Normalized(values, lambda means: np.zeros_like(values))


def _to_quantiles(setting: Setting, betas: Floats) -> Normalized:
    """Each sample's background probes take the distribution of their published means (Belsky et al. 2022)."""
    clock, covered = setting.clock, setting.covered
    target = np.fromiter(clock.background.values(), float)
    background = _background(setting)
    position = {probe: row for row, probe in enumerate(clock.background)}
    own = background[[position[probe] for probe in clock.probes]]
    background.sort(axis=0)
    ordered = background[: (~np.isnan(background[:, 0])).sum()].T
    quantiles, places = np.sort(target), np.linspace(0, ordered.shape[1] - 1, len(target))

    def to_target(values: Floats) -> Floats:
        mapped = np.full((len(values), len(covered)), np.nan)
        for sample, column, ranked in zip(np.flatnonzero(covered), values.T, ordered, strict=True):
            ranks = (ranked.searchsorted(column, "left") + ranked.searchsorted(column, "right") - 1) / 2
            mapped[:, sample] = np.interp(ranks, places, quantiles)
        return mapped

    return Normalized(to_target(own), lambda means: to_target(np.broadcast_to(means[:, None], own.shape)))


def _background(setting: Setting) -> Floats:
    """The scored samples' background betas. A row is complete, or all NaN if its probe is left out."""
    clock, policy = setting.clock, setting.policy
    values = setting.measured.take(clock.background)
    values = values if setting.covered.all() else values[:, setting.covered]
    share = (~np.isnan(values)).mean(axis=1)
    values, probes = fill_gaps(values), list(clock.background)
    sparse, no_row, weighted = 0, 0, set(clock.probes)
    for row in np.flatnonzero(share < LEAST_MEASURED_SHARE):
        probe = probes[row]
        if probe in setting.measured.rows:
            sparse += 1
            values[row] = clock.baselines.get(probe, clock.background[probe]) if probe in weighted else np.nan
        else:
            no_row += 1
            values[row] = np.nan if policy.rule == "drop" else policy.means.get(probe, clock.background[probe])
    setting.scores.background_absent = no_row
    if sparse or no_row:
        setting.scores.notes["Background probes were missing"] = (
            f"of {count(len(probes), 'background probe')}, {no_row:,} were absent and "
            f"{'dropped' if policy.rule == 'drop' else 'took reference means'}; {sparse:,} were measured in under "
            f"{LEAST_MEASURED_SHARE:.0%} of the samples and left out, or set to their mean if they have a weight."
        )
    return values


NORMALIZERS: dict[str, Callable[[Setting, Floats], Normalized]] = {
    "array-z-score": _over_array,
    "quantiles": _to_quantiles,
    **dict.fromkeys(WITHIN_COHORT, _over_cohort),
}
