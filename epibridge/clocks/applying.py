"""The main job: matrices and clocks in, a table of scores out."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from epibridge.arrays import Floats
from epibridge.clocks.accelerating import Lines
from epibridge.clocks.cohorts import Cohorts
from epibridge.clocks.loading import Choice, ClocksLike, choose_clocks
from epibridge.clocks.means import users_means
from epibridge.clocks.measuring import Measured
from epibridge.clocks.missing import MissingRule, Policy
from epibridge.clocks.model import Clock
from epibridge.clocks.r_engine import r_predictor
from epibridge.clocks.run import Run
from epibridge.clocks.scoring import Covariates, Predictor, Scores, Unscorable, score
from epibridge.clocks.sex import mismatched, sex_probes, sex_signals
from epibridge.errors import InputError, UsageError, count, some
from epibridge.io.matrix import Matrix, MatrixLike
from epibridge.io.options import ReadOptions
from epibridge.io.probes import is_probe
from epibridge.io.results import Columns, returning_frame
from epibridge.record import detail, keep, note, recorded

if TYPE_CHECKING:
    from epibridge.cells import CellMethod, CellsLike
    from epibridge.io.tables import TableLike


@recorded("apply")
def apply_clocks(
    betas: MatrixLike | Sequence[MatrixLike],
    clocks: ClocksLike,
    *,
    samples: TableLike | Sequence[TableLike] | None = None,
    missing: MissingRule = "fill",
    fill_from: MatrixLike | None = None,
    min_coverage: float = 0.7,
    partial_array: bool = False,
    cells: CellsLike | None = None,
    cell_method: CellMethod = "rpc",
    pool: bool = False,
    by: str | None = None,
    controls: str | None = None,
    group: str | None = None,
    subject: str | None = None,
    engine: Literal["python", "r"] = "python",
    trust: bool = False,
    reading: ReadOptions | None = None,
) -> Columns:
    """Score samples with epigenetic clocks, in one pass over each matrix.

    Args:
        betas: Betas of probes × samples: anything that `open_matrix` takes. A list is several cohorts.
        clocks: Names, ``"all"``, clock files, R files of glmnet fits or `Clock` objects.
        samples: A sample sheet, or one per cohort, joined by id. Its ages give acceleration.
        missing: For absent probes: ``fill``, ``mean``, ``drop`` or ``error``.
        fill_from: A matrix whose row means replace the clocks' reference means.
        min_coverage: The share of a clock's probes that a sample needs for a score.
        partial_array: Let a clock that standardises over the whole array run on a slice.
        cells: ``"blood"``, a cell reference or a table of fractions, for IAA; ``cell_method`` is ``rpc`` or ``cp``.
        pool: Join several matrices into one cohort.
        by: Fit the acceleration lines within each value of this sheet column, not within each cohort.
        controls: Fit them in these samples alone, as ``"COLUMN=VALUE"``.
        group: The sheet column of groups for the report; ``subject`` is the one that marks replicates.
        engine: With ``"r"``, glmnet predicts from R files; ``trust`` lets R load one that is not a known one.
        reading: Options for the matrices and sheets.

    Returns:
        A row per sample: ``sample``; per clock ``NAME`` in the clock's unit, ``NAME_coverage``, ``NAME_fill_se`` if
        probes were filled, further outputs as ``NAME_part``, ``NAME_EAA`` with ages and ``NAME_IAA`` with cells.
        `run_record` tells what was done.
    """
    if engine not in ("python", "r"):
        raise UsageError(f"--engine takes python or r, not {engine}.")
    choices = choose_clocks(clocks)
    probes = {probe for choice in choices for probe in choice.clock.probes}
    policy = Policy(missing, min_coverage, partial_array, users_means(fill_from, probes))
    cohorts = Cohorts(betas, samples, reading, pool=pool, any_features=not any(map(is_probe, probes)))
    run = Run(cohorts, cohorts.numbers(lambda sheet: sheet.ages()), _females(cohorts), group, subject)
    if run.ages is None and (by or controls):
        raise UsageError("--by and --controls are for acceleration, which needs a sample sheet with ages.")
    lines = Lines.choose(cohorts, by, controls)
    plan = None
    if cells is not None:
        from epibridge.cells import plan_cells

        plan = plan_cells(cells, cell_method, min_coverage)
    wanted = probes.union(plan.probes if plan else (), () if run.females is None else sex_probes())

    fractions = []
    in_python = nullcontext(Clock.linear_score)
    with r_predictor([choice.clock for choice in choices], trust) if engine == "r" else in_python as predict:
        passes = cohorts.measure(wanted, moments=any(choice.clock.normalize for choice in choices))
        for matrix, rows, measured in zip(cohorts.matrices, cohorts.rows, passes, strict=True):
            covariates = Covariates(matrix.samples, None if run.ages is None else run.ages[rows])
            where = f" in {matrix.name}" if len(cohorts.matrices) > 1 else ""
            run.scores.append(_score_all(choices, matrix, measured, covariates, policy, predict, where))
            if plan:
                fractions.append(plan.fractions(measured.block, matrix.samples))
            if run.females is not None:
                run.sex_signals[:, rows] = sex_signals(measured.block)
    if run.females is not None and (wrong := mismatched(cohorts.samples, run.females, run.sex_signals[0])):
        note(f"The stated sex disagrees with the X probes in {count(len(wrong), 'sample')}: {some(wrong)}.")
    run.clocks = [choice.clock for choice in choices if any(choice.clock.name in scores for scores in run.scores)]
    keep("run", run)
    return _table(run, lines, fractions)


apply = returning_frame(apply_clocks)


def _females(cohorts: Cohorts) -> Floats | None:
    try:
        return cohorts.numbers(lambda sheet: sheet.females())
    except InputError as reason:
        note(f"Sex was not used. {reason}")
        return None


def _score_all(
    choices: list[Choice],
    matrix: Matrix,
    measured: Measured,
    covariates: Covariates,
    policy: Policy,
    predict: Predictor,
    where: str,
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
            note(f"{name} was skipped{where}: {reason}")
            continue
        for message in scores.notes:
            note(f"{name}{where}: {message}")
        if scores.gaps or scores.absent:
            detail(f"missing for {name}{where}", {"gaps": scores.gaps, "absent": scores.absent})
    if not results:
        raise InputError(f"No clock can score {matrix.name}.")
    return results


def _table(run: Run, lines: Lines, fractions: list[Any]) -> Columns:
    table = Columns({"sample": run.cohorts.samples})
    if len(run.cohorts.matrices) > 1:
        table["cohort"] = run.cohorts.labels()
    cell_columns = {}
    if fractions:
        import pandas as pd

        keep("cell fractions", joined := pd.concat(fractions))
        cell_columns = {f"cells_{name}": column.to_numpy() for name, column in joined.items()}
        if run.ages is None:
            note("No IAA: it needs a sample sheet with ages.")
    kinds = {"EAA": None} | ({"IAA": np.column_stack(list(cell_columns.values()))} if fractions else {})
    for clock in run.clocks:
        columns = run.columns(clock.name)
        for kind, cells in kinds.items():
            residuals = None if run.ages is None else lines.residuals(kind, columns[clock.name], run.ages, cells)
            if residuals is not None:
                columns[f"{clock.name}_{kind}"] = residuals
        _add(table, columns)
    _add(table, cell_columns)
    return table


def _add(table: Columns, columns: dict[str, Floats]) -> None:
    if clashes := table.keys() & columns.keys():
        raise InputError(f"Two results would both be the column {some(sorted(clashes))}. Rename one clock.")
    table.update(columns)
