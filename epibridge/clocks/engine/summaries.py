"""Clocks that summarise whichever of their probes have values, and so need no reference means.

Each takes values of shape (probes, samples), NaN where missing, and gives its main output under the key ``""``.
"""

from collections.abc import Callable

import numpy as np

from epibridge.arrays import Bools, Floats, Ints
from epibridge.clocks.model import Clock
from epibridge.stats.gaps import row_means

Parts = dict[str, Floats]
# The plain means over probes, which have a fill_se.
WITH_ERROR = ("mean", "divisions")
_FEWEST_DIVISIONS, _MOST_DIVISIONS = 10, 10_000
_ROUNDS = 3


def mean(clock: Clock, values: Floats, ages: Floats | None) -> Parts:
    """The mean of coefficient × value."""
    return {"": row_means((clock.weights[:, None] * values).T)}


def upper_quantile(clock: Clock, values: Floats, ages: Floats | None) -> Parts:
    """The 0.95 quantile (R's type 7) of coefficient × value, after Zhu et al. 2024 (Nat Commun 15:4211)."""
    return {"": _quantile(clock.weights[:, None] * values, np.full(values.shape, np.nan))}


def _quantile(terms: Floats, lower: Floats) -> Floats:
    """``lower`` is the chance that a missing term lies under the quantile; NaN to skip it."""
    missing, ordered = np.isnan(terms), np.sort(terms, axis=0)
    last, counted = (~missing).sum(axis=0) - 1, missing & ~np.isnan(lower)
    position = (0.95 * (last + counted.sum(axis=0)) - lower.sum(axis=0, where=counted)).clip(0, np.maximum(last, 0))
    below, above = (ordered[rounded(position).astype(int), range(len(position))] for rounded in (np.floor, np.ceil))
    quantiles: Floats = below + position % 1 * (above - below)
    return quantiles


def quantile_over_gaps(clock: Clock, take: Callable[[slice], Floats], slabs: list[slice], tissues: Ints) -> Floats:
    """`upper_quantile`, with each gap under it as often as its probe is in the tissue's other samples.

    Filled values would scatter less than real ones, and so move the quantile. ``tissues`` has shape (samples,).
    """
    members = np.equal.outer(tissues, np.arange(tissues.max() + 1)).astype(float)
    quantiles, lower = np.empty(len(tissues)), np.full((len(clock.probes), members.shape[1]), np.nan)
    for _ in range(_ROUNDS):
        under, counts = np.zeros((2, *lower.shape))
        for slab in slabs:
            terms = clock.weights[:, None] * take(slab)
            quantiles[slab] = _quantile(terms, lower[:, tissues[slab]])
            under += (terms < quantiles[slab]) @ members[slab]
            counts += ~np.isnan(terms) @ members[slab]
        lower = under / np.where(counts > 0, counts, np.nan)
    return quantiles


def contrast(clock: Clock, values: Floats, ages: Floats | None) -> Parts:
    """The mean over the probes with a positive coefficient, less that over those with a negative one."""
    sides = [(sign, clock.weights * sign > 0) for sign in (1, -1)]
    return {"": np.sum([sign * row_means(values[side].T) for sign, side in sides if side.any()], axis=0)}


def correlation(clock: Clock, values: Floats, ages: Floats | None) -> Parts:
    """Pearson's correlation of a sample's values with the signs of the coefficients."""
    signs = np.where(np.isnan(values), np.nan, np.sign(clock.weights)[:, None])
    x, y = (np.nan_to_num(side - row_means(side.T), copy=False) for side in (values, signs))
    xy, xx, yy = (np.einsum("ps,ps->s", *pair) for pair in ((x, y), (x, x), (y, y)))
    with np.errstate(invalid="ignore", divide="ignore"):
        return {"": xy / np.sqrt(xx * yy)}


