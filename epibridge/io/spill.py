"""A matrix that arrives sample by sample, kept in a temporary file so that it can be read probe by probe."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from epibridge.arrays import Floats
from epibridge.errors import InputError
from epibridge.io.source import Piece

_PIECE_VALUES = 1_000_000
_DOUBLE = 8


@contextmanager
def needing_room() -> Iterator[None]:
    """Report a temporary file that cannot be written."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"This input needs a temporary file in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Set TMPDIR to a folder with more room."
        ) from None


@dataclass
class _Group:
    """Samples stored together from byte ``offset``, with shape (probes, samples)."""

    offset: int
    samples: int
    probes: int = 0

    def position(self, probe: int) -> int:
        return self.offset + probe * self.samples * _DOUBLE


class Spill:
    """Groups of samples, one after another. Probes beyond the end of a group are missing in it.

    The file has no name, so nobody else can read it, and it goes when the process ends.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the spill)
        self._lock = threading.Lock()
        self._groups: list[_Group] = []
        weakref.finalize(self, self._file.close)

    def add_samples(self, values: Floats) -> None:
        """Add a whole group, shape (probes, samples)."""
        if values.size:
            self.start_group(values.shape[1])
            self.write(0, values)

    def start_group(self, samples: int) -> None:
        """Begin a group that `write` fills in any order."""
        last = self._groups[-1] if self._groups else _Group(0, 0)
        self._groups.append(_Group(last.position(last.probes), samples))

    def write(self, probe: int, values: Floats) -> None:
        """Store consecutive rows of the newest group."""
        group = self._groups[-1]
        group.probes = max(group.probes, probe + len(values))
        with needing_room():
            self._file.seek(group.position(probe))
            self._file.write(np.ascontiguousarray(values).data)
            self._file.flush()

    def read(self, start: int, stop: int) -> Floats:
        """Consecutive probes, shape (stop − start, samples)."""
        values = np.empty((stop - start) * sum(group.samples for group in self._groups))
        parts, at = [], 0
        with self._lock:
            for group in self._groups:
                part = values[at : at + (stop - start) * group.samples]
                stored = max(0, min(stop, group.probes) - start) * group.samples
                self._file.seek(group.position(start))
                self._file.readinto(part[:stored].data)
                part[stored:] = np.nan
                parts.append(part.reshape(-1, group.samples))
                at += len(part)
        if len(parts) * (stop - start) == len(values):
            return np.ascontiguousarray(values.reshape(len(parts), -1).T)
        return np.concatenate(parts, axis=1)

    def pieces(self, ids: list[str]) -> Iterator[Piece]:
        """The matrix whose probes are ``ids``."""
        step = max(1, _PIECE_VALUES // sum(group.samples for group in self._groups))
        for start in range(0, len(ids), step):
            yield _SpillPiece(self, start, ids[start : start + step], min(1, (start + step) / len(ids)))


@dataclass(frozen=True)
class _SpillPiece:
    spill: Spill
    start: int
    ids: list[str]
    done: float

    def open(self) -> _SpillPiece:
        return self

    def values(self, rows: Sequence[int]) -> Floats:
        values = self.spill.read(self.start, self.start + len(self.ids))
        return values if len(rows) == len(self.ids) else values[np.asarray(rows, dtype=int)]
