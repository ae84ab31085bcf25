"""An elastic net's inputs, checked and put on glmnet's internal scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from epibridge.arrays import Bools, Floats
from epibridge.errors import InputError
from epibridge.stats.elastic_net.kernels import CENTRE, INVERSE_SCALE, LOWER, PENALTY, UPPER, VARIANCE, moments

_TILE = 256


@dataclass(frozen=True)
class Problem:
    """``rows`` is (features, samples), unscaled; ``response`` has mean 0 and SD 1 under ``shares``.

    ``table`` has a column per feature and the rows named in `kernels`. A feature that is constant, or has an
    infinite penalty, is not ``usable``.
    """

    rows: NDArray[Any]
    shares: Floats
    response: Floats
    response_mean: float
    response_sd: float
    table: Floats
    usable: Bools


def feature_rows(x: ArrayLike) -> NDArray[Any]:
    """The transpose of ``x`` as a read-only C array of floats. A column-major ``x`` is not copied."""
    values = np.asarray(x)
    if values.ndim != 2 or not values.shape[1]:
        raise InputError("The features must be a matrix of samples × features.")
    kind = np.float32 if values.dtype == np.float32 else np.float64
    if values.dtype == kind and values.flags.f_contiguous:
        rows = values.T
    else:
        rows = np.empty(values.shape[::-1], kind)
        # A few samples at a time stay in the cache.
        for start in range(0, len(values), _TILE):
            rows[:, start : start + _TILE] = values[start : start + _TILE].T
    rows.flags.writeable = False
    return rows


def pose(
    x: ArrayLike,
    y: ArrayLike,
    sample_weights: ArrayLike | None,
    penalty_factors: ArrayLike,
    limits: tuple[ArrayLike, ArrayLike],
    standardize: bool,
) -> Problem:
    """Check and scale the arguments of `elastic_net_path`."""
    rows = feature_rows(x)
    features, samples = rows.shape
    shares = np.full(samples, _checked(1 if sample_weights is None else sample_weights, samples, "sample weights"))
    if not np.isfinite(shares).all() or (shares < 0).any() or np.count_nonzero(shares) < 2:
        raise InputError("Training needs more than 1 sample, and sample weights that are not negative.")
    shares /= shares.sum()
    response = np.array(y, dtype=float)
    if response.shape != (samples,) or not np.isfinite(response).all():
        raise InputError(f"The target must be one finite number for each of the {samples:,} samples.")
    (mean,), (variance,) = moments(feature_rows(response[:, None]), shares)
    if variance <= 0:
        raise InputError("The target is constant in the training samples, so there is nothing to learn.")
    sd = float(np.sqrt(variance))

    table = np.empty((6, features))
    table[CENTRE], table[VARIANCE] = moments(rows, shares)
    variances, penalties = table[VARIANCE], table[PENALTY]
    if not np.isfinite(variances).all():
        raise InputError("The features have missing or infinite values. Impute them first.")
    penalties[:] = _checked(penalty_factors, features, "penalty factors")
    usable = (variances > 0) & np.isfinite(penalties)
    if (penalties < 0).any() or not penalties.any():
        raise InputError("Penalty factors cannot be negative, and at least one must be above 0.")
    if not usable.any():
        raise InputError("Every feature is constant in the training samples, or is excluded.")
    penalties[np.isinf(penalties)] = 1
    penalties *= features / penalties.sum()
    lower, upper = (_checked(limit, features, "limits") for limit in limits)
    if (lower > 0).any() or (upper < 0).any():
        raise InputError("A lower limit cannot be above 0, nor an upper limit below 0.")
    scales = np.sqrt(np.where(usable, variances, 1)) if standardize else 1
    table[INVERSE_SCALE], table[LOWER], table[UPPER] = 1 / scales, lower / sd * scales, upper / sd * scales
    if standardize:
        table[VARIANCE] = 1
    return Problem(rows, shares, (response - mean) / sd, float(mean), sd, table, usable)


def _checked(values: ArrayLike, count: int, what: str) -> Floats:
    numbers = np.asarray(values, dtype=float)
    if numbers.shape not in ((), (count,)) or np.isnan(numbers).any():
        raise InputError(f"The {what} must be one number, or {count:,} numbers with none missing.")
    return numbers
