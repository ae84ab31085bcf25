"""The elastic net's path: its lambda grid, its end, and its weights on the features' own scale."""

from dataclasses import dataclass
from typing import SupportsInt

import numpy as np
from numpy.typing import ArrayLike

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError
from epibridge.stats.elastic_net.kernels import CENTRE, INVERSE_SCALE, LOWER, UPPER
from epibridge.stats.elastic_net.problem import Problem, pose
from epibridge.stats.elastic_net.solver import Solution, Solver

# At glmnet's threshold, a fit at a lone lambda can end further from the optimum than glmnet's does.
THRESHOLD, GLMNET_THRESHOLD = 1e-8, 1e-7
_FEWEST_LAMBDAS, _SATURATED_R2, _LEAST_GAIN = 5, 0.999, 1e-5
_FEATURES_AT_ONCE = 2048


@dataclass(frozen=True)
class ElasticNetPath:
    """Fits at falling ``lambdas``; ``intercepts`` and the training ``r2`` have the same shape, (lambdas,).

    ``used`` lists the features that have a weight anywhere on the path, and ``used_weights`` is
    (lambdas, used), on the features' own scale.
    """

    lambdas: Floats
    intercepts: Floats
    r2: Floats
    used: Ints
    used_weights: Floats
    feature_count: int

    @property
    def nonzero(self) -> Ints:
        """The number of weights that are not 0, shape (lambdas,)."""
        return np.count_nonzero(self.used_weights, axis=1)  # type: ignore[no-any-return]

    def weights(self, index: int | slice = slice(None)) -> Floats:
        """Every feature's weight: shape (features,) at one position of the path, by default (lambdas, features)."""
        chosen = self.used_weights[index]
        dense = np.zeros((*chosen.shape[:-1], self.feature_count))
        dense[..., self.used] = chosen
        return dense

    def predict(self, x: ArrayLike, samples: Ints | None = None) -> Floats:
        """Predictions, shape (samples, lambdas), for ``x`` of shape (samples, features) or for some of its rows."""
        values = np.asarray(x)
        if values.ndim != 2 or values.shape[1] != self.feature_count:
            raise InputError(f"The path was fitted on {self.feature_count:,} features; give samples × features.")
        rows = np.arange(len(values)) if samples is None else samples
        predicted = np.tile(self.intercepts, (len(rows), 1))
        for start in range(0, len(self.used), _FEATURES_AT_ONCE):
            part = slice(start, start + _FEATURES_AT_ONCE)
            taken = values.T[np.ix_(self.used[part], rows)].T.astype(float, order="C")
            # Unlike a BLAS product, this sum does not depend on threads.
            predicted += np.einsum("sf,lf->sl", taken, self.used_weights[:, part])
        return predicted


def elastic_net_path(
    x: ArrayLike,
    y: ArrayLike,
    *,
    alpha: float = 0.5,
    lambdas: ArrayLike | None = None,
    penalty_factors: ArrayLike = 1.0,
    lower: ArrayLike = -np.inf,
    upper: ArrayLike = np.inf,
    sample_weights: ArrayLike | None = None,
    standardize: bool = True,
    threshold: float = THRESHOLD,
    lambda_count: int = 100,
    lambda_ratio: float | None = None,
) -> ElasticNetPath:
    """The Gaussian elastic net of ``y`` (samples,) on ``x`` (samples, features), as R's ``glmnet``.

    ``alpha`` is the lasso's share of the penalty. Supplied ``lambdas`` are all used, largest first, each fit
    starting from the last; 0 is allowed. Otherwise ``lambda_count`` values fall to ``lambda_ratio`` of the largest
    useful one (0.01 with more features than samples, else 1e-4), and the path ends early once R² stops rising.
    ``penalty_factors`` (0 is unpenalised, infinity excluded) and the limits on the weights are one number or one
    per feature. Descent stops when no squared change in a sweep reaches ``threshold`` times the variance of ``y``;
    glmnet's default is ten times ours.

    A column-major ``x`` of float32 or float64 is never copied. Weights are computed in float64 either way.
    """
    if not 0 <= alpha <= 1:
        raise InputError(f"alpha must be from 0 (ridge) to 1 (lasso), not {alpha:g}.")
    if not 0 < threshold < 1:
        raise InputError(f"The threshold must be above 0 and below 1, such as 1e-7, not {threshold:g}.")
    problem = pose(x, y, sample_weights, penalty_factors, (lower, upper), standardize)
    solver = Solver(problem, float(alpha), float(threshold), fit_unpenalised=lambdas is None)
    if lambdas is None:
        grid = _automatic_grid(problem, solver.largest_penalty(), lambda_count, lambda_ratio)
        # A weight held at a limit of 0 can stall R² for a while.
        least_gain = _LEAST_GAIN if problem.table[LOWER].all() and problem.table[UPPER].all() else 0
        solver.follow(grid[1:] / problem.response_sd, lambda solutions: _levelled(solutions, least_gain))
        return _unscaled(problem, grid, solver.solutions, solver.active)
    grid = np.sort(np.asarray(lambdas, dtype=float), axis=None)[::-1]
    if not len(grid) or not np.isfinite(grid).all() or grid[-1] < 0:
        raise InputError("Each lambda must be a finite number, 0 or more.")
    solver.follow(grid / problem.response_sd, lambda solutions: False)
    return _unscaled(problem, grid, solver.solutions[1:], solver.active)


def default_ratio(samples: SupportsInt, features: SupportsInt) -> float:
    """glmnet's ratio of the last lambda to the first."""
    return 0.01 if int(samples) < int(features) else 1e-4


def _automatic_grid(problem: Problem, largest: float, count: int, ratio: float | None) -> Floats:
    if ratio is None:
        ratio = default_ratio(np.count_nonzero(problem.shares), len(problem.rows))
    if count < 1 or not 0 < ratio < 1:
        raise InputError("A path needs at least one lambda, and a lambda ratio between 0 and 1.")
    return largest * problem.response_sd * np.geomspace(1, ratio, count)


def _levelled(solutions: list[Solution], least_gain: float) -> bool:
    if len(solutions) < _FEWEST_LAMBDAS:
        return False
    r2 = solutions[-1].r2
    return r2 > _SATURATED_R2 or r2 - solutions[-2].r2 < least_gain * r2


def _unscaled(problem: Problem, grid: Floats, solutions: list[Solution], active: Ints) -> ElasticNetPath:
    entered = active[: len(solutions[-1].weights)]
    used, places = np.unique(entered, return_inverse=True)
    weights = np.zeros((len(solutions), len(used)))
    for row, solution in zip(weights, solutions, strict=True):
        row[places[: len(solution.weights)]] = solution.weights
    weights *= problem.response_sd * problem.table[INVERSE_SCALE, used]
    intercepts = problem.response_mean - np.einsum("lf,f->l", weights, problem.table[CENTRE, used])
    r2 = np.array([solution.r2 for solution in solutions])
    return ElasticNetPath(grid[: len(solutions)], intercepts, r2, used, weights, len(problem.rows))
