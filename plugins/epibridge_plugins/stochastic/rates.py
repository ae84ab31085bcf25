"""Gamma and sigma that take the young means to the old ones."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from epibridge.arrays import Floats
from epibridge.parallel import parallel_map
from epibridge_plugins.stochastic.population import Process, mean_betas, probit

GAMMAS = 2 ** np.arange(-2, 7.5, 0.5)
# Each search for sigma spans a factor either side of the best so far, with this many values.
_SEARCHES = ((100.0, 41), (1.6, 21), (1.05, 11))
_VALUES_AT_ONCE = 100_000


def rate_profile(
    young: Floats, old: Floats, effects: Floats, steps: int, gamma: float | None = None, sigma: float | None = None
) -> pd.DataFrame:
    """The best sigma at each of many gammas. The arrays have shape (probes,).

    ``median_error`` is the median over CpGs of |expected beta after ``steps`` − ``old``|. The first row is the
    ``chosen`` pair: the one with the least error, among those with ``gamma`` and ``sigma`` where they are given.
    """

    def search(gammas: Floats | list[float], fixed: float | None) -> pd.DataFrame:
        rows = parallel_map(partial(_best_sigma, probit(young), old, effects, steps, fixed), gammas, local=True)
        return pd.DataFrame(rows, columns=["gamma", "sigma", "gamma_sigma", "median_error", "changing_per_step"])

    profile = search(GAMMAS, None)
    if gamma is not None:
        candidates = search([gamma], sigma)
    else:
        coarse = profile if sigma is None else search(GAMMAS, sigma)
        near = coarse["gamma"][coarse["median_error"].idxmin()] * 2 ** np.linspace(
            -0.5, 0.5, 9 if sigma is None else 101
        )
        candidates = search(np.unique(near.clip(GAMMAS[0], GAMMAS[-1])), sigma)
    chosen = candidates.nsmallest(1, "median_error")
    table = pd.concat([chosen, profile]).drop_duplicates(["gamma", "sigma"], ignore_index=True)
    return table.assign(steps=steps, chosen=table.index == 0)


def _best_sigma(
    start: Floats, old: Floats, effects: Floats, steps: int, fixed: float | None, gamma: float
) -> tuple[float, ...]:
    chances, signs = Process(effects, gamma, 1).chances, np.sign(effects)
    # The search starts where the probits move about as far, in all, as they were seen to.
    sigma = fixed or np.abs(probit(old) - start).sum() / (steps * chances.sum()) or 1e-12
    # A CpG with no effect never moves, so it cannot tell one sigma from another.
    moves = signs != 0
    mean, ends = partial(mean_betas, start[moves], signs[moves], chances[moves], steps), old[moves]
    for reach, values in _SEARCHES if fixed is None else ((1.0, 1),):
        sigmas = sigma * reach ** np.linspace(-1, 1, values)
        parts = np.array_split(sigmas[:, None], min(values, 1 + values * len(old) // _VALUES_AT_ONCE))
        errors = np.hstack([np.median(np.abs(mean(part) - ends), axis=1) for part in parts])
        sigma = sigmas[errors.argmin()]
    return gamma, sigma, gamma * sigma, errors.min(), chances.sum()
