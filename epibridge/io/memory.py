"""Matrices that are already in memory."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from epibridge.arrays import Floats
from epibridge.errors import InputError
from epibridge.io.source import Piece, Source

if TYPE_CHECKING:
    import pandas as pd

_PIECE_VALUES = 250_000


@dataclass(frozen=True)
class _Slice:
    ids: list[str]
    array: NDArray[Any]
    done: float

    def open(self) -> _Slice:
        return self

    def values(self, rows: Sequence[int]) -> Floats:
        chosen = self.array if len(rows) == len(self.ids) else self.array[np.asarray(rows, dtype=int)]
        values = np.ascontiguousarray(chosen, dtype=np.float64).view()
        values.flags.writeable = False
        return values


class ArraySource(Source):
    """An array of shape (probes, samples) with its names. It is neither copied nor changed."""

    shareable = False

    def __init__(
        self,
        name: str,
        ids: Sequence[str],
        samples: Sequence[str],
        array: NDArray[Any],
        sheet: pd.DataFrame | None = None,
    ) -> None:
        self.name, self.samples, self.sheet = name, list(samples), sheet
        self._ids, self._array = list(ids), array

    def pieces(self, wanted: int | None) -> Iterator[Piece]:
        """Slices of the array; long ones when few rows will be taken from them."""
        step = max(1, _PIECE_VALUES // max(1, len(self.samples))) if wanted is None else 50_000
        for start in range(0, len(self._ids), step):
            rows = slice(start, start + step)
            yield _Slice(self._ids[rows], self._array[rows], min(1, rows.stop / len(self._ids)))


def is_frame(value: object) -> bool:
    """Whether ``value`` is a pandas data frame, found without importing pandas."""
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def frame_source(frame: pd.DataFrame) -> Source:
    """A data frame with probes in its index and a column per sample."""
    try:
        array = frame.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The data frame has text among its values ({error}).") from None
    return ArraySource("the data frame", list(map(str, frame.index)), list(map(str, frame.columns)), array)
