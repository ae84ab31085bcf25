"""Age acceleration: what is left of a score once age, and perhaps cell composition, is accounted for."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from epibridge.arrays import Floats
from epibridge.errors import InputError, count, some

_SPARE_SAMPLES = 3
_FEWEST_TO_DOUBT, _LEAST_SLOPE, _LEAST_R = 10, 0.6, 0.5


class Fitted(NamedTuple):
    """A line fitted in ``n`` samples. ``slopes`` are for age and then each cell type, with 0 for the one left out."""

    residuals: Floats
    intercept: float
    slopes: Floats
    n: int


def acceleration(
    scores: ArrayLike, ages: ArrayLike, fractions: ArrayLike | None = None, *, fit_on: ArrayLike | None = None
) -> Floats:
    """Residuals of ``scores`` on ``ages`` (EAA), or on ages and all cell fractions but one (IAA).

    ``scores``, ``ages`` and the result have shape (samples,), in the score's unit; ``fractions`` has shape
    (samples, cell types). With the mask ``fit_on`` the line is fitted in those samples and applied to all. A sample
    with any missing value gets NaN. Raises `InputError` unless the fit has three more samples than coefficients
    and the ages vary. As in Tong et al. 2024 (doi:10.1038/s43587-024-00600-8).
    """
    return fit_acceleration(scores, ages, fractions, fit_on=fit_on).residuals


def fit_acceleration(
    scores: ArrayLike, ages: ArrayLike, fractions: ArrayLike | None = None, *, fit_on: ArrayLike | None = None
) -> Fitted:
    """As `acceleration`, with the line itself."""
    response = np.asarray(scores, dtype=float)
    predictors = np.asarray(ages, dtype=float)[:, None]
    if fractions is not None:
        cells = np.asarray(fractions, dtype=float)
        # Leaving out the most abundant type keeps the result free of the column order when sums are not quite 1.
        left_out = int(np.nansum(cells, axis=0).argmax())
        predictors = np.hstack([predictors, np.delete(cells, left_out, axis=1)])
    fitted = np.isfinite(response) & np.isfinite(predictors).all(axis=1)
    if fit_on is not None:
        fitted &= np.asarray(fit_on, dtype=bool)
    needed = 1 + predictors.shape[1] + _SPARE_SAMPLES
    if fitted.sum() < needed:
        raise InputError(f"too few samples for the regression, which needs {needed} and has {fitted.sum()}")
    if np.ptp(predictors[fitted, 0]) == 0:
        raise InputError(f"all {count(int(fitted.sum()), 'sample')} in the regression have the same age")
    centre, level = predictors[fitted].mean(axis=0), response[fitted].mean()
    predictors, response = predictors - centre, response - level
    slopes = np.linalg.lstsq(predictors[fitted], response[fitted], rcond=1e-10)[0]
    residuals, intercept = response - (predictors * slopes).sum(axis=1), float(level - (centre * slopes).sum())
    slopes = slopes if fractions is None else np.insert(slopes, 1 + left_out, 0)
    return Fitted(residuals, intercept, slopes, int(fitted.sum()))


def doubt_ages(scores: Mapping[str, Floats], ages: Floats) -> str | None:
    """A warning if none of these chronological clocks follows the ``ages``, where those are spread enough to tell."""
    correlations = {}
    for name, values in scores.items():
        known = ~np.isnan(values + ages)
        x, y = ages[known], values[known]
        if known.sum() < _FEWEST_TO_DOUBT or not (np.ptp(x) and np.ptp(y)):
            continue
        r, ratio = np.corrcoef(x, y)[0, 1], y.std() / x.std()
        if r > _LEAST_R or ratio * (r + 2 * np.sqrt((1 - r**2) / (len(x) - 2))) > _LEAST_SLOPE:
            return None
        correlations[name] = r
    if not correlations:
        return None
    found = some([f"{name} r = {r:.2f}" for name, r in correlations.items()], 3)
    return (
        f"The clocks do not track the sheet's ages ({found}). Check that the sheet's rows were not shuffled against "
        "its ids. Tumours and cultured cells can also do this."
    )
