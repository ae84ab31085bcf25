"""``sem reliability``: how well calls and loads agree in technical replicates, also with smaller references."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from epibridge import ReadOptions
from epibridge.plugin import (
    Block,
    Bools,
    CellsLike,
    Floats,
    Ints,
    MatrixLike,
    TableLike,
    as_list,
    check_range,
    count,
    keep,
    note,
    recorded,
)
from epibridge_plugins.sem.calling import (
    DIRECTION_LOADS,
    DIRECTIONS,
    Caller,
    all_fences,
    beyond,
    count_tested,
    positions,
)
from epibridge_plugins.sem.planning import CallOptions, CallPlan, left_out_members, open_inputs, plan_calls
from epibridge_plugins.sem.references.building import Reference, describe_matrix
from epibridge_plugins.sem.references.statistics import Statistics, describe, left_out
from epibridge_plugins.sem.replicates.agreement import (
    ALMOST_SHARED,
    check_cutoff,
    load_agreement,
    load_tables,
    mixture_cutoff,
    of_load,
    smaller_deltas,
)
from epibridge_plugins.sem.replicates.correlates import correlates, feature_profiles, subject_features
from epibridge_plugins.sem.replicates.pairs import (
    Pairs,
    find_pairs,
    paired_calls,
    refuse_replicates_in_reference,
    replicates_in_reference,
    unseen_pairs,
)

if TYPE_CHECKING:
    from epibridge_plugins.sem.filters.applying import Filter

SIZES = (10, 25, 50, 100, 150, 250, 500, 1000)
_FENCES = ("lower", "upper", "members' lower", "members' upper")
_COLUMNS = ["load", "reference_size", "draw", "mean_load", "shared_fraction", "icc", "icc_low", "icc_high"]


@dataclass(frozen=True)
class Reliability:
    """The tables of `reliability`.

    ``summary`` has a row per load, ``pairs`` per load and subject, ``calls`` per call, ``features`` per direction
    and feature, and ``by_size`` per direction and random subset of the reference.
    """

    summary: pd.DataFrame
    pairs: pd.DataFrame
    calls: pd.DataFrame
    features: pd.DataFrame
    by_size: pd.DataFrame


@recorded("sem reliability")
def reliability(
    betas: MatrixLike,
    samples: TableLike | None = None,
    *,
    subject: str | None = None,
    replicate: str | None = None,
    cutoff: float = ALMOST_SHARED,
    filter: Filter | str | os.PathLike[str] | None = None,
    cells: CellsLike | None = None,
    trait: str | Sequence[str] = (),
    features: bool = True,
    sizes: Sequence[int] | None = None,
    draws: int = 3,
    seed: int = 0,
    reading: ReadOptions | None = None,
    **options: Unpack[CallOptions],
) -> Reliability:
    """Compare the SEMs of samples that share a value in the column ``subject`` of the sheet ``samples``.

    By default that is the column with a name such as ``subject`` or ``participant_id``.
    A call that only one replicate has is almost shared if the other's deltaIQR is above ``cutoff``. ``trait`` names
    numeric columns to test against unreliability, beside age, sex and the fractions from ``cells`` (by default
    blood; ``"none"`` for none); ``features=False`` saves the time of all such tests. The reference is subsampled
    ``draws`` times at each of ``sizes``. A ``filter`` is tested on the pairs that it was not trained on, which adds
    columns for the calls that it keeps. For ``options``
    see `CallOptions`. Markov, Levine and Higgins-Chen 2024 (doi:10.1007/s11357-024-01191-3).
    """
    check_cutoff(cutoff)
    # Fewer samples have no quartiles.
    check_range("sizes", min(sizes or SIZES), 2)
    check_range("draws", draws, 0)
    paper, model = options.get("preset") == "paper", None
    matrix, source = open_inputs(betas, options, reading)
    pairs = find_pairs(matrix, samples, subject, replicate)
    if filter is not None:
        from epibridge_plugins.sem.filters.applying import load_filter

        model = load_filter(filter, options)
        pairs = pairs if paper else unseen_pairs(matrix, pairs, model.fingerprints, model.name)
    ages = pairs.sheet.ages()
    by_subject = subject_features(matrix, pairs, as_list(trait), cells) if features else {}
    moments = model is not None or (features and not isinstance(source, Reference))
    plan = plan_calls(matrix, source, options, seed, classes=True, moments=moments)
    if model:
        refuse_replicates_in_reference(plan, pairs)
    elif features and moments and (inside := replicates_in_reference(plan, pairs)):
        note(
            f"The reference holds {count(len(inside), 'replicate sample')}, so a probe's SD, range, skewness and "
            "kurtosis partly reflect whether its calls are shared. Their associations are overstated."
        )
    screen = model.screen(plan, cells) if model else None
    found = paired_calls(plan, pairs, cutoff, features=features or screen is not None)
    if screen:
        columns = pairs.columns.ravel()[found.table["place"]]
        found = found.voted(screen.votes(found.features, found.table["hyper"].to_numpy(), columns))
    calls = found.table

    summary, by_pair = load_tables(found, pairs, plan, None if ages is None else pairs.by_subject(ages), cutoff)
    deltas = {load: smaller_deltas(of_load(calls, load)) for load in DIRECTION_LOADS}
    summary["mixture_cutoff"] = summary["load"].map({load: mixture_cutoff(own) for load, own in deltas.items()})
    if features:
        by_subject["probes_tested"] = pairs.by_subject(found.tested_by_sample.astype(float))
    described = found.features if features else {}
    result = Reliability(
        summary,
        by_pair,
        _call_rows(calls, pairs, matrix.samples),
        correlates(calls, described, by_subject, clustered=not paper),
        by_reference_size(plan, pairs, plan.counted(found.tested_by_sample)[pairs.columns], sizes, draws, seed),
    )
    keep("sem features", feature_profiles(calls, described, by_subject))
    keep("sem reliability", (result, deltas, cutoff))
    return result


def _call_rows(calls: pd.DataFrame, pairs: Pairs, samples: list[str]) -> pd.DataFrame:
    places = calls["place"].to_numpy()
    return pd.DataFrame(
        {
            "subject": np.array(pairs.subjects, dtype=object)[places // 2],
            "sample": np.array(samples, dtype=object)[pairs.columns.ravel()[places]],
            "probe": calls["probe"],
            "direction": np.array(DIRECTIONS, dtype=object)[calls["hyper"].to_numpy(int)],
            "deltaIQR": calls["deltaIQR"],
            "other_deltaIQR": calls["other"],
            "concordance": calls["concordance"].to_numpy(),
            **{name: calls[name] for name in ("vote", "kept") if name in calls},
        }
    )


def by_reference_size(
    plan: CallPlan, pairs: Pairs, measured: Bools, sizes: Sequence[int] | None, draws: int, seed: int
) -> pd.DataFrame:
    """A row per direction, size and random draw of that many reference samples, and one for them all.

    The paired samples that are ``measured``, shape (subjects, 2), make the mean load.
    """
    source, columns = plan.source, plan.columns
    if isinstance(source, Reference) and draws:
        note("Reliability against reference size needs the reference's own samples, so it is left out.")
    if isinstance(source, Reference) or plan.measured is None or columns is None or not draws:
        return pd.DataFrame(columns=_COLUMNS)
    pool = np.flatnonzero(plan.measured)
    if sizes and max(sizes) > len(pool):
        note(f"Sizes above the reference's {len(pool):,} samples are left out.")
    random = np.random.default_rng(seed)
    plans = [(size, draw) for size in sorted(set(sizes or SIZES)) if size < len(pool) for draw in range(draws)]
    drawn = [*(random.choice(pool, size, replace=False) for size, _ in plans), pool]
    subsets = [(subset, left_out_members(np.isin(columns, subset), columns, plan.leave_one_out)) for subset in drawn]
    limits = partial(_subset_fences, subsets, plan.caller.skew_adjusted, plan.caller.min_observed)
    stored = None if source is plan.matrix else describe_matrix(source, limits).reference

    def gather(parts: Iterator[Ints]) -> Ints:
        return sum(parts, start=np.zeros(1, np.int64))

    members = [None if inside is None else inside[pairs.columns.ravel()] for _, inside in subsets]
    counts = plan.scan(partial(_count, replace(plan.caller, reference=stored), limits, members, pairs.columns), gather)
    rows = []
    for hyper, load in enumerate(DIRECTION_LOADS):
        for (size, draw), (*found, tested, usable) in zip([*plans, (len(pool), 0)], counts[:, hyper], strict=True):
            shares = np.where(tested > 0, tested / np.maximum(usable, 1) if plan.scale_loads else 1.0, np.nan)
            labels = {"load": load, "reference_size": size, "draw": draw + 1, "mean_load": found[0][measured].mean()}
            rows.append(labels | load_agreement(dict(zip(("calls", "shared", "compared"), found, strict=True)), shares))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _subset_fences(
    subsets: list[tuple[Ints, Bools | None]], skew_adjusted: bool, min_observed: int, values: Floats
) -> Statistics:
    """Each subset's fences by direction, and those of its members where they are left out."""
    found = {}
    for number, (subset, members) in enumerate(subsets):
        statistics = describe(values.take(subset, axis=1), medcouple=skew_adjusted, leave_one_out=members is not None)
        usable = statistics["observed"] >= min(min_observed, len(subset))
        for name, fence in zip(
            _FENCES, all_fences(statistics, left_out(statistics), usable, skew_adjusted), strict=False
        ):
            found[f"{name} {number}"] = fence
    return found


def _count(
    caller: Caller, limits: partial[Statistics], members: list[Bools | None], columns: Ints, block: Block
) -> Ints:
    """Shape (subsets, directions, 5, subjects, 2): calls, shared and compared ones, tested and usable probes."""
    stored, chosen = caller.reference, caller.chosen(block.probes)
    found = limits(block.values) if stored is None else stored.at(stored.probes.find(block.probes))
    values = block.values[chosen].take(columns.ravel(), axis=1)
    gaps, partner = np.isnan(values), np.arange(columns.size) ^ 1
    counts = []
    for number, inside in enumerate(members):
        own = [found[key][chosen] for name in _FENCES if (key := f"{name} {number}") in found]
        usable = ~np.isnan(own[0])
        totals = [count_tested(gaps, usable[None])[0], np.full(len(partner), usable.sum())]
        for called in beyond(values, own, inside):
            row, place = positions(called)
            shared, compared = place[called[row, partner[place]]], place[~gaps[row, partner[place]]]
            counts.append([*(np.bincount(at, minlength=len(partner)) for at in (place, shared, compared)), *totals])
    return np.reshape(counts, (len(members), len(DIRECTIONS), 5, *columns.shape))
