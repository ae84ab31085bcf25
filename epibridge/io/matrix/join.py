"""Several matrices of different samples as one cohort, joined by probe id."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from epibridge.arrays import Ints
from epibridge.errors import count
from epibridge.io.matrix.blocks import Block, Matrix
from epibridge.io.matrix.selection import Selection
from epibridge.io.matrix.source import InOrder, Piece, Preview, Source
from epibridge.io.matrix.stores import Spill, SpillSource
from epibridge.quality import Verdicts, refuse_if_all_failed
from epibridge.record import note

_GAP_VALUES = 250_000


class JoinedSource(Source):
    """Each matrix keeps its own form and scale. A probe that one of them lacks is missing in its samples."""

    shareable, decoded = False, True

    def __init__(self, name: str, matrices: Sequence[Matrix], samples: Sequence[str] | None = None) -> None:
        self.name, self._matrices = name, matrices
        self.samples = list(samples or (sample for matrix in matrices for sample in matrix.samples))
        for matrix in matrices:
            matrix.alone = False

    def verdicts(self) -> Verdicts:
        """Those of the matrices."""
        return Verdicts.joined(matrix.verdicts for matrix in self._matrices)

    @cached_property
    def sheet(self) -> InOrder | None:  # type: ignore[override]
        """The sheets that the matrices carry, one below the other."""
        sheets = [matrix.join_sheet() for matrix in self._matrices]
        joined: dict[str, list[str]] = {name: [] for sheet in sheets if sheet for name in sheet.columns if name}
        for matrix, sheet in zip(self._matrices, sheets, strict=True):
            for name, cells in joined.items():
                cells += sheet.typed(name) if sheet and name in sheet.columns else [""] * len(matrix.samples)
        return InOrder(joined) or None

    def parts(self) -> list[Source]:
        """Those of the matrices."""
        return [source for matrix in self._matrices for source in matrix.sources()]

    def preview(self) -> Preview:
        """Ids of the first matrix. The values have been checked in each matrix."""
        ids = self._matrices[0].preview_ids
        return Preview(ids, np.empty((len(ids), 0)))

    def narrowed(self, probes: frozenset[str]) -> Source:
        """The rows of ``probes``."""
        wanted = sorted(probes)
        return self._joined(lambda matrix, store: store(_selected(matrix, wanted)))

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Runs of probes, read back from a spill of all the matrices."""
        return self._whole.pieces(wanted)

    def rough_rows(self) -> int | None:
        """Those of the first matrix."""
        return self._matrices[0].rough_probe_count()

    @cached_property
    def _whole(self) -> Source:
        return self._joined(Matrix.gather)

    def _joined(self, read: Callable[[Matrix, Callable[[Iterator[Block]], Ints]], Ints]) -> Source:
        spill, sizes = Spill(), []
        rows: dict[str, int] = {}
        for matrix in self._matrices:
            spill.start_group(len(matrix.samples))
            written = read(matrix, partial(_store, spill, rows))
            _store_gaps(spill, written, len(matrix.samples))
            sizes.append(len(written))
        refuse_if_all_failed(self.name, self.verdicts())
        self._report(sizes, len(rows))
        return SpillSource(self.name, list(rows), self.samples, spill)

    def _report(self, sizes: list[int], probes: int) -> None:
        if lacking := sum(size < probes for size in sizes):
            note(
                f"{self.name}: up to {probes - min(sizes):,} of the {count(probes, 'probe')} read are absent from "
                f"{lacking:,} of the {len(sizes):,} matrices, and count as missing in their samples."
            )


def _selected(matrix: Matrix, probes: list[str]) -> Iterator[Block]:
    selection = Selection.read(matrix, probes)
    found = [probe for probe in probes if probe in selection]
    return (Block(found[band], values) for band, values in selection.bands(found))


def _store(spill: Spill, rows: dict[str, int], blocks: Iterator[Block]) -> Ints:
    """Write blocks at their probes' ``rows``, which grow; return the rows that were written."""
    written = [np.empty(0, int)]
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
    return pairwise([*np.flatnonzero(np.diff(places, prepend=-2) != 1).tolist(), len(places)])
