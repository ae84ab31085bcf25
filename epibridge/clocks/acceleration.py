"""Scores against age: the EAA and IAA columns of a run, and scores or ages that cannot be right."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epibridge.arrays import Bools, Floats, Ints
from epibridge.clocks.model import Clock
from epibridge.cohorts import Cohorts
from epibridge.errors import InputError, UsageError, count, some
from epibridge.record import detail, note
from epibridge.stats.acceleration import Fitted, fit_acceleration

# Horvath's scale runs down to −1, at conception.
_POSSIBLE = {"years": (-1, 130), "weeks": (0, 50), "years per year": (0, np.inf), "kilobases": (0, np.inf)}


@dataclass(frozen=True)
class Lines:
    """Where the regression lines are fitted: one for each of ``groups``, in its samples that are in ``fit_on``."""

    groups: dict[str, Ints]
    fit_on: Bools

    @classmethod
    def choose(cls, cohorts: Cohorts, by: str | None, controls: str | None) -> "Lines":
        """One line, or one per value of the column ``by``; ``controls`` is ``COLUMN=VALUE``."""
        labels = cohorts.labels() if by_matrix(cohorts, by) else cohorts.text(by) if by else [""] * len(cohorts.samples)
        members = defaultdict(list)
        for row, label in enumerate(labels):
            members[label].append(row)
        if None in members:
            note(f"No acceleration for {count(len(members[None]), 'sample')} with no {by}.")
        groups = {label: np.array(rows) for label, rows in members.items() if label is not None}
        return cls(groups, _controls(cohorts, controls) if controls else np.ones(len(cohorts.samples), bool))

    def residuals(
        self, kind: str, scores: Floats, ages: Floats, fractions: Floats | None = None, *, names: Sequence[str] = ()
    ) -> Floats | None:
        """Acceleration, shape (samples,). None, with a note, where no group has enough samples.

        With the ``names`` of the score and of the fractions, the run record gets each fitted formula.
        """
        residuals, lines = np.full(len(scores), np.nan), []
        for label, rows in self.groups.items():
            if np.isnan(scores[rows]).all():
                continue
            types = np.empty(0, int) if fractions is None else _measured_types(fractions[rows])
            cells = None if fractions is None else fractions[rows][:, types]
            try:
                fitted = fit_acceleration(scores[rows], ages[rows], cells, fit_on=self.fit_on[rows])
            except InputError as reason:
                note(f"No {kind}{f' in {label}' if len(self.groups) > 1 else ''}: {reason}.")
                continue
            residuals[rows] = fitted.residuals
            if names:
                terms = ["age", *(names[1 + at] for at in types)]
                lines.append(({"group": label} if label else {}) | _described(fitted, names[0], terms))
        if lines:
            detail(f"line of {names[0]}_{kind}", lines)
        return None if np.isnan(residuals).all() else residuals


def by_matrix(cohorts: Cohorts, by: str | None) -> bool:
    """Whether ``by`` stands for the matrices. A sheet's own column of that name comes first."""
    return by is not None and by.lower() == "cohort" and not cohorts.find(by)


def _measured_types(fractions: Floats) -> Ints:
    """Cohorts that are taken apart may have different cell types."""
    measured = ~np.isnan(fractions).all(axis=0)
    return np.flatnonzero(measured | ~measured.any())


def _described(fitted: Fitted, score: str, terms: list[str]) -> dict[str, object]:
    slopes = {term: slope for term, slope in zip(terms, fitted.slopes.tolist(), strict=True) if slope or term == "age"}
    added = "".join(f" {'-' if slope < 0 else '+'} {abs(slope):.4g} * {term}" for term, slope in slopes.items())
    formula = f"{score} = {fitted.intercept:.4g}{added}"
    return {"formula": formula, "intercept": fitted.intercept, "slopes": slopes, "n": fitted.n}


def impossible(clock: Clock, scores: Floats) -> Bools:
    """The scores that no living sample can have in the clock's unit. Scores relative to a cohort have no such limit."""
    low, high = _POSSIBLE.get(clock.unit.lower(), (-np.inf, np.inf))
    return ((scores < low) | (scores > high)) & (not clock.is_relative)


def _controls(cohorts: Cohorts, controls: str) -> Bools:
    column, found, value = controls.partition("=")
    if not found:
        raise UsageError(f"--controls takes COLUMN=VALUE, such as group=control, not {controls}.")
    values: Sequence[str | None] = cohorts.text(column.strip())
    chosen = np.array([(cell or "").lower() == value.strip().lower() for cell in values])
    if not chosen.any():
        raise InputError(f"No sample has {controls}. The column holds {some(sorted(set(filter(None, values))))}.")
    return chosen
