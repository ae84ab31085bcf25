"""Probe ids in a sorted array, which is a tenth of the size of a dict and quick to send to a cluster."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Bools, Ints


def encode(probes: Sequence[str]) -> NDArray[np.bytes_]:
    """``probes`` as an array of UTF-8 bytes."""
    return np.array("\n".join(probes).encode().split(b"\n") if probes else [], dtype=np.bytes_)


@dataclass(frozen=True)
class ProbeIndex:
    """Distinct ids in rising order."""

    ids: NDArray[np.bytes_]

    @classmethod
    def of(cls, probes: Iterable[str]) -> "ProbeIndex":
        """The index of ``probes``, which may come in any order and repeat."""
        return cls(encode(sorted(set(probes))))

    def __len__(self) -> int:
        return len(self.ids)

    def names(self) -> list[str]:
        """The ids as text."""
        return [name.decode() for name in self.ids.tolist()]

    def find(self, probes: Sequence[str]) -> Ints:
        """The position of each probe, or -1."""
        wanted = encode(probes)
        if not len(self):
            return np.full(len(wanted), -1)
        # Searching with wider ids would copy the whole index.
        rows = np.searchsorted(self.ids, wanted.astype(self.ids.dtype)).clip(max=len(self) - 1)
        return np.where(self.ids[rows] == wanted, rows, -1)

    def holds(self, probes: Sequence[str]) -> Bools:
        """Whether each probe is here."""
        return self.find(probes) >= 0
