"""Rows of betas in a temporary file, for runs whose clocks need a large share of the array."""

import mmap
import tempfile
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Floats
from epibridge.io.spill import needing_room

_WINDOW_BYTES = 8 << 20


class RowFile:
    """An array of shape (rows, samples) that grows by `append`, and is read by indexing with row numbers."""

    def __init__(self, samples: int) -> None:
        self.shape = (0, samples)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._file.close)

    def append(self, values: Floats) -> None:
        """Add rows at the end."""
        with needing_room():
            self._file.write(values.tobytes())
            self._file.flush()
        self.shape = (self.shape[0] + len(values), self.shape[1])

    def __getitem__(self, rows: NDArray[np.int_]) -> Floats:
        samples = self.shape[1]
        taken, step = np.empty((len(rows), samples)), max(_WINDOW_BYTES // (8 * samples), 1)
        windows = rows // step
        # What is mapped counts as memory in use, so only one window is at a time.
        for window in np.unique(windows).tolist():
            first, here = window * step, windows == window
            start, skip = divmod(first * 8 * samples, mmap.ALLOCATIONGRANULARITY)
            length = skip + min(step, self.shape[0] - first) * 8 * samples
            mapped = mmap.mmap(
                self._file.fileno(), length, access=mmap.ACCESS_READ, offset=start * mmap.ALLOCATIONGRANULARITY
            )
            taken[here] = np.frombuffer(mapped, offset=skip).reshape(-1, samples)[rows[here] - first]
        return taken

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine cannot see the file, so it gets an array."""
        return np.asarray, (self[np.arange(self.shape[0])],)
