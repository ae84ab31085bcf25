"""Parametric ComBat (Johnson, Li and Rabinovic 2007), as ``sva::ComBat``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError
from epibridge.stats.regression import independent_columns
from epibridge_plugins.training.imputation import row_blocks

_CONVERGED, _MOST_ROUNDS = 1e-4, 1000


def combat(values: NDArray[Any], batches: Ints, protected: Floats) -> None:
    """Remove batch effects from complete ``values``, shape (sites, samples), in place.

    The effects of ``protected``, shape (samples, covariates), are kept. A site that is constant within a batch
    is left as it is, and so is a sample that is alone in its batch.
    """
    samples = np.flatnonzero(np.bincount(batches)[batches] > 1)
    labels, batch_of, sizes = np.unique(batches[samples], return_inverse=True, return_counts=True)
    if len(labels) < 2:
        return
    members = [np.flatnonzero(batch_of == batch) for batch in range(len(labels))]
    design = _design(batch_of, protected[samples])
    projection = np.linalg.pinv(design)
    # The fit that is kept has the batches' weighted mean in place of each sample's own batch.
    kept = np.hstack([np.tile(sizes / len(samples), (len(samples), 1)), design[:, len(labels) :]])

    def standardised(rows: slice) -> tuple[Floats, Floats, Floats]:
        block = values[rows].take(samples, axis=1).astype(float)
        terms = block @ projection.T
        centre, sd = terms @ kept.T, np.sqrt(((block - terms @ design.T) ** 2).mean(axis=1, keepdims=True))
        return (block - centre) / np.where(sd > 0, sd, 1), centre, sd

    shifts, variances = np.empty((2, len(values), len(labels)))
    varies = np.ones(len(values), bool)
    for rows in row_blocks(values):
        z = standardised(rows)[0]
        for batch, columns in enumerate(members):
            shifts[rows, batch], variances[rows, batch] = z[:, columns].mean(axis=1), z[:, columns].var(axis=1, ddof=1)
            varies[rows] &= np.ptp(values[rows].take(samples[columns], axis=1), axis=1) > 0
    if varies.sum() < 2:
        raise InputError("ComBat needs at least two sites that vary within every batch.")
    for batch, size in enumerate(sizes):
        shifts[varies, batch], variances[varies, batch] = _shrunk(shifts[varies, batch], variances[varies, batch], size)
    variances[~varies] = 1
    for rows in row_blocks(values):
        z, centre, sd = standardised(rows)
        adjusted = centre + sd * (z - shifts[rows][:, batch_of]) / np.sqrt(variances[rows])[:, batch_of]
        values[rows][np.ix_(varies[rows], samples)] = adjusted[varies[rows]]


def _design(batch_of: Ints, protected: Floats) -> Floats:
    distinct = independent_columns(np.column_stack([np.ones(len(protected)), protected]))[1:]
    design: Floats = np.hstack([batch_of[:, None] == np.unique(batch_of), protected[:, distinct]])
    if not independent_columns(design).all():
        raise InputError(
            "ComBat cannot tell the batches from the target or a protected column, as when a tissue is in one "
            "study only. Protect fewer columns, or leave out --combat."
        )
    return design


def _shrunk(means: Floats, variances: Floats, size: int) -> tuple[Floats, Floats]:
    """One batch's empirical Bayes shifts and variances, from each site's mean and variance in it."""
    prior_mean, prior_variance = means.mean(), means.var(ddof=1)
    level, spread = variances.mean(), variances.var(ddof=1)
    if not spread:
        raise InputError("ComBat needs sites that differ from each other.")
    shape, scale = 2 + level**2 / spread, level + level**3 / spread
    shift, variance = means, variances
    for _ in range(_MOST_ROUNDS):
        new_shift = (size * prior_variance * means + variance * prior_mean) / (size * prior_variance + variance)
        squares = (size - 1) * variances + size * (means - new_shift) ** 2
        new_variance = (scale + squares / 2) / (size / 2 + shape - 1)
        # sva divides by the signed old value, so a negative shift never holds up its stop.
        with np.errstate(invalid="ignore", divide="ignore"):
            change = np.nanmax([np.abs(new_shift - shift) / shift, np.abs(new_variance - variance) / variance])
        shift, variance = new_shift, new_variance
        if change <= _CONVERGED:
            break
    return shift, variance
