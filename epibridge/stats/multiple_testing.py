"""Corrections for many tests. A missing p-value stays missing and is not counted."""

import numpy as np
from numpy.typing import ArrayLike

from epibridge.arrays import Floats


def fdr(p: ArrayLike, tests: int | None = None) -> Floats:
    """Benjamini and Hochberg's (1995) adjusted p-values, shape (n,), as R's ``p.adjust(p, "BH", tests)``."""
    values = np.asarray(p, dtype=float)
    known = int(np.count_nonzero(~np.isnan(values)))
    order = np.argsort(values)[:known]
    scaled = values[order] * (tests or known) / np.arange(1, known + 1)
    adjusted = np.full(values.shape, np.nan)
    adjusted[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1)
    return adjusted


def bonferroni(p: ArrayLike) -> Floats:
    """Bonferroni's adjusted p-values, shape (n,)."""
    values = np.asarray(p, dtype=float)
    adjusted: Floats = np.minimum(values * np.count_nonzero(~np.isnan(values)), 1)
    return adjusted
