"""What every association model returns, and how it says that there is no answer."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy import special

Alternative = Literal["two-sided", "greater", "less"]


class NotEstimable(ValueError):
    """These data do not determine the effect. The message starts with the reason's name and a colon."""


@dataclass(frozen=True)
class Estimate:
    """An effect whose ratio to ``se`` follows Student's t on ``df`` degrees of freedom (normal if infinite).

    A rank test has no ``se``, and gives ``tails``: the p-values for "less" and "greater". ``extras`` are
    further output columns, and ``notes`` are cautions that leave the estimate standing.
    """

    value: float
    se: float = np.nan
    df: float = np.inf
    tails: tuple[float, float] | None = None
    extras: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def p(self, alternative: Alternative = "two-sided") -> float:
        """The p-value against no effect."""
        less, greater = self.tails or special.stdtr(self.df, np.array([1, -1]) * self.value / self.se)
        return float({"less": less, "greater": greater, "two-sided": min(1, 2 * min(less, greater))}[alternative])

    def interval(self) -> tuple[float, float]:
        """The two-sided 95% confidence interval."""
        reach = float(special.stdtrit(self.df, 0.975) if self.df < np.inf else special.ndtri(0.975)) * self.se
        return self.value - reach, self.value + reach

    def times(self, factor: float) -> Estimate:
        """The same effect in other units."""
        return replace(self, value=self.value * factor, se=self.se * factor)

    def adding(self, **extras: float) -> Estimate:
        """The same effect with more output columns."""
        return replace(self, extras=self.extras | extras)

    def noting(self, *notes: str) -> Estimate:
        """The same effect with more cautions."""
        return replace(self, notes=(*self.notes, *notes))
