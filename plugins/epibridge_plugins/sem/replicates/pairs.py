"""Technical replicates: which samples are pairs, and what the other sample shows at each call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, zip_longest

import numpy as np
import pandas as pd

from epibridge import InputError, UsageError
from epibridge.plugin import Block, Bools, Floats, Ints, Matrix, Sheet, TableLike, count, note, some
from epibridge_plugins.sem.calling import LOADS, Caller, Coverage, joined, tested_share
from epibridge_plugins.sem.features import Features, call_features
from epibridge_plugins.sem.planning import CallPlan
from epibridge_plugins.sem.references.building import Reference
from epibridge_plugins.sem.references.members import UNMEASURED, Fingerprints, fingerprinted_columns
from epibridge_plugins.sem.references.statistics import describe_without

CONCORDANCE = ("shared", "almost_shared", "unshared")
_FEWEST_PAIRS = 3


@dataclass(frozen=True)
class Pairs:
    """The ``subjects`` measured twice, each with a row of ``groups``: its columns in the matrix, padded with -1."""

    subjects: list[str]
    groups: Ints
    sheet: Sheet

    @property
    def columns(self) -> Ints:
        """The two columns that are compared, shape (subjects, 2)."""
        return self.groups[:, :2]

    def by_subject(self, values: Floats) -> Floats:
        """The mean of each pair's known ``values``, from shape (samples,) to (subjects,)."""
        return np.asarray(pd.DataFrame(values[self.columns]).mean(axis=1))


def find_pairs(matrix: Matrix, samples: TableLike | None, subject: str | None, replicate: str | None) -> Pairs:
    """Pair the samples that share a ``subject``, in the order of ``replicate`` or else of the matrix."""
    sheet = matrix.join_sheet(samples)
    if sheet is None:
        raise UsageError("Give --samples, a sheet that says which subject each sample is from.")
    if subject is None:
        if (subject := sheet.role("subject")) is None:
            raise UsageError(f"Give --subject, the column of {sheet.name} that replicates have in common.")
        note(f"Replicates are the samples with the same {subject}.")
    rows = pd.DataFrame({"subject": sheet.ids(subject)})
    if order := replicate or sheet.find("replicate"):
        rows["order"] = sheet.numbers(order) if sheet.is_numeric(order) else sheet.text(order).to_numpy()
        rows = rows.sort_values("order", kind="stable")
    grouped = rows.groupby("subject").indices
    members = {str(name): rows.index.to_numpy()[at] for name, at in grouped.items() if len(at) > 1}
    if len(members) < _FEWEST_PAIRS:
        raise InputError(
            f"At least {_FEWEST_PAIRS} subjects with two samples each are needed. "
            f"Column {subject} of {sheet.name} gives {len(members)}."
        )
    if extra := [name for name, columns in members.items() if len(columns) > 2]:
        note(f"Only the first two samples are compared for {count(len(extra), 'subject')} with more: {some(extra)}.")
    subjects = sorted(members, key=lambda name: (len(name), name))
    return Pairs(subjects, np.array([*zip_longest(*(members[name] for name in subjects), fillvalue=-1)]).T, sheet)


def unseen_pairs(matrix: Matrix, pairs: Pairs, trained_on: Fingerprints | None, name: str) -> Pairs:
    """The ``pairs`` that the filter ``name`` was not trained on."""
    columns = fingerprinted_columns(matrix, trained_on) if trained_on else None
    if columns is None or (columns == UNMEASURED).all():
        note(f"It is not known whether {name} was trained on any of these pairs. On those it would do too well.")
        return pairs
    unseen = np.asarray(((columns[pairs.groups] < 0) | (pairs.groups < 0)).all(axis=1))
    if unseen.sum() < _FEWEST_PAIRS:
        raise InputError(
            f"{name} was trained on {(~unseen).sum():,} of these {len(unseen):,} pairs, so they cannot test it. Give "
            "other replicates, or go by the held-out figures of `sem train-filter`."
        )
    if not unseen.all():
        note(f"Left out, since {name} was trained on them: {count(int((~unseen).sum()), 'pair')}.")
    return Pairs(list(compress(pairs.subjects, unseen)), pairs.groups[unseen], pairs.sheet)


def replicates_in_reference(plan: CallPlan, pairs: Pairs) -> list[str]:
    """The paired samples that an external reference also holds."""
    columns = None if plan.source is plan.matrix else plan.columns
    if isinstance(plan.source, Reference) and plan.source.fingerprints:
        columns = fingerprinted_columns(plan.matrix, plan.source.fingerprints)
    return [] if columns is None else [plan.matrix.samples[at] for at in pairs.columns.ravel() if columns[at] >= 0]


