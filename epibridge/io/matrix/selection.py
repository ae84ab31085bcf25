"""Some probes of a matrix, for methods that work sample by sample, in bounded memory at any number of samples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress, pairwise, repeat
from typing import NamedTuple

import numpy as np

from epibridge.arrays import Bools, Floats, Ints
from epibridge.io.matrix.blocks import Block, Matrix
from epibridge.io.matrix.stores import RowStore, Spill
from epibridge.io.probes import canonical
from epibridge.io.temporary import Store
from epibridge.stats.gaps import row_means

PART_VALUES = 2_000_000
_NARROW = 256
_NONE_FOUND: tuple[list[str], Ints] = [], np.empty(0, int)


class Summary(NamedTuple):
    """How many samples have a value at each probe, and their mean (NaN if none). Each has shape (probes,)."""

    counts: Floats
    means: Floats


class Selection:
    """Betas of ``samples`` samples, read in parts: `bands` of whole probes, or `slabs` of whole samples.

    A probe that is not here reads as missing in every sample.
    """

    def __init__(self, samples: int, blocks: Iterable[Block] = ()) -> None:
        self.samples = samples
        self._rows: dict[str, int] = {}
        # The probes of each selection that was joined into this one, by its first sample.
        self._members: dict[int, Bools] = {}
        self._values, self._summaries = RowStore(samples), RowStore(2)
        self._found = _NONE_FOUND
        for block in blocks:
            self.add(block)

    @classmethod
    def read(cls, matrix: Matrix, probes: Iterable[str]) -> Selection:
        """As `Matrix.select`, without holding all the values at once."""

        def gather(pieces: Iterator[tuple[list[str], Floats]]) -> tuple[Selection, list[str]]:
            selection, stored = cls(len(matrix.samples)), list[str]()
            for ids, values in pieces:
                selection.add(Block(canonical(ids), values))
                stored += ids
            return selection, stored

        selection, stored = matrix.pick(probes, gather)
        rows_of = defaultdict(list)
        for row, probe in enumerate(canonical(stored) if len(stored) > len(selection) else ()):
            rows_of[probe].append(row)
        repeats = [rows for rows in rows_of.values() if len(rows) > 1]
        for part in parts(len(repeats), 4 * selection.samples):
            rows = np.concatenate(repeats[part])
            selection.add(matrix.merged([stored[row] for row in rows], selection._values.take(rows)))
        matrix.note_merged([stored[row] for rows in repeats for row in rows])
        return selection

    @classmethod
    def side_by_side(cls, selections: Iterable[Selection]) -> Selection:
        """The samples of several selections, of which only one at a time needs to exist."""
        spill, samples, rows, members = Spill(), 0, dict[str, None](), {}
        for selection in selections:
            rows |= dict.fromkeys(selection._rows)
            probes = list(rows)
            members[samples] = selection._find(probes) >= 0
            samples += selection.samples
            spill.start_group(selection.samples)
            for band, values in selection.bands(probes):
                spill.write(band.start, values)
        joined = cls(
            samples, (Block(probes[band], spill.read(band.start, band.stop)) for band in parts(len(rows), samples))
        )
        joined._members = members
        return joined

    def of(self, samples: slice) -> Selection:
        """One of the selections that were put `side_by_side`, by its samples."""
        if (width := len(range(self.samples)[samples])) == self.samples:
            return self
        probes = list(compress(self._rows, self._members[samples.start]))
        return Selection(
            width, (Block(probes[band], self.take(probes[band], samples)) for band in parts(len(probes), width))
        )

    def add(self, block: Block) -> None:
        """Add probes, or replace them."""
        self._rows.update(
            zip(block.probes, range(self._values.rows, self._values.rows + len(block.probes)), strict=True)
        )
        self._found = _NONE_FOUND
        self._values.append(block.values)
        self._summaries.append(np.column_stack(_summary(block.values)))

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __contains__(self, probe: str) -> bool:
        return probe in self._rows

    def take(self, probes: Collection[str], samples: slice = slice(None)) -> Floats:
        """A new array of shape (probes, samples), NaN where missing."""
        return _take(self._values, self._find(probes), samples)

    def bands(self, probes: Sequence[str]) -> Iterator[tuple[slice, Floats]]:
        """`take`, a few probes at a time, with their places in ``probes``."""
        rows = self._find(probes)
        return ((band, _take(self._values, rows[band], slice(None))) for band in parts(len(probes), self.samples))

    def slabs(self, probes: int) -> list[slice]:
        """The samples in runs that are short enough to `take` this many probes of each."""
        return parts(self.samples, probes)

    def by_slab(self, probes: Sequence[str], slabs: list[slice]) -> Callable[[slice], Floats]:
        """`take` for these probes, made ready to be called for each of the ``slabs``."""
        if len(slabs) <= 3 or slabs[0].stop >= _NARROW:
            return partial(_take, self._values, self._find(probes))
        # Each narrow slab would be a scrap of every row, so the rows are read once and dealt out.
        dealt, rows = Store(), len(probes)
        for band, betas in self.bands(probes):
            for slab in slabs:
                dealt.write(betas[:, slab], slab.start * rows + band.start * (slab.stop - slab.start))
        return lambda slab: dealt[slab.start * rows : slab.stop * rows].reshape(rows, -1)

    def summary(self, probes: Sequence[str], among: Bools | None = None) -> Summary:
        """Each probe over all the samples, or over those marked in ``among``, shape (samples,)."""
        if among is None or among.all():
            counts, means = _take(self._summaries, self._find(probes), slice(None)).T
            return Summary(np.nan_to_num(counts), means)
        return Summary(*np.hstack([_summary(betas[:, among]) for _, betas in self.bands(probes)]))

    def coverage(self, probes: Sequence[str]) -> Floats:
        """The share of ``probes`` that each sample has a value for, shape (samples,)."""
        counts = self.summary(probes).counts
        measured = np.full(self.samples, np.count_nonzero(counts))
        for _, betas in self.bands(list(compress(probes, (counts > 0) & (counts < self.samples)))):
            measured -= np.isnan(betas).sum(axis=0)
        return measured / len(probes)

    def empty(self) -> Bools:
        """Which samples have no value at all, shape (samples,)."""
        empty = np.ones(self.samples, bool)
        if self.samples not in self.summary(list(self._rows)).counts:
            for _, betas in self.bands(list(self._rows)):
                empty &= np.isnan(betas).all(axis=0)
            return empty
        return ~empty

    def _find(self, probes: Collection[str]) -> Ints:
        # A clock asks for its probes several times running, and comparing lists is far quicker than looking up.
        known, rows = self._found
        if known != (probes := list(probes)):
            self._found = _, rows = probes, np.fromiter(map(self._rows.get, probes, repeat(-1)), int, len(probes))
        return rows


def _take(store: RowStore, rows: Ints, columns: slice) -> Floats:
    if not store.rows:
        return np.full((len(rows), len(range(store.columns)[columns])), np.nan)
    taken = store.take(rows.clip(min=0), columns)
    taken[rows < 0] = np.nan
    return taken


def _summary(betas: Floats) -> Summary:
    counts = np.full(len(betas), float(betas.shape[1]))
    if np.isnan(betas.sum()):
        counts -= np.isnan(betas).sum(axis=1)
    return Summary(counts, row_means(betas))


def parts(items: int, values_each: int) -> list[slice]:
    """Nearly equal runs of ``items``, each of about `PART_VALUES` values at most."""
    runs = min(items, -(-items * values_each // PART_VALUES))
    return [slice(start, stop) for start, stop in pairwise(items * run // max(runs, 1) for run in range(runs + 1))]
