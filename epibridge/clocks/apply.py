"""The main job: matrices and clocks in, a table of scores out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from epibridge.arrays import Floats
from epibridge.clocks.acceleration import Lines, by_matrix, impossible
from epibridge.clocks.engine.all_clocks import AllClocks
from epibridge.clocks.engine.depth import add_depth_errors
from epibridge.clocks.engine.gaps import FEWEST_FOR_LINE
from epibridge.clocks.engine.in_r import r_predictor
from epibridge.clocks.engine.measure import Covariates, Measured, measure, needs_moments
from epibridge.clocks.engine.missing import LARGEST_FILL_SE_YEARS, Policy, users_means
from epibridge.clocks.engine.normalize import LEAST_MEASURED_SHARE, RELATIVE, UNDEFINED
from epibridge.clocks.engine.results import Scores, why_withheld
from epibridge.clocks.engine.score import OUTSIDE_TRAINING_AGES
from epibridge.clocks.engine.steps import Calibrations, waived
from epibridge.clocks.loading import Choice, ClocksLike, choose_clocks, clock_requests, needed_probes
from epibridge.clocks.model import Clock
from epibridge.clocks.recommend import RECOMMENDED, give_reasons, recommended_for
from epibridge.clocks.tissues import TISSUES, suits, tissue_groups, tissues_in
from epibridge.cohorts import Cohorts
from epibridge.errors import InputError, UsageError, check_choice, count, some, suggestion
from epibridge.io.matrix.blocks import Matrix, MatrixLike
from epibridge.io.matrix.formats.raw import read_depths
from epibridge.io.matrix.selection import Selection
from epibridge.io.options import ReadOptions
from epibridge.io.probes import is_probe
from epibridge.io.write.tables import Columns, returning_frame
from epibridge.known_probes.sex_check import SexSignals
from epibridge.options import MissingRule
from epibridge.quality import qc_column
from epibridge.record import keep, note, recorded
from epibridge.stats.acceleration import doubt_ages
from epibridge.stats.deconvolution import CellMethod

if TYPE_CHECKING:
    import pandas as pd

    from epibridge.cells import CellsLike, Deconvolution, KnownFractions
    from epibridge.io.tables.table import TableLike

Engine = Literal["python", "r"]


@dataclass
class Applied:
    """What a run of `apply` found, for its table and its report. Arrays have shape (samples,) over all the cohorts.

    ``scores`` has the results by clock for each run of samples that was scored together. ``labels`` has the sheet's
    column and values for ``group``, ``subject``, ``visit`` and ``tissue``.
    """

    cohorts: Cohorts
    ages: Floats | None
    females: Floats | None
    labels: dict[str, tuple[str | None, list[str | None] | None]]
    sex_signals: SexSignals
    clocks: list[Clock] = field(default_factory=list)
    scores: list[tuple[slice, dict[str, Scores]]] = field(default_factory=list)

    # The engine's limits and the topics of its notes, which a report quotes.
    FEWEST_FOR_LINE = FEWEST_FOR_LINE
    LARGEST_FILL_SE_YEARS = LARGEST_FILL_SE_YEARS
    LEAST_MEASURED_SHARE = LEAST_MEASURED_SHARE
    RELATIVE = RELATIVE
    UNDEFINED = UNDEFINED
    OUTSIDE_TRAINING_AGES = OUTSIDE_TRAINING_AGES

    def results(self, clock: str) -> list[Scores]:
        """A clock's results, wherever it has any."""
        return [scores[clock] for _, scores in self.scores if clock in scores]

    def columns(self, clock: str) -> dict[str, Floats]:
        """A clock's output columns, empty in a cohort that does not have them."""
        columns: dict[str, Floats] = {}
        for rows, scores in self.scores:
            for name, values in scores[clock].columns(clock).items() if clock in scores else ():
                columns.setdefault(name, np.full(len(self.cohorts.samples), np.nan))[rows] = values
        return columns


