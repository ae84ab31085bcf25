"""Newton's method for the likelihoods of the logistic, Cox and mixed models."""

from collections.abc import Callable

import numpy as np

from epibridge.arrays import Floats

_MOST_STEPS = 100
_MOST_HALVINGS = 12
# The squared length of the last step, in standard errors.
_CONVERGED = 1e-11
# A last step longer than this, in log odds or log hazard, marks a coefficient that has no finite maximum.
DIVERGING = 1e-3


def maximise(
    likelihood: Callable[[Floats], tuple[float, Floats, Floats]], start: Floats, slack: float = 1e-11
) -> tuple[Floats, Floats] | None:
    """The maximum and the last step towards it, or None if it was not reached.

    ``likelihood`` returns the log likelihood, its gradient and the information matrix. A step may lower the
    first by the share ``slack``, its numerical error.
    """
    point = start
    value, gradient, information = likelihood(point)
    for _ in range(_MOST_STEPS):
        curvatures, axes = np.linalg.eigh(information)
        # Taking magnitudes keeps the step uphill where the likelihood is not concave.
        least = 1e-14 * np.clip(curvatures[-1], 1e-14, 1)
        step = axes @ (axes.T @ gradient / np.maximum(np.abs(curvatures), least))
        if step @ gradient < _CONVERGED:
            return point + step, step
        for _ in range(_MOST_HALVINGS):
            trial = likelihood(point + step)
            if trial[0] >= value - slack * (1 + abs(value)):
                break
            step = step / 2
        else:
            return None
        point = point + step
        value, gradient, information = trial
    return None
