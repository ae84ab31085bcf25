"""The main job: matrices and clocks in, a table of scores out."""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING, Literal

import numpy as np

from epibridge.clocks.loading import Choice, ClocksLike, choose_clocks
from epibridge.clocks.measuring import Measured, measure
from epibridge.clocks.missing import MissingRule, Policy
from epibridge.clocks.model import Clock
from epibridge.clocks.r_engine import r_predictor
from epibridge.clocks.scoring import Covariates, Predictor, Scores, Unscorable, score
from epibridge.errors import InputError, UsageError, some
from epibridge.io.matrix import Matrix, MatrixLike
from epibridge.io.opening import open_matrix
from epibridge.io.options import ReadOptions
from epibridge.io.probes import row_means
from epibridge.io.results import Columns, returning_frame
from epibridge.record import detail, note, recorded

if TYPE_CHECKING:
    from epibridge.io.tables import TableLike


@recorded("apply")
def apply_clocks(
    betas: MatrixLike,
    clocks: ClocksLike,
    *,
    samples: TableLike | None = None,
    missing: MissingRule = "fill",
    fill_from: MatrixLike | None = None,
    min_coverage: float = 0.7,
    partial_array: bool = False,
    engine: Literal["python", "r"] = "python",
    trust: bool = False,
    reading: ReadOptions | None = None,
) -> Columns:
    """Score samples with clocks."""
    if engine not in ("python", "r"):
        raise UsageError(f"--engine takes python or r, not {engine}.")
    choices = choose_clocks(clocks)
    probes = {probe for choice in choices for probe in choice.clock.probes}
    policy = Policy(missing, min_coverage, partial_array, _means_from(fill_from, probes))
    matrix = open_matrix(betas, reading)
    sheet = matrix.join_sheet(samples)
    covariates = Covariates(matrix.samples, sheet.ages() if sheet else None)
    in_python = nullcontext(Clock.linear_score)
    with r_predictor([choice.clock for choice in choices], trust) if engine == "r" else in_python as predict:
        measured = measure(matrix, probes, moments=any(choice.clock.normalize for choice in choices))
        results = _score_all(choices, matrix, measured, covariates, policy, predict)
    columns = {key: values for name, scores in results.items() for key, values in scores.columns(name).items()}
    return Columns({"sample": matrix.samples} | columns)


apply = returning_frame(apply_clocks)


def _means_from(fill_from: MatrixLike | None, probes: set[str]) -> dict[str, float]:
    if fill_from is None:
        return {}
    matrix = open_matrix(fill_from)
    block = matrix.select(probes)
    means = {p: mean for p, mean in zip(block.probes, row_means(block.values), strict=True) if not np.isnan(mean)}
    if not means:
        raise InputError(f"--fill-from: {matrix.name} has a value for none of the clocks' probes.")
    return means


def _score_all(
    choices: list[Choice],
    matrix: Matrix,
    measured: Measured,
    covariates: Covariates,
    policy: Policy,
    predict: Predictor,
) -> dict[str, Scores]:
    if not measured.block.probes:
        raise InputError(
            f"{matrix.name} has no matching probes: its rows are named {some(matrix.first_ids())}, …, "
            f"and {choices[0].clock.name} needs {some(choices[0].clock.probes[:3])}, …"
        )
    results = {}
    for choice in choices:
        name = choice.clock.name
        try:
            scores = results[name] = score(choice.clock, measured, covariates, policy, predict)
        except Unscorable as reason:
            if not choice.optional:
                raise InputError(f"{name} cannot score {matrix.name}: {reason}") from None
            note(f"{name} was skipped: {reason}")
            continue
        for message in scores.notes:
            note(f"{name}: {message}")
        detail(f"missing for {name} in {matrix.name}", {"gaps": scores.gaps, "absent": scores.absent})
    if not results:
        raise InputError(f"No clock can score {matrix.name}.")
    return results
