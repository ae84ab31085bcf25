"""The intraclass correlation between technical replicates."""

from dataclasses import dataclass
from math import nan

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc, fdtri

from epibridge.errors import InputError


@dataclass(frozen=True)
class ICC:
    """An intraclass correlation from ``n`` subjects, its 95% interval, and the F test of no agreement."""

    n: int
    estimate: float = nan
    lower: float = nan
    upper: float = nan
    f: float = nan
    df1: float = nan
    df2: float = nan
    p: float = nan


def icc(ratings: ArrayLike) -> ICC:
    """Two-way random, absolute-agreement, single-rating ICC of ``ratings``, shape (subjects, replicates).

    Matches ``irr::icc(model = "twoway", type = "agreement", unit = "single")`` of irr 0.84.1: the bounds are not
    clipped, and the test takes the interval's Satterthwaite degrees of freedom. Subjects with a missing rating
    are dropped. With under two subjects, or no variation at all, every figure is NaN. Replicates that agree
    exactly give 1, with the interval (1, 1).
    """
    table = np.asarray(ratings, dtype=float)
    if table.ndim != 2 or table.shape[1] < 2:
        raise InputError("An ICC needs a table of subjects by two or more replicates.")
    table = table[np.isfinite(table).all(axis=1)]
    n, k = table.shape
    if n < 2 or np.ptp(table) == 0:
        return ICC(n)
    by_subject, by_replicate = table.mean(axis=1), table.mean(axis=0)
    subjects = k * by_subject.var(ddof=1)
    replicates = n * by_replicate.var(ddof=1)
    error = np.sum((table - by_subject[:, None] - by_replicate + table.mean()) ** 2) / ((n - 1) * (k - 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = (subjects - error) / (subjects + (k - 1) * error + k * (replicates - error) / n)
        if estimate == 1:
            return ICC(n, 1.0, 1.0, 1.0, np.inf, n - 1, nan, 0.0)
        weight = k * estimate / (n * (1 - estimate))
        between, within = weight * replicates, (1 + (n - 1) * weight) * error
        df = (between + within) ** 2 / (between**2 / (k - 1) + within**2 / ((n - 1) * (k - 1)))
        f_lower, f_upper = fdtri(n - 1, df, 0.975), fdtri(df, n - 1, 0.975)
        noise = k * replicates + (k * n - k - n) * error
        lower = n * (subjects - f_lower * error) / (f_lower * noise + n * subjects)
        upper = n * (f_upper * subjects - error) / (noise + n * f_upper * subjects)
        f = subjects / error
    return ICC(n, *map(float, (estimate, lower, upper, f, n - 1, df, fdtrc(n - 1, df, f))))
