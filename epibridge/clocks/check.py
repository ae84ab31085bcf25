"""A clock file against the scores that its author expects."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import numpy as np

from epibridge.clocks.apply import apply
from epibridge.clocks.engine.measure import Covariates, Measured
from epibridge.clocks.engine.missing import Policy
from epibridge.clocks.engine.score import score
from epibridge.clocks.format.read import read_clock
from epibridge.clocks.model import Clock, Example
from epibridge.errors import InputError, UsageError, check_range, count, some
from epibridge.io.matrix.blocks import Block, MatrixLike
from epibridge.io.matrix.selection import Selection
from epibridge.io.options import ReadOptions
from epibridge.io.probes import is_probe
from epibridge.io.write.tables import Columns, returning_frame
from epibridge.options import MissingRule
from epibridge.record import note, recorded

if TYPE_CHECKING:
    from epibridge.io.tables.table import TableLike

_RELATIVE_TOLERANCE = 1e-6
_Case = tuple[str, float, float, float | None]


@returning_frame
@recorded("clocks check")
def check_clock(
    file: str | os.PathLike[str],
    *,
    betas: MatrixLike | None = None,
    expected: TableLike | None = None,
    tolerance: float | None = None,
    missing: MissingRule = "error",
    reading: ReadOptions | None = None,
) -> Columns:
    """Check a clock file, and compare its scores with those under its key ``expected``. A fault is an `InputError`.

    ``betas`` and ``expected`` add real samples: a matrix, and a sample sheet with the author's scores in a column
    named as the clock or ``score``, and any ages and sexes that it needs. ``tolerance`` is absolute; by default it
    is a millionth of the score, or of 1 if that is larger. Returns ``sample``, ``expected``, ``score``, ``tolerance``.
    """
    check_range("tolerance", tolerance, 0)
    if (betas is None) != (expected is None):
        raise UsageError("--betas and --expected go together.")
    clock = read_clock(file)
    if odd := [probe for probe in clock.probes if not is_probe(probe)]:
        note(f"{count(len(odd), 'name')} in {file} cannot be found on an array: {some(odd)}.")
    cases = [_example(clock, example, number) for number, example in enumerate(clock.expected, start=1)]
    if betas is not None and expected is not None:
        cases += _cohort(clock, betas, expected, missing, reading)
    rows = []
    for name, theirs, ours, own in cases:
        limits = tolerance, own, _RELATIVE_TOLERANCE * max(1, abs(theirs))
        rows.append((name, theirs, ours, next(limit for limit in limits if limit is not None)))
    if wrong := [row for row in rows if not abs(row[1] - row[2]) <= row[3]]:
        shown = some([f"{name} gives {ours:.9g}, not {theirs:.9g}" for name, theirs, ours, _ in wrong], 3)
        raise InputError(f"{file}: {len(wrong):,} of {count(len(rows), 'expected score')} not met: {shown}.")
    met = f"It gives the {count(len(rows), 'expected score')}." if rows else "It has no expected scores to compare."
    note(f"{file} is a valid clock: {clock.name}, {count(len(clock.probes), 'probe')}. {met}")
    titles = ("sample", "expected", "score", "tolerance")
    return Columns({title: [row[at] for row in rows] for at, title in enumerate(titles)})


def _example(clock: Clock, example: Example, number: int) -> _Case:
    name = f"example {number}"
    betas = dict.fromkeys(clock.probes, example.betas) if isinstance(example.betas, int | float) else example.betas
    measured = Measured(Selection(1, [Block(list(betas), np.array(list(betas.values()), dtype=float)[:, None])]))
    covariates = Covariates([name], np.array([example.age], dtype=float), np.array([float(example.sex == "female")]))
    ours = score(clock, measured, covariates, Policy("error")).parts[""][0]
    return name, example.score, float(ours), example.tolerance


def _cohort(
    clock: Clock, betas: MatrixLike, expected: TableLike, missing: MissingRule, reading: ReadOptions | None
) -> list[_Case]:
    from epibridge.io.sheets.sheet import join_sheet

    scores = apply.as_columns(betas, clock, samples=expected, missing=missing, reading=reading)
    sheet = join_sheet(expected, scores["sample"], reading)
    column = sheet.find(clock.name, "score", "expected")
    if column is None or np.isnan(theirs := sheet.numbers(column)).all():
        raise InputError(f"{sheet.name} needs the expected scores in a column named {clock.name} or score.")
    cases = zip(scores["sample"], theirs.tolist(), scores[clock.name].tolist(), strict=True)
    return [(name, wanted, ours, None) for name, wanted, ours in cases if not np.isnan(wanted)]
