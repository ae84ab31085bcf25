"""Technical replicates: which samples are pairs, and what the other sample shows at each call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from epibridge.arrays import Floats, Ints
from epibridge.errors import InputError, UsageError, count, some
from epibridge.io.matrix import Block, Matrix
from epibridge.io.probes import canonical
from epibridge.io.sheets import Sheet
from epibridge.io.tables import TableLike
from epibridge.record import note
from epibridge_plugins.sem.call_files import joined
from epibridge_plugins.sem.calling import Caller, Calls, Coverage, delta_iqr
from epibridge_plugins.sem.features import Features, call_features
from epibridge_plugins.sem.references import Reference
from epibridge_plugins.sem.runs import Run
from epibridge_plugins.sem.statistics import Statistics, describe

_FEWEST_PAIRS = 3
_ROUNDING = 1e-3
_COPIED_VALUES = 250_000


@dataclass(frozen=True)
class Pairs:
    """The ``subjects`` measured twice, and their ``columns`` in the matrix, shape (subjects, 2).

    ``owners`` numbers the subject of every sample, paired or not.
    """

    subjects: list[str]
    columns: Ints
    owners: Ints
    sheet: Sheet

    def places(self) -> Ints:
        """Each sample's position in ``columns.ravel()``, or -1. Flipping its last bit gives its partner's."""
        places = np.full(len(self.owners), -1)
        places[self.columns.ravel()] = np.arange(self.columns.size)
        return places

    def by_subject(self, values: Floats) -> Floats:
        """The mean of each pair's known ``values``, from shape (samples,) to (subjects,)."""
        return np.asarray(pd.DataFrame(values[self.columns]).mean(axis=1))


def find_pairs(matrix: Matrix, samples: TableLike | None, subject: str, replicate: str | None) -> Pairs:
    """Pair the samples that share a ``subject``, in the order of ``replicate`` or else of the matrix."""
    sheet = matrix.join_sheet(samples)
    if sheet is None:
        raise UsageError("Give --samples, a sheet that says which subject each sample is from.")
    rows = pd.DataFrame({"subject": sheet.text(subject).to_numpy()})
    if order := replicate or sheet.find("replicate"):
        rows["order"] = sheet.numbers(order) if sheet.is_numeric(order) else sheet.text(order).to_numpy()
        rows = rows.sort_values("order", kind="stable")
    members = {str(name): list(group.index) for name, group in rows.groupby("subject") if len(group) > 1}
    if len(members) < _FEWEST_PAIRS:
        raise InputError(
            f"At least {_FEWEST_PAIRS} subjects with two samples each are needed. "
            f"Column {subject} of {sheet.name} gives {len(members)}."
        )
    if extra := [name for name, columns in members.items() if len(columns) > 2]:
        note(f"Only the first two samples are compared for {count(len(extra), 'subject')} with more: {some(extra)}.")
    subjects = sorted(members, key=lambda name: (len(name), name))
    return Pairs(
        subjects, np.array([members[name][:2] for name in subjects]), pd.factorize(sheet.text(subject))[0], sheet
    )


def replicates_in_reference(matrix: Matrix, source: Matrix | Reference, pairs: Pairs) -> list[str]:
    """The paired samples that an external reference also holds, going by their ids and the first few values."""
    if source is matrix or isinstance(source, Reference):
        return []
    theirs = {sample: column for column, sample in enumerate(source.samples)}
    namesakes = [column for column in pairs.columns.ravel() if matrix.samples[column] in theirs]
    if not namesakes:
        return []
    probes = canonical(matrix.first_ids())
    own = matrix.select(probes).take(probes)[:, namesakes]
    other = source.select(probes).take(probes)[:, [theirs[matrix.samples[column]] for column in namesakes]]
    differs = np.asarray((np.abs(own - other) > _ROUNDING).any(axis=0))
    return [matrix.samples[column] for column in compress(namesakes, ~differs)]


@dataclass(frozen=True)
class PairedCalls:
    """The calls in paired samples, sorted by probe and place, with their features.

    ``table`` has ``probe``, ``place`` (see `Pairs.places`), ``hyper``, ``kind``, ``deltaIQR``, and ``other``: the
    partner's deltaIQR, NaN if it has no value. ``tested`` is the number of probes, shape (subjects, 2).
    """

    table: pd.DataFrame
    features: Features
    tested: Ints


def paired_calls(run: Run, pairs: Pairs, fractions: Statistics) -> PairedCalls:
    """Call SEMs in the paired samples. ``fractions`` has an entry per sample of the matrix."""
    samples = len(run.matrix.samples)

    def gather(parts: Iterator[tuple[Features, Features, Coverage]]) -> PairedCalls:
        rows, described, coverages = zip(*parts, strict=True)
        total = Coverage(np.zeros(samples, np.int64))
        for coverage in coverages:
            total.add(coverage)
        run.review(total)
        table = joined(rows).frame().sort_values(["probe", "place"])
        features = {name: column[table.index] for name, column in joined(described).items()}
        features |= {name: column[pairs.columns.ravel()[table["place"]]] for name, column in fractions.items()}
        return PairedCalls(table.reset_index(drop=True), features, total.tested[pairs.columns])

    return run.scan(_Work(run.caller, pairs.columns, pairs.places(), pairs.owners, run.source is run.matrix), gather)


@dataclass(frozen=True)
class _Work:
    caller: Caller
    columns: Ints
    places: Ints
    owners: Ints
    own_reference: bool

    def __call__(self, block: Block) -> tuple[Features, Features, Coverage]:
        calls, statistics, coverage = self.caller.call(block)
        calls = calls.only(self.places[calls.sample] >= 0)
        by_call = {name: column[calls.row] for name, column in statistics.items()}
        probes = [block.probes[row] for row in calls.row]
        places = self.places[calls.sample]
        partner = block.values[calls.row, self.columns.ravel()[places ^ 1]]
        rows = {
            "probe": np.array(probes, dtype=object),
            "place": places,
            "hyper": calls.hyper,
            "kind": calls.kind,
            "deltaIQR": calls.delta_iqr,
            "other": delta_iqr(partner, calls.hyper, by_call["q1"], by_call["q3"]),
        }
        if self.own_reference and probes:
            by_call = self._without_replicates(calls, block.values)
        return rows, call_features(calls, probes, by_call, self.caller.manifest), coverage

    def _without_replicates(self, calls: Calls, values: Floats) -> Statistics:
        """The statistics of each call's probe with the subject's other samples hidden.

        A second outlier changes a probe's SD and kurtosis. Left in, the replicate would give away whether the
        call is shared, through a clue that a cohort without replicates does not have.
        """
        step = max(1, _COPIED_VALUES // values.shape[1])
        parts = []
        for start in range(0, len(calls.row), step):
            rows, sample = calls.row[start : start + step], calls.sample[start : start + step, None]
            hidden = (self.owners == self.owners[sample]) & (np.arange(len(self.owners)) != sample)
            parts.append(describe(np.where(hidden, np.nan, values[rows]), moments=True))
        return joined(parts)
