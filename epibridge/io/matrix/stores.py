"""Numbers that wait in a temporary file because they are too many for memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from epibridge.arrays import Floats, Ints
from epibridge.io.matrix.source import Piece, Source
from epibridge.io.memory import ArrayPiece
from epibridge.io.probes import ProbeIndex
from epibridge.io.temporary import Store

MOST_VALUES_IN_MEMORY = 5_000_000
_WINDOW_BYTES = 8 << 20
# Scattered rows of this many values are read sooner than their pages are mapped.
_WIDE_ROW = 256

_PIECE_VALUES, _ID_COST_IN_VALUES = 1_000_000, 30
# Reading takes one step for each group in each band, so both grow with the matrix, up to what memory allows.
_PORTIONS, _LARGEST_PORTION = 200, 4_000_000
# A folder may have more small tables than a process can keep temporary files open.
_SMALL_SPILL = 100_000


class RowStore:
    """An array of shape (rows, columns) that grows by `append`."""

    def __init__(self, columns: int, values: Floats | None = None) -> None:
        self.rows, self.columns, self._store = 0, columns, Store(held=MOST_VALUES_IN_MEMORY)
        if values is not None:
            self.append(values)

    def append(self, values: Floats) -> None:
        """Add rows at the end."""
        self._store.write(values)
        self.rows += len(values)

    def take(self, rows: Ints, columns: slice = slice(None)) -> Floats:
        """A new array of these rows and columns."""
        if not self._store.in_file:
            return self._window(0, self.rows)[rows, columns]
        chosen = range(self.columns)[columns]
        if self.columns >= _WIDE_ROW and chosen.step == 1:
            return self._store.runs(rows * self.columns + chosen.start, len(chosen))
        # What is mapped counts as memory in use, so only one window is at a time.
        step = max(_WINDOW_BYTES // (8 * self.columns), 1)
        taken, order = np.empty((len(rows), len(chosen))), np.argsort(rows)
        windows, starts = np.unique(rows[order] // step, return_index=True)
        for first, here in zip((windows * step).tolist(), np.split(order, starts)[1:], strict=True):
            taken[here] = self._window(first, min(first + step, self.rows))[rows[here] - first, columns]
        return taken

    def _window(self, start: int, stop: int) -> Floats:
        return self._store.view(start * self.columns, stop * self.columns).reshape(-1, self.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine cannot see the file, so it gets the values."""
        return RowStore, (self.columns, self.take(np.arange(self.rows)))


class Spill:
    """A matrix that arrives in groups of samples and is read by probe. Those beyond a group's end are missing in it."""

    def __init__(self) -> None:
        self._store = Store(held=_SMALL_SPILL)
        # Where each group starts in the store, and how many samples it has.
        self._starts: list[int] = []
        self._widths: list[int] = []

    @classmethod
    def of_samples(cls, parts: Iterable[Floats]) -> Spill:
        """The spill of ``parts``, each of shape (probes, samples) and perhaps of only one sample."""
        spill, waiting, held, stored = cls(), [], 0, 0
        for part in parts:
            waiting.append(part)
            if (held := held + part.size) >= _portion(stored):
                spill._add_together(waiting)
                waiting, held, stored = [], 0, stored + held
        if waiting:
            spill._add_together(waiting)
        return spill

    def _add_together(self, parts: list[Floats]) -> None:
        """One group, put together in bands so that it is never in memory twice."""
        if any(part.size for part in parts):
            self.start_group(sum(part.shape[1] for part in parts))
            step = max(1, _PIECE_VALUES // self._widths[-1])
            for first in range(0, len(parts[0]), step):
                self.write(first, _side_by_side([part[first : first + step] for part in parts]))

    def add_samples(self, values: Floats) -> None:
        """Add a whole group, shape (probes, samples)."""
        if values.size:
            self.start_group(values.shape[1])
            self.write(0, values)

    def start_group(self, samples: int) -> None:
        """Begin a group that `write` fills in any order."""
        self._starts.append(len(self._store))
        self._widths.append(samples)

    def write(self, probe: int, values: Floats) -> None:
        """Store consecutive rows of the newest group."""
        self._store.write(values, self._starts[-1] + probe * self._widths[-1])

    def read(self, start: int, stop: int) -> Floats:
        """Consecutive probes, shape (stop − start, samples)."""
        parts = []
        for (first, end), width in zip(pairwise([*self._starts, len(self._store)]), self._widths, strict=True):
            part = self._store[first + start * width : min(first + stop * width, end)].reshape(-1, width)
            lacking = stop - start - len(part)
            parts.append(np.concatenate([part, np.full((lacking, width), np.nan)]) if lacking else part)
        return _side_by_side(parts)


class SpillSource(Source):
    """A spill with the names of its probes and samples."""

    shareable = False

    def __init__(self, name: str, ids: list[str] | ProbeIndex, samples: list[str], spill: Spill) -> None:
        self.name, self.samples, self._ids, self._spill = name, samples, ids, spill

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Slices of bands of probes."""
        probes, samples = len(self._ids), len(self.samples)
        step = max(1, _PIECE_VALUES // (samples + _ID_COST_IN_VALUES))
        band = step * max(1, _portion(probes * samples) // (step * samples))
        for first in range(0, probes, band):
            values = self._spill.read(first, min(first + band, probes))
            for at in range(0, len(values), step):
                ids = self._ids[first + at : first + at + step]
                yield ArrayPiece(ids, values[at : at + step], min(1, (first + at + step) / probes))


def _portion(values: int) -> int:
    return min(values // _PORTIONS, _LARGEST_PORTION)


def _side_by_side(parts: list[Floats]) -> Floats:
    if len(parts) == 1:
        return parts[0]
    # Thin columns are several times quicker to stack as rows and then turn.
    if all(part.shape[1] == 1 for part in parts):
        return np.ascontiguousarray(np.concatenate([part.T for part in parts]).T)
    return np.concatenate(parts, axis=1)