@returning_frame
@recorded("apply")
def apply(
    betas: MatrixLike | Sequence[MatrixLike],
    clocks: ClocksLike,
    *,
    samples: TableLike | Sequence[TableLike] | None = None,
    tissue: str | None = None,
    missing: MissingRule = "fill",
    fill_from: MatrixLike | None = None,
    min_coverage: float = 0.7,
    partial_array: bool = False,
    calibrate: TableLike | None = None,
    calibrate_column: str | None = None,
    waive: str | Sequence[str] | None = None,
    cells: CellsLike | None = None,
    cell_method: CellMethod = "rpc",
    pool: bool = False,
    by: str | None = None,
    controls: str | None = None,
    group: str | None = None,
    subject: str | None = None,
    engine: Engine = "python",
    trust: bool = False,
    reading: ReadOptions | None = None,
) -> Columns:
    """Score samples with epigenetic clocks, in one pass over each matrix.

    Args:
        betas: Betas of probes × samples: anything that `open_matrix` takes. A list is several cohorts.
        clocks: Names, ``"recommended"``, ``"all"``, kinds such as ``"mitotic"``, clock files, R files of glmnet fits
            or `Clock` objects.
        samples: A sample sheet, or one per cohort, joined by id. Its ages give acceleration, and clocks such as
            GrimAge take age and sex from it.
        tissue: The tissue of all the samples. Default: the sheet's column of that name. Groups such as ``"all"``
            leave out the clocks of other tissues.
        missing: For missing values: ``fill``, ``mean``, ``drop`` or ``error``.
        fill_from: A matrix whose row means replace the clocks' reference means.
        min_coverage: The share of a clock's probes that a sample needs for a score.
        partial_array: Let a clock that standardises over the whole array run on a slice.
        calibrate: A target for Horvath's calibration: ``"horvath"``, ``"blood"``, or a table of probes and betas,
            in which ``calibrate_column`` names the betas.
        waive: Clocks, or ``"all"``, to score without their authors' calibration or a step that cannot be applied.
        cells: ``"blood"``, a cell reference or a table of fractions, for IAA; ``cell_method`` is ``rpc`` or ``cp``.
        pool: Join several matrices into one cohort.
        by: Fit the acceleration lines within each value of this sheet column, or with ``"cohort"`` within each matrix.
        controls: Fit them in these samples alone, as ``"COLUMN=VALUE"``.
        group: The sheet column of groups for the report; ``subject`` is the one that marks replicates.
        engine: With ``"r"``, glmnet predicts from R files; ``trust`` lets R load one that is not a known one.
        reading: Options for the matrices and sheets.

    Returns:
        A row per sample: ``sample``; per clock ``NAME`` in the clock's unit, ``NAME_coverage``, ``NAME_fill_se`` if
        values were filled, ``NAME_depth_se`` for sequencing, further outputs as ``NAME_part``, ``NAME_EAA`` (and a
        component's ``NAME_part_EAA``) with ages, ``NAME_IAA`` with cells; and ``qc`` if a sample failed a quality
        check or lacks a score. `run_record` tells what was done.
    """
    check_choice("engine", engine, Engine)
    check_choice("cell_method", cell_method, CellMethod)
    plan = None
    if cells is not None:
        from epibridge.cells import plan_cells

        plan = plan_cells(cells, cell_method, min_coverage, qc=reading is None or reading.qc)
    requests, cell_probes = clock_requests(clocks), plan.probes if plan else frozenset()
    # The recommended clocks depend on the sheet, so they are not known until the cohorts are open.
    later = any(isinstance(request, str) and request.lower() == RECOMMENDED for request in requests)
    choices = [] if later else choose_clocks(requests)
    chosen = [choice.clock for choice in choices]
    probes = needed_probes(chosen)
    whole = later or needs_moments(chosen) or calibrate is not None or any(clock.calibration for clock in chosen)
    expected = None if whole else probes | cell_probes | SexSignals.probes()
    any_features = not later and not any(map(is_probe, probes))
    cohorts = Cohorts(betas, samples, reading, pool=pool, any_features=any_features, expected=expected)
    ages, (females, no_sex) = cohorts.numbers(lambda sheet: sheet.ages()), cohorts.females()
    # A misspelt column is better found before the matrix is read.
    labels = {"group": cohorts.role("group", group), "subject": cohorts.role("subject", subject)}
    labels |= {"visit": cohorts.role("visit"), "tissue": cohorts.role("tissue")}
    tissues = _tissues(cohorts, tissue)
    recommended = recommended_for(ages, tissues) if later else []
    if later:
        choices = choose_clocks(requests, recommended)
        probes = needed_probes(choice.clock for choice in choices)
    choices = waived(choices, waive)
    chosen = [choice.clock for choice in choices]
    policy = Policy(missing, min_coverage, partial_array, users_means(fill_from, probes, reading))
    calibrations = Calibrations(_used(choices, tissues), calibrate, calibrate_column)
    if ages is None and (by or controls):
        raise UsageError("--by and --controls are for acceleration, which needs a sample sheet with ages.")
    if pool and by_matrix(cohorts, by):
        raise UsageError("--by cohort takes the matrices apart, and --pool joins them. Give only one of the two.")
    if ages is not None and tissues and not by and tissue_groups(tissues).any():
        note("The tissues share one line for acceleration. For a line in each, name their column with --by.")
    lines, matrix_count = Lines.choose(cohorts, by, controls), len(cohorts.matrices)
    further = (cell_probes, () if females is None else SexSignals.probes(), calibrations.probes(cohorts.matrices))
    read = partial(_measure, frozenset(probes.union(*further)), needs_moments(chosen), chosen[0])

    with r_predictor(chosen, trust) if engine == "r" else nullcontext(Clock.linear_score) as predict:
        measured = Measured.side_by_side(cohorts.read(read), matrix_count)
        calibrated = calibrations.apply(cohorts.matrices, cohorts.rows, measured)
        fractions = _fractions(plan, measured, cohorts, by, choices) if plan else None
        numbers = np.repeat(np.arange(matrix_count), [len(matrix.samples) for matrix in cohorts.matrices])
        shares = None if fractions is None else fractions.to_numpy()
        covariates = Covariates(
            cohorts.samples, ages, females, shares, no_sex, tissues, numbers, cohorts.verdicts.failed
        )
        signals = (
            SexSignals(*np.full((2, len(numbers)), np.nan)) if females is None else SexSignals.read(measured.betas)
        )
        run = Applied(cohorts, ages, females, labels, signals)
        for rows, matrices in _scored_together(cohorts, missing):
            all_clocks = AllClocks(
                measured.of(rows), covariates.of(rows), policy, predict, calibrated, rows, calibrate is not None
            )
            where = f" in {matrices[0].name}" if len(matrices) < len(cohorts.matrices) else ""
            run.scores.append((rows, results := all_clocks.results(choices, matrices, where)))
            if depths := read_depths(matrices, probes):
                add_depth_errors(all_clocks, chosen, results, depths)
    if females is not None and (wrong := signals.mismatched(cohorts.samples, females)):
        note(f"The stated sex disagrees with the X probes in {count(len(wrong), 'sample')}: {some(wrong)}.")
    run.clocks = [clock for clock in chosen if run.results(clock.name)]
    give_reasons(recommended, [clock.name for clock in run.clocks])
    keep("run", run)
    table = _table(run, lines, fractions)
    reasons = [why_withheld(cohorts.samples, run.scores)]
    if reading is None or reading.qc:
        failures = cohorts.verdicts.reasons_with(measured.betas.empty())
        withheld = [None if failure else reason for failure, reason in zip(failures, reasons[0], strict=True)]
        reasons = [failures, withheld, *([plan.reasons(cohorts.samples)] if plan else []), _doubts(run, table)]
    _add(table, qc_column(*reasons))
    return table


