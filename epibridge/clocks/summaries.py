"""Clocks that summarise whichever of their probes a sample has, and so need no filling."""

from collections.abc import Callable

import numpy as np

from epibridge.arrays import Floats
from epibridge.clocks.model import Clock
from epibridge.io.probes import row_means

Parts = dict[str, Floats]


def divisions(clock: Clock, betas: Floats, ages: Floats | None) -> Parts:
    """Stem-cell divisions from betas of shape (probes, samples), after Teschendorff 2020 (Genome Med 12:56).

    The coefficients are each probe's chance δ of gaining methylation at a division. The main output (key ``""``)
    is tnsc; tnsc2 takes the baselines as 0. With ages, irS and irS2 are those per year, and irT and irT2 are
    their medians over the cohort.
    """
    gain = clock.weights[:, None]
    baseline = np.array([clock.baselines.get(probe, 0.0) for probe in clock.probes])[:, None]
    parts = {
        "": 2 * row_means(((betas - baseline) / (gain * (1 - baseline))).T),
        "tnsc2": 2 * row_means((betas / gain).T),
    }
    if ages is not None:
        lived = np.where(ages > 0, ages, np.nan)
        parts |= {"irS": parts[""] / lived, "irS2": parts["tnsc2"] / lived}
        parts |= {"irT": _cohort_median(parts["irS"]), "irT2": _cohort_median(parts["irS2"])}
    return parts


def _cohort_median(values: Floats) -> Floats:
    known = values[~np.isnan(values)]
    return np.full(values.shape, np.median(known) if known.size else np.nan)


SUMMARIES: dict[str, Callable[[Clock, Floats, Floats | None], Parts]] = {"divisions": divisions}
