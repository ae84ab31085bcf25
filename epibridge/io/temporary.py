"""Temporary room for numbers that do not fit in memory."""

import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from epibridge.arrays import Ints
from epibridge.errors import InputError
from epibridge.io.files import read_rows

_FOR_LARGE_FILES = "/var/tmp"


def temporary_folder() -> str:
    """``TMPDIR`` if it is set. Otherwise /tmp, which is often small or held in memory, unless /var/tmp is roomier."""
    usual = tempfile.gettempdir()
    if usual != "/tmp" or os.environ.get("TMPDIR") or not os.access(_FOR_LARGE_FILES, os.W_OK):
        return usual
    return max(usual, _FOR_LARGE_FILES, key=lambda folder: shutil.disk_usage(folder).free)


class Store:
    """A flat array that grows, and moves from memory to a temporary file once it passes ``held`` values.

    The file has no name, so nobody else can read it and no crash leaves it. Slices are copies, so a table's writers
    can take a store for a column.
    """

    def __init__(self, dtype: DTypeLike = float, held: int = 0) -> None:
        # Only the pages that get written to take memory.
        self._held, self.dtype, self._length = np.empty(held, dtype), np.dtype(dtype), 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def write(self, values: NDArray[Any], start: int | None = None) -> None:
        """Put ``values``, row after row, at the end or else from ``start``."""
        start = self._length if start is None else start
        if self._file is None and start + values.size <= len(self._held):
            self._held[start : start + values.size].reshape(values.shape)[...] = values
        else:
            with needing_room():
                if self._file is None:
                    self._file = tempfile.TemporaryFile(dir=temporary_folder())  # noqa: SIM115
                    weakref.finalize(self, _discard, self._file)
                    self._file.write(self._held[: self._length].data)
                    self._held = np.empty(0, self.dtype)
                self._file.seek(start * self.dtype.itemsize)
                self._file.write(np.ascontiguousarray(values, self.dtype).data)
                self._file.flush()
        self._length = max(self._length, start + values.size)

    @property
    def in_file(self) -> bool:
        """Whether the values have left memory."""
        return self._file is not None

    def view(self, start: int, stop: int) -> NDArray[Any]:
        """Values that are not copied. Those of a file count as memory in use once they are touched."""
        if self._file is None:
            return self._held[start:stop]
        with self._lock:
            return np.asarray(np.memmap(self._file, self.dtype, "r", start * self.dtype.itemsize, stop - start))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, part: slice) -> NDArray[Any]:
        start, stop, _ = part.indices(self._length)
        if self._file is None:
            return self._held[start:stop].copy()
        return self.runs(np.array([start]), max(0, stop - start)).reshape(-1)

    def runs(self, starts: Ints, length: int) -> NDArray[Any]:
        """``length`` values from each of ``starts`` in the file, shape (starts, length)."""
        assert self._file
        values = np.empty((len(starts), length), self.dtype)
        with self._lock:
            read_rows(self._file, starts * self.dtype.itemsize, values)
        return values

    def __iter__(self) -> Iterator[Any]:
        yield from self[:].tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)


def _discard(file: IO[bytes]) -> None:
    # On a full disk, closing tries the failed write again.
    with suppress(OSError):
        file.close()


def check_room(size: int) -> None:
    """Refuse at once work that would fill the temporary folder with ``size`` bytes."""
    if size > (free := shutil.disk_usage(temporary_folder()).free):
        raise _no_room(f"it takes {size / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free")


@contextmanager
def needing_room() -> Iterator[None]:
    """Report a temporary file that cannot be written."""
    try:
        yield
    except OSError as error:
        raise _no_room(error.strerror or error) from None


def _no_room(cause: object) -> InputError:
    return InputError(
        f"This input needs a temporary file in {temporary_folder()}: {cause}. Set TMPDIR to a folder with more room."
    )
