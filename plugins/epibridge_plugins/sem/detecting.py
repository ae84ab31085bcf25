"""``sem detect``: counts and loads per sample, and the table of single calls, which can outgrow memory."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

import numpy as np
from numpy.typing import NDArray

from epibridge import ReadOptions, UsageError
from epibridge.plugin import (
    Block,
    Columns,
    Matrix,
    MatrixLike,
    check_table_path,
    count,
    detail,
    keep,
    note,
    qc_column,
    recorded,
    returning_frame,
    write_parts,
)
from epibridge_plugins.sem.calling import (
    DIRECTIONS,
    LOADS,
    LOG_SUFFIX,
    MAIN_LOADS,
    Caller,
    Calls,
    Coverage,
    Tally,
    joined,
    known_counts,
    log_load,
    tested_share,
)
from epibridge_plugins.sem.planning import CallOptions, CallPlan, open_inputs, plan_calls
from epibridge_plugins.sem.references.building import Reference
from epibridge_plugins.sem.references.classes import CLASSES, NO_CLASS

if TYPE_CHECKING:
    import pandas as pd

    from epibridge.plugin import CellsLike, TableLike
    from epibridge_plugins.sem.filters.applying import Filter, Screen

CallRows: TypeAlias = dict[str, NDArray[Any]]
Sink = Callable[[Iterator[Columns]], None]


@returning_frame
@recorded("sem detect")
def detect(
    betas: MatrixLike,
    *,
    subtypes: bool = False,
    calls: str | os.PathLike[str] | None = None,
    filter: Filter | str | os.PathLike[str] | None = None,
    cells: CellsLike | None = None,
    samples: TableLike | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
    **options: Unpack[CallOptions],
) -> Columns:
    """Count each sample's values that lie over 3 IQRs outside their probe's quartiles.

    Returns ``sample``, ``hypoSEM``, ``hyperSEM``, ``totalSEM``, ``probes_tested``, with ``subtypes`` the six
    counts by probe class, and under ``NAME_log10p1`` each as log10(count + 1), with the count scaled up for the
    sample's missing values. A sample that failed has none of these, and a reason in ``qc``.
    ``calls`` names a file for the single calls.
    ``filter`` keeps those that a trained filter finds reliable, with fractions from ``cells``
    if not from the reference that it was trained with. ``samples`` gives the report its ages. For ``options``
    see `CallOptions`. Markov, Levine and Higgins-Chen 2024 (doi:10.1007/s11357-024-01191-3).
    """
    subtypes = subtypes or options.get("classes") is not None
    if calls is not None:
        check_table_path(calls)
    matrix, source = open_inputs(betas, options, reading)
    sheet = matrix.join_sheet(samples)
    if sheet is not None and (ages := sheet.ages()) is not None:
        subject = None if options.get("preset") == "paper" else sheet.role("subject")
        keep("sem ages", (ages, sheet.ids(subject) if subject else matrix.samples))
    plan, screen = _prepare(matrix, source, subtypes, filter, cells, seed, options)
    tally, coverage = _count(plan, screen, subtypes, None if calls is None else partial(write_parts, calls))
    if subtypes and (unclassed := int(tally.counts[:, NO_CLASS].sum())):
        note(f"Probes with no class carry {count(unclassed, 'call')}, counted in the totals but in no subtype.")
    counts = {name: tally.load(name) for name in (LOADS if subtypes else MAIN_LOADS)}
    logs = {
        name + LOG_SUFFIX: log_load(load, tested_share(name, coverage, plan.scale_loads))
        for name, load in counts.items()
    }
    counts = {name: known_counts(load, plan.counted(coverage.by_sample)) for name, load in counts.items()}
    main = {name: counts[name] for name in MAIN_LOADS}
    failures = qc_column(matrix.verdicts.reasons_with(~plan.counted(coverage.by_sample)))
    return Columns({"sample": matrix.samples, **main, "probes_tested": coverage.by_sample} | counts | logs | failures)


@recorded("sem calls")
def list_calls(
    betas: MatrixLike,
    *,
    subtypes: bool = False,
    filter: Filter | str | os.PathLike[str] | None = None,
    cells: CellsLike | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
    **options: Unpack[CallOptions],
) -> pd.DataFrame:
    """The calls that `detect` counts: ``sample``, ``probe``, ``direction``, ``beta``, ``deltaIQR``, ``class``."""
    subtypes = subtypes or options.get("classes") is not None
    parts: list[CallRows] = []

    def collect(rows: Iterator[Columns]) -> None:
        parts[:] = rows

    matrix, source = open_inputs(betas, options, reading)
    _count(*_prepare(matrix, source, subtypes, filter, cells, seed, options), subtypes, collect)
    return joined(parts).frame()


def _prepare(
    matrix: Matrix,
    source: Matrix | Reference,
    subtypes: bool,
    model: Filter | str | os.PathLike[str] | None,
    cells: CellsLike | None,
    seed: int,
    options: CallOptions,
) -> tuple[CallPlan, Screen | None]:
    if model is None:
        if cells is not None:
            raise UsageError("--cells is only used by --filter.")
        plan = plan_calls(matrix, source, options, seed, classes=subtypes, moments=False)
        manifest, snps = plan.caller.manifest, options.get("drop_snps") or options.get("snp_columns")
        if manifest and not snps and not matrix.raw_methods() and (plan.caller.keep_xy or not manifest.sex_linked):
            raise UsageError("--manifest leaves out no probes on X or Y here. Add --drop-snps or --filter.")
        return plan, None
    from epibridge_plugins.sem.filters.applying import load_filter

    trained = load_filter(model, options)
    plan = plan_calls(matrix, source, options, seed, classes=True, moments=True)
    return plan, trained.screen(plan, cells)


def _call_block(caller: Caller, screen: Screen | None, named: bool, block: Block) -> tuple[Calls, list[str], Coverage]:
    calls, judged, coverage = caller.call(block)
    coverage.fates["called"] = len(calls.row)
    if screen:
        calls = calls.only(screen.keeps(calls, calls.probes(block), judged.statistics))
    return calls, calls.probes(block) if named else [], coverage


def _count(plan: CallPlan, screen: Screen | None, subtypes: bool, sink: Sink | None) -> tuple[Tally, Coverage]:
    samples = np.array(plan.matrix.samples, dtype=object)

    def gather(parts: Iterator[tuple[Calls, list[str], Coverage]]) -> tuple[Tally, Coverage]:
        tally, total = Tally(len(samples)), Coverage.empty(len(samples))

        def rows() -> Iterator[Columns]:
            for calls, probes, coverage in parts:
                tally.add(calls.hyper, calls.kind, calls.sample)
                total.add(coverage)
                if sink:
                    yield Columns(call_rows(calls, probes, samples, subtypes))
            plan.review(total)

        (sink or list)(rows())
        return tally, total

    tally, coverage = plan.scan(partial(_call_block, plan.caller, screen, sink is not None), gather)
    detail("log loads", "log10(count / share of probes tested + 1)" if plan.scale_loads else "log10(count + 1)")
    if screen:
        note(f"The filter kept {tally.counts.sum():,} of {count(coverage.fates['called'], 'call')}.")
    return tally, coverage


def call_rows(calls: Calls, probes: Sequence[str], samples: NDArray[np.object_], classes: bool) -> CallRows:
    """The rows that users see. ``probes`` has an entry per call."""
    rows = {
        "sample": samples[calls.sample],
        "probe": np.array(probes, dtype=object),
        "direction": np.array(DIRECTIONS, dtype=object)[calls.hyper.astype(int)],
        "beta": calls.beta,
        "deltaIQR": calls.delta_iqr,
    }
    return rows | {"class": np.array([*CLASSES, None])[calls.kind]} if classes else rows
