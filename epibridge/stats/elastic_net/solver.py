"""Solutions along a falling sequence of lambdas, on the internal scale.

With few features, descent works on their Gram matrix. With many, it works on a set of likely ones for several
lambdas, and then one pass over the matrix finds every feature's gradient at the last of them. The residuals between
lie near a straight line, so this clears nearly all other features at all those lambdas. The rest are checked one by
one, and if one should have entered, descent goes back to that lambda.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from epibridge.arrays import Bools, Floats, Ints
from epibridge.errors import InputError
from epibridge.stats.elastic_net import kernels
from epibridge.stats.elastic_net.kernels import CENTRE, INVERSE_SCALE, PENALTY
from epibridge.stats.elastic_net.problem import Problem, feature_rows

_GRAM_ALWAYS, _GRAM_IF_TALL = 600, 2000
_FIRST_BATCH, _LONGEST_BATCH = 3, 12
_GRAM_ROWS_AT_ONCE = 16
# A feature is worked on when its gradient is heading for this share of what it needs to enter.
_LIKELY = 0.75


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
        self._gradient, self._slope = kernels.gradients(problem.rows, problem.table, self._state), np.zeros(features)
        if self._is_gram:
            self._matrix, self._state = _gram(problem), self._gradient.copy()
        self._first_state = self._state.copy()
        free = problem.usable & (problem.table[PENALTY] == 0) & fit_unpenalised
        self.solutions = [self._solve(0.0, np.flatnonzero(free))]
        if free.any():
            self._gradient = self._state.copy() if self._is_gram else self._gradients()

    def largest_penalty(self) -> float:
        """The smallest lambda at which no penalised feature has a weight, if limits are ignored."""
        factors = self._problem.table[PENALTY]
        chosen = self._problem.usable & (factors > 0)
        ratios = np.abs(self._gradient[chosen]) / factors[chosen]
        return float(ratios.max(initial=0)) / max(self._alpha, 1e-3)

    def follow(self, penalties: Floats, finished: Callable[[list[Solution]], bool]) -> None:
        """Add a solution for each of ``penalties``, until ``finished(solutions)``."""
        usable = self._problem.usable
        while len(batch := penalties[len(self.solutions) - 1 :]) and not finished(self.solutions):
            first = len(self.solutions)
            batch = batch if self._is_gram else batch[: min(_FIRST_BATCH + first, _LONGEST_BATCH)]
            working = usable & (self._is_gram or self._entered | self._likely(batch[-1]))
            while True:
                features = np.flatnonzero(working)
                for penalty in batch[len(self.solutions) - first :]:
                    self.solutions.append(self._solve(penalty, features))
                    if finished(self.solutions):
                        break
                if self._is_gram or not len(missed := self._check(first, usable & ~working)):
                    break
                working[missed] = True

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

    def _check(self, first: int, outside: Bools) -> Ints:
        """The features that were wrongly left out since solution ``first``. Descent goes back to before they were."""
        problem, before, recent = self._problem, self.solutions[first - 1], self.solutions[first:]
        table, gradient = problem.table, self._gradients()
        states, lassos = np.array([one.state for one in recent]), self._alpha * np.array([s.penalty for s in recent])
        start = max(before.penalty * self._alpha, lassos[0])
        # A feature that is clear at both ends of a line of residuals is clear along it, and by Cauchy-Schwarz the
        # distance of the true residuals from that line bounds what they can add.
        along = (start - lassos) / (start - lassos[-1] or 1)
        departures = states - before.state - along[:, None] * (states[-1] - before.state)
        doubt = float(np.sqrt((departures**2 * self._inverse_shares).sum(axis=1).max()))
        near = kernels.may_enter(table, self._gradient, start, doubt)
        suspects = np.flatnonzero(outside & (near | kernels.may_enter(table, gradient, lassos[-1], doubt)))
        own = table.take(suspects, axis=1)
        exact = kernels.products(problem.rows, table[CENTRE], suspects, states) * own[INVERSE_SCALE]
        enters = np.array([kernels.may_enter(own, row, lasso, 0.0) for row, lasso in zip(exact, lassos, strict=True)])
        if enters.any():
            self._go_back(first + int(enters.any(axis=1).argmax()))
        else:
            self._slope = (gradient - self._gradient) * (self._alpha / (lassos[-1] - start or np.inf))
            self._gradient = gradient
        return suspects[enters.any(axis=0)]

    def _likely(self, penalty: float) -> Bools:
        expected = self._gradient + self._slope * (penalty - self.solutions[-1].penalty)
        return kernels.may_enter(self._problem.table, expected, _LIKELY * penalty * self._alpha, 0.0)

    def _go_back(self, standing: int) -> None:
        del self.solutions[standing:]
        last, undone = self.solutions[-1], self.active[len(self.solutions[-1].weights) : self._count]
        self._weights[undone], self._entered[undone] = 0, False
        self._count = len(last.weights)
        self._weights[self.active[: self._count]] = last.weights
        self._state[:] = last.state

    def _gradients(self) -> Floats:
        return kernels.gradients(self._problem.rows, self._problem.table, self._state)


def _gram(problem: Problem) -> Floats:
    """The Gram matrix of the standardised features."""
    rows, centres, inverses = problem.rows, problem.table[CENTRE], problem.table[INVERSE_SCALE]
    gram = np.empty((len(rows), len(rows)))
    for start in range(0, len(rows), _GRAM_ROWS_AT_ONCE):
        part = slice(start, start + _GRAM_ROWS_AT_ONCE)
        vectors = (rows[part] - centres[part, None]) * problem.shares * inverses[part, None]
        gram[part, start:] = kernels.products(rows, centres, np.arange(start, len(rows)), vectors) * inverses[start:]
        gram[start:, part] = gram[part, start:].T
    return feature_rows(gram.T)
