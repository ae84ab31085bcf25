"""Solutions along a falling sequence of lambdas, on the internal scale.

With few features, descent works on their Gram matrix. With many, it works on a set of likely ones for several
lambdas, and then one pass over the matrix checks every other feature at all of those lambdas. If one should
have entered, descent goes back to that lambda.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from epibridge.arrays import Bools, Floats, Ints
from epibridge.errors import InputError
from epibridge.stats.elastic_net import kernels
from epibridge.stats.elastic_net.kernels import CENTRE, INVERSE_SCALE, LOWER, PENALTY, UPPER, VARIANCE
from epibridge.stats.elastic_net.problem import Problem, feature_rows

_GRAM_ALWAYS, _GRAM_IF_TALL = 600, 2000
_BATCH = 8
# A feature is worked on when its gradient is heading for this share of what it needs to enter.
_LIKELY = 0.75
# Far above the rounding of a float32 sum, as a share of the residual's SD.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Solution:
    """``weights`` belong to the first ``len(weights)`` features of `Solver.active`."""

    penalty: float
    weights: Floats
    state: Floats
    r2: float


class Solver:
    """Warm-started descent. ``solutions`` starts with the fit of the unpenalised features alone, or with zeros."""

    def __init__(self, problem: Problem, alpha: float, threshold: float, fit_unpenalised: bool) -> None:
        self._problem, self._alpha, self._threshold = problem, alpha, threshold
        features, samples = problem.rows.shape
        self._is_gram = features <= max(_GRAM_ALWAYS, min(samples, _GRAM_IF_TALL))
        self._weights, self._entered = np.zeros(features), np.zeros(features, bool)
        self.active, self._count = np.empty(features, np.int64), 0
        self._matrix, self._state = problem.rows, problem.shares * problem.response
        self._inverse_shares = np.divide(1, problem.shares, out=np.zeros(samples), where=problem.shares > 0)
        self._columns = np.ascontiguousarray(problem.table.T)
        if self._is_gram:
            self._matrix, self._state = self._gram()
        self._first_state = self._state.copy()
        free = problem.usable & (self._columns[PENALTY] == 0) & fit_unpenalised
        self.solutions = [self._solve(0.0, np.flatnonzero(free))]
        self._gradient = self._state.copy() if self._is_gram else self._exact_gradient()
        self._slope = np.zeros(features)

    def largest_penalty(self) -> float:
        """The smallest lambda at which no penalised feature has a weight, if limits are ignored."""
        chosen = self._problem.usable & (self._columns[PENALTY] > 0)
        ratios = np.abs(self._gradient[chosen]) / self._columns[PENALTY][chosen]
        return float(ratios.max(initial=0)) / max(self._alpha, 1e-3)

    def follow(self, penalties: Floats, finished: Callable[[list[Solution]], bool]) -> None:
        """Add a solution for each of ``penalties``, until ``finished(solutions)``."""
        forced = np.zeros(len(self._weights), bool)
        while len(batch := penalties[len(self.solutions) - 1 :]) and not finished(self.solutions):
            batch = batch if self._is_gram else batch[:_BATCH]
            working = self._problem.usable & (self._is_gram or forced | self._entered | self._likely(batch[-1]))
            features, accepted = np.flatnonzero(working), len(self.solutions)
            for penalty in batch:
                self.solutions.append(self._solve(penalty, features))
                if finished(self.solutions):
                    break
            if (outside := self._problem.usable & ~working).any():
                missed, accepted = self._check(accepted, outside)
                forced |= missed
                self._go_back(accepted)

    def _solve(self, penalty: float, working: Ints) -> Solution:
        problem = self._problem
        self._count = kernels.descend(
            self._matrix, self._is_gram, problem.shares, problem.table, working,
            penalty * self._alpha, penalty * (1 - self._alpha), self._threshold,
            self._state, self._weights, self._entered, self.active, self._count,
        )  # fmt: skip
        if self._count < 0:
            raise InputError(
                f"The fit at lambda {penalty * problem.response_sd:g} did not converge in "
                f"{kernels.MOST_SWEEPS:,} sweeps. Use a larger threshold or a larger lambda."
            )
        if self._is_gram:
            r2 = (self._weights * (self._first_state + self._state)).sum()
        else:
            r2 = 1 - (self._state**2 * self._inverse_shares).sum()
        return Solution(penalty, self._weights[self.active[: self._count]], self._state.copy(), float(r2))

    def _check(self, first: int, outside: Bools) -> tuple[Bools, int]:
        """The features that were wrongly left out since solution ``first``, and how many solutions stand."""
        recent, rows = self.solutions[first:], self._problem.rows
        residuals = np.array([solution.state for solution in recent], dtype=rows.dtype)
        gradients = kernels.products(rows, self._columns[CENTRE].astype(rows.dtype), residuals)
        gradients *= self._columns[INVERSE_SCALE]
        missed, standing = np.zeros(len(outside), bool), 0
        for number, (solution, gradient) in enumerate(zip(recent, gradients, strict=True)):
            margin = _ROUNDING * np.sqrt(max(1 - solution.r2, 0) * self._columns[VARIANCE])
            missed |= outside & self._exceeds(
                gradient, solution.penalty * self._alpha * self._columns[PENALTY] - margin
            )
            standing = standing if missed.any() else number + 1
        if standing:
            self._gradient = gradients[standing - 1]
            if span := recent[standing - 1].penalty - recent[0].penalty:
                self._slope = (self._gradient - gradients[0]) / span
        return missed, first + standing

    def _likely(self, penalty: float) -> Bools:
        expected = self._gradient + self._slope * (penalty - self.solutions[-1].penalty)
        return self._exceeds(expected, _LIKELY * penalty * self._alpha * self._columns[PENALTY])

    def _exceeds(self, gradient: Floats, bound: Floats) -> Bools:
        """Whether each gradient passes its bound in a direction that the limits allow."""
        rises, falls = self._columns[UPPER] > 0, self._columns[LOWER] < 0
        return (rises & (gradient >= bound)) | (falls & (gradient <= -bound))  # type: ignore[no-any-return]

    def _go_back(self, standing: int) -> None:
        del self.solutions[standing:]
        last, undone = self.solutions[-1], self.active[len(self.solutions[-1].weights) : self._count]
        self._weights[undone], self._entered[undone] = 0, False
        self._count = len(last.weights)
        self._weights[self.active[: self._count]] = last.weights
        self._state[:] = last.state

    def _exact_gradient(self) -> Floats:
        sums = kernels.exact_products(self._problem.rows, self._columns[CENTRE], self._state)
        return sums * self._columns[INVERSE_SCALE]  # type: ignore[no-any-return]

    def _gram(self) -> tuple[Floats, Floats]:
        """The Gram matrix of the standardised features, and their gradients at zero weights."""
        scaled = self._problem.rows - self._columns[CENTRE][:, None]
        scaled *= self._columns[INVERSE_SCALE][:, None]
        gram = kernels.products(feature_rows(scaled.T), np.zeros(len(scaled)), scaled * self._problem.shares)
        return feature_rows(gram.T), self._exact_gradient()