def divisions(clock: Clock, betas: Floats, ages: Floats | None) -> Parts:
    """Stem-cell divisions, after Teschendorff 2020 (Genome Med 12:56).

    The coefficients are each probe's chance δ of gaining methylation at a division. The main output
    is tnsc; tnsc2 takes the baselines as 0. With ages, irS and irS2 are those per year.
    """
    parts = {
        "": row_means(_divisions_by_probe(clock, betas).T),
        "tnsc2": 2 * row_means((betas / clock.weights[:, None]).T),
    }
    if ages is not None:
        lived = np.where(ages > 0, ages, np.nan)
        parts |= {"irS": parts[""] / lived, "irS2": parts["tnsc2"] / lived}
    return parts


def _divisions_by_probe(clock: Clock, betas: Floats) -> Floats:
    gain, baseline = clock.weights[:, None], clock.own(clock.baselines)[:, None]
    return 2 * (betas - baseline) / (gain * (1 - baseline))


def cohort_medians(parts: Parts, cohorts: Ints | None) -> Parts:
    """irT and irT2, each cohort's medians of the irS and irS2 that `divisions` gave."""
    medians = {}
    for name in filter(parts.__contains__, ("irS", "irS2")):
        values = parts[name]
        each = np.split(values, [] if cohorts is None else np.flatnonzero(np.diff(cohorts)) + 1)
        medians[name.replace("irS", "irT")] = np.concatenate(list(map(_median, each)))
    return medians


def _median(values: Floats) -> Floats:
    known = values[~np.isnan(values)]
    return np.full(values.shape, np.median(known) if known.size else np.nan)


def linear_weights(clock: Clock, present: Bools) -> Floats:
    """The weighted sum of the ``present`` probes that guides the filling of gaps, shape (probes,).

    For the summaries in `WITH_ERROR` it is the summary itself, but for a constant.
    """
    weights, signs = clock.weights, np.sign(clock.weights)
    if clock.summary == "contrast":
        # Each side weighs the same, however few probes it has.
        sizes = np.where(signs > 0, (signs[present] > 0).sum(), (signs[present] < 0).sum())
        weights = signs * present.sum() / sizes.clip(min=1)
    if clock.summary == "correlation":
        weights = signs
    if clock.summary == "divisions":
        weights = 2 / (weights * (1 - clock.own(clock.baselines)))
    return weights / int(present.sum())


def skipping_error(clock: Clock, values: Floats) -> Floats | None:
    """The standard error of a mean over some of the probes, as an estimate of that over all; else None."""
    if clock.summary not in WITH_ERROR:
        return None
    terms = clock.weights[:, None] * values if clock.summary == "mean" else _divisions_by_probe(clock, values)
    measured = (~np.isnan(terms)).sum(axis=0)
    variance = row_means(np.square(terms - row_means(terms.T)).T) / np.maximum(measured - 1, 1)
    error: Floats = np.sqrt(variance * (1 - measured / len(terms)))
    return error


def decay(clock: Clock, betas: Floats, ages: Floats | None) -> Parts:
    """The n in 10 to 10,000 at which baseline + coefficient × rate^(n − 1) fits the betas by least squares.

    After Youn and Wang 2018 (Epigenetics 13:192). A grid finds the lowest valley, and bisection its floor.
    """
    measured = ~np.isnan(betas)
    excess = np.where(measured, betas - clock.own(clock.baselines)[:, None], 0)
    size, log_rate = clock.weights[:, None], np.log(clock.own(clock.rates))[:, None]
    grid = np.geomspace(_FEWEST_DIVISIONS, _MOST_DIVISIONS, 200)
    curves = size * np.exp(log_rate * (grid - 1))
    best = ((curves**2).T @ measured - 2 * curves.T @ excess).argmin(axis=0)
    low, high = grid[np.maximum(best - 1, 0)], grid[np.minimum(best + 1, len(grid) - 1)]
    for _ in range(32):
        middle = (low + high) / 2
        curve = size * np.exp(log_rate * (middle - 1)) * measured
        rising = ((curve - excess) * curve * log_rate).sum(axis=0) > 0
        low, high = np.where(rising, low, middle), np.where(rising, middle, high)
    return {"": (low + high) / 2}


SUMMARIES: dict[str, Callable[[Clock, Floats, Floats | None], Parts]] = {
    "mean": mean,
    "upper-quantile": upper_quantile,
    "contrast": contrast,
    "correlation": correlation,
    "divisions": divisions,
    "decay": decay,
}
