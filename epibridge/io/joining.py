"""Several matrices of different samples as one cohort, joined by probe id."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from epibridge.arrays import Ints
from epibridge.errors import count
from epibridge.io.matrix import Block, Matrix, unchanged
from epibridge.io.memory import ArraySource
from epibridge.io.source import InOrder, Piece, Preview, Source
from epibridge.io.spill import Spill
from epibridge.record import note

_GAP_VALUES = 250_000


class JoinedSource(Source):
    """Each matrix keeps its own form and scale. A probe that one of them lacks is missing in its samples."""

    shareable, decoded = False, True

    def __init__(self, name: str, matrices: Sequence[Matrix], samples: Sequence[str] | None = None) -> None:
        self.name, self._matrices = name, matrices
        self.samples = list(samples or (sample for matrix in matrices for sample in matrix.samples))
        self._spilled: tuple[Spill, list[str]] | None = None

    @cached_property
    def sheet(self) -> InOrder | None:  # type: ignore[override]
        """The sheets that the matrices carry, one below the other."""
        sheets = [matrix.join_sheet() for matrix in self._matrices]
        joined: dict[str, list[str]] = {name: [] for sheet in sheets if sheet for name in sheet.columns if name}
        for matrix, sheet in zip(self._matrices, sheets, strict=True):
            for name, cells in joined.items():
                cells += sheet.typed(name) if sheet and name in sheet.columns else [""] * len(matrix.samples)
        return InOrder(joined) or None

    def preview(self) -> Preview:
        """Ids of the first matrix. The values have been checked in each matrix."""
        ids = self._matrices[0].preview_ids
        return Preview(ids, np.empty((len(ids), 0)))

    def narrowed(self, probes: frozenset[str]) -> Source:
        """The rows of ``probes``, in memory."""
        blocks = [matrix.select(probes) for matrix in self._matrices]
        found = list(dict.fromkeys(probe for block in blocks for probe in block.probes))
        self._report([len(block.probes) for block in blocks], len(found))
        return ArraySource(self.name, found, self.samples, np.hstack([block.take(found) for block in blocks]))

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Runs of probes, read back from a spill of all the matrices."""
        if self._spilled is None:
            spill, sizes = Spill(), []
            rows: dict[str, int] = {}
            for matrix in self._matrices:
                spill.start_group(len(matrix.samples))
                written = matrix.scan(unchanged, partial(_store, spill, rows))
                _store_gaps(spill, written, len(matrix.samples))
                sizes.append(len(written))
            self._report(sizes, len(rows))
            self._spilled = spill, list(rows)
        return self._spilled[0].pieces(self._spilled[1])

    def _report(self, sizes: list[int], probes: int) -> None:
        if lacking := sum(size < probes for size in sizes):
            note(
                f"{self.name}: up to {probes - min(sizes):,} of the {count(probes, 'probe')} read are absent from "
                f"{lacking:,} of the {len(sizes):,} matrices, and count as missing in their samples."
            )


def _store(spill: Spill, rows: dict[str, int], blocks: Iterator[Block]) -> Ints:
    """Write blocks at their probes' ``rows``, which grow; return the rows that were written."""
    written = []
    for block in blocks:
        places = np.array([rows.setdefault(probe, len(rows)) for probe in block.probes])
        order = np.argsort(places, kind="stable")
        places, values = places[order], block.values[order]
        for start, stop in _consecutive(places):
            spill.write(int(places[start]), values[start:stop])
        written.append(places)
    return np.concatenate(written)


def _store_gaps(spill: Spill, written: Ints, samples: int) -> None:
    gaps = np.flatnonzero(np.bincount(written) == 0)
    missing = np.full((_GAP_VALUES // samples + 1, samples), np.nan)
    for start, stop in _consecutive(gaps):
        for at in range(start, stop, len(missing)):
            spill.write(int(gaps[at]), missing[: stop - at])


def _consecutive(places: Ints) -> Iterator[tuple[int, int]]:
    """The start and stop of each stretch of ``places`` that counts up by one."""
    return pairwise([0, *(np.flatnonzero(np.diff(places) != 1) + 1).tolist(), len(places)])