def _used(choices: list[Choice], tissues: list[str | None] | None) -> list[Clock]:
    """Without the clocks of a group that suit no sample, so that nothing is calibrated for them."""
    present = set(tissues or [None])
    return [c.clock for c in choices if not c.optional or any(suits(c.clock.tissue, tissue) for tissue in present)]


def _tissues(cohorts: Cohorts, tissue: str | None) -> list[str | None] | None:
    if tissue is None:
        column, tissues = cohorts.role("tissue")
        if unknown := [text for text in dict.fromkeys(tissues or ()) if text and not tissues_in(text)]:
            note(f"The column {column} names no tissue that epibridge knows in {some(unknown)}, so any clock is tried.")
        return tissues
    if tissue.lower() == "none":
        return None
    if not tissues_in(tissue):
        hint = suggestion(tissue, TISSUES) or f" It takes none, or one of {', '.join(sorted(TISSUES))}."
        raise UsageError(f"--tissue does not know {tissue}.{hint}")
    return [tissue] * len(cohorts.samples)


def _measure(probes: frozenset[str], moments: bool, first: Clock, matrix: Matrix) -> Measured:
    measured = measure(matrix, probes, moments=moments)
    if not measured.betas:
        raise InputError(
            f"{matrix.name} has no matching probes: its rows are named {some(matrix.first_ids())}, …, "
            f"and {first.name} needs {some(first.probes[:3])}, …"
        )
    return measured


