"""The weighted median of the instruments' ratios, which ignores LD."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from epibridge.arrays import Floats
from epibridge_plugins.mr.methods.arguments import effects
from epibridge_plugins.mr.methods.estimators import Estimates
from epibridge_plugins.mr.methods.normal import p_value


def weighted_median(
    x: ArrayLike, sx: ArrayLike, y: ArrayLike, sy: ArrayLike, *, draws: int = 1000, seed: int = 0
) -> Estimates:
    """``median_b``, ``median_se`` and ``median_p`` for arrays of shape (k,) or (n, k); NaN for k < 3.

    The SE is the SD over ``draws`` normal redraws of x and y. Every exposure gets the same random numbers, so its
    result does not depend on which others are in the stack.
    """
    arrays = effects(x=x, sx=sx, y=y, sy=sy)
    x, sx, y, sy = (np.array(array, ndmin=2, order="C") for array in arrays)
    count, k = x.shape
    b = se = np.full(count, np.nan)
    if k >= 3:
        noise = np.random.default_rng(seed).standard_normal((2, k, draws + 1))
        noise[..., 0] = 0
        # With every x positive, the redraws do not depend on which allele a file calls the effect allele.
        b, se = _medians(np.abs(x), sx, y * np.sign(x), sy, noise)
    found = {"median_b": b, "median_se": se, "median_p": p_value(b / se)}
    return found if arrays[0].ndim == 2 else {name: values[0] for name, values in found.items()}


@njit(cache=True, nogil=True, error_model="numpy")
def _medians(x: Floats, sx: Floats, y: Floats, sy: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Draw 0 is the estimate. Summing the weight below each ratio vectorises over draws; sorting would not."""
    count, k = x.shape
    draws = noise.shape[2]
    b, se = np.full(count, np.nan), np.full(count, np.nan)
    ratios, place = np.empty((k, draws)), np.empty(draws)
    low, low_place, high, high_place = np.empty(draws), np.empty(draws), np.empty(draws), np.empty(draws)
    for row in range(count):
        weights = (x[row] / sy[row]) ** 2
        weights /= weights.sum()
        used = np.flatnonzero(weights > 0)
        if len(used) < 3:
            continue
        for j in used:
            effect, effect_se, outcome, outcome_se = x[row, j], sx[row, j], y[row, j], sy[row, j]
            for d in range(draws):
                ratios[j, d] = (outcome + outcome_se * noise[1, j, d]) / (effect + effect_se * noise[0, j, d])
        low_place[:], high_place[:] = -1.0, 2.0
        for j in used:
            place[:] = weights[j] / 2
            for i in used:
                weight = weights[i]
                if i < j:
                    for d in range(draws):
                        place[d] += weight if ratios[i, d] <= ratios[j, d] else 0.0
                elif i > j:
                    for d in range(draws):
                        place[d] += weight if ratios[i, d] < ratios[j, d] else 0.0
            for d in range(draws):
                below = (place[d] <= 0.5) & (place[d] > low_place[d])
                low[d], low_place[d] = (ratios[j, d], place[d]) if below else (low[d], low_place[d])
            for d in range(draws):
                above = (place[d] >= 0.5) & (place[d] < high_place[d])
                high[d], high_place[d] = (ratios[j, d], place[d]) if above else (high[d], high_place[d])
        for d in range(draws):
            place[d] = low[d] + (high[d] - low[d]) * (0.5 - low_place[d]) / max(high_place[d] - low_place[d], 1e-300)
        b[row] = place[0]
        if draws > 2:
            se[row] = place[1:].std() * np.sqrt((draws - 1) / (draws - 2))
    return b, se
