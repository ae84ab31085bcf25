"""Means of rows that have missing values."""

import numpy as np

from epibridge.arrays import Floats

_ROWS_AT_ONCE = 1024


def row_means(values: Floats) -> Floats:
    """The mean of each row's measured values, shape (rows,); NaN where there is none."""
    means: Floats = values.mean(axis=1)
    gapped = np.flatnonzero(np.isnan(means))
    if gapped.size:
        measured = ~np.isnan(values[gapped])
        with np.errstate(invalid="ignore"):
            means[gapped] = np.where(measured, values[gapped], 0).sum(axis=1) / measured.sum(axis=1)
    return means


def fill_gaps(values: Floats) -> Floats:
    """Set each gap of ``values``, shape (probes, samples), to its probe's mean, in place. An absent probe stays NaN."""
    for start in range(0, len(values), _ROWS_AT_ONCE):
        rows = values[start : start + _ROWS_AT_ONCE]
        # Gaps are few, and going by their positions is several times faster than masking.
        row, sample = np.divmod(np.flatnonzero(np.isnan(rows)), rows.shape[1])
        if row.size:
            rows[row, sample] = 0
            with np.errstate(invalid="ignore"):
                means = rows.sum(axis=1) / (rows.shape[1] - np.bincount(row, minlength=len(rows)))
            rows[row, sample] = means[row]
    return values
