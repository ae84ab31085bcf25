"""Heritability and genetic correlation by LD score regression (Bulik-Sullivan et al.), with LDSC's numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from epibridge import InputError
from epibridge.plugin import Bools, Floats, Ints, kernel
from epibridge_plugins.mr.methods.arguments import effects
from epibridge_plugins.mr.methods.normal import p_value

BLOCKS = 200


@dataclass(frozen=True)
class _Line:
    """``estimate`` is (slope, intercept); ``left_out`` (blocks, 2) is the same without each block."""

    estimate: Floats
    left_out: Floats


def ld_score_regression(
    z1: ArrayLike,
    n1: ArrayLike,
    z2: ArrayLike,
    n2: ArrayLike,
    scores: ArrayLike,
    weight_scores: ArrayLike,
    m: float,
    *,
    two_step: float | None = None,
) -> dict[str, float]:
    """Both heritabilities, the genetic covariance and ``rg``, with block-jackknife SEs and the intercepts.

    Arrays have shape (SNPs,), in genome order, with z-scores for the same allele. ``m`` is the number of SNPs
    behind the LD scores. ``two_step`` first fits the intercepts on SNPs with z² below it. ``rg`` is NaN unless
    both heritabilities are positive.
    """
    given = effects(z1=z1, n1=n1, z2=z2, n2=n2, ld=scores, weight_ld=weight_scores)
    z1, n1, z2, n2, ld, weight_ld = (np.require(array, requirements="CW") for array in given)
    if not m > 0:
        raise InputError("The number of SNPs behind the LD scores must be positive.")
    cutoff = np.inf if two_step is None else two_step
    small1, small2 = z1**2 < cutoff, z2**2 < cutoff
    if z1.ndim != 1 or np.count_nonzero(small1 & small2) < 2 * BLOCKS or np.ptp(ld) == 0:
        raise InputError(f"LD score regression needs at least {2 * BLOCKS} usable SNPs, with differing LD scores.")

    def fit(y: Floats, n: Floats, small: Bools, traits: Floats | None = None) -> _Line:
        """The regression of z², or with the estimates (2, 2) of both ``traits`` that of the product of their z."""
        null, least = (1, 0) if traits is None else (0, -1)
        others = np.zeros((2, 2)) if traits is None else traits.clip([0, -np.inf], [1, np.inf])
        places = np.arange(BLOCKS + 1) * np.count_nonzero(small) // BLOCKS
        edges = places if two_step is None else np.r_[0, np.flatnonzero(small)[places[1:-1]], len(y)]

        def sums(line: Floats, seen: Floats, used: Bools) -> Floats:
            lines = np.vstack([line.clip([least, -np.inf], [1, np.inf]), others]) / [m, 1]
            arrays = y, n, n1, n2, ld, seen, weight_ld
            return _block_sums(arrays, used, tuple(lines.flat), edges) / [1, m, m * m, 1, m]

        guess = np.array([(y.mean() - null) * m * len(y) / (n @ ld), null])
        # In the first of two steps, LDSC weights by scores that are scaled by relative sample size.
        seen = ld if two_step is None else ld * n / n.mean()
        free = _reweighted(sums(guess, ld, small), lambda line: sums(line, seen, small))
        if two_step is None:
            return free
        every, intercept = np.ones_like(small), free.estimate[1]
        start = sums(guess, ld, every)
        held = _reweighted(start, lambda line: sums(line, ld, every), intercept)
        slopes = held.left_out[:, 0] - start[:, 1].sum() / start[:, 2].sum() * (free.left_out[:, 1] - intercept)
        return _Line(held.estimate, np.column_stack([slopes, free.left_out[:, 1]]))

    first, second = fit(z1**2, n1, small1), fit(z2**2, n2, small2)
    both = fit(z1 * z2, np.sqrt(n1 * n2), small1 & small2, np.array([first.estimate, second.estimate]))
    h1, h2 = first.estimate[0], second.estimate[0]
    found: dict[str, Any] = {}
    for name, suffix, line in (("h2_1", "1", first), ("h2_2", "2", second), ("gencov", "gencov", both)):
        se = _jackknife_se(line.left_out)
        found |= {name: line.estimate[0], f"{name}_se": se[0]}
        found |= {f"intercept_{suffix}": line.estimate[1], f"intercept_{suffix}_se": se[1]}
    rg = rg_se = np.float64(np.nan)
    if h1 > 0 and h2 > 0:
        rg = both.estimate[0] / np.sqrt(h1 * h2)
        with np.errstate(invalid="ignore"):
            rg_se = _jackknife_se(both.left_out[:, :1] / np.sqrt(first.left_out * second.left_out)[:, :1])[0]
    found |= {"rg": rg, "rg_se": rg_se, "p": p_value(np.asarray(rg / rg_se))}
    return {name: float(value) for name, value in found.items()}


def _reweighted(sums: Floats, again: Callable[[Floats], Floats], intercept: float | None = None) -> _Line:
    """The line from `_block_sums`, taken ``again`` twice with its own weights. Its ``intercept`` may be held."""

    def solve(totals: Floats) -> Floats:
        w, wx, wxx, wy, wxy = totals.T
        level = (wxx * wy - wx * wxy) / (wxx * w - wx**2) if intercept is None else np.full_like(w, intercept)
        return np.stack([(wxy - level * wx) / wxx, level], axis=-1)

    for _ in range(2):
        sums = again(solve(sums.sum(axis=0)))
    return _Line(solve(sums.sum(axis=0)), solve(sums.sum(axis=0) - sums))


@kernel(error_model="numpy")
def _block_sums(arrays: tuple[Floats, ...], used: Bools, lines: tuple[float, ...], edges: Ints) -> Floats:
    """Σw, Σwx, Σwx², Σwy and Σwxy of the ``used`` SNPs between each two ``edges``, with x = n × ld.

    ``lines`` has the slope and intercept of y, and of each trait's z². They give y's variance at the scores ``seen``.
    """
    y, n, n1, n2, ld, seen, overlap = arrays
    slope, level, slope1, level1, slope2, level2 = lines
    sums = np.empty((len(edges) - 1, 5))
    for block in range(len(sums)):
        w = wx = wxx = wy = wxy = 0.0
        for i in range(edges[block], edges[block + 1]):
            if used[i]:
                x, score = n[i] * ld[i], max(seen[i], 1)
                variance = (level + slope * n[i] * score) ** 2
                variance += (level1 + slope1 * n1[i] * score) * (level2 + slope2 * n2[i] * score)
                weight = 1 / (max(overlap[i], 1) * variance)
                w, wx, wxx = w + weight, wx + weight * x, wxx + weight * x * x
                wy, wxy = wy + weight * y[i], wxy + weight * x * y[i]
        for column, total in enumerate((w, wx, wxx, wy, wxy)):
            sums[block, column] = total
    return sums


def _jackknife_se(left_out: Floats) -> Floats:
    return np.asarray(left_out.std(axis=0) * np.sqrt(BLOCKS - 1))