def _scored_together(cohorts: Cohorts, missing: MissingRule) -> list[tuple[slice, list[Matrix]]]:
    """Only ``fill`` can learn from the other matrices. The other rules would mix in their means."""
    if missing == "fill":
        return [(slice(0, len(cohorts.samples)), cohorts.matrices)]
    each = zip(cohorts.rows, cohorts.matrices, strict=True)
    return [(rows, [matrix]) for rows, matrix in each if not matrix.verdicts.failed.all()]


def _fractions(
    plan: Deconvolution | KnownFractions, measured: Measured, cohorts: Cohorts, by: str | None, choices: list[Choice]
) -> pd.DataFrame | None:
    """One reference for the run, since one line needs one set of cell types."""
    import pandas as pd

    from epibridge.cells import Deconvolution

    def estimate(betas: Selection, samples: list[str], rows: list[slice], where: str = "") -> pd.DataFrame | None:
        try:
            return plan.fractions(betas, samples, rows)
        except Deconvolution.TooFewProbes as reason:
            if not any(choice.optional for choice in choices):
                raise
            note(f"No cell fractions{where}, and so no IAA. {reason}")
            return None

    if not by_matrix(cohorts, by):
        return estimate(measured.betas, cohorts.samples, cohorts.rows)
    each = [
        estimate(measured.betas.of(rows), matrix.samples, [slice(None)], f" in {matrix.name}")
        for rows, matrix in zip(cohorts.rows, cohorts.matrices, strict=True)
        if not matrix.verdicts.failed.all()
    ]
    found = [fractions for fractions in each if fractions is not None]
    return pd.concat(found).reindex(cohorts.samples) if found else None


def _table(run: Applied, lines: Lines, fractions: pd.DataFrame | None) -> Columns:
    table = Columns({"sample": run.cohorts.samples})
    if len(run.cohorts.matrices) > 1:
        table["cohort"] = run.cohorts.labels()
    cell_columns, kinds = {}, {"EAA": None}
    if fractions is not None:
        keep("cell fractions", fractions)
        cell_columns = {f"cells_{name}": column.to_numpy() for name, column in fractions.items()}
        kinds["IAA"] = fractions.to_numpy()
        if run.ages is None:
            note("No IAA: it needs a sample sheet with ages.")
    for clock in run.clocks:
        columns, names = run.columns(clock.name), [clock.name, *cell_columns]
        for kind, cells in kinds.items():
            scores = columns[clock.name]
            residuals = None if run.ages is None else lines.residuals(kind, scores, run.ages, cells, names=names)
            if residuals is not None:
                columns[f"{clock.name}_{kind}"] = residuals
        if run.ages is not None and f"{clock.name}_EAA" in columns:
            for part in dict.fromkeys(f"{clock.name}_{component.name}" for component in clock.components):
                if (residuals := lines.residuals("EAA", columns[part], run.ages, names=[part])) is not None:
                    columns[f"{part}_EAA"] = residuals
        _add(table, columns)
    _add(table, cell_columns)
    return table


def _doubts(run: Applied, table: Columns) -> list[str | None]:
    """Each sample's impossible scores, in words. The user is also told if the clocks do not follow the ages."""
    ageing = [clock.name for clock in run.clocks if (clock.kind, clock.unit) == ("chronological", "years")]
    if run.ages is not None and (doubt := doubt_ages({name: table[name] for name in ageing}, run.ages)):
        note(doubt)
    found: list[list[str]] = [[] for _ in run.cohorts.samples]
    marked = [clock for clock in run.clocks if impossible(clock, table[clock.name]).any()]
    for clock in marked:
        for row in np.flatnonzero(impossible(clock, table[clock.name])).tolist():
            found[row].append(f"{clock.name} of {table[clock.name][row]:.3g} {clock.unit}")
    if marked:
        note(
            f"Impossible scores in {count(sum(map(bool, found)), 'sample')} are marked in the column qc. The tissue, "
            f"the ages or the normalisation may not suit {some([clock.name for clock in marked])}."
        )
    return [f"impossible {some(own)}" if own else None for own in found]


def _add(table: Columns, columns: Mapping[str, object]) -> None:
    if clashes := table.keys() & columns.keys():
        raise InputError(f"Two results would both be the column {some(sorted(clashes))}. Rename one clock.")
    table.update(columns)
