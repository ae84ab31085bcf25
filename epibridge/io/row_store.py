"""Rows of numbers that move from memory to a temporary file once they are many."""

from __future__ import annotations

import mmap
from typing import IO, Any

import numpy as np

from epibridge.arrays import Floats, Ints
from epibridge.io.temporary import needing_room, temporary_file

MOST_VALUES_IN_MEMORY = 5_000_000
_WINDOW_BYTES = 8 << 20


class RowStore:
    """An array of shape (rows, columns) that grows by `append`."""

    def __init__(self, columns: int, values: Floats | None = None) -> None:
        self.rows, self.columns = 0, columns
        # Only the pages that get written to take memory.
        self._held = np.empty((MOST_VALUES_IN_MEMORY // columns, columns))
        self._file: IO[bytes] | None = None
        if values is not None:
            self.append(values)

    def append(self, values: Floats) -> None:
        """Add rows at the end."""
        if self.rows + len(values) <= len(self._held):
            self._held[self.rows : self.rows + len(values)] = values
        else:
            with needing_room():
                if self._file is None:
                    self._file = temporary_file(self)
                    self._file.write(self._held[: self.rows].data)
                    self._held = np.empty((0, self.columns))
                self._file.write(np.ascontiguousarray(values).data)
                self._file.flush()
        self.rows += len(values)

    def take(self, rows: Ints, columns: slice = slice(None)) -> Floats:
        """A new array of these rows and columns."""
        if self._file is None:
            return self._held[rows, columns]
        row_bytes = 8 * self.columns
        step = max(_WINDOW_BYTES // row_bytes, 1)
        taken, order = np.empty((len(rows), len(range(self.columns)[columns]))), np.argsort(rows)
        windows, starts = np.unique(rows[order] // step, return_index=True)
        # What is mapped counts as memory in use, so only one window is at a time.
        for first, here in zip((windows * step).tolist(), np.split(order, starts)[1:], strict=True):
            skip = first * row_bytes % mmap.ALLOCATIONGRANULARITY
            length = skip + min(step, self.rows - first) * row_bytes
            mapped = mmap.mmap(self._file.fileno(), length, access=mmap.ACCESS_READ, offset=first * row_bytes - skip)
            taken[here] = np.frombuffer(mapped, offset=skip).reshape(-1, self.columns)[rows[here] - first, columns]
        return taken

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine cannot see the file, so it gets the values."""
        return RowStore, (self.columns, self.take(np.arange(self.rows)))
