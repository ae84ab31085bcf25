"""A clock, as data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from epibridge.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Clock:
    """A predictor from betas. The fields are the keys of a clock file, which ``docs/clock-format.md`` defines."""

    name: str
    aliases: tuple[str, ...] = ()
    description: str | None = None
    kind: str | None = None
    unit: str
    tissue: str | None = None
    training_ages: tuple[float, float] | None = None
    citation: str | None = None
    doi: str | None = None
    source: str | None = None
    terms: str | None = None
    verified: str | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    normalize: str | None = None
    summary: str | None = None
    transform: str | None = None
    intercept: float = 0.0
    coefficients: Mapping[str, float] = field(repr=False)
    baselines: Mapping[str, float] = field(default_factory=dict, repr=False)
    reference_means: Mapping[str, float] = field(default_factory=dict, repr=False)

    @cached_property
    def probes(self) -> list[str]:
        """The probes that the clock uses."""
        return list(self.coefficients)

    @cached_property
    def weights(self) -> Floats:
        """The coefficients in the order of `probes`, shape (probes,)."""
        return np.array(list(self.coefficients.values()), dtype=float)

    def linear_score(self, values: Floats) -> Floats:
        """The score before its transform, shape (samples,), from complete values of shape (probes, samples)."""
        # Unlike a BLAS product, this sum does not depend on threads or on the other samples.
        return self.intercept + np.einsum("p,ps->s", self.weights, values)  # type: ignore[no-any-return]