def refuse_replicates_in_reference(plan: CallPlan, pairs: Pairs) -> None:
    """For training or testing a filter."""
    if inside := replicates_in_reference(plan, pairs):
        raise InputError(
            f"{plan.source.name} holds {count(len(inside), 'replicate sample')} ({some(inside, 3)}), which would show "
            "the forests which calls are shared. Take them out of it, or give the whole cohort and no --reference."
        )


@dataclass(frozen=True)
class PairedCalls:
    """The calls in paired samples, sorted by probe and place, with their features.

    ``table`` has ``probe``, ``place`` (the position in ``Pairs.columns.ravel()``, whose last bit tells the two samples
    apart), ``hyper``, ``kind``, ``deltaIQR``, ``concordance``, and ``other``: the partner's deltaIQR, NaN if it has
    no value. ``tested_by_sample`` is the number of probes, shape (samples,), and ``shares`` each load's
    `tested_share`, shape (subjects, 2).
    """

    table: pd.DataFrame
    features: Features
    tested_by_sample: Ints
    shares: dict[str, Floats]

    def voted(self, votes: Floats) -> PairedCalls:
        """With each call's ``vote`` in a filter, and whether that makes it ``kept``."""
        from epibridge_plugins.sem.filters.applying import MAJORITY

        return replace(self, table=self.table.assign(vote=votes, kept=votes > MAJORITY))


def concordance(calls: pd.DataFrame, cutoff: float) -> pd.Series:
    """One of `CONCORDANCE` for each row of a `PairedCalls.table`; ``unknown`` where the partner has no value."""
    shared = calls.assign(pair=calls["place"] // 2).duplicated(["probe", "pair", "hyper"], keep=False)
    conditions = [shared, calls["other"] > cutoff, calls["other"] <= cutoff]
    states = pd.Categorical.from_codes(np.select(conditions, [0, 1, 2], 3), pd.Index([*CONCORDANCE, "unknown"]))
    return pd.Series(states, calls.index)


def is_reliable(states: pd.Series) -> Bools:
    """Which calls are shared or almost shared."""
    return np.asarray(states.isin(CONCORDANCE[:2]))


def paired_calls(plan: CallPlan, pairs: Pairs, cutoff: float, *, features: bool = True) -> PairedCalls:
    """Call SEMs in the paired samples, with what is known of each call's probe if ``features``."""
    samples = len(plan.matrix.samples)
    places = np.full(samples, -1)
    places[pairs.columns.ravel()] = np.arange(pairs.columns.size)

    def gather(parts: Iterator[tuple[Features, Features, Coverage]]) -> PairedCalls:
        rows, described, total = [], [], Coverage.empty(samples)
        for own, about, coverage in parts:
            rows.append(own)
            described.append(about)
            total.add(coverage)
        plan.review(total)
        table = joined(rows).frame().sort_values(["probe", "place"])
        columns, order = joined(described), table.index
        for name, column in columns.items():
            columns[name] = column[order]
        table = table.assign(concordance=concordance(table, cutoff)).reset_index(drop=True)
        shares = {load: tested_share(load, total, plan.scale_loads)[pairs.columns] for load in LOADS}
        return PairedCalls(table, columns, total.by_sample, shares)

    return plan.scan(
        partial(_call_pairs, plan.caller, pairs.groups, places, features, plan.source is plan.matrix), gather
    )


def _call_pairs(
    caller: Caller, groups: Ints, place_of: Ints, features: bool, own_reference: bool, block: Block
) -> tuple[Features, Features, Coverage]:
    calls, judged, coverage = caller.call(block)
    calls = calls.only(place_of[calls.sample] >= 0)
    by_call = {name: column[calls.row] for name, column in judged.statistics.items()}
    probes, places = calls.probes(block), place_of[calls.sample]
    partner = groups[places // 2, 1 - places % 2]
    rows = {
        "probe": np.array(probes, dtype=object),
        "place": places,
        "hyper": calls.hyper,
        "kind": calls.kind,
        "deltaIQR": calls.delta_iqr,
        "other": judged.delta_iqr(block.values, calls.row, partner, calls.hyper),
    }
    if not features:
        return rows, {}, coverage
    if own_reference:
        # A second outlier changes a probe's SD and kurtosis. Left in, the replicate would give away whether the
        # call is shared, through a clue that a cohort without replicates does not have.
        own = groups[places // 2]
        by_call = describe_without(block.values, calls.row, np.where(own == calls.sample[:, None], -1, own))
    return rows, call_features(calls, probes, by_call, caller.manifest), coverage
