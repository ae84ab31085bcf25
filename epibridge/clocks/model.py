"""A clock, as data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from epibridge.arrays import Floats, Ints
from epibridge.clocks.engine.network import Layer
from epibridge.errors import InputError, UsageError


@dataclass(frozen=True, kw_only=True)
class WeightedSum:
    """An intercept plus weighted betas, squared betas, covariates (``age``, ``female``) and components."""

    intercept: float = 0.0
    covariates: Mapping[str, float] = field(default_factory=dict)
    coefficients: Mapping[str, float] = field(default_factory=dict, repr=False)
    squares: Mapping[str, float] = field(default_factory=dict, repr=False)
    components: tuple[Component, ...] = field(default=(), repr=False)

    def sums(self) -> Iterator[WeightedSum]:
        """This sum and those inside it, at any depth."""
        yield self
        for component in self.components:
            yield from component.sums()

    @cached_property
    def own_probes(self) -> list[str]:
        """The probes of this sum, without its components'."""
        return list({**self.coefficients, **self.squares} if self.squares else self.coefficients)

    @cached_property
    def probes(self) -> list[str]:
        """The probes that have a weight here or in a component."""
        if not self.components:
            return self.own_probes
        return list(dict.fromkeys(chain.from_iterable(part.own_probes for part in self.sums())))

    def own(self, table: Mapping[str, float]) -> Floats:
        """A table's numbers in the order of `own_probes`, shape (probes,); 0 where it has none."""
        if table is self.coefficients and not self.squares:
            return np.fromiter(table.values(), float, len(table))
        return np.array([table.get(probe, 0.0) for probe in self.own_probes])


@dataclass(frozen=True, kw_only=True)
class Component(WeightedSum):
    """A sub-model, which adds ``weight`` times its value to its parent. With ``sex``, only in that sex."""

    name: str
    weight: float
    sex: str | None = None


@dataclass(frozen=True, kw_only=True)
class Example:
    """A sample with the score that the clock's author gets. ``betas`` is by probe, or one number for all."""

    score: float
    tolerance: float | None = None
    age: float | None = None
    sex: str | None = None
    betas: Mapping[str, float] | float


@dataclass(frozen=True, kw_only=True)
class Clock(WeightedSum):
    """A predictor from betas. The fields are the keys of a clock file, which ``docs/clock-format.md`` defines."""

    name: str
    aliases: tuple[str, ...] = ()
    description: str | None = None
    caveat: str | None = None
    kind: str | None = None
    unit: str
    tissue: str | None = None
    training_ages: tuple[float, float] | None = None
    citation: str | None = None
    doi: str | None = None
    source: str | None = None
    terms: str | None = None
    verified: str | None = None
    evidence: tuple[str, ...] = ()
    provenance: Mapping[str, Any] = field(default_factory=dict)
    omitted_step: str | None = None
    calibration: str | None = None
    normalize: str | None = None
    summary: str | None = None
    transform: str | None = None
    fallback: str | None = None
    standardize: str | None = None
    cohort_scale: tuple[float, float] | None = None
    layers: tuple[Layer, ...] = field(default=(), repr=False)
    baselines: Mapping[str, float] = field(default_factory=dict, repr=False)
    rates: Mapping[str, float] = field(default_factory=dict, repr=False)
    background: Mapping[str, float] = field(default_factory=dict, repr=False)
    reference_means: Mapping[str, float] = field(default_factory=dict, repr=False)
    expected: tuple[Example, ...] = field(default=(), repr=False)

    # The share of the probes that a sample needs for a score, unless the user says otherwise.
    MIN_COVERAGE = 0.7

    @cached_property
    def needs(self) -> list[str]:
        """What the clock needs besides betas: any of ``age``, ``sex`` and ``cells``."""
        needed = {
            "age": any("age" in part.covariates for part in self.sums()),
            "sex": any("female" in part.covariates or getattr(part, "sex", None) for part in self.sums()),
            "cells": self.normalize == "cell-adjusted-z-score",
        }
        return [name for name, is_needed in needed.items() if is_needed]

    @property
    def is_relative(self) -> bool:
        """Whether scores are centred within their cohort, so that two cohorts cannot be compared."""
        standardised = self.normalize in ("cohort-z-score", "cell-adjusted-z-score")
        return standardised or bool(self.standardize or self.cohort_scale)

    @property
    def is_linear(self) -> bool:
        """Whether one coefficient per probe is the whole model."""
        return not (self.components or self.covariates or self.squares or self.layers)

    @cached_property
    def weights(self) -> Floats:
        """The coefficients in the order of `probes`, shape (probes,). Refused unless `is_linear`."""
        if not self.is_linear:
            raise InputError(
                f"{self.name} is more than one weighted sum of probes, so it has no single set of weights."
            )
        return self.own(self.coefficients)

    def rows_of(self, part: WeightedSum) -> Ints | slice:
        """Where the own probes of this sum, or of one inside it, lie among `probes`."""
        if part.own_probes is self.probes:
            return slice(None)
        return np.array([self._rows[probe] for probe in part.own_probes], dtype=int)

    @staticmethod
    def check_name(name: str) -> None:
        """Refuse, before the work of making a clock, a name that its file could not hold."""
        from epibridge.clocks.format import values

        try:
            values.name(name)
        except InputError as reason:
            raise UsageError(f"--name: {reason}") from None

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {probe: row for row, probe in enumerate(self.probes)}

    def linear_score(self, values: Floats) -> Floats:
        """The score before its transform, shape (samples,), from complete values of shape (probes, samples)."""
        return self.intercept + weighted(self.weights, values)


def weighted(weights: Floats, values: Floats) -> Floats:
    """Weighted column sums. Unlike a BLAS product, they do not depend on threads or on the other samples."""
    return np.einsum("p,ps->s", weights, values)  # type: ignore[no-any-return]
